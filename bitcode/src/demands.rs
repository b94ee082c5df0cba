//! Tells the named things that only inform from those that demand something of a code generator.
//!
//! Attributes and module flags may mean anything, so only those listed here are passed over. LLVM lets any pass drop
//! metadata, so there the exceptions are listed. A name that ends in `*` stands for all that start like it.

use std::sync::LazyLock;

type List = LazyLock<Vec<&'static str>>;

fn split(names: &str) -> Vec<&str> {
    names.split(' ').collect()
}

/// Attributes that only permit or describe, or that ask for what we always do.
static HARMLESS_ATTRIBUTES: List = LazyLock::new(|| {
    split(
        "\
    frame-pointer probe-stack stack-probe-size no-stack-arg-probe darwin-stkchk-strong-link no-realign-stack \
    stack-protector-buffer-size target-abi tune-cpu min-legal-vector-width prefer-vector-width \
    no-trapping-math approx-func-fp-math no-infs-fp-math no-nans-fp-math no-signed-zeros-fp-math unsafe-fp-math \
    less-precise-fpmad denormal-fp-math* correctly-rounded-divide-sqrt-fp-math reciprocal-estimates \
    alloc-* modular-format vector-function-abi-variant _ZGV* llvm.assume uniform-work-group-size thunk fmv-features \
    no-inline-line-tables nooutline inline-remark function-inline-* call-inline-cost call-threshold-bonus \
    use-sample-profile profile-sample-accurate sample-profile-suffix-elision-policy memprof \
    warn-stack-size dontcall-warn dontcall-error sanitize_thread_no_checking_at_run_time \
    objc_arc_inert swift.async_context_projection",
    )
});

/// Attributes that we cannot honour, but that mean nothing to a function's callers.
static BODY_ATTRIBUTES: List = LazyLock::new(|| {
    split(
        "\
    no_caller_saved_registers split-stack stackrealign instrument-function-* fentry-call patchable-function* \
    function-instrument xray-* zero-call-used-regs sign-return-address* branch-target-enforcement \
    branch-protection-pauth-lr guarded-control-stack implicit-section-name use-soft-float",
    )
});

/// Changes of features that restrict or harden code, where others only permit instructions.
static DEMANDING_FEATURES: List = LazyLock::new(|| {
    split(
        "\
    +retpoline* +lvi-* +seses +harden-sls-* +reserve-* +call-saved-* +strict-align +execute-only +soft-float \
    +fix-cortex-* -sse -sse2 -neon -fp-armv8",
    )
});

/// Module flags that we read, that describe, or that only served passes which have run. `_` also stands for a blank.
static HARMLESS_FLAGS: List = LazyLock::new(|| {
    split(
        "\
    wchar_size min_enum_size uwtable frame-pointer PIC_Level PIE_Level Code_Model Large_Data_Threshold MaxTLSAlign \
    SDK_Version darwin.target_variant.* target-abi RtLibUseGOT direct-access-external-data SemanticInterposition \
    Dwarf_Version DWARF64 Debug_Info_Version debug-info-assignment-tracking Objective-C_* Swift* clang.arc.* \
    ThinLTO UnifiedLTO EnableSplitLTOUnit LTOPostLink Virtual_Function_Elim CFI_Canonical_Jump_Tables cfi-* \
    ProfileSummary CSProfileSummary CG_Profile EnableValueProfiling MemProf* nosanitize_* openmp* \
    StrictVTablePointers* NumRegisterParameters SkipRaxSetup",
    )
});

/// Kinds of metadata from which a code generator writes data.
static DEMANDING_METADATA: List = LazyLock::new(|| split("func_sanitize kcfi_type pcsections"));

fn lists(list: &List, name: &str) -> bool {
    list.iter().any(|&entry| entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start)))
}

/// Who would have to act on an attribute.
pub enum Demand {
    Nobody,
    Body,
    /// Also whoever calls the function, for all we know.
    Everyone,
}

pub fn of_attribute(name: &str, value: &str) -> Demand {
    let is_off = ["false", "none", "skip", "xray-never"].contains(&value);
    if lists(&HARMLESS_ATTRIBUTES, name) {
        Demand::Nobody
    } else if lists(&BODY_ATTRIBUTES, name) {
        if is_off { Demand::Nobody } else { Demand::Body }
    } else {
        Demand::Everyone
    }
}

/// The first such in a list like `+avx,-fma`. Darwin always reserves `x18`.
pub fn demanding_feature(changes: &str) -> Option<&str> {
    changes.split(',').find(|&change| lists(&DEMANDING_FEATURES, change) && change != "+reserve-x18")
}

pub fn is_harmless_flag(name: &str) -> bool {
    lists(&HARMLESS_FLAGS, &name.replace(' ', "_"))
}

pub fn is_demanding_metadata(kind: &str) -> bool {
    lists(&DEMANDING_METADATA, kind)
}
