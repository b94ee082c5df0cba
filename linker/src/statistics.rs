//! The counts of `--print-stats`.

use crate::diagnostics::print_aside;
use crate::program::Program;
use crate::strip::LiveAtoms;

pub fn print(program: &Program, live: &LiveAtoms, compiled: &thinweld_lto::Statistics, parts: &[memmap2::MmapMut]) {
    let counts = [
        ("global symbols", program.symbols.len() as u64),
        ("atoms", live.len() as u64),
        ("live atoms", live.values().filter(|&&is_live| is_live).count() as u64),
        ("cached modules", compiled.cached_modules),
        ("compiled modules", compiled.compiled_modules),
        ("cached optimisations", compiled.cached_optimisations),
        ("optimised functions", compiled.optimised_functions),
        ("cached functions", compiled.cached_functions),
        ("compiled functions", compiled.compiled_functions),
        ("imported functions", compiled.imported_functions),
        ("inlined calls", compiled.inlined_calls),
        ("output bytes", parts.iter().map(|part| part.len() as u64).sum()),
    ];
    print_aside(&counts.map(|(label, count)| format!("{label}: {count}\n")).concat());
}
