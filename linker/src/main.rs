//! `thinweld`: the linker, with ld64's command line.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    thinweld::exit("thinweld", thinweld::run(std::env::args_os().skip(1)))
}
