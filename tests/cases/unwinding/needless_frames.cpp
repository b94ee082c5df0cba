// FDEs that compact encodings replace are left out, and ordering and folding leave the table sorted.
//# compile: -femit-dwarf-unwind=always
//# link: -order_file order.txt
//# stdout: 5
//# inspect[thinweld]: llvm-objdump --section-headers
//# lacks[thinweld]: __eh_frame
#include "check.h"
extern "C" NOINLINE void fail() { throw 5; }
extern "C" NOINLINE int middle() { return fail(), OPAQUE(1); }
int main() {
  try { middle(); } catch (int value) { printf("%d\n", value); }
}
//--- order.txt
_main
_middle
