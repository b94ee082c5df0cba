//! The real programs that tests and benchmarks link.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use thinweld_tests::cache::{Fingerprint, cache, files_in, make, repository};
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::{Architecture, Linker};

use crate::compile::compile_all;
use crate::packages::{SOURCE_CRATES, crate_sources};
use crate::sdk::headers_fingerprint;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Program {
    Lua,
    Sqlite,
    Zstd,
    Luau,
}

#[derive(Clone, Copy)]
pub enum Form {
    Bitcode,
    /// From clang 19.
    OldBitcode,
    /// With debug information.
    Debug,
    Native,
}

struct Recipe {
    name: &'static str,
    driver: &'static str,
    /// Relative to the folder of crates; `sources` and `includes` are relative to this.
    root: &'static str,
    sources: &'static [&'static str],
    includes: &'static [&'static str],
    flags: &'static [&'static str],
}

impl Program {
    /// The programs that a command line asks for: all of them when it names none.
    pub fn chosen(named: &[Self]) -> &[Self] {
        if named.is_empty() { Self::value_variants() } else { named }
    }

    pub fn name(self) -> &'static str {
        self.recipe().name
    }

    /// What follows the objects on the linker's command line.
    pub fn link_arguments(self) -> &'static [&'static str] {
        if self == Self::Luau { &["-dead_strip", "-lc++", "-lSystem"] } else { &["-dead_strip", "-lSystem"] }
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

    fn recipe(self) -> Recipe {
        match self {
            Self::Lua => Recipe {
                name: "lua",
                driver: "lua_driver.c",
                root: "lua-src/lua-5.4.9",
                sources: &["."],
                includes: &["."],
                flags: &["-DLUA_USE_POSIX"],
            },
            Self::Sqlite => Recipe {
                name: "sqlite",
                driver: "sqlite_driver.c",
                root: "libsqlite3-sys/sqlite3",
                sources: &["sqlite3.c"],
                includes: &["."],
                flags: &[
                    "-DSQLITE_THREADSAFE=0",
                    "-DSQLITE_OMIT_LOAD_EXTENSION",
                    "-DSQLITE_ENABLE_LOCKING_STYLE=0",
                    "-DSQLITE_WITHOUT_ZONEMALLOC",
                ],
            },
            Self::Zstd => Recipe {
                name: "zstd",
                driver: "zstd_driver.c",
                root: "zstd-sys/zstd/lib",
                sources: &["common", "compress", "decompress"],
                includes: &["."],
                flags: &["-DZSTD_DISABLE_ASM"],
            },
            Self::Luau => Recipe {
                name: "luau",
                driver: "luau_driver.cpp",
                root: "luau0-src/luau",
                sources: &["Ast/src", "Bytecode/src", "Common/src", "Compiler/src", "VM/src"],
                includes: &["Ast/include", "Bytecode/include", "Common/include", "Compiler/include", "VM/include"],
                flags: &["-std=c++17", "-fno-math-errno"],
            },
        }
    }

    /// Compiles what is stale. Both forms list their objects in the same order.
    pub fn objects(self, architecture: Architecture, form: Form) -> Result<Vec<PathBuf>> {
        let recipe = self.recipe();
        let root = crate_sources()?.join(recipe.root);
        let (form_name, form_flag) = match form {
            Form::Bitcode => ("bitcode", "-flto=thin"),
            Form::OldBitcode => ("bitcode-19", "-flto=thin"),
            Form::Debug => ("debug", "-flto=thin"),
            Form::Native => ("native", "-fno-lto"),
        };
        let folder = cache(format!("programs/{}/{architecture}/{form_name}", recipe.name));
        let clang = |extra_flags: &[&str]| {
            let mut command =
                if let Form::OldBitcode = form { architecture.old_clang(19) } else { architecture.clang() };
            command.args(["-O2", "-DNDEBUG", form_flag]).args(recipe.flags).args(extra_flags);
            command.args(matches!(form, Form::Debug).then_some("-g"));
            command.args(recipe.includes.iter().map(|include| format!("-I{}", root.join(include).display())));
            command
        };

        let mut sources = Vec::new();
        for path in recipe.sources.iter().map(|source| root.join(source)) {
            sources.extend(if path.is_dir() { files_in(&path, &["c", "cpp"])? } else { vec![path] });
        }
        let headers = Fingerprint::of((headers_fingerprint()?, SOURCE_CRATES));
        let mut objects = compile_all(&sources, &folder, headers, |_| clang(&[]))?;

        let drivers = repository("tests/programs");
        let headers = Fingerprint::of((headers, Fingerprint::of_path(&drivers)?));
        let strict = ["-Wall", "-Werror", "-Wno-c23-extensions"];
        objects.extend(compile_all(&[drivers.join(recipe.driver)], &folder, headers, |_| clang(&strict))?);
        Ok(objects)
    }
}
