//! A module's functions, variables and aliases, as its records declare them.

use crate::bitstream::{Fields, Span, alignment};
use crate::{OrDamaged, unsupported};
use anyhow::Result;
use cranelift_entity::entity_impl;

/// Numbers the globals of one module.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GlobalId(u32);
entity_impl!(GlobalId, "global");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlobalKind {
    Function,
    Variable,
    Alias,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    External,
    /// A copy, for optimisation only, of what is defined elsewhere.
    AvailableExternally,
    LinkOnceAny,
    LinkOnceOdr,
    WeakAny,
    WeakOdr,
    /// Only for lists such as `llvm.used`.
    Appending,
    Internal,
    Private,
    ExternalWeak,
    Common,
}

impl Linkage {
    fn decode(code: u64) -> Result<Linkage> {
        Ok(match code {
            0 | 5 | 6 | 15 => Linkage::External,
            1 | 16 => Linkage::WeakAny,
            2 => Linkage::Appending,
            3 => Linkage::Internal,
            4 | 18 => Linkage::LinkOnceAny,
            7 => Linkage::ExternalWeak,
            8 => Linkage::Common,
            9 | 13 | 14 => Linkage::Private,
            10 | 17 => Linkage::WeakOdr,
            11 | 19 => Linkage::LinkOnceOdr,
            12 => Linkage::AvailableExternally,
            _ => return Err(unsupported(format_args!("linkage {code}"))),
        })
    }

    pub fn is_local(self) -> bool {
        matches!(self, Linkage::Internal | Linkage::Private)
    }

    /// A definition that gives way to others.
    pub fn is_weak(self) -> bool {
        matches!(self, Linkage::LinkOnceAny | Linkage::LinkOnceOdr | Linkage::WeakAny | Linkage::WeakOdr)
    }

    /// Every definition of the name means the same, although each may be optimised differently.
    pub fn is_one_definition(self) -> bool {
        matches!(self, Linkage::LinkOnceOdr | Linkage::WeakOdr | Linkage::AvailableExternally)
    }
}

/// Who may rely on a global's address being different from all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    Matters,
    MattersElsewhere,
    Irrelevant,
}

#[derive(Clone, Debug)]
pub struct Global<'data> {
    /// As the IR spells it; empty if it has none.
    pub name: &'data [u8],
    pub kind: GlobalKind,
    pub linkage: Linkage,
    pub is_definition: bool,
    pub is_hidden: bool,
    pub is_thread_local: bool,
    pub is_constant: bool,
    /// Something outside the program's code may change it before the program starts.
    pub is_externally_initialised: bool,
    pub identity: Identity,
    pub alignment_log2: Option<u8>,
    /// An index into `Module::sections`.
    pub section: Option<u32>,
    pub(crate) ty: u64,
    /// The constant that is a variable's initial value, an alias's target or a function's personality.
    pub(crate) operand: Option<u64>,
    pub(crate) attributes: u64,
    pub(crate) convention: u64,
    pub(crate) body: Option<Span>,
    pub(crate) obstacle: Option<&'static str>,
}

/// The name that an object file gives a global, with Darwin's underscore kept apart so that nothing is copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MangledName<'data> {
    pub rest: &'data [u8],
    pub has_underscore: bool,
}

impl<'data> MangledName<'data> {
    pub fn of_object_name(name: &'data [u8]) -> Self {
        let rest = name.strip_prefix(b"_");
        MangledName { rest: rest.unwrap_or(name), has_underscore: rest.is_some() }
    }

    /// A leading byte 1 turns mangling off.
    pub fn of_ir_name(name: &'data [u8]) -> Self {
        name.strip_prefix(b"\x01").map_or(MangledName { rest: name, has_underscore: true }, Self::of_object_name)
    }

    /// Of a C++ class, or for use while one of its bases is constructed.
    pub fn is_virtual_table(self) -> bool {
        self.rest.starts_with(b"_ZTV") || self.rest.starts_with(b"_ZTC")
    }

    pub fn to_vec(self) -> Vec<u8> {
        [if self.has_underscore { &b"_"[..] } else { b"" }, self.rest].concat()
    }
}

impl<'data> Global<'data> {
    pub fn mangled_name(&self) -> MangledName<'data> {
        MangledName::of_ir_name(self.name)
    }

    /// An intrinsic, or a list such as `llvm.used`. It is never a symbol.
    pub fn is_reserved(&self) -> bool {
        self.name.starts_with(b"llvm.")
    }

    /// A weak definition that other images have no need to see.
    pub fn can_be_hidden(&self) -> bool {
        let is_writable = self.kind == GlobalKind::Variable && !self.is_constant;
        self.linkage == Linkage::LinkOnceOdr
            && (self.identity == Identity::Irrelevant || self.identity == Identity::MattersElsewhere && !is_writable)
    }

    pub(crate) fn read(kind: GlobalKind, record: &[u64], strings: &'data [u8]) -> Result<Self> {
        let mut fields = Fields(record);
        let (start, length) = (fields.next()? as usize, fields.next()? as usize);
        let name = strings.get(start..).and_then(|rest| rest.get(..length)).or_damaged("a name is out of range")?;
        (fields.0.len() >= 4).or_damaged("a record is too short")?;
        let field = |index: usize| fields.0.get(index).copied().unwrap_or(0);
        let identity = |index| match field(index) {
            1 => Identity::Irrelevant,
            2 => Identity::MattersElsewhere,
            _ => Identity::Matters,
        };
        let section = |index| field(index).checked_sub(1).map(|section| section as u32);
        let common = Global {
            name,
            kind,
            linkage: Linkage::decode(field(3))?,
            is_definition: true,
            is_hidden: false,
            is_thread_local: false,
            is_constant: false,
            is_externally_initialised: false,
            identity: Identity::Matters,
            alignment_log2: None,
            section: None,
            ty: field(0),
            operand: None,
            attributes: 0,
            convention: 0,
            body: None,
            obstacle: None,
        };
        Ok(match kind {
            GlobalKind::Variable => Global {
                is_constant: field(1) & 1 != 0,
                obstacle: (field(1) >> 2 != 0).then_some("a variable in another address space"),
                is_definition: field(2) != 0,
                operand: field(2).checked_sub(1),
                alignment_log2: alignment(field(4))?,
                section: section(5),
                is_hidden: field(6) == 1,
                is_thread_local: field(7) != 0,
                identity: identity(8),
                is_externally_initialised: field(9) != 0,
                attributes: field(12),
                ..common
            },
            GlobalKind::Function => Global {
                convention: field(1),
                is_definition: field(2) == 0,
                attributes: field(4),
                alignment_log2: alignment(field(5))?,
                section: section(6),
                is_hidden: field(7) == 1,
                identity: identity(9),
                operand: field(14).checked_sub(1),
                obstacle: [(8, "a garbage collector"), (10, "prologue data"), (13, "prefix data")]
                    .into_iter()
                    .find_map(|(index, what)| (field(index) != 0).then_some(what)),
                ..common
            },
            GlobalKind::Alias => Global {
                operand: Some(field(2)),
                is_hidden: field(4) == 1,
                is_thread_local: field(6) != 0,
                identity: identity(7),
                ..common
            },
        })
    }
}
