//! cargo hands thinweld the bitcode of Rust and C.

use std::process::Command;

use anyhow::Result;
use thinweld_tests::cache::repository;
use thinweld_tests::conda::{aim_cargo_at_macos, can_install};
use thinweld_tests::process::CommandExt;

use crate::{Workshop, assert_has};

#[test]
fn rust_and_c_are_inlined_into_each_other() -> Result<()> {
    if !can_install("Rust for macOS")? {
        return Ok(());
    }
    let shop = Workshop::new()?;
    Command::new("cp").arg("-R").arg(repository("tests/drop_in/rust_and_c/.")).arg(shop.path("")).succeed()?;
    shop.clang("-O2 -flto=thin -fexceptions -c part.c")?;
    shop.run("llvm-ar rc libpart.a part.o")?;
    let mut cargo = shop.command(&format!("'{}' build --release --offline --target-dir target", env!("CARGO")));
    let flags = ["-L.", "-Clink-arg=-fuse-ld=thinweld", "-Clink-arg=-Wl,--lto-backend=native,--lto-verify"];
    aim_cargo_at_macos(&mut cargo, shop.architecture, &flags)?;
    cargo.succeed()?;

    let program = format!("target/{}/release/rust_and_c", shop.architecture.rust_triple());
    assert_eq!(shop.execute(&program)?, "mixed 42 threads 409 caught 7 cleaned 1 dropped 1");
    let code = shop.run(&format!("llvm-objdump --disassemble {program}"))?;
    let is_called = |name: &str| code.contains(&format!("<_{name}> "));
    assert_has(&code, "<_count_in_c>:");
    assert!(is_called("count_in_c") && !is_called("mix_in_c") && !is_called("scale_in_rust"));
    Ok(())
}
