//! The rest of the option table: what other linkers take, and thinweld accepts without effect or refuses by name.

use super::table::{Spec, accepted, refused};

#[rustfmt::skip]
pub(super) const ACCEPTED: &[Spec] = &[
    accepted("-dynamic", "Every image is dynamic"),
    accepted("-arch_multiple", "Changes only the look of other linkers' messages"),
    accepted("-arch_errors_fatal, -no_arch_warnings", "An input for another processor is always an error"),
    accepted("-force_cpusubtype_ALL, -allow_sub_type_mismatches", "The general processor subtype is always used"),
    accepted("-plugin=<PATH>, -plugin PATH", "LLVM is never loaded"),
    accepted("-mcpu NAME", "Each function of the bitcode names its own processor"),
    accepted("--lto-CGO<LEVEL>, --disable_verify, --cs-profile-path=<PATH>, --pgo-warn-mismatch, --no-pgo-warn-mismatch",
        "Tune LLVM"),
    accepted("-reproducible", "Output always depends on the inputs alone; times in the debug map are zero"),
    accepted("-objc_abi_version VERSION", "There is one Objective-C ABI"),
    accepted("-ld_classic, -ld_new, -ld_prime, -ld64, -classic_linker, -new_linker, -flavor NAME", "Choose among other linkers"),
    accepted("-O<LEVEL>, --deduplicate-strings, --no-deduplicate-strings, --tail-merge-strings, --no-tail-merge-strings, \
        -no-deduplicate-symbol-strings", "Equal literals are always merged, and other strings never"),
    accepted("--separate-cstring-literal-sections, --no-separate-cstring-literal-sections", "Strings stay in their own sections"),
    accepted("--read-workers=<N>, --slop_scale=<N>, --time-trace-granularity=<N>", "Tune lld"),
    accepted("-no_order_inits, -no_order_data, --call-graph-profile-sort, --no-call-graph-profile-sort, \
        --no-bp-compression-sort-startup-functions, --no-compression-sort-startup-functions",
        "Nothing is reordered on the linker's own initiative"),
    accepted("-not_for_dyld_shared_cache, -no_shared_cache_eligible, -debug_variant", "No image is marked for the shared cache"),
    accepted("-no_dead_strip_inits_and_terms", "Initializers and terminators are always kept"),
    accepted("-no_dtrace_dof, -no_eh_labels, -no_new_main, -no_kext_objects, -no_const_selrefs", "What they turn off is never done"),
    accepted("-version_load_command", "The platform and its versions are always recorded"),
    accepted("-read_only_relocs TREATMENT", "A fixup in a read-only segment is always an error"),
    accepted("-unaligned_pointers TREATMENT", "An unaligned pointer is an error only where it cannot be chained"),
    accepted("-sdk_imports_each_object", "The report of -sdk_imports is always for the whole image"),
    accepted("-no_warn_inits, -warn_stabs, -warn_commons, -warn_compact_unwind, -no_warn_eh_frame_too_large, \
        -no_warn_reduced_section_align, --warn-duplicate-rpath, --no-warn-duplicate-rpath, --warn-dylib-install-name, \
        --no-warn-dylib-install-name, --warn-thin-archive-missing-members, --no-warn-thin-archive-missing-members, \
        --check-category-conflicts", "Control warnings that thinweld does not have"),
    accepted("-order_file_statistics, -verbose_deduplicate, -verbose_optimization_hints, -trace_symbol_layout, \
        --print-dylib-search, --verbose-bp-section-orderer, --lto-debug-pass-manager", "Ask for logs that thinweld does not keep"),
    accepted("-bitcode_bundle, -bitcode_hide_symbols, -bitcode_verify, -bitcode_process_mode MODE, -bitcode_symbol_map PATH",
        "Bitcode is no longer embedded in apps"),
    accepted("-allow_heap_execute, -read_only_stubs, -sect_diff_relocs TREATMENT", "Are for 32-bit processors"),
    accepted("-single_module, -multiply_defined TREATMENT, -multiply_defined_unused TREATMENT, -nomultidefs, -prebind, \
        -noprebind, -nofixprebinding, -prebind_allow_overlap, -prebind_all_twolevel_modules, \
        -noprebind_all_twolevel_modules, -twolevel_namespace_hints, -private_bundle, -run_init_lazily, -seglinkedit, \
        -noseglinkedit, -slow_stubs, -sectorder_detail, -seg_addr_table_filename PATH, -dependent_dr_info, \
        -no_dependent_dr_info, -no_compact_linkedit, -s, -Si, -Sn, -Sp, -X, -Y NUMBER, -y<SYMBOL>, -b, -m, -M", "Obsolete"),
];

#[rustfmt::skip]
pub(super) const REFUSED: &[Spec] = &[
    refused("--version", "Build tools tell ld64's command line by this failing; use -v"),
    refused("-static, -preload, -dylinker, -dylinker_install_name, -kext, -kexts_use_stubs, -kext_objects_dir, -fvmlib, -A, \
        -keep_relocs, -text_exec, -fixup_chains_section, -fixup_chains_section_vm, -threaded_starts_section",
        "Only images that dyld loads are made"),
    refused("-image_base, -seg1addr, -seg_addr_table, -segs_read_only_addr, -segs_read_write_addr, -stack_addr",
        "The loader chooses addresses; -segaddr and -pagezero_size place segments"),
    refused("-segalign, -seg_page_size, -segment_order, -section_order, -sectorder, -sectobjectsymbols, \
        -page_align_data_atoms, -merge_zero_fill_sections, -no_zero_fill_sections, -max_default_common_align, \
        -move_to_ro_segment, -move_to_rw_segment, -dirty_data_list, -exported_symbols_order, -no_branch_islands, \
        -const_selrefs", "This control over the layout is not implemented"),
    refused("-sub_library, -sub_umbrella", "Use -reexport_library or -reexport_framework"),
    refused("-lazy-l<NAME>, -lazy_framework, -lazy_library, -delay-l<NAME>, -delay_framework, -delay_library, \
        -assert-weak-l<NAME>, -assert_weak_framework, -assert_weak_library", "Link the library plainly or weakly"),
    refused("-make_mergeable, -merge-l<NAME>, -merge_framework, -merge_library, -add_mergeable_debug_hook, \
        -no_merged_libraries_hook", "Mergeable libraries rest on metadata that Apple has not published"),
    refused("-add_split_seg_info, -simulator_support, -allow_simulator_linking_to_macosx_dylibs, \
        -search_in_sparse_frameworks, -image_suffix", "It is for building Apple's systems"),
    refused("-bridgeos_version_min, -driverkit_version_min", "Images are not made for this platform"),
    refused("-dtrace", "Static probes are not implemented"),
    refused("-objc_gc, -objc_gc_only, -objc_gc_compaction", "Objective-C no longer has garbage collection"),
    refused("-i", "Use -alias"),
    refused("-force_symbols_coalesce_list", "Use -force_symbols_weak_list"),
    refused("-allow_dead_duplicates, --dead-strip-duplicates", "Two strong definitions are always an error"),
    refused("--cs-profile-generate, --codegen-data-generate-path=<PATH>, --load-pass-plugin=<PATH>, \
        --lto-newpm-passes=<PASSES>, --lto-emit-llvm, -flto-codegen-only, -save-temps", "It needs LLVM's passes"),
    refused("--bp-compression-sort=<KIND>, --bp-compression-sort-startup-functions, --bp-startup-sort=<KIND>, \
        --compression-sort=<KIND>, --compression-sort-startup-functions, --irpgo-profile=<PATH>, \
        --irpgo-profile-sort=<PATH>, --print-symbol-order=<PATH>", "Ordering by profile is not implemented"),
    refused("-dot, -debug_snapshot, -snapshot_dir, -pause", "Use -why_live or --reproduce"),
];
