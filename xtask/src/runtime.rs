//! The system libraries that programs link with and run on.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use thinweld_tests::cache::{Fingerprint, cache, files_in, make, repository};
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::{Architecture, Linker, llvm_tool};

use crate::compile::compile_all;
use crate::packages::zig_library;
use crate::sdk::headers_fingerprint;

/// A dylib, built by clang and lld so that it does not depend on what is under test.
struct Library {
    install_name: &'static str,
    /// Where the SDK has text stubs for it.
    stubs: &'static [&'static str],
    sources: Vec<PathBuf>,
    /// Has a folder of further sources for each architecture.
    by_architecture: Option<PathBuf>,
    headers: Fingerprint,
    flags: Vec<String>,
    link_flags: &'static [&'static str],
}

pub fn build(architecture: Architecture) -> Result<()> {
    for library in cxx_libraries()?.into_iter().chain(own_libraries()?) {
        library.write_stubs(architecture, library.link(architecture)?)?;
    }
    Ok(())
}

/// LLVM's unwinder and C++ libraries, each after those that it needs.
fn cxx_libraries() -> Result<[Library; 3]> {
    let zig = zig_library()?;
    let headers = headers_fingerprint()?;
    let sources = |folders: &[&str], left_out: &[&str]| -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for folder in folders {
            files.extend(files_in(&zig.join(folder), &["c", "cpp", "S"])?);
        }
        files.retain(|file| !left_out.iter().any(|name| file.ends_with(name)));
        Ok(files)
    };
    let flags = |flags: &[&str]| {
        let includes = ["libcxx/src", "libcxx/libc"].map(|folder| format!("-I{}", zig.join(folder).display()));
        flags.iter().chain(&["-w", "-DNDEBUG"]).map(|flag| flag.to_string()).chain(includes).collect()
    };
    Ok([
        Library {
            install_name: "/usr/lib/system/libunwind.dylib",
            stubs: &[],
            sources: sources(&["libunwind/src"], &[])?,
            by_architecture: None,
            headers,
            flags: flags(&["-O2", "-D_LIBUNWIND_IS_NATIVE_ONLY", "-fno-exceptions", "-fno-rtti", "-funwind-tables"]),
            link_flags: &[],
        },
        Library {
            install_name: "/usr/lib/libc++abi.dylib",
            stubs: &["usr/lib/libc++abi.tbd"],
            sources: sources(&["libcxxabi/src"], &["cxa_noexception.cpp", "cxa_thread_atexit.cpp"])?,
            by_architecture: None,
            headers,
            flags: flags(&["-O1", "-D_LIBCXXABI_BUILDING_LIBRARY", "-D_LIBCPP_BUILDING_LIBRARY"]),
            link_flags: &[],
        },
        Library {
            install_name: "/usr/lib/libc++.1.dylib",
            stubs: &["usr/lib/libc++.tbd", "usr/lib/libc++.1.tbd"],
            sources: sources(&["libcxx/src", "libcxx/src/ryu"], &["new.cpp"])?,
            by_architecture: None,
            headers,
            flags: flags(&[
                "-O1",
                "-fvisibility=hidden",
                "-D_LIBCPP_BUILDING_LIBRARY",
                "-DLIBCXX_BUILDING_LIBCXXABI",
                "-DLIBC_NAMESPACE=__llvm_libc_common_utils",
            ]),
            link_flags: &["-reexport-lc++abi"],
        },
    ])
}

/// Our own libiconv, libobjc and Foundation.
fn own_libraries() -> Result<[Library; 3]> {
    let (objc, foundation) = (repository("tests/objc"), repository("tests/foundation"));
    let headers = Fingerprint::of((Fingerprint::of_path(&repository("tests/sdk"))?, headers_fingerprint()?));
    let flags = |extra: &[&str]| ["-O2", "-Wall", "-Werror"].iter().chain(extra).map(|flag| flag.to_string()).collect();
    Ok([
        Library {
            install_name: "/usr/lib/libiconv.2.dylib",
            stubs: &["usr/lib/libiconv.tbd"],
            sources: vec![repository("tests/sdk/iconv.c")],
            by_architecture: None,
            headers,
            flags: flags(&[]),
            link_flags: &[],
        },
        Library {
            install_name: "/usr/lib/libobjc.A.dylib",
            stubs: &["usr/lib/libobjc.tbd", "usr/lib/libobjc.A.tbd"],
            sources: files_in(&objc, &["c", "m"])?,
            by_architecture: Some(objc.clone()),
            headers: Fingerprint::of((headers, std::fs::read(objc.join("internal.h"))?)),
            flags: flags(&["-std=gnu23", "-fvisibility=hidden"]),
            link_flags: &["-lc++abi"],
        },
        Library {
            install_name: "/System/Library/Frameworks/Foundation.framework/Versions/C/Foundation",
            stubs: &["System/Library/Frameworks/Foundation.framework/Foundation.tbd"],
            sources: files_in(&foundation, &["m"])?,
            by_architecture: None,
            headers,
            flags: flags(&["-fobjc-arc"]),
            link_flags: &[
                "-reexport-lobjc",
                "-alias",
                "_OBJC_CLASS_$_NSConstantString",
                "___CFConstantStringClassReference",
            ],
        },
    ])
}

impl Library {
    fn link(&self, architecture: Architecture) -> Result<PathBuf> {
        let path = self.install_name.trim_start_matches('/');
        let folder = cache(format!("objects/{architecture}")).join(path);
        let mut sources = self.sources.clone();
        if let Some(parent) = &self.by_architecture {
            sources.extend(files_in(&parent.join(architecture.name()), &["c", "S"])?);
        }
        let objects = compile_all(&sources, &folder, self.headers, |source| {
            let mut command = architecture.clang();
            command.args(&self.flags).args((source.extension() == Some("cpp".as_ref())).then_some("-std=c++23"));
            command
        })?;
        let image = architecture.runtime_root().join(path);
        make(&image, Fingerprint::of((Fingerprint::of_files(&objects)?, self.link_flags)), |output| {
            let mut command = Linker::Lld.command(architecture);
            command.args(["-dylib", "-dead_strip", "-fixup_chains", "-install_name", self.install_name]);
            command.args(&objects).args(self.link_flags).args(["-lSystem", "-o"]).arg(output).succeed()?;
            Ok(())
        })?;
        Ok(image)
    }

    /// Describes the library's image in text stubs, as a real SDK does.
    fn write_stubs(&self, architecture: Architecture, image: PathBuf) -> Result<()> {
        for stub in self.stubs {
            make(&architecture.sdk().join(stub), Fingerprint::of_files(std::slice::from_ref(&image))?, |output| {
                let mut command = Command::new(llvm_tool("llvm-readtapi"));
                command.arg(&image).args(["--filetype=tbd-v4", "-o"]).arg(output).succeed()?;
                Ok(())
            })?;
        }
        Ok(())
    }
}
