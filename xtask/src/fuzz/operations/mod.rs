//! Random functions in LLVM IR that are free of poison and undefined behaviour.

mod arithmetic;
mod builder;
mod statements;
mod types;

use std::collections::BTreeSet;

use anyhow::Result;

use super::recipe::{Batch, Generator, Module, Program, Reference, Sources};
use statements::Function;

pub const GENERATOR: Generator = Generator {
    batch_size: 5,
    most_statements: statements::MOST_STATEMENTS,
    write,
    flags: &[],
    libraries: &[],
    accepts: str::eq,
};

/// Flags that older parsers do not know, with the first version that does.
const NEWER_FLAGS: [(&str, u8); 2] = [(" disjoint", 18), (" samesign", 20)];

/// The module at `index`, if the functions are dealt out to `count` of them.
fn module_text(batch: &Batch, functions: &[Function], index: usize, count: usize) -> String {
    let (mut declarations, mut text) = (BTreeSet::new(), String::new());
    for (position, function) in functions.iter().enumerate() {
        let home = if function.is_internal || count == 1 { 0 } else { 1 + position % (count - 1) };
        if home == index {
            declarations.extend(function.needs.iter().map(String::as_str));
            text += &function.definition;
        } else if index == 0 {
            declarations.insert(&function.declaration);
        }
    }
    text.extend(declarations);
    if index == 0 {
        let entry = |Program { seed, .. }: &Program| format!("{{ i64, ptr }} {{ i64 {seed}, ptr @seed{seed} }}");
        let (length, list) = (batch.programs.len(), batch.programs.iter().map(entry).collect::<Vec<_>>().join(",\n  "));
        text += &format!("@subject_count = constant i32 {length}\n");
        text += &format!("@subjects = constant [{length} x {{ i64, ptr }}] [\n  {list}]\n");
    }
    text
}

fn write(batch: &Batch) -> Result<Sources> {
    let functions: Vec<_> = batch.programs.iter().flat_map(statements::functions).collect();
    let module = |(index, module): (usize, &Module)| {
        let unknown = NEWER_FLAGS.iter().filter(|(_, version)| module.producer < *version);
        unknown
            .fold(module_text(batch, &functions, index, batch.modules.len()), |text, (flag, _)| text.replace(flag, ""))
    };
    Ok(Sources {
        extension: "ll",
        modules: batch.modules.iter().enumerate().map(module).collect(),
        driver: Some("operations_driver.c"),
        reference: Reference::Whole(module_text(batch, &functions, 0, 1)),
    })
}
