//! Relocatable objects, cut into atoms: the pieces that a linker keeps, drops and moves whole.
//!
//! Reading checks every index and range, so later phases may trust them.

mod atoms;
mod debug_info;
mod hints;
mod origins;
mod reader;
mod unwind;

use crate::{Deployment, Name, SectionName, abi};
pub use debug_info::Label;
pub use hints::{Hint, HintKind};
pub use origins::Origin;
use std::ops::Range;

/// Which FDEs an object's unwind entries name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Frames {
    All,
    /// Not those of functions whose compact encoding will always do.
    Needed,
}

#[derive(Default)]
pub struct Object<'data> {
    /// The whole file.
    pub data: &'data [u8],
    pub sections: Vec<Section<'data>>,
    /// By section, then by offset.
    pub atoms: Vec<Atom>,
    pub symbols: Vec<Symbol<'data>>,
    /// By atom, then by offset.
    pub relocations: Vec<Relocation>,
    /// By atom, then by offset. Every function has an entry, if only to say that it cannot be unwound.
    pub unwind: Vec<UnwindEntry>,
    pub data_in_code: Vec<DataInCode>,
    /// By atom.
    pub hints: Vec<Hint>,
    /// Auto-link options, one word each.
    pub linker_options: Vec<String>,
    /// The flags of `__objc_imageinfo`.
    pub objc_image_info: Option<u32>,
    pub deployments: Vec<Deployment>,
    /// Every symbol starts an atom of its own.
    pub subsections_via_symbols: bool,
    /// The symbol table as the file has it, if it holds a debug map.
    stabs: &'data [reader::RawSymbol],
    /// The relocations of `__llvm_addrsig`.
    significance: Option<&'data [abi::Relocation<object::LittleEndian>]>,
}

pub struct Section<'data> {
    pub name: SectionName<'data>,
    pub flags: u32,
    pub address: u64,
    pub size: u64,
    /// As a power of two.
    pub alignment: u8,
    /// Empty when the section is filled with zeros.
    pub data: &'data [u8],
    /// Empty when the section does not reach the output as it stands.
    pub atoms: Range<u32>,
}

#[derive(Clone)]
pub struct Atom {
    pub section: u32,
    /// As a power of two.
    pub alignment: u8,
    /// From the start of the section.
    pub offset: u64,
    pub size: u64,
    pub relocations: Range<u32>,
    pub unwind: Range<u32>,
}

/// A bit of [`Symbol::description`].
pub const COLD_FUNCTION: u16 = 0x400;

/// A position in one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub atom: u32,
    pub offset: u64,
}

#[derive(Clone, Copy)]
pub struct Symbol<'data> {
    /// Only the names of external symbols are hashed.
    pub name: Name<'data>,
    pub kind: SymbolKind<'data>,
    pub external: bool,
    pub hidden: bool,
    /// The `n_desc` field.
    pub description: u16,
}

#[derive(Clone, Copy)]
pub enum SymbolKind<'data> {
    Undefined,
    /// The alignment is a power of two.
    Common {
        size: u64,
        alignment: u8,
    },
    Defined(Place),
    Absolute(u64),
    /// Another name for the symbol given.
    Alias(&'data [u8]),
    /// A debugger's entry, or a label in a section that has no atoms.
    Ignored,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// The target's address, less that of a `Subtrahend` directly before it.
    Pointer,
    Subtrahend,
    /// An instruction that addresses the target itself.
    Direct,
    /// A call or jump, which may go through a stub.
    Branch,
    /// A load of the target's GOT slot, which may be relaxed.
    GotLoad,
    /// Any other use of the target's GOT slot.
    Got,
    /// Like `GotLoad`, for the descriptor of a thread-local variable.
    ThreadLocalLoad,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationTarget {
    Symbol(u32),
    Atom(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    /// From the start of the atom.
    pub offset: u32,
    pub kind: RelocationKind,
    /// The architecture's own relocation type.
    pub form: u8,
    pub size: u8,
    pub target: RelocationTarget,
    pub addend: i64,
}

#[derive(Clone, Copy)]
pub struct UnwindEntry {
    pub function: Place,
    pub length: u32,
    pub encoding: u32,
    pub personality: Option<(RelocationTarget, u64)>,
    pub lsda: Option<Place>,
    /// The atom in `__eh_frame` that describes the same function.
    pub fde: Option<u32>,
    /// No compact encoding describes the function.
    pub needs_fde: bool,
}

#[derive(Clone, Copy)]
pub struct DataInCode {
    pub place: Place,
    pub length: u16,
    pub kind: u16,
}

#[inline]
pub fn is_zero_fill(flags: u32) -> bool {
    matches!(flags & abi::SECTION_TYPE, abi::S_ZEROFILL | abi::S_GB_ZEROFILL | abi::S_THREAD_LOCAL_ZEROFILL)
}

/// Whether a section is part of the template that each thread's variables are copied from.
#[inline]
pub fn is_thread_template(flags: u32) -> bool {
    matches!(flags & abi::SECTION_TYPE, abi::S_THREAD_LOCAL_REGULAR | abi::S_THREAD_LOCAL_ZEROFILL)
}

#[inline]
pub fn is_code(flags: u32) -> bool {
    flags & (abi::S_ATTR_PURE_INSTRUCTIONS | abi::S_ATTR_SOME_INSTRUCTIONS) != 0
}

impl Section<'_> {
    #[inline]
    pub fn kind(&self) -> u32 {
        self.flags & abi::SECTION_TYPE
    }

    /// Holds constants that may share an address when their bytes are equal.
    #[inline]
    pub fn is_literals(&self) -> bool {
        matches!(
            self.kind(),
            abi::S_CSTRING_LITERALS | abi::S_4BYTE_LITERALS | abi::S_8BYTE_LITERALS | abi::S_16BYTE_LITERALS
        )
    }

    #[inline]
    pub fn is_eh_frame(&self) -> bool {
        self.name == SectionName::new("__TEXT", "__eh_frame")
    }
}

impl Symbol<'_> {
    /// A weak definition, or a weak reference when undefined.
    #[inline]
    pub fn is_weak(&self) -> bool {
        let flag = if matches!(self.kind, SymbolKind::Undefined) { abi::N_WEAK_REF } else { abi::N_WEAK_DEF };
        !matches!(self.kind, SymbolKind::Common { .. }) && self.description & flag != 0
    }

    /// A weak definition whose address nobody compares.
    #[inline]
    pub fn can_be_hidden(&self) -> bool {
        const BOTH: u16 = abi::N_WEAK_DEF | abi::N_WEAK_REF;
        matches!(self.kind, SymbolKind::Defined(_)) && self.description & BOTH == BOTH
    }

    #[inline]
    pub fn is_never_stripped(&self) -> bool {
        self.description & (abi::N_NO_DEAD_STRIP | abi::REFERENCED_DYNAMICALLY) != 0
    }

    /// A label that the compiler made for its own use.
    #[inline]
    pub fn is_temporary(&self) -> bool {
        !self.external && matches!(self.name.bytes, [] | [b'l' | b'L', ..])
    }
}

impl<'data> Object<'data> {
    #[inline]
    pub fn section_of(&self, atom: &Atom) -> &Section<'data> {
        &self.sections[atom.section as usize]
    }

    /// Empty for an atom that is filled with zeros.
    #[inline]
    pub fn data_of(&self, atom: &Atom) -> &'data [u8] {
        self.section_of(atom).data.get(atom.offset as usize..(atom.offset + atom.size) as usize).unwrap_or_default()
    }

    #[inline]
    pub fn relocations_of(&self, atom: &Atom) -> &[Relocation] {
        &self.relocations[atom.relocations.start as usize..atom.relocations.end as usize]
    }

    #[inline]
    pub fn unwind_of(&self, atom: &Atom) -> &[UnwindEntry] {
        &self.unwind[atom.unwind.start as usize..atom.unwind.end as usize]
    }

    /// The symbols whose addresses matter to the program, if the compiler has listed them.
    pub fn significant_symbols(&self) -> Option<impl Iterator<Item = u32>> {
        let entries = self.significance?.iter().map(|entry| entry.info(object::LittleEndian));
        Some(
            entries
                .filter(|info| info.r_extern && (info.r_symbolnum as usize) < self.symbols.len())
                .map(|info| info.r_symbolnum),
        )
    }

    /// Holds an Objective-C class or category, or Swift metadata.
    pub fn has_objc_or_swift(&self) -> bool {
        self.sections.iter().any(|section| {
            matches!(section.name.section, b"__objc_classlist" | b"__objc_catlist" | b"__objc_nlcatlist")
                || section.name.segment == b"__TEXT" && section.name.section.starts_with(b"__swift")
        })
    }

    /// An object that has nothing but an initializer, which another defines.
    pub fn with_initializer(function: &'data [u8]) -> Self {
        let mut object = Self::default();
        object.add_section(SectionName::new("__DATA", "__mod_init_func"), abi::S_MOD_INIT_FUNC_POINTERS, 3, 8, &[0; 8]);
        let (name, kind) = (Name::new(function), SymbolKind::Undefined);
        object.symbols.push(Symbol { name, kind, external: true, hidden: false, description: 0 });
        let (kind, target) = (RelocationKind::Pointer, RelocationTarget::Symbol(0));
        object.relocations.push(Relocation { offset: 0, kind, form: 0, size: 8, target, addend: 0 });
        object.atoms[0].relocations = 0..1;
        object
    }

    /// Adds a section that is one atom, and returns the start of that.
    pub fn add_section(
        &mut self,
        name: SectionName<'data>,
        flags: u32,
        alignment: u8,
        size: u64,
        data: &'data [u8],
    ) -> Place {
        Place { atom: self.add_divided_section(name, flags, alignment, [size], data).start, offset: 0 }
    }

    /// Adds a section with atoms of these sizes, each of which has the whole alignment.
    pub fn add_divided_section(
        &mut self,
        name: SectionName<'data>,
        flags: u32,
        alignment: u8,
        sizes: impl IntoIterator<Item = u64>,
        data: &'data [u8],
    ) -> Range<u32> {
        let (section, first, mut end) = (self.sections.len() as u32, self.atoms.len() as u32, 0);
        self.atoms.extend(sizes.into_iter().map(|size| {
            end += size;
            Atom { section, alignment, offset: end - size, size, relocations: 0..0, unwind: 0..0 }
        }));
        let atoms = first..self.atoms.len() as u32;
        self.sections.push(Section { name, flags, address: 0, size: end, alignment, data, atoms: atoms.clone() });
        atoms
    }
}
