// The first library that has a symbol supplies it, and members load each other across archives.
//# archive: libfirst.a member.o unused.o
//# archive: libhelp.a help.o
//# dylib: libshared.dylib shared.o
//# link: libhelp.a libfirst.a libshared.dylib
//# stdout: 1
//# no-symbol: _unused
//# link: libshared.dylib libfirst.a libhelp.a
//# stdout: 2
//# link: -force_load libfirst.a libhelp.a -export_dynamic
//# stdout: 1
//# symbol: T _unused
//# link: -all_load libfirst.a libhelp.a -export_dynamic
//# stdout: 1
//# symbol: T _unused
#include <stdio.h>
int which(void);
int main(void) { printf("%d\n", which()); }
//--- member.c
int help(void);
int which(void) { return help(); }
//--- unused.c
int unused(void) { return 0; }
//--- help.c
int help(void) { return 1; }
//--- shared.c
int which(void) { return 2; }
