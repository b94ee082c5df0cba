// Auto-link options are read before LTO. Missing libraries draw no warning, and unused ones are not loaded.
//# skip: lld
//# archive: libparts.a part.o
//# dylib: libidle.dylib idle.o
//# link: -L. -fatal_warnings
//# stdout: 9
//# inspect: llvm-objdump --macho --dylibs-used
//# lacks: libidle
#include <stdio.h>
int part(void);
int main(void) { printf("%d\n", part()); }
//--- options.ll
!llvm.linker.options = !{!0, !1, !2}
!0 = !{!"-lparts"}
!1 = !{!"-lidle"}
!2 = !{!"-framework", !"Missing"}
//--- part.c
int part(void) { return 9; }
//--- idle.c
int idle(void) { return 0; }
