//! The compilers, linkers and runner, and the command lines that aim them at the test SDK.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cache::cache;

/// The version of macOS that everything is built for.
pub const DEPLOYMENT_TARGET: &str = "13.0";

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    Arm64,
}

impl Architecture {
    pub const ALL: &[Self] = &[Self::X86_64, Self::Arm64];

    /// The architecture that `cargo xtask` has told a test to use.
    pub fn from_environment() -> anyhow::Result<Self> {
        std::env::var("THINWELD_ARCH").map_or(Ok(Self::X86_64), |name| name.parse())
    }

    /// Whether programs run under qemu.
    pub fn is_emulated(self) -> bool {
        self != Self::X86_64
    }

    /// The spelling of `-arch`, which also names architecture-specific files and folders.
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Arm64 => "arm64",
        }
    }

    pub fn triple(self) -> String {
        format!("{self}-apple-macos{DEPLOYMENT_TARGET}")
    }

    pub fn rust_triple(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64-apple-darwin",
            Self::Arm64 => "aarch64-apple-darwin",
        }
    }

    /// The Linux target that the runner is built for.
    pub fn linux_triple(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64-linux-gnu",
            Self::Arm64 => "aarch64-linux-gnu",
        }
    }

    /// The program that runs Mach-O executables.
    pub fn runner(self) -> PathBuf {
        cache(format!("bin/run-{self}"))
    }

    /// The root of the file system in which the runner finds system libraries.
    pub fn runtime_root(self) -> PathBuf {
        cache(format!("runtime/{self}"))
    }

    /// The test SDK. Each architecture has its own, so that it can be set up alone.
    pub fn sdk(self) -> PathBuf {
        if self.is_emulated() { cache(format!("sdk-{self}")) } else { cache("sdk") }
    }

    /// Where other linkers find a libSystem that lists this architecture, if the SDK's own does not.
    pub fn peer_libraries(self) -> Option<PathBuf> {
        (self == Self::Arm64).then(|| cache("peer-libraries"))
    }

    /// clang, aimed at macOS and the test SDK.
    pub fn clang(self) -> Command {
        let mut command = Command::new(llvm_tool("clang"));
        command.arg(format!("--target={}", self.triple())).arg("-isysroot").arg(self.sdk());
        command
    }

    /// The same for another major version, whose warnings are of no interest.
    pub fn old_clang(self, version: u8) -> Command {
        let mut command = Command::new(format!("/usr/lib/llvm-{version}/bin/clang"));
        command.args(self.clang().get_args()).arg("-w");
        command
    }

    /// What any direct call of a linker starts with.
    pub fn link_arguments(self) -> Vec<String> {
        let (arch, sdk) = (self.name(), self.sdk().display().to_string());
        ["-arch", arch, "-platform_version", "macos", DEPLOYMENT_TARGET, "26.4", "-syslibroot", &sdk]
            .map(String::from)
            .into()
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl std::str::FromStr for Architecture {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> anyhow::Result<Self> {
        let found = Self::ALL.iter().find(|architecture| architecture.name() == name);
        found.copied().ok_or_else(|| anyhow::anyhow!("unknown architecture `{name}`"))
    }
}

/// One of LLVM 22's programs.
pub fn llvm_tool(name: &str) -> PathBuf {
    Path::new("/usr/lib/llvm-22/bin").join(name)
}

#[derive(Clone, Debug)]
pub enum Linker {
    Thinweld(PathBuf),
    Lld,
    /// Apple's linker.
    Ld64(PathBuf),
}

impl Linker {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Thinweld(_) => "thinweld",
            Self::Lld => "lld",
            Self::Ld64(_) => "ld64",
        }
    }

    pub fn path(&self) -> PathBuf {
        match self {
            Self::Thinweld(path) | Self::Ld64(path) => path.clone(),
            Self::Lld => llvm_tool("ld64.lld"),
        }
    }

    pub fn is_thinweld(&self) -> bool {
        matches!(self, Self::Thinweld(_))
    }

    /// The linker as its users run it, except that thinweld may not hand any module to clang.
    pub fn command(&self, architecture: Architecture) -> Command {
        self.configure(Command::new(self.path()), architecture)
    }

    /// The linker as tests run it: with a time limit, and with thinweld's checkers on.
    pub fn checked_command(&self, architecture: Architecture) -> Command {
        let mut command = self.configure(crate::process::time_limited(600.0, self.path()), architecture);
        command.args(self.is_thinweld().then_some("--lto-verify"));
        command
    }

    fn configure(&self, mut command: Command, architecture: Architecture) -> Command {
        command.args(architecture.link_arguments()).args(self.is_thinweld().then_some("--lto-backend=native"));
        command.args(self.search_argument(architecture));
        command
    }

    /// What this linker needs to find a libSystem that it accepts. thinweld must take the SDK's as it is.
    pub fn search_argument(&self, architecture: Architecture) -> Option<String> {
        architecture.peer_libraries().filter(|_| !self.is_thinweld()).map(|folder| format!("-L{}", folder.display()))
    }
}
