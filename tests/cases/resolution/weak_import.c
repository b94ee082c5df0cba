// A weak reference stays weak through bitcode, and is null when the library lacks the symbol.
//# dylib: libold.dylib old.o
//# link: libnew.tbd
//# stdout: 1 0
#include <stdio.h>
int present(void);
int absent(void) __attribute__((weak_import));
int main(void) { printf("%d %d\n", present(), absent ? absent() : 0); }
//--- old.c
int present(void) { return 1; }
//--- libnew.tbd
--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos, arm64-macos ]
install-name: '@executable_path/libold.dylib'
exports:
  - targets: [ x86_64-macos, arm64-macos ]
    symbols: [ _present, _absent ]
...
