//! `-why_live`.

use super::say;
use crate::program::{AtomId, Program, Value};
use crate::strip::{Causes, LiveAtoms};

pub fn explain(program: &Program, live: &LiveAtoms, causes: &Causes) {
    let config = program.config;
    for unit in &program.units {
        for label in unit.object.labels() {
            let atom = unit.atom_id(label.place.atom);
            let name = unit.object.symbols[label.index as usize].name.bytes;
            if !live[atom] || !config.why_live.matches(name) || !program.prevails(unit, label.index) {
                continue;
            }
            say(&format!("{} from {}", config.options.show(name), unit.name));
            let mut root = atom;
            while let Some(cause) = causes[root].expand() {
                say(&format!("  used by {}", program.describe(cause, 0)));
                root = cause;
            }
            say(&format!("  kept {}", reason(program, root)));
        }
    }
}

fn reason(program: &Program, root: AtomId) -> String {
    let is_here = |id| matches!(program.values[id], Value::Atom(atom, _) if atom == root);
    if let Some((_, reason)) = program.required.iter().find(|&&(id, _)| is_here(id)) {
        format!("for {reason}")
    } else if !program.config.options.dead_strip {
        "because there is no -dead_strip".into()
    } else if program.symbols.iter().any(|(id, symbol)| symbol.is_root && is_here(id)) {
        "because it is exported".into()
    } else {
        format!("by its own attributes or those of section {}", program.section_of(root).name)
    }
}
