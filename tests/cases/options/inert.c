// What real builds pass without needing an effect is accepted in silence; what cannot be honoured is refused by name.
//# only: thinweld native chained
//# link: -fatal_warnings -flavor darwin -dynamic -demangle -lto_library /no/libLTO.dylib -arch_multiple -pie -single_module
//# link: -fatal_warnings -mllvm -enable-linkonceodr-outlining -mllvm -global-isel -mllvm -global-isel-abort=0 -s -X -prebind
//# link: -fatal_warnings -multiply_defined suppress -bitcode_bundle -bitcode_process_mode strip -force_cpusubtype_ALL -O2
//# link: -fatal_warnings -objc_abi_version 2 -debug_variant -no_warn_duplicate_libraries -no_warn_unused_dylibs -ld_classic
//# link: -fatal_warnings -not_for_dyld_shared_cache -no_shared_cache_eligible -ld64 -ld_new -search_paths_first -reproducible
//# link: -fatal_warnings -cache_path_lto cache -prune_interval_lto 1 -prune_after_lto 1 -max_relative_cache_size_lto 10
//# link: -fatal_warnings --thinlto-cache-policy=cache_size=10%:cache_size_bytes=40g --color-diagnostics --read-workers=4
//# link: -fatal_warnings -plugin=x -plugin-opt=O2 -plugin-opt=mcpu=apple-m1 --cs-profile-path=x -order_file_statistics
//# link: -lazy-lz
//# error: -lazy-l is not supported
//# link: -image_base 1000
//# error: -image_base is not supported
//# link: -make_mergeable
//# error: -make_mergeable is not supported
//# link: -mllvm -lto-pass-remarks-output
//# error: -lto-pass-remarks-output is not supported
//# link: --compress-debug-sections=zlib
//# error: unknown option '--compress-debug-sections=zlib'
//# link: --dead-strip
//# error: did you mean '-dead_strip'?
//# link: -thinlto-jobs=2
//# error: did you mean '--thinlto-jobs='?
//# link: -segaddr __DATA
//# error: is not a hexadecimal number
int main(void) {}
