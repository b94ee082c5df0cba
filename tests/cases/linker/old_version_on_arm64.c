// On arm64, macOS is named by the newer load command whatever its version.
//# only: thinweld native
//# link: -platform_version macos 10.9 13.0
//# no-run
//# inspect: llvm-objdump --macho --private-headers
//# contains[arm64]: LC_BUILD_VERSION
//# contains[x86_64]: LC_VERSION_MIN_MACOSX
int main(void) {}
