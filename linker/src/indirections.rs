//! Scans the live relocations once for what they need: GOT slots, stubs and imports. Undefined symbols show up here.

use crate::options::UndefinedSymbols;
use crate::program::{Program, Referent, Unit, Value};
use crate::resolve::symbols::SymbolId;
use crate::strip::LiveAtoms;
use crate::unwind;
use anyhow::Result;
use rayon::prelude::*;
use thinweld_macho::OrderedSet;
use thinweld_macho::object_file::{Relocation, RelocationKind, RelocationTarget};

/// The Objective-C runtime accepts a returned object without autoreleasing it only if it sees that the caller's next
/// call leads to one of these. Behind a lazy pointer that is not bound yet, it does not.
const NEVER_LAZY: [&[u8]; 3] = [
    b"_objc_retainAutoreleasedReturnValue",
    b"_objc_unsafeClaimAutoreleasedReturnValue",
    b"_objc_claimAutoreleasedReturnValue",
];

/// How a relocation reaches its referent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Direct,
    /// Directly, by an instruction that loaded a GOT slot until it was rewritten.
    Relaxed,
    Got,
    Stub(SymbolId),
}

impl Route {
    /// Notes it among those taken to one symbol, and says whether it was there.
    fn repeats(self, taken: &mut [bool; 3]) -> bool {
        let kind = match self {
            Route::Got => 0,
            Route::Stub(_) => 1,
            Route::Direct | Route::Relaxed => 2,
        };
        std::mem::replace(&mut taken[kind], true)
    }
}

#[derive(Default)]
pub struct Indirections {
    pub got: OrderedSet<Referent>,
    pub stubs: OrderedSet<SymbolId>,
    /// The stubs that jump through a lazy pointer. The others use the GOT.
    pub lazy: OrderedSet<SymbolId>,
    /// The symbols of other images that the output uses.
    pub imports: OrderedSet<SymbolId>,
    /// The image refers to a weak definition that the loader may replace.
    pub binds_to_weak: bool,
}

/// `code` is the atom that the relocation is in.
#[inline]
pub fn route(program: &Program, code: &[u8], relocation: &Relocation, referent: Referent) -> Route {
    match relocation.kind {
        RelocationKind::Pointer | RelocationKind::Subtrahend | RelocationKind::Direct => Route::Direct,
        RelocationKind::Branch => program.bound_symbol(referent).map_or(Route::Direct, Route::Stub),
        RelocationKind::Got => Route::Got,
        RelocationKind::GotLoad | RelocationKind::ThreadLocalLoad => {
            let can_relax = program.bound_symbol(referent).is_none()
                && !matches!(program.value(referent), Value::Absolute(_))
                && program.config.target.architecture.can_relax(code, relocation);
            if can_relax { Route::Relaxed } else { Route::Got }
        }
    }
}

#[tracing::instrument(name = "scan relocations", skip_all)]
pub fn scan(program: &Program, live: &LiveAtoms, unwind: &unwind::Plan) -> Result<Indirections> {
    let needs: Vec<_> = program.units.par_iter().map(|unit| scan_unit(program, live, unit)).collect();
    let personalities = unwind.personalities.iter().map(|&(referent, _)| (referent, Route::Got));
    let required = program.required.iter().map(|&(id, _)| match program.values[id] {
        Value::Import(_) if program.entry == Some(id) => (Referent::Global(id), Route::Stub(id)),
        _ => (Referent::Global(id), Route::Direct),
    });
    let mut indirections = Indirections::default();
    let mut undefined = OrderedSet::default();
    let mut seen = vec![[false; 3]; program.symbols.len()];
    for (referent, route) in required.chain(needs.into_iter().flatten()).chain(personalities) {
        if matches!(referent, Referent::Global(id) if route.repeats(&mut seen[id.as_u32() as usize])) {
            continue;
        }
        indirections.add(program, referent, route);
        if let Referent::Global(id) = referent
            && is_missing(program, id)
        {
            undefined.insert(id);
        }
    }
    if let Some(binder) = program.binder {
        // Other linkers list it even when nothing is lazy, and tools compare such lists.
        let route = if indirections.lazy.is_empty() { Route::Direct } else { Route::Got };
        indirections.add(program, Referent::Global(binder), route);
    }
    if !undefined.is_empty() {
        crate::undefined::report(program, live, unwind, &undefined)?;
    }
    Ok(indirections)
}

/// The uses that need more than an address within the image. Each symbol and route is listed once.
fn scan_unit(program: &Program, live: &LiveAtoms, unit: &Unit) -> Vec<(Referent, Route)> {
    let mut needs = Vec::new();
    let mut seen = vec![[false; 3]; unit.object.symbols.len()];
    for (_, atom) in unit.atoms().filter(|&(id, _)| live[id]) {
        let code = unit.object.data_of(atom);
        for relocation in unit.object.relocations_of(atom) {
            let referent = unit.referent(relocation.target);
            let route = route(program, code, relocation, referent);
            let is_needy = matches!(route, Route::Got | Route::Stub(_))
                || program.bound_symbol(referent).is_some()
                || program.value(referent) == Value::Undefined;
            let mut is_repeat = || matches!(relocation.target, RelocationTarget::Symbol(index) if route.repeats(&mut seen[index as usize]));
            if is_needy && !is_repeat() {
                needs.push((referent, route));
            }
        }
    }
    needs
}

impl Indirections {
    fn add(&mut self, program: &Program, referent: Referent, route: Route) {
        if let Some(id) = program.bound_symbol(referent) {
            self.binds_to_weak |= program.is_coalesced(id);
            if matches!(program.values[id], Value::Import(_)) {
                self.imports.insert(id);
            }
        }
        match route {
            Route::Got => _ = self.got.insert(referent),
            Route::Stub(id) if self.stubs.insert(id) => {
                let is_lazy = program.binder_state.is_some()
                    && !program.is_coalesced(id)
                    && !NEVER_LAZY.contains(&program.symbols[id].name.bytes);
                _ = if is_lazy { self.lazy.insert(id) } else { self.got.insert(referent) };
            }
            _ => {}
        }
    }
}

/// Whether using the symbol is an error or deserves a warning.
fn is_missing(program: &Program, id: SymbolId) -> bool {
    let options = &program.config.options;
    match program.values[id] {
        Value::Undefined => true,
        Value::Import(import) if import.dylib.is_none() && options.undefined == UndefinedSymbols::Warning => {
            !options.allows_undefined(program.symbols[id].name.bytes)
        }
        _ => false,
    }
}
