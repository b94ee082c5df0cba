//! Single modules of ThinLTO bitcode in which one thing is huge.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use anyhow::Result;
use fastrand::Rng;
use thinweld_tests::cache::Fingerprint;
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::{Architecture, llvm_tool};

use super::{Workload, inputs};

/// The helper is inlined, so that the passes run on its callers.
const PRELUDE: &str = "declare i64 @outside(i64)
define internal i64 @helper(i64 %x) {\n%y = mul i64 %x, 3\nret i64 %y\n}\n";

/// Arithmetic, memory, calls, diamonds and loops, in groups of twenty instructions that use values from far back.
fn function(instructions: usize, random: &mut Rng) -> Result<String> {
    let mut text = String::from("define i64 @subject(ptr %p, i64 %v0) {\nbr label %b0\n");
    for n in 0..instructions / 20 {
        let (next, far, number) = (n + 1, n - random.usize(..=n.min(40)), random.u16(1..));
        let callee = if n % 8 == 0 { "helper" } else { "outside" };
        writeln!(
            text,
            "b{n}:\n%a{n} = getelementptr i64, ptr %p, i64 {number}\n%l{n} = load i64, ptr %a{n}
            %m{n} = mul i64 %l{n}, %v{far}\n%x{n} = xor i64 %m{n}, %v{n}\n%c{n} = icmp ult i64 %x{n}, {number}
            br i1 %c{n}, label %then{n}, label %join{n}
            then{n}:\n%r{n} = call i64 @{callee}(i64 %x{n})\nstore i64 %r{n}, ptr %a{n}\nbr label %join{n}
            join{n}:\n%j{n} = phi i64 [%r{n}, %then{n}], [%x{n}, %b{n}]\nbr label %loop{n}
            loop{n}:\n%i{n} = phi i64 [0, %join{n}], [%k{n}, %loop{n}]\n%s{n} = phi i64 [%j{n}, %join{n}], [%v{next}, %loop{n}]
            %e{n} = getelementptr i64, ptr %p, i64 %s{n}\n%w{n} = load i64, ptr %e{n}\n%t{n} = lshr i64 %w{n}, 3
            %v{next} = add i64 %t{n}, %s{n}\n%k{n} = add i64 %i{n}, 1\n%d{n} = icmp eq i64 %k{n}, %l{n}
            br i1 %d{n}, label %b{next}, label %loop{n}"
        )?;
    }
    writeln!(text, "b{0}:\nret i64 %v{0}\n}}", instructions / 20)?;
    Ok(text)
}

/// Dense runs with gaps between them, whose blocks all meet in one phi.
fn switch(cases: usize, random: &mut Rng) -> Result<String> {
    let (mut table, mut blocks, mut inputs, mut value) = (String::new(), String::new(), String::new(), 0);
    for n in 0..cases {
        value += if random.u8(..50) == 0 { random.u64(2..10_000) } else { 1 };
        writeln!(table, "i64 {value}, label %b{n}")?;
        let work = match n % 4 {
            0 => format!("call i64 @helper(i64 {n})"),
            1 => format!("call i64 @outside(i64 {n})"),
            _ => format!("mul i64 %y, {n}"),
        };
        writeln!(blocks, "b{n}:\n%r{n} = {work}\nbr label %end")?;
        write!(inputs, ", [%r{n}, %b{n}]")?;
    }
    Ok(format!(
        "define i64 @subject(i64 %x, i64 %y) {{\nentry:\nswitch i64 %x, label %end [\n{table}]\n{blocks}\
         end:\n%r = phi i64 [0, %entry]{inputs}\nret i64 %r\n}}\n"
    ))
}

fn constant(bytes: usize, random: &mut Rng) -> Result<String> {
    let letters: String = (0..bytes).map(|_| random.alphanumeric()).collect();
    Ok(format!(
        "@table = internal constant [{bytes} x i8] c\"{letters}\"\ndefine i8 @subject(i64 %x) {{
        %p = getelementptr i8, ptr @table, i64 %x\n%y = load i8, ptr %p\nret i8 %y\n}}\n"
    ))
}

/// Each function calls the next, and every fourth also any other.
fn cycle(functions: usize, random: &mut Rng) -> Result<String> {
    let mut text = String::from("define i64 @subject(i64 %x) {\n%y = call i64 @f0(i64 %x)\nret i64 %y\n}\n");
    for n in 0..functions {
        let other = if n % 4 == 0 { format!("f{}", random.usize(..functions)) } else { "outside".into() };
        writeln!(
            text,
            "define internal i64 @f{n}(i64 %x) {{\n%c = icmp ult i64 %x, {n}\nbr i1 %c, label %stop, label %on
            stop:\n%s = call i64 @{other}(i64 %x)\nret i64 %s
            on:\n%y = lshr i64 %x, 1\n%z = call i64 @f{}(i64 %y)\n%r = xor i64 %z, %x\nret i64 %r\n}}",
            (n + 1) % functions
        )?;
    }
    Ok(text)
}

pub fn workloads(architecture: Architecture) -> Result<Vec<Workload>> {
    type Generate = fn(usize, &mut Rng) -> Result<String>;
    const KINDS: [(&str, usize, Generate); 4] = [
        ("function", 500_000, function),
        ("switch", 100_000, switch),
        ("constant", 100_000_000, constant),
        ("cycle", 50_000, cycle),
    ];
    let mut workloads = Vec::new();
    for (kind, largest, generate) in KINDS {
        for size in [largest / 10, largest] {
            let name = format!("{kind}-{size}");
            let folder = inputs(architecture, &name, Fingerprint::of(include_str!("awkward.rs")), |folder| {
                fs::write(
                    folder.with_file_name("module.ll"),
                    PRELUDE.to_owned() + &generate(size, &mut Rng::with_seed(0))?,
                )?;
                let mut opt = Command::new(llvm_tool("opt"));
                opt.current_dir(folder).args(["--thinlto-bc", "--disable-verify", "-mtriple", &architecture.triple()]);
                opt.args(["../module.ll", "-o", "module.o"]).succeed().map(drop)
            })?;
            let workload = Workload::new(name, &folder, "-dylib module.o -U _outside -lSystem");
            workloads.push(Workload { is_tenfold: size == largest, ..workload });
        }
    }
    Ok(workloads)
}
