//! `--print-stats`.

use crate::program::Program;
use crate::strip::LiveAtoms;

pub fn print(program: &Program, live: &LiveAtoms, compiled: &thinweld_lto::Statistics, parts: &[memmap2::MmapMut]) {
    eprintln!("global symbols: {}", program.symbols.len());
    eprintln!("atoms: {}", live.len());
    eprintln!("live atoms: {}", live.values().filter(|&&is_live| is_live).count());
    eprintln!("cached modules: {}", compiled.cached_modules);
    eprintln!("optimised functions: {}", compiled.optimised_functions);
    eprintln!("compiled functions: {}", compiled.compiled_functions);
    eprintln!("imported functions: {}", compiled.imported_functions);
    eprintln!("inlined calls: {}", compiled.inlined_calls);
    eprintln!("output bytes: {}", parts.iter().map(|part| part.len()).sum::<usize>());
}
