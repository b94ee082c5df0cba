// FDEs that the linker makes restore saved registers and lead to exception tables. C++ is the fourth personality here.
//# only: thinweld !clang-16
//# compile: -femit-dwarf-unwind=no-compact-unwind -Xclang -femit-compact-unwind-non-canonical
//# stdout: cleaned
//# stdout: 21 7.5
//# inspect: llvm-objdump --section-headers
//# contains: __eh_frame
//--- others.cpp native
#define FUNCTION(number)                                                                                               \
  extern "C" void personality##number() {}                                                                             \
  void function##number(void (*next)()) {                                                                              \
    __asm__ volatile(".cfi_personality 155, _personality" #number);                                                    \
    next();                                                                                                            \
    __asm__ volatile("");                                                                                              \
  }
FUNCTION(1) FUNCTION(2) FUNCTION(3)
//--- thrower.cpp
#include "check.h"
struct Guard { ~Guard() { puts("cleaned"); } };
NOINLINE void fail() { throw 1; }
// Keeps values of its own in the registers that its caller's are saved from.
NOINLINE double busy() {
  Guard guard;
  long a = OPAQUE(100L), b = OPAQUE(200L), c = OPAQUE(300L), d = OPAQUE(400L), e = OPAQUE(500L);
  double x = OPAQUE(9.0), y = OPAQUE(8.0);
  OPAQUE(&fail)();
  return OPAQUE(1L) * a + OPAQUE(1L) * b + OPAQUE(1L) * c + OPAQUE(1L) * d + OPAQUE(1L) * e + OPAQUE(1.0) * x + y;
}
int main() {
  long a = OPAQUE(1L), b = OPAQUE(2L), c = OPAQUE(3L), d = OPAQUE(4L), e = OPAQUE(11L);
  double x = OPAQUE(2.5), y = OPAQUE(5.0);
  try { busy(); } catch (int) {}
  printf("%ld %g\n", OPAQUE(1L) * a + OPAQUE(1L) * b + OPAQUE(1L) * c + OPAQUE(1L) * d + OPAQUE(1L) * e, OPAQUE(1.0) * x + y);
}
