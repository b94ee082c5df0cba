// Floating-point literals join __const, and a segment that only a boundary symbol names takes no memory.
//# only: thinweld
//# stdout: 3.75 1
//# inspect: llvm-objdump --macho --private-headers
//# lacks: __literal8
//# contains: segname __SPARE vmaddr
//# contains: vmsize 0x0000000000000000 fileoff
#include "check.h"
extern char start __asm__("segment$start$__SPARE"), end __asm__("segment$end$__SPARE");
int main(void) { printf("%g %d\n", OPAQUE(3.0) * 1.25, OPAQUE(&start) == OPAQUE(&end)); }
