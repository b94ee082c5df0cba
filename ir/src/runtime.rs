//! Library symbols that the compiler recognises or introduces. They have the same [`SymbolId`] in every link.

use crate::{Math, SymbolId, Type};

macro_rules! runtime_symbols {
    ($($constant:ident $name:literal,)* ; $($unnamed:literal)* ; $($math:literal)*) => {
        /// The C names, indexed by [`SymbolId`].
        pub const NAMES: &[&str] = &[$($name,)* $($unnamed,)* $($math, concat!($math, "f"), concat!($math, "l"),)*];
        const OBJECT_NAMES: &[&str] = &[
            $(concat!("_", $name),)*
            $(concat!("_", $unnamed),)*
            $(concat!("_", $math), concat!("_", $math, "f"), concat!("_", $math, "l"),)*
        ];
        $(pub const $constant: SymbolId = find($name).unwrap();)*
    };
}

runtime_symbols! {
    // These are only recognised, or come from the linker.
    MALLOC "malloc",
    CALLOC "calloc",
    FREE "free",
    OPERATOR_NEW "_Znwm",
    OPERATOR_NEW_ARRAY "_Znam",
    DSO_HANDLE "__dso_handle",
    // Calls to the rest may appear where the bitcode had none.
    MEMCPY "memcpy",
    MEMMOVE "memmove",
    MEMSET "memset",
    CLEAR_BYTES "bzero",
    MEMSET_PATTERN "memset_pattern16",
    MEMCMP "memcmp",
    STRLEN "strlen",
    CXA_ATEXIT "__cxa_atexit",
    GET_ROUNDING "fegetround",
    SET_ROUNDING "fesetround",
    INVALIDATE_INSTRUCTIONS "sys_icache_invalidate",
    UNWIND_RESUME "_Unwind_Resume",
    STACK_GUARD "__stack_chk_guard",
    STACK_CHECK_FAIL "__stack_chk_fail",
    OBJC_RETAIN "objc_retain",
    OBJC_RELEASE "objc_release",
    OBJC_AUTORELEASE "objc_autorelease",
    OBJC_RETAIN_BLOCK "objc_retainBlock",
    OBJC_RETAIN_AUTORELEASE "objc_retainAutorelease",
    OBJC_AUTORELEASE_RETURN_VALUE "objc_autoreleaseReturnValue",
    OBJC_RETAIN_AUTORELEASE_RETURN_VALUE "objc_retainAutoreleaseReturnValue",
    OBJC_RETAIN_AUTORELEASED_RETURN_VALUE "objc_retainAutoreleasedReturnValue",
    OBJC_UNSAFE_CLAIM_AUTORELEASED_RETURN_VALUE "objc_unsafeClaimAutoreleasedReturnValue",
    OBJC_CLAIM_AUTORELEASED_RETURN_VALUE "objc_claimAutoreleasedReturnValue",
    OBJC_STORE_STRONG "objc_storeStrong",
    OBJC_AUTORELEASE_POOL_PUSH "objc_autoreleasePoolPush",
    OBJC_AUTORELEASE_POOL_POP "objc_autoreleasePoolPop",
    ;
    "objc_copyWeak" "objc_destroyWeak" "objc_initWeak" "objc_loadWeak" "objc_loadWeakRetained" "objc_moveWeak"
    "objc_storeWeak" "objc_sync_enter" "objc_sync_exit"
    "__udivti3" "__divti3" "__umodti3" "__modti3"
    "__fixsfti" "__fixdfti" "__fixxfti" "__fixunssfti" "__fixunsdfti" "__fixunsxfti"
    "__floattisf" "__floattidf" "__floattixf" "__floatuntisf" "__floatuntidf" "__floatuntixf"
    "__powisf2" "__powidf2" "__powixf2"
    ;
    "sqrt" "floor" "ceil" "trunc" "rint" "nearbyint" "round" "sin" "cos" "tan" "asin" "acos" "atan" "sinh" "cosh"
    "tanh" "exp" "exp2" "__exp10" "log" "log2" "log10" "lround" "llround" "lrint" "llrint" "fabs" "copysign" "fmod"
    "pow" "atan2" "fmin" "fmax" "ldexp" "fma" "frexp" "modf"
}

/// The symbols that [`may_be_introduced`], as object files spell them.
pub const INTRODUCED: &[&str] = OBJECT_NAMES.split_at(MEMCPY.0 as usize).1;

pub fn may_be_introduced(symbol: SymbolId) -> bool {
    (MEMCPY.0..NAMES.len() as u32).contains(&symbol.0)
}

pub const fn find(name: &str) -> Option<SymbolId> {
    let mut index = 0;
    while index < NAMES.len() {
        if same(NAMES[index].as_bytes(), name.as_bytes()) {
            return Some(SymbolId(index as u32));
        }
        index += 1;
    }
    None
}

const fn same(left: &[u8], right: &[u8]) -> bool {
    let mut index = 0;
    while index < left.len() && left.len() == right.len() && left[index] == right[index] {
        index += 1;
    }
    index == left.len() && index == right.len()
}

/// The variant for `ty` of the C function whose `double` form is `name`, such as a [`Math::name`].
pub fn math_function(name: &str, ty: Type) -> Option<SymbolId> {
    let variant = [Type::F64, Type::F32, Type::F80].iter().position(|&candidate| candidate == ty)?;
    Some(SymbolId(find(name)?.0 + variant as u32))
}

const _: () = {
    let mut index = 0;
    while index < Math::ALL.len() {
        assert!(find(Math::ALL[index].name()).is_some());
        index += 1;
    }
};
