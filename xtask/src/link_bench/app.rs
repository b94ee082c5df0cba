//! A generated Objective-C app: modules of fifty functions and methods, which use each other and hundreds of frameworks.
//!
//! Only a few modules are compiled. Each name in them has a mark, and a copy gets other numbers in place of the marks.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use fastrand::Rng;
use thinweld_tests::cache::Fingerprint;
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::{Architecture, llvm_tool};

use super::{Workload, inputs};

const TEMPLATES: u64 = 8;
const FUNCTIONS: usize = 30;
const METHODS: usize = 16;
const CATEGORY_METHODS: usize = 4;
/// How many other modules, and how many frameworks, a module uses.
const NEIGHBOURS: usize = 6;
const MODULES_PER_FRAMEWORK: usize = 64;
const FRAMEWORK_FUNCTIONS: usize = 2000;

/// The mark of the module itself is `M0`, those of others `M1` and on, and those of frameworks `F0` and on.
fn mark(kind: char, number: usize) -> String {
    format!("QZ{kind}{number}ZQ")
}

fn body(random: &mut Rng, earlier: usize, declarations: &mut String) -> Result<String> {
    let mut text = String::new();
    for _ in 0..random.usize(1..4) {
        let (module, number) = (mark('M', random.usize(1..=NEIGHBOURS)), random.usize(1..1000));
        let mut call = |name: String| writeln!(declarations, "long {name}(long);").map(|()| format!("{name}(x)"));
        match random.usize(..8) {
            0 | 1 => write!(text, "x += {};", call(format!("work_{module}_{}", random.usize(..FUNCTIONS)))?),
            2 => write!(text, "x ^= {};", call(format!("Kit{}Call{number}", mark('F', random.usize(..NEIGHBOURS))))?),
            3 if earlier > 0 => write!(text, "if (x > {number}) x = work_{}_{}(x);", mark('M', 0), number % earlier),
            4 => write!(text, "x += [[Thing{module} new] step{}:x];", number % METHODS),
            5 => write!(text, "x += puts(\"{} says {number}\");", mark('M', 0)),
            6 => write!(text, "state[x & 7] += {number};"),
            _ => write!(text, "x = x * {number} + state[{}];", number % 8),
        }?;
    }
    Ok(text + " return x;")
}

fn template(seed: u64) -> Result<String> {
    let (mut random, mut head, mut text) = (Rng::with_seed(seed), String::new(), String::new());
    head += "#import <Foundation/Foundation.h>\nint puts(const char *);\nstatic long state[8];\n";
    let steps: String = (0..METHODS).map(|method| format!("- (long)step{method}:(long)x;\n")).collect();
    for module in 0..=NEIGHBOURS {
        writeln!(head, "@interface Thing{} : NSObject\n{steps}@end", mark('M', module))?;
    }
    let own = mark('M', 0);
    for function in 0..FUNCTIONS {
        writeln!(text, "long work_{own}_{function}(long x) {{ {} }}", body(&mut random, function, &mut head)?)?;
    }
    writeln!(text, "@implementation Thing{own} {{ long count; }}")?;
    for method in 0..METHODS {
        let calls = format!("count += work_{own}_{}(x);", FUNCTIONS - 1 - method);
        writeln!(text, "- (long)step{method}:(long)x {{ {calls} {} }}", body(&mut random, FUNCTIONS, &mut head)?)?;
    }
    writeln!(text, "@end\n@implementation Thing{} (From{own})", mark('M', 1))?;
    for method in 0..CATEGORY_METHODS {
        writeln!(text, "- (long)extra{own}{method}:(long)x {{ {} }}", body(&mut random, FUNCTIONS, &mut head)?)?;
    }
    Ok(head + &text + "@end\n")
}

fn numbered(number: usize) -> String {
    format!("{number:06}")
}

/// Where each mark stands in an object, and which it is.
fn marks(object: &[u8]) -> Vec<(usize, u8, usize)> {
    let found = object.windows(6).enumerate().filter_map(|(position, window)| match *window {
        [b'Q', b'Z', kind, digit @ b'0'..=b'9', b'Z', b'Q'] => Some((position, kind, usize::from(digit - b'0'))),
        _ => None,
    });
    found.collect()
}

fn write_framework(architecture: Architecture, folder: &Path, number: usize) -> Result<String> {
    let name = format!("Kit{}", numbered(number));
    let symbols: Vec<String> = (0..FRAMEWORK_FUNCTIONS).map(|function| format!("_{name}Call{function}")).collect();
    let (targets, symbols) = (format!("targets: [ {architecture}-macos ]"), symbols.join(",\n      "));
    let path = format!("/System/Library/Frameworks/{name}.framework/{name}");
    let stub = format!(
        "--- !tapi-tbd\ntbd-version: 4\n{targets}\ninstall-name: '{path}'\n\
         exports:\n  - {targets}\n    symbols: [ {symbols} ]\n...\n"
    );
    fs::create_dir(folder.join(format!("{name}.framework")))?;
    fs::write(folder.join(format!("{name}.framework/{name}.tbd")), stub)?;
    Ok(format!("-framework {name}\n"))
}

fn generate(architecture: Architecture, folder: &Path, modules: usize, form: &str) -> Result<()> {
    let compile = |name: &str, source: &str| {
        let (path, object) = (folder.with_file_name(name), folder.with_file_name(name).with_extension("o"));
        fs::write(&path, source)?;
        architecture
            .clang()
            .args(["-O2", "-fobjc-arc", "-w", "-c", form])
            .arg(path)
            .arg("-o")
            .arg(&object)
            .succeed()?;
        // Copies must not share the module's hash, so it is left out.
        if form != "-fno-lto" {
            Command::new(llvm_tool("opt")).arg("--module-summary").arg(&object).arg("-o").arg(&object).succeed()?;
        }
        anyhow::Ok(fs::read(object)?)
    };
    let templates = (0..TEMPLATES).map(|seed| compile(&format!("template{seed}.m"), &template(seed)?));
    let templates: Vec<_> = templates.map(|object| object.map(|it| (marks(&it), it))).collect::<Result<_>>()?;
    fs::write(folder.join("main.o"), compile("main.m", "int main(void) { return 0; }")?)?;

    let (mut random, mut objects) = (Rng::with_seed(0), String::from("main.o\n"));
    let frameworks = modules.div_ceil(MODULES_PER_FRAMEWORK).max(NEIGHBOURS);
    // One from each residue class, so that two marks of a module never become one name.
    let mut choose = |count: usize, class: usize| random.usize(..count / NEIGHBOURS) * NEIGHBOURS + class;
    for module in 0..modules {
        let others: [usize; NEIGHBOURS] =
            std::array::from_fn(|class| (module + 1 + choose(modules - 1, class)) % modules);
        let used: [usize; NEIGHBOURS] = std::array::from_fn(|class| choose(frameworks, class));
        let (marks, mut object) = templates[module % templates.len()].clone();
        for (position, kind, digit) in marks {
            let number = if kind == b'F' { used[digit] } else { digit.checked_sub(1).map_or(module, |it| others[it]) };
            object[position..][..6].copy_from_slice(numbered(number).as_bytes());
        }
        fs::write(folder.join(format!("{module}.o")), object)?;
        writeln!(objects, "{module}.o")?;
    }
    let options: Result<String> = (0..frameworks).map(|number| write_framework(architecture, folder, number)).collect();
    fs::write(folder.join("frameworks"), options?)?;
    Ok(fs::write(folder.join("objects"), objects)?)
}

/// `form` is clang's option for or against LTO.
pub fn workloads(architecture: Architecture, modules: usize, form: &str) -> Result<Vec<Workload>> {
    const ARGUMENTS: &str = "-filelist objects -F. @frameworks -framework Foundation -lobjc -lSystem -dead_strip";
    anyhow::ensure!(modules >= 100, "the larger app needs at least 100 modules");
    let workload = |count: usize| {
        let recipe = Fingerprint::of(include_str!("app.rs"));
        let fill = |folder: &Path| generate(architecture, folder, count, form);
        let folder = inputs(architecture, &format!("app{form}-{count}"), recipe, fill)?;
        Ok(Workload { is_tenfold: count == modules, ..Workload::new(format!("{count} modules"), &folder, ARGUMENTS) })
    };
    [modules / 10, modules].into_iter().map(workload).collect()
}
