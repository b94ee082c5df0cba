//! A Mach-O linker with its own ThinLTO compiler. [`link`] reads as the whole link.

mod checks;
mod debug_map;
mod diagnostics;
mod distributed;
mod driver;
mod fallback;
mod fold;
mod frames;
mod identity;
mod indirections;
mod initializers;
mod input;
mod interruption;
mod kept_objects;
mod layout;
mod literals;
mod lto;
mod memory;
mod objc;
pub mod options;
mod output_file;
mod program;
mod progress;
mod relocatable;
mod reports;
mod resolve;
mod rewrite;
mod scratch;
mod sort;
mod statistics;
mod strip;
mod undefined;
mod unwind;
mod write;

use anyhow::Result;
pub use diagnostics::exit;
pub use distributed::backend::Backend;
pub use driver::{run, sibling_program};
pub use reports::explain::explain;

/// What it has built is left to the end of the process, which frees it sooner.
fn link(config: &options::Config, storage: &input::Storage) -> Result<()> {
    let mut resolver = resolve::Resolver::new(config, storage);
    resolver.load_command_line()?;
    resolver.resolve()?;
    if config.is_relocatable() {
        return relocatable::link(resolver);
    }
    let compiled = lto::compile(&mut resolver)?;
    if config.options.distributed.index_only {
        std::mem::forget(resolver);
        return Ok(());
    }
    let mut program = program::Program::new(resolver.finish())?;
    objc::rewrite(&mut program, storage);
    if config.initializer_offsets {
        initializers::convert_to_offsets(&mut program);
    }

    let mut live = strip::find_live_atoms(&program);
    fold::fold(&mut program, &mut live);
    frames::add_missing(&mut program, storage, &mut live);
    let unwind = unwind::Plan::new(&program, &mut live)?;
    let indirections = indirections::scan(&program, &live, &unwind)?;
    let layout = layout::lay_out(&program, &live, &indirections, &unwind)?;
    checks::run(&program, &indirections, &layout)?;
    let parts = write::build_image(&program, &indirections, &layout)?;
    reports::describe_image(&program, &indirections, &layout)?;
    output_file::deliver(&config.options.output, &parts, 0o777)?;

    if config.options.print_stats {
        statistics::print(&program, &live, &compiled, &parts);
    }
    std::mem::forget(unwind);
    std::mem::forget((layout, indirections, program, parts));
    Ok(())
}
