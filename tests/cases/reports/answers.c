// The map, and the answers to why a file is loaded and why a symbol is kept.
//# only: thinweld native chained
//# archive: libparts.a used.o unused.o
//# link: libparts.a -dead_strip -map map.txt -why_load -why_live _deep -sdk_imports imports.json
//# stdout: text
//# read: -
//# contains: _used forced load of libparts.a(used.o)
//# contains: _deep from libparts.a(used.o) used by _used in libparts.a(used.o) used by _main in main.o kept for the entry point
//# read: map.txt
//# contains: # Object files: [ 0] linker synthesized [ 1] main.o [ 2] libparts.a(used.o) [ 3]
//# contains: __TEXT __text
//# contains: [ 2] _deep
//# contains: 0x00000005 [ 2] literal string: text
//# contains: [ 3] _puts.stub
//# contains: <<dead>> 0x00000028 [ 2] _table
//# read: imports.json
//# contains: "installName": "/usr/lib/libSystem.B.dylib", "symbols": [ "_puts", "dyld_stub_binder" ]
//# link: libparts.a -t
//# stdout: text
//# read: -
//# contains: main.o
//# contains: libSystem.tbd
//# contains: libparts.a(used.o)
//# lacks: unused.o
//# link: -force_load libparts.a -why_load
//# stdout: text
//# read: -
//# contains: -force_load forced load of libparts.a(unused.o)
void used(void);
int main(void) { used(); }
//--- used.c -O0
#include <stdio.h>
int table[10] = {1};
static void deep(void) { puts("text"); }
void used(void) { deep(); }
//--- unused.c
int unused;
