// Options make auto-linking strict, leave a library out, or load Swift's archives whole.
//# only: thinweld !mixed
//# archive: libswiftShim.a shim.o
//# link: -L. -fatal_warnings
//# link: -L. --strict-auto-link
//# warning: library not found for -labsent
//# link: -L. --strict-auto-link -fatal_warnings --ignore-auto-link-option=absent
//# link: -L. -force_load_swift_libs
//# stdout: shim
int main(void) {}
//--- hints.s
.linker_option "-labsent"
.linker_option "-lswiftShim"
//--- shim.c
#include <stdio.h>
__attribute__((constructor)) static void start(void) { puts("shim"); }
