// The entry point, -u, -alias, exports and -export_dynamic keep definitions through LTO and stripping.
//# skip: lld !native
//# link: -dead_strip -e _start -u _required -alias _original _second_name
//# stdout: 5
//# symbol: T _required
//# symbol: _kept
//# no-symbol: _spare
//# link: -dead_strip -e _start -alias _original _second_name -export_dynamic
//# stdout: 5
//# symbol: T _spare
//# link: -dead_strip -e _start -alias _original _second_name -exported_symbol _spa*
//# stdout: 5
//# symbol: T _spare
//# no-symbol: _required
#include <stdio.h>
int second_name(void);
int start(void) { printf("%d\n", second_name()); return 0; }
//--- other.c
int original(void) { return 5; }
int required(void) { return 6; }
int spare(void) { return 7; }
__attribute__((used)) int kept(void) { return 8; }
