//! Times links with a warm LTO cache beside lld's: with nothing changed, and after one function has been edited.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use regex_lite::Regex;
use thinweld_tests::cache::{Fingerprint, cache, make};
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::{Architecture, Linker, llvm_tool};

use crate::bench::measure;
use crate::programs::{Form, Program};

/// It changes the function's code, and moves all later lines.
const STATEMENT: &str = "\n{ static volatile int edited; edited = 1; }\n";

/// Links with nothing changed are short, so they are repeated more often.
const UNCHANGED_LINKS: usize = 7;

#[derive(clap::Args)]
pub struct Options {
    /// Which programs; by default all but those in Rust
    programs: Vec<Program>,
    /// How many functions of each program are edited, one at a time
    #[arg(long, default_value = "2")]
    edits: NonZeroUsize,
    /// How often each linker links each edit
    #[arg(long, default_value = "2")]
    links: NonZeroUsize,
    /// Link bitcode with debug information, and have both linkers keep their objects
    #[arg(long)]
    debug: bool,
    /// Only compile the edited files
    #[arg(long)]
    prepare: bool,
}

/// Where a function's body starts.
struct Site {
    /// Among the program's objects.
    module: usize,
    source: PathBuf,
    /// What is compiled: the same, unless that is a header.
    main_source: PathBuf,
    line: usize,
}

/// The functions that are in the linked program and stand in a file with their module's name, found through debug information.
fn sites(architecture: Architecture, program: Program) -> Result<Vec<Site>> {
    let objects = program.objects(architecture, Form::Debug)?;
    let image = program.reference(architecture, Form::Native)?;
    let list = objects[0].with_file_name("").with_extension("sites");
    make(&list, Fingerprint::of_files(&objects)?, |output| {
        let symbols = Command::new(llvm_tool("llvm-nm")).args(["-Uj"]).arg(image).read()?;
        let linked: HashSet<&str> = symbols.lines().filter_map(|symbol| symbol.strip_prefix('_')).collect();
        let definition = Regex::new(r"^define [^@]*@([\w.]+)\(.* !dbg (!\d+)")?;
        let (file, start) = (Regex::new(r" file: (!\d+)")?, Regex::new(r" scopeLine: (\d+)")?);
        let path = Regex::new(r#"filename: "([^"]*)", directory: "([^"]*)""#)?;
        let mut listed = String::new();
        for (module, object) in objects.iter().enumerate() {
            let text = Command::new(llvm_tool("llvm-dis")).args(["-o", "-"]).arg(object).read()?;
            let nodes: HashMap<&str, &str> =
                text.lines().filter(|line| line.starts_with('!')).filter_map(|line| line.split_once(" = ")).collect();
            let source_of = |node: &str| {
                let (_, [leaf, folder]) = path.captures(nodes[&file.captures(node)?[1]])?.extract();
                Some(Path::new(folder).join(leaf))
            };
            let main_source = nodes.values().find(|node| node.contains("!DICompileUnit(")).and_then(|it| source_of(it));
            let site = |line: &str| {
                let (_, [name, node]) = definition.captures(line)?.extract();
                let source = source_of(nodes[node])?;
                let is_wanted = linked.contains(name) && source.with_extension("o").file_name() == object.file_name();
                let line = &start.captures(nodes[node]).filter(|_| is_wanted)?[1];
                Some(format!("{module}\t{line}\t{}\t{}\n", source.display(), main_source.as_ref()?.display()))
            };
            listed.extend(text.lines().filter(|line| line.starts_with("define")).filter_map(site));
        }
        Ok(fs::write(output, listed)?)
    })?;
    let read = |line: &str| {
        let [module, line, source, main_source] = line.split('\t').collect::<Vec<_>>()[..] else { return None };
        Some(Site {
            module: module.parse().ok()?,
            line: line.parse().ok()?,
            source: source.into(),
            main_source: main_source.into(),
        })
    };
    Ok(fs::read_to_string(list)?.lines().filter_map(read).collect())
}

/// The module's object after the edit, unless a macro made the function.
fn compile_edited(architecture: Architecture, program: Program, form: Form, site: &Site) -> Result<Option<PathBuf>> {
    let mut text = fs::read(&site.source)?;
    let mut lines = text.split_inclusive(|&byte| byte == b'\n');
    let before: usize = lines.by_ref().take(site.line - 1).map(<[u8]>::len).sum();
    let Some(line) = lines.next().map(<[u8]>::trim_ascii_end).filter(|line| line.ends_with(b"{")) else {
        return Ok(None);
    };
    let position = before + line.len();
    text.splice(position..position, STATEMENT.bytes());

    let mut command = program.compiler(architecture, form)?(&["-w"]);
    command.current_dir(site.main_source.with_file_name("")).arg("-c").args(site.main_source.file_name());
    let inputs = Fingerprint::of((format!("{command:?}"), &text));
    let object = cache(format!("programs/{}/{architecture}/edited/{inputs}.o", program.name()));
    make(&object, inputs, |output| {
        let edited = output.with_extension("source");
        fs::write(&edited, &text)?;
        let mapping = format!("{};{}", site.source.display(), edited.display());
        command.args(["-Xclang", "-remap-file", "-Xclang", &mapping, "-o"]).arg(output).succeed().map(drop)
    })?;
    Ok(Some(object))
}

/// One linker at work on one program.
struct Side<'a> {
    linker: &'a Linker,
    folder: PathBuf,
    architecture: Architecture,
    program: Program,
    keeps_objects: bool,
}

impl Side<'_> {
    fn link(&self, objects: &[PathBuf], is_cached: bool) -> Result<f64> {
        // lld crashes on the objects of its last link, which are hard links into its cache.
        if !self.linker.is_thinweld() && self.folder.join("objects").exists() {
            fs::remove_dir_all(self.folder.join("objects"))?;
        }
        let mut command = self.linker.command(self.architecture);
        command.current_dir(&self.folder).args(objects).args(self.program.link_arguments());
        command.args(["-cache_path_lto", "cache"].iter().filter(|_| is_cached));
        command.args(["-object_path_lto", "objects"].iter().filter(|_| self.keeps_objects));
        Ok(measure(&mut command)?.wall_seconds)
    }

    /// Neither linker writes to an entry that exists, so links to the files are as good as copies.
    fn copy_cache(&self, from: &str, to: &str) -> Result<()> {
        let to = self.folder.join(to);
        if to.exists() {
            fs::remove_dir_all(&to)?;
        }
        fs::create_dir(&to)?;
        for entry in fs::read_dir(self.folder.join(from))? {
            let entry = entry?;
            fs::hard_link(entry.path(), to.join(entry.file_name()))?;
        }
        Ok(())
    }
}

/// The best time of each side, from `count` turns.
fn best(sides: &[Side; 2], count: usize, link: impl Fn(&Side) -> Result<f64>) -> Result<[f64; 2]> {
    (0..count).try_fold([f64::MAX; 2], |best, _| Ok([best[0].min(link(&sides[0])?), best[1].min(link(&sides[1])?)]))
}

/// Ours and lld's times: first with nothing changed, and then for each edit.
fn compare(architecture: Architecture, linker: &Linker, program: Program, options: &Options) -> Result<Vec<[f64; 2]>> {
    let form = if options.debug { Form::Debug } else { Form::Bitcode };
    let (originals, mut sites) = (program.objects(architecture, form)?, sites(architecture, program)?);
    fastrand::Rng::with_seed(0).shuffle(&mut sites);
    let compile = |site: &Site| Ok(compile_edited(architecture, program, form, site)?.map(|it| (site.module, it)));
    let edits = sites.iter().map(compile).filter_map(Result::transpose).take(options.edits.get());
    let edits: Vec<(usize, PathBuf)> = edits.collect::<Result<_>>()?;
    ensure!(!edits.is_empty(), "{} has no function to edit", program.name());
    if options.prepare {
        return Ok(Vec::new());
    }

    let scratch = tempfile::tempdir_in(cache(""))?;
    let sides = [(linker, "ours"), (&Linker::Lld, "lld")].map(|(linker, name)| Side {
        linker,
        folder: scratch.path().join(name),
        architecture,
        program,
        keeps_objects: options.debug,
    });
    for side in &sides {
        fs::create_dir(&side.folder)?;
        side.link(&originals, true)?;
        side.copy_cache("cache", "warm")?;
    }
    let mut times = vec![best(&sides, UNCHANGED_LINKS, |side| side.link(&originals, true))?];
    for (module, object) in edits {
        let mut objects = originals.clone();
        ensure!(fs::read(&objects[module])? != fs::read(&object)?, "an edit of {} changed nothing", program.name());
        objects[module] = object;
        times.push(best(&sides, options.links.get(), |side| {
            side.copy_cache("warm", "cache")?;
            side.link(&objects, true)
        })?);
        let image = || fs::read(sides[0].folder.join("a.out")).context("there is no image");
        let relinked = image()?;
        sides[0].link(&objects, false)?;
        ensure!(image()? == relinked, "the relink of {} differs from a link without the cache", program.name());
    }
    Ok(times)
}

fn geometric_mean(values: impl Iterator<Item = f64> + Clone) -> f64 {
    values.clone().product::<f64>().powf(1.0 / values.count() as f64)
}

pub fn run(architecture: Architecture, linker: &Linker, options: &Options) -> Result<()> {
    println!("{:10}{:>33}{:>33}{:>11}", "", "nothing changed", "one function edited", "");
    let heads = ["ours ms", "lld ms", "faster", "ours ms", "lld ms", "faster", "worst edit"];
    println!("{:10}{}", "", heads.map(|head| format!("{head:>11}")).concat());
    let print = |label: &str, row: [f64; 7]| println!("{label:10}{}", row.map(|it| format!("{it:>11.1}")).concat());
    let mut rows = Vec::new();
    let is_for_clang = |program: &&Program| program.recipe().rust_dependencies.is_empty();
    for &program in Program::chosen(&options.programs, Program::value_variants()).iter().filter(is_for_clang) {
        let times = compare(architecture, linker, program, options)?;
        let Some(([same_ours, same_lld], edits)) = times.split_first() else { continue };
        let [ours, lld] = [0, 1].map(|side| geometric_mean(edits.iter().map(|edit| edit[side])));
        let worst = edits.iter().map(|[ours, lld]| lld / ours).fold(f64::MAX, f64::min);
        let row = [1e3 * same_ours, 1e3 * same_lld, same_lld / same_ours, 1e3 * ours, 1e3 * lld, lld / ours, worst];
        if !Program::SET_ASIDE.contains(&program) {
            print(program.name(), row);
        }
        rows.push((program, row));
    }
    for (label, group) in [("aside", Program::SET_ASIDE), ("all", Program::value_variants())] {
        let column = |index: usize| rows.iter().filter(|row| group.contains(&row.0)).map(move |row| row.1[index]);
        if column(0).count() > 0 {
            let mut row = std::array::from_fn(|index| geometric_mean(column(index)));
            row[6] = column(6).fold(f64::MAX, f64::min);
            print(label, row);
        }
    }
    println!(
        "The last rows are geometric means, but for the worst edit. Programs set aside have no rows of their own."
    );
    Ok(())
}
