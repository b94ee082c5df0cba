//! What each real program is made from.

use clap::ValueEnum;

use crate::packages::manifest_for;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Program {
    Lua,
    Sqlite,
    Zstd,
    Luau,
    Quickjs,
    Deflate,
    Meshopt,
    Arc,
    Stb,
    Regex,
    Bzip2,
    Webp,
    Opus,
    Simdjson,
    Markdown,
}

#[derive(Default)]
pub struct Recipe {
    pub name: &'static str,
    pub driver: &'static str,
    /// Relative to the folder of crates; `sources` and `includes` are relative to this.
    pub root: &'static str,
    pub sources: &'static [&'static str],
    /// Files in those folders that are not part of it.
    pub left_out: &'static [&'static str],
    pub includes: &'static [&'static str],
    pub flags: &'static [&'static str],
    /// Lines of a manifest. A Rust program has only these and its driver.
    pub rust_dependencies: &'static str,
}

const TESTED_CRATES: &str = r#"
libsqlite3-sys = { version = "=0.41.0", default-features = false }
lua-src = "=551.1.1"
luau0-src = "=0.24.0"
zstd-sys = { version = "=2.2.1", default-features = false }
"#;

/// The crates of the programs that only the benchmark needs.
const BENCHMARK_CRATES: &str = r#"
audiopus_sys = "=0.2.2"
bzip2-sys = "=0.1.13"
libdeflate-sys = "=1.27.1"
libwebp-sys = "=0.13.3"
meshopt = "=0.5.0"
rquickjs-sys = "=0.9.0"
simdjson-sys = "=0.4.0-alpha.2"
stb-sys = "=0.6.0"
"#;

const REGEX_CRATES: &str = r#"
regex = "=1.12.3"
regex-automata = "=0.4.14"
regex-syntax = "=0.8.10"
serde_json = "=1.0.150"
"#;

const MARKDOWN_CRATES: &str = r#"
pulldown-cmark = { version = "=0.13.6", default-features = false, features = ["html"] }
"#;

impl Program {
    /// Those that every test run links.
    pub const TESTED: &[Self] = &[Self::Lua, Self::Sqlite, Self::Zstd, Self::Luau];
    /// Nobody tunes the compiler on these, so their figures say how it does on other code.
    pub const SET_ASIDE: &[Self] = &[Self::Bzip2, Self::Webp, Self::Opus, Self::Simdjson, Self::Markdown];

    /// A folder for its crate, and the manifest that brings it.
    pub fn crates(self) -> (&'static str, String) {
        if Self::TESTED.contains(&self) {
            ("crates", manifest_for(TESTED_CRATES))
        } else {
            ("benchmark-crates", manifest_for(BENCHMARK_CRATES))
        }
    }

    pub fn recipe(self) -> Recipe {
        match self {
            Self::Lua => Recipe {
                name: "lua",
                driver: "lua_driver.c",
                root: "lua-src/lua-5.4.9",
                sources: &["."],
                includes: &["."],
                flags: &["-DLUA_USE_POSIX"],
                ..Recipe::default()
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
                ..Recipe::default()
            },
            Self::Zstd => Recipe {
                name: "zstd",
                driver: "zstd_driver.c",
                root: "zstd-sys/zstd/lib",
                sources: &["common", "compress", "decompress"],
                includes: &["."],
                flags: &["-DZSTD_DISABLE_ASM"],
                ..Recipe::default()
            },
            Self::Luau => Recipe {
                name: "luau",
                driver: "luau_driver.cpp",
                root: "luau0-src/luau",
                sources: &["Ast/src", "Bytecode/src", "Common/src", "Compiler/src", "VM/src"],
                includes: &["Ast/include", "Bytecode/include", "Common/include", "Compiler/include", "VM/include"],
                flags: &["-std=c++17", "-fno-math-errno"],
                ..Recipe::default()
            },
            Self::Quickjs => Recipe {
                name: "quickjs",
                driver: "quickjs_driver.c",
                root: "rquickjs-sys/quickjs",
                sources: &["cutils.c", "libbf.c", "libregexp.c", "libunicode.c", "quickjs.c"],
                includes: &["."],
                flags: &["-D_GNU_SOURCE", "-Wno-unused"],
                ..Recipe::default()
            },
            Self::Deflate => Recipe {
                name: "deflate",
                driver: "deflate_driver.c",
                root: "libdeflate-sys/libdeflate",
                sources: &["lib", "lib/x86", "lib/arm"],
                includes: &["."],
                flags: &[
                    "-DLIBDEFLATE_ASSEMBLER_DOES_NOT_SUPPORT_AVX512VNNI",
                    "-DLIBDEFLATE_ASSEMBLER_DOES_NOT_SUPPORT_VPCLMULQDQ",
                    "-DLIBDEFLATE_ASSEMBLER_DOES_NOT_SUPPORT_AVX_VNNI",
                ],
                ..Recipe::default()
            },
            Self::Meshopt => Recipe {
                name: "meshopt",
                driver: "meshopt_driver.cpp",
                root: "meshopt/vendor/src",
                sources: &["."],
                includes: &["."],
                flags: &[],
                ..Recipe::default()
            },
            Self::Arc => Recipe { name: "arc", driver: "arc_driver.m", flags: &["-fobjc-arc"], ..Recipe::default() },
            Self::Stb => Recipe {
                name: "stb",
                driver: "stb_driver.c",
                root: "stb-sys",
                sources: &["src"],
                includes: &["vendor/stb"],
                left_out: &["stb_easy_font.c", "stb_rect_pack.c", "stb_truetype.c"],
                ..Recipe::default()
            },
            Self::Regex => Recipe {
                name: "regex",
                driver: "regex_driver.rs",
                rust_dependencies: REGEX_CRATES,
                ..Recipe::default()
            },
            Self::Markdown => Recipe {
                name: "markdown",
                driver: "markdown_driver.rs",
                rust_dependencies: MARKDOWN_CRATES,
                ..Recipe::default()
            },
            Self::Bzip2 => Recipe {
                name: "bzip2",
                driver: "bzip2_driver.c",
                root: "bzip2-sys/bzip2-1.0.8",
                sources: &[
                    "blocksort.c",
                    "bzlib.c",
                    "compress.c",
                    "crctable.c",
                    "decompress.c",
                    "huffman.c",
                    "randtable.c",
                ],
                includes: &["."],
                flags: &[],
                ..Recipe::default()
            },
            Self::Webp => Recipe {
                name: "webp",
                driver: "webp_driver.c",
                root: "libwebp-sys/vendor",
                sources: &["sharpyuv", "src/dec", "src/dsp", "src/enc", "src/utils"],
                includes: &["."],
                flags: &[],
                ..Recipe::default()
            },
            Self::Opus => Recipe {
                name: "opus",
                driver: "opus_driver.c",
                root: "audiopus_sys/opus",
                sources: &["celt", "silk", "silk/float", "src"],
                includes: &["include", "celt", "silk", "silk/float"],
                flags: &["-DOPUS_BUILD", "-DVAR_ARRAYS", "-DHAVE_LRINTF"],
                left_out: &["opus_compare.c", "opus_custom_demo.c", "opus_demo.c", "repacketizer_demo.c"],
                ..Recipe::default()
            },
            Self::Simdjson => Recipe {
                name: "simdjson",
                driver: "simdjson_driver.cpp",
                root: "simdjson-sys/vendor/simdjson",
                sources: &["simdjson.cpp"],
                includes: &["."],
                flags: &["-std=c++17", "-DSIMDJSON_IMPLEMENTATION_ICELAKE=0", "-Wno-deprecated-literal-operator"],
                ..Recipe::default()
            },
        }
    }
}
