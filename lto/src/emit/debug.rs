//! Adds DWARF to an object.

use super::Builder;
use super::file::{Position, Referent, add_in_place};
use super::sections::SectionName;
use crate::backend::Kind;
use crate::thin_link::{Program, UnitId};
use anyhow::Result;
use hashbrown::HashMap;
use object::macho;
use thinweld_bitcode::{GlobalId, Module};
use thinweld_codegen::debug::CodeDescription;
use thinweld_dwarf::{Address, Function, Source, Storage};
use thinweld_ir::SymbolId;

/// What has been placed so far.
#[derive(Default)]
pub struct Described {
    anchors: Vec<Referent>,
    functions: Vec<(UnitId, CodeDescription, Position, u64)>,
    variables: Vec<(UnitId, HashMap<GlobalId, Storage>)>,
}

impl Described {
    fn address(&mut self, referent: Referent, offset: u64) -> Address {
        let known = if let Referent::Section(_) = referent {
            self.anchors.iter().position(|&other| other == referent)
        } else {
            None
        };
        Address { anchor: known.unwrap_or_else(|| (self.anchors.len(), self.anchors.push(referent)).0), offset }
    }
}

impl<'a> thinweld_dwarf::Program<'a> for &'a Program<'a> {
    fn module(&self, number: u32) -> &'a Module<'a> {
        self.units[UnitId::from_u32(number)].module
    }

    fn name(&self, symbol: SymbolId) -> Option<&'a [u8]> {
        let record = self.symbols.get(symbol)?;
        let own = || record.definition.map(|location| self.global(location).mangled_name());
        let name = record.name.or_else(own).filter(|name| name.has_underscore && !name.rest.is_empty())?;
        // rustc's own ThinLTO may have promoted the function, and its description has the name from before.
        Some(crate::unpromoted(name.rest))
    }
}

impl Builder<'_> {
    pub(super) fn describe_function(&mut self, description: CodeDescription, start: Position, size: usize) {
        self.debug.functions.push((self.contents.id, description, start, size as u64));
    }

    /// Once the current module's variables have their places.
    pub(super) fn describe_variables(&mut self, is_needed: &[bool]) {
        let (contents, mut storage) = (self.contents, HashMap::new());
        if !contents.unit.module.has_debug_information() {
            return;
        }
        for (definition, &is_needed) in contents.definitions.iter().zip(is_needed) {
            let (Some(id), Some(record)) = (definition.global, contents.program.symbols.get(definition.symbol)) else {
                continue;
            };
            let place = match &definition.kind {
                // Its stores are gone, so memory would show a wrong value.
                _ if record.facts.is_write_only => continue,
                Kind::Variable(..) | Kind::Common(_) if is_needed => {
                    let name = self.name(definition.symbol);
                    let address = match self.file.names[name].position {
                        Some(position) => self.debug.address(Referent::Section(position.section), position.offset),
                        None => self.debug.address(Referent::Name(name), 0),
                    };
                    if contents.unit.module.globals[id].is_thread_local {
                        Storage::ThreadLocal(address)
                    } else {
                        Storage::Memory(address)
                    }
                }
                Kind::Variable(data, _) if record.is_read_only && data.size <= 8 && data.references.is_empty() => {
                    Storage::Constant(data.bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
                }
                _ => continue,
            };
            storage.insert(id, place);
        }
        self.debug.variables.push((contents.id, storage));
    }

    pub(super) fn write_debug_information(&mut self) -> Result<()> {
        let mut described = std::mem::take(&mut self.debug);
        if described.variables.is_empty() {
            return Ok(());
        }
        let (functions, places) = (std::mem::take(&mut described.functions), self.file.places());
        let (mut functions, mut sources) = (functions.into_iter().peekable(), Vec::new());
        for (unit, storage) in std::mem::take(&mut described.variables) {
            let own = std::iter::from_fn(|| functions.next_if(|function| function.0 == unit));
            let functions = own.map(|(_, description, start, size)| Function {
                description,
                start: described.address(Referent::Section(start.section), start.offset),
                address: places[start.section].0 + start.offset,
                size,
            });
            sources.push(Source { number: unit.as_u32(), functions: functions.collect(), storage });
        }
        for section in thinweld_dwarf::write(&self.contents.program, sources)? {
            let name = SectionName { segment: "__DWARF", name: section.name, flags: macho::S_ATTR_DEBUG };
            let start = self.file.append(name, &section.bytes, section.bytes.len() as u64, 0)?;
            for (offset, address) in section.relocations {
                add_in_place(self.add_pointer(start, offset, described.anchors[address.anchor])?, address.offset);
            }
        }
        Ok(())
    }
}
