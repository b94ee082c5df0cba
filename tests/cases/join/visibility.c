// -r makes hidden and unlisted symbols local, unless told to keep them; commons, weak imports and auto-links stay open.
//# only: thinweld
//# archive: liblater.a later.o
//# object: kept.o -keep_private_externs one.o two.o
//# symbol: T _hidden
//# object: listed.o -exported_symbol _visible one.o two.o
//# no-symbol: T _unlisted
//# symbol: T _visible
//# object: allocated.o -d one.o two.o
//# symbol: S _common
//# object: joined.o one.o two.o
//# no-symbol: T _hidden
//# symbol: T _unlisted
//# symbol: C _common
//# link: joined.o -L. -U _absent
//# stdout: 9 100 4
//# object: stripped.o -dead_strip one.o
//# error: -r conflicts with -dead_strip
#include <stdio.h>
int visible(void), common = 4;
int hidden(void) { return 100; }
int main(void) { printf("%d %d %d\n", visible(), hidden(), common); }
//--- one.c -fcommon
int common, hidden(void), later(void);
__attribute__((weak_import)) int absent(void);
int visible(void) { return hidden() + common + later() + (absent ? 50 : 0); }
//--- two.ll
define hidden i32 @hidden() { ret i32 2 }
define i32 @unlisted() { ret i32 0 }
!llvm.linker.options = !{!0}
!0 = !{!"-llater"}
//--- later.c
int later(void) { return 3; }
