//! Fills the sections: copies and relocates atoms, and writes stubs and pointer tables.

use super::Image;
use crate::indirections::{Route, route};
use crate::input::first_error;
use crate::layout::sections::{OutputSection, Role};
use crate::literals::AlignedAtom;
use crate::program::{AtomId, Referent, Value};
use crate::resolve::symbols::SymbolId;
use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use thinweld_macho::abi;
use thinweld_macho::fixups::chained;
use thinweld_macho::object_file::{Relocation, RelocationKind, is_thread_template, is_zero_fill};

const ATOMS_PER_TASK: usize = 256;

/// The pointers that the loader must adjust, in order of address.
#[derive(Default)]
pub struct Pointers {
    pub rebases: Vec<u64>,
    /// Address, symbol and addend.
    pub binds: Vec<(u64, SymbolId, i64)>,
}

/// A stretch of one section that one thread fills.
struct Task<'a> {
    section: &'a OutputSection<'a>,
    atoms: &'a [AlignedAtom],
    /// From the start of the section.
    offset: u64,
    bytes: &'a mut [u8],
}

impl Image<'_, '_> {
    /// `lazy_records` are the offsets of the lazy pointers' entries in the binding table.
    #[tracing::instrument(name = "write sections", skip_all)]
    pub(super) fn write_sections(&self, mut file: &mut [u8], lazy_records: &[u32]) -> Result<Pointers> {
        self.write_thunks(file).context("in a thunk")?;
        let mut tasks = Vec::new();
        let end = file.len() as u64;
        for section in self.layout.sections.iter().filter(|section| !is_zero_fill(section.header.flags)) {
            let mut groups = section.atoms.chunks(ATOMS_PER_TASK).peekable();
            let mut offset = 0;
            let gap = section.header.file_offset - (end - file.len() as u64);
            file = &mut std::mem::take(&mut file)[gap as usize..];
            while offset < section.header.size {
                let atoms = groups.next().unwrap_or_default();
                let next = groups.peek().map_or(section.header.size, |next| self.layout.placements[next[0].0].offset);
                let bytes = file.split_off_mut(..(next - offset) as usize).expect("sections lie within the file");
                tasks.push(Task { section, atoms, offset, bytes });
                offset = next;
            }
        }
        let mut all = Pointers::default();
        for pointers in
            first_error(tasks.into_par_iter().with_max_len(16).map(|task| self.run_task(task, lazy_records)))?
        {
            all.rebases.extend(pointers.rebases);
            all.binds.extend(pointers.binds);
        }
        Ok(all)
    }

    fn run_task(&self, task: Task, lazy_records: &[u32]) -> Result<Pointers> {
        let Task { section, atoms, offset, bytes } = task;
        let address = section.header.address;
        let mut pointers = Pointers::default();
        match section.role {
            Role::Atoms => {
                for &(id, _) in atoms {
                    let start = (self.layout.placements[id].offset - offset) as usize;
                    self.write_atom(id, section, &mut bytes[start..], &mut pointers)?;
                }
            }
            Role::Got => {
                for ((&referent, slot), at) in
                    self.indirections.got.iter().zip(bytes.chunks_mut(8)).zip((address..).step_by(8))
                {
                    slot.copy_from_slice(&self.pointer(at, referent, 0, &mut pointers).to_le_bytes());
                }
            }
            Role::LazyPointers => {
                for (index, slot) in (0..).zip(bytes.chunks_mut(8)) {
                    slot.copy_from_slice(&self.stub_helper_address(index).to_le_bytes());
                    pointers.rebases.push(address + 8 * index);
                }
            }
            Role::Stubs => self.write_stubs(address, bytes).context("in a stub")?,
            Role::StubHelpers => self.write_stub_helpers(address, bytes, lazy_records).context("in a stub helper")?,
            Role::UnwindInfo => bytes[..self.layout.unwind_info.len()].copy_from_slice(&self.layout.unwind_info),
        }
        Ok(pointers)
    }

    fn write_atom(&self, id: AtomId, section: &OutputSection, bytes: &mut [u8], pointers: &mut Pointers) -> Result<()> {
        let (unit, atom) = self.program.atom(id);
        let data = unit.object.data_of(atom);
        let bytes = &mut bytes[..data.len()];
        bytes.copy_from_slice(data);
        let address = section.header.address + self.layout.placements[id].offset;
        let architecture = self.program.config.target.architecture;
        let mut subtrahend = None;
        for relocation in unit.object.relocations_of(atom) {
            let referent = unit.referent(relocation.target);
            let place = address + u64::from(relocation.offset);
            let result = match relocation.kind {
                RelocationKind::Subtrahend => self.direct_address(referent, relocation).map(|at| subtrahend = Some(at)),
                RelocationKind::Pointer => {
                    let value = match subtrahend.take() {
                        Some(subtrahend) => self.difference(referent, relocation, subtrahend),
                        None => self.data_pointer(section, place, referent, relocation, pointers),
                    };
                    let size = usize::from(relocation.size);
                    value.map(|value| {
                        bytes[relocation.offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size])
                    })
                }
                RelocationKind::Branch
                    if let Some(thunk) = self.layout.thunk_for(self.program, id, relocation.offset) =>
                {
                    architecture.apply(bytes, relocation, place, thunk)
                }
                _ => self.relocate_instruction(data, bytes, place, referent, relocation),
            };
            result.with_context(|| {
                let place = self.program.describe(id, relocation.offset.into());
                format!("{place} cannot refer to {}", self.program.show(referent))
            })?;
        }
        let hints = unit.object.hints_of(unit.atom_index(id)).filter(|_| !self.program.config.options.ignore_hints);
        hints.for_each(|hint| architecture.follow_hint(bytes, address, hint));
        Ok(())
    }

    fn write_thunks(&self, file: &mut [u8]) -> Result<()> {
        for island in &self.layout.thunks.islands {
            let section = &self.layout.sections[island.section].header;
            for (index, &destination) in island.thunks.iter().enumerate() {
                let address = self.layout.thunk_address(self.program, island, index);
                let code = &mut file[(section.file_offset + address - section.address) as usize..];
                let target = self.layout.destination_address(self.program, self.indirections, destination);
                self.program.config.target.architecture.write_thunk(code, address, target)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn direct_address(&self, referent: Referent, relocation: &Relocation) -> Result<u64> {
        let value = self.program.value(referent);
        ensure!(!matches!(value, Value::Import(_)), "it is in another image, so only a pointer or a call can reach it");
        Ok(self.layout.address(value).wrapping_add_signed(relocation.addend))
    }

    fn difference(&self, referent: Referent, relocation: &Relocation, subtrahend: u64) -> Result<u64> {
        let difference = self.direct_address(referent, relocation)?.wrapping_sub(subtrahend);
        ensure!(relocation.size == 8 || i32::try_from(difference as i64).is_ok(), "the distance exceeds 32 bits");
        Ok(difference)
    }

    #[inline]
    fn relocate_instruction(
        &self,
        original: &[u8],
        code: &mut [u8],
        place: u64,
        referent: Referent,
        relocation: &Relocation,
    ) -> Result<()> {
        let config = self.program.config;
        let is_thread_local = |value| match value {
            Value::Atom(atom, _) => Some(self.program.section_of(atom).kind() == abi::S_THREAD_LOCAL_VARIABLES),
            Value::Import(import) => import.dylib.map(|_| import.export.thread_local),
            _ => Some(false),
        };
        match relocation.kind {
            RelocationKind::ThreadLocalLoad if is_thread_local(self.program.value(referent)) == Some(false) => {
                bail!("it is declared thread-local, but not defined so");
            }
            RelocationKind::GotLoad if is_thread_local(self.program.value(referent)) == Some(true) => {
                bail!("it is defined thread-local, but not declared so");
            }
            _ => {}
        }
        let target = match route(self.program, original, relocation, referent) {
            Route::Direct => self.direct_address(referent, relocation)?,
            Route::Relaxed => {
                config.target.architecture.relax(code, relocation);
                self.direct_address(referent, relocation)?
            }
            Route::Got => self.layout.got_address(self.indirections, referent).wrapping_add_signed(relocation.addend),
            Route::Stub(_) if relocation.addend != 0 => self.direct_address(referent, relocation)?,
            Route::Stub(id) => self.layout.stub_address(config, self.indirections, id),
        };
        config.target.architecture.apply(code, relocation, place, target)
    }

    fn data_pointer(
        &self,
        section: &OutputSection,
        place: u64,
        referent: Referent,
        relocation: &Relocation,
        pointers: &mut Pointers,
    ) -> Result<u64> {
        let config = self.program.config;
        let value = self.program.value(referent);
        if let Value::Atom(atom, _) = value
            && section.header.flags & abi::SECTION_TYPE == abi::S_THREAD_LOCAL_VARIABLES
            && is_thread_template(self.program.section_of(atom).flags)
        {
            // A descriptor holds its variable's offset in the template.
            return self.difference(referent, relocation, self.layout.thread_template);
        }
        let count = pointers.rebases.len() + pointers.binds.len();
        let contents = self.pointer(place, referent, relocation.addend, pointers);
        if pointers.rebases.len() + pointers.binds.len() == count {
            ensure!(relocation.size == 8 || u32::try_from(contents).is_ok(), "the address exceeds 32 bits");
            return Ok(contents);
        }
        ensure!(relocation.size == 8, "the loader cannot adjust a 32-bit pointer");
        let segment = self.layout.segments.iter().rfind(|segment| segment.address <= place);
        let is_writable = segment.is_some_and(|segment| segment.protection & abi::VM_PROT_WRITE != 0);
        ensure!(is_writable, "the loader cannot adjust a pointer in the read-only section {}", section.header.name);
        let can_chain = !config.fixup_chains || place.is_multiple_of(chained::STRIDE);
        ensure!(can_chain, "the pointer is not aligned, so it cannot be chained; link with -no_fixup_chains");
        Ok(contents)
    }

    /// Notes what the loader must do to the pointer at `place`, and returns what the file holds there.
    fn pointer(&self, place: u64, referent: Referent, addend: i64, pointers: &mut Pointers) -> u64 {
        let config = self.program.config;
        let value = self.program.value(referent);
        if let Some(id) = self.program.bound_symbol(referent) {
            pointers.binds.push((place, id, addend));
            // A classic weak bind only replaces a pointer that already leads to our own definition.
            if config.fixup_chains || matches!(value, Value::Import(_)) || !self.program.is_coalesced(id) {
                return 0;
            }
        }
        if config.position_independent && !matches!(value, Value::Absolute(_)) {
            pointers.rebases.push(place);
        }
        self.layout.address(value).wrapping_add_signed(addend)
    }

    fn stub_helper_address(&self, index: u64) -> u64 {
        let properties = self.program.config.target.architecture.properties();
        let first = self.layout.address_of_role(Role::StubHelpers) + properties.stub_helper_header_size;
        first + index * properties.stub_helper_size
    }

    fn write_stubs(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let architecture = self.program.config.target.architecture;
        for (index, id) in (0..).zip(&self.indirections.stubs) {
            let slot = match self.indirections.lazy.get_index_of(id) {
                Some(lazy) => self.layout.address_of_role(Role::LazyPointers) + 8 * lazy as u64,
                None => self.layout.got_address(self.indirections, Referent::Global(*id)),
            };
            let offset = index * architecture.properties().stub_size;
            architecture.write_stub(&mut bytes[offset as usize..], address + offset, slot)?;
        }
        Ok(())
    }

    fn write_stub_helpers(&self, address: u64, bytes: &mut [u8], records: &[u32]) -> Result<()> {
        let architecture = self.program.config.target.architecture;
        let (binder, state) =
            self.program.binder.zip(self.program.binder_state).expect("only a binder makes stubs lazy");
        let binder_slot = self.layout.got_address(self.indirections, Referent::Global(binder));
        architecture.write_stub_helper_header(
            bytes,
            address,
            self.layout.address(Value::Atom(state, 0)),
            binder_slot,
        )?;
        for (index, &record) in (0..).zip(records) {
            let helper = self.stub_helper_address(index);
            architecture.write_stub_helper(&mut bytes[(helper - address) as usize..], helper, address, record)?;
        }
        Ok(())
    }
}
