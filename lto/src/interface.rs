//! What the linker and the LTO engine tell each other.

/// The processor that a module was compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    Arm64,
}

/// One entry of a bitcode file's symbol table.
#[derive(Clone, Copy, Debug)]
pub struct Symbol<'data> {
    /// The name as an object file would spell it, leading underscore included.
    pub name: &'data [u8],
    pub kind: SymbolKind,
    /// A weak definition, or a weak reference when undefined.
    pub weak: bool,
    pub hidden: bool,
    /// A weak definition whose address nobody compares, so it may be hidden if every copy agrees.
    pub can_be_hidden: bool,
    /// Named by `llvm.used`: never stripped.
    pub used: bool,
    pub thread_local: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Undefined,
    Defined,
    Common { size: u64, alignment: u32 },
}

/// What symbol resolution decided about one [`Symbol`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Resolution {
    /// This is the definition that the link chose.
    pub prevailing: bool,
    /// Something other than bitcode needs the definition: a native object, a dylib, an export or another root.
    pub visible_outside: bool,
    /// The definition is in this image and the loader cannot replace it, so code may address it directly.
    pub final_in_image: bool,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub architecture: Architecture,
    /// 0 to 3, as in `--lto-O2`.
    pub level: u8,
    /// Threads for the back ends; `None` uses the caller's pool.
    pub jobs: Option<usize>,
    /// Verify the IR after each pass and check each register allocation (`--lto-verify`).
    pub verify: bool,
    /// The most instructions that an imported function may have, unless the default.
    pub import_limit: Option<u32>,
    /// Another compiler may be given a module that ours refuses.
    pub may_fall_back: bool,
    /// Destructors go in `__mod_term_func`, for code that has no `__cxa_atexit`.
    pub lists_destructors: bool,
    /// Some input assumes types, and no object but the inputs can hold a class that derives from theirs.
    pub devirtualises: bool,
    /// Optimise only functions whose name's hash ends in these binary digits (`--lto-bisect=`).
    pub bisect: Option<String>,
    /// Platform, minimum and SDK version as `LC_BUILD_VERSION` encodes them.
    pub build_version: [u32; 3],
}

#[derive(Debug, Default)]
pub struct Output {
    /// One Mach-O object per input, in the same order.
    pub objects: Vec<crate::Bytes>,

    pub statistics: Statistics,
}

/// The work of one link, and what the cache has spared it. The functions of a cached module are not counted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub cached_modules: u64,
    pub compiled_modules: u64,
    pub cached_optimisations: u64,
    pub optimised_functions: u64,
    pub cached_functions: u64,
    pub compiled_functions: u64,
    pub imported_functions: u64,
    pub inlined_calls: u64,
}

impl std::ops::AddAssign for Statistics {
    fn add_assign(&mut self, other: Self) {
        self.cached_modules += other.cached_modules;
        self.compiled_modules += other.compiled_modules;
        self.cached_optimisations += other.cached_optimisations;
        self.optimised_functions += other.optimised_functions;
        self.cached_functions += other.cached_functions;
        self.compiled_functions += other.compiled_functions;
        self.imported_functions += other.imported_functions;
        self.inlined_calls += other.inlined_calls;
    }
}

/// The error for inputs that could not be compiled: their positions, each with a reason that names the file.
#[derive(Debug)]
pub struct Refused(pub Vec<(usize, String)>);

impl std::fmt::Display for Refused {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.iter().take(1).try_for_each(|(_, reason)| formatter.write_str(reason))
    }
}

impl std::error::Error for Refused {}
