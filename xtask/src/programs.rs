//! The real programs that tests and benchmarks link.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use thinweld_tests::cache::{Fingerprint, cache, files_in, make, repository};
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::{Architecture, Linker};

use crate::compile::compile_all;
use crate::packages::crate_sources;
pub use crate::recipes::Program;
use crate::rust_programs;
use crate::sdk::headers_fingerprint;

#[derive(Clone, Copy)]
pub enum Form {
    Bitcode,
    /// From clang 19.
    OldBitcode,
    /// With debug information.
    Debug,
    /// With `-Oz`.
    Small,
    Native,
    /// Native, with `-O0 -g`.
    Unoptimised,
}

impl Program {
    /// The programs that a command line asks for.
    pub fn chosen<'a>(named: &'a [Self], usual: &'a [Self]) -> &'a [Self] {
        if named.is_empty() { usual } else { named }
    }

    pub fn name(self) -> &'static str {
        self.recipe().name
    }

    /// What follows the objects on the linker's command line.
    pub fn link_arguments(self) -> &'static [&'static str] {
        match self.recipe().driver.rsplit('.').next() {
            Some("cpp") => &["-dead_strip", "-lc++", "-lSystem"],
            Some("m") => &["-dead_strip", "-framework", "Foundation", "-lSystem"],
            _ => &["-dead_strip", "-lSystem"],
        }
    }

    /// The program as lld links it. That takes long from bitcode, so it is kept.
    pub fn reference(self, architecture: Architecture, form: Form) -> Result<PathBuf> {
        let objects = self.objects(architecture, form)?;
        let image = objects[0].with_file_name("").with_extension("lld");
        make(&image, Fingerprint::of((Fingerprint::of_files(&objects)?, self.link_arguments())), |output| {
            let mut command = Linker::Lld.command(architecture);
            command.args(&objects).args(self.link_arguments()).arg("-o").arg(output).succeed()?;
            Ok(())
        })?;
        Ok(image)
    }

    fn root(self) -> Result<PathBuf> {
        let (crates, manifest) = self.crates();
        Ok(crate_sources(crates, &manifest)?.join(self.recipe().root))
    }

    /// Makes the command that compiles one of its sources, with some more flags.
    pub fn compiler(self, architecture: Architecture, form: Form) -> Result<impl Fn(&[&str]) -> Command + Sync> {
        let (recipe, root) = (self.recipe(), self.root()?);
        let form_flag = if let Form::Native | Form::Unoptimised = form { "-fno-lto" } else { "-flto=thin" };
        Ok(move |extra_flags: &[&str]| {
            let mut command =
                if let Form::OldBitcode = form { architecture.old_clang(19) } else { architecture.clang() };
            command.args(["-O2", "-DNDEBUG", form_flag]).args(recipe.flags).args(extra_flags);
            command.args(matches!(form, Form::Debug).then_some("-g"));
            command.args(matches!(form, Form::Small).then_some("-Oz"));
            command.args(["-O0", "-g"].iter().filter(|_| matches!(form, Form::Unoptimised)));
            command.args(recipe.includes.iter().map(|include| format!("-I{}", root.join(include).display())));
            command
        })
    }

    /// Compiles what is stale. Both forms list their objects in the same order.
    pub fn objects(self, architecture: Architecture, form: Form) -> Result<Vec<PathBuf>> {
        let recipe = self.recipe();
        let form_name = match form {
            Form::Bitcode => "bitcode",
            Form::OldBitcode => "bitcode-19",
            Form::Debug => "debug",
            Form::Small => "small",
            Form::Native => "native",
            Form::Unoptimised => "unoptimised",
        };
        let folder = cache(format!("programs/{}/{architecture}/{form_name}", recipe.name));
        if !recipe.rust_dependencies.is_empty() {
            return Ok(vec![rust_programs::archive(&recipe, architecture, form, &folder)?]);
        }
        let (root, manifest, clang) = (self.root()?, self.crates().1, self.compiler(architecture, form)?);

        let mut sources = Vec::new();
        for path in recipe.sources.iter().map(|source| root.join(source)) {
            sources.extend(if path.is_dir() { files_in(&path, &["c", "cpp"])? } else { vec![path] });
        }
        let headers = Fingerprint::of((headers_fingerprint()?, manifest));
        sources.retain(|source| !recipe.left_out.iter().any(|name| source.ends_with(name)));
        // Files in two folders may have one name.
        let mut objects = Vec::new();
        for (index, group) in sources.chunk_by(|left, right| left.parent() == right.parent()).enumerate() {
            let is_taken =
                |source: &PathBuf| objects.iter().any(|object: &PathBuf| object.file_stem() == source.file_stem());
            let folder = if group.iter().any(is_taken) { folder.join(index.to_string()) } else { folder.clone() };
            objects.extend(compile_all(group, &folder, headers, |_| clang(&[]))?);
        }

        let drivers = repository("tests/programs");
        let headers = Fingerprint::of((headers, Fingerprint::of_path(&drivers)?));
        let strict = ["-Wall", "-Werror", "-Wno-c23-extensions"];
        objects.extend(compile_all(&[drivers.join(recipe.driver)], &folder, headers, |_| clang(&strict))?);
        Ok(objects)
    }
}
