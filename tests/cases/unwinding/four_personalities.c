// The compact table has room for three personalities, so functions with a fourth use FDEs, their own or made ones.
//# only: thinweld
//# link: -lc++ framed.o
//# stdout: 4
//# link: -lc++ bare.o
//# stdout: 4
#include <stdio.h>
#include <unwind.h>
static int seen;
#define PERSONALITY(number)                                                                                            \
  int personality##number(int version, int actions, uint64_t kind, void *exception, void *context) {                   \
    return seen += actions == _UA_SEARCH_PHASE, _URC_CONTINUE_UNWIND;                                                  \
  }
PERSONALITY(1) PERSONALITY(2) PERSONALITY(3) PERSONALITY(4)
void level1(void), catch_all(void (*)(void));
int main(void) {
  catch_all(level1);
  printf("%d\n", seen);
}
//--- levels.h
#define LEVEL(number, next)                                                                                            \
  extern "C" void next();                                                                                              \
  extern "C" __attribute__((noinline)) void level##number() {                                                          \
    __asm__ volatile(".cfi_personality 155, _personality" #number);                                                    \
    next();                                                                                                            \
    __asm__ volatile("");                                                                                              \
  }
//--- catcher.cpp native
extern "C" void fail() { throw 1; }
extern "C" void catch_all(void (*function)()) {
  try { function(); } catch (...) {}
}
//--- framed.cpp native -femit-dwarf-unwind=always -femit-compact-unwind-non-canonical -fasynchronous-unwind-tables
#include "levels.h"
LEVEL(1, level2) LEVEL(2, level3) LEVEL(3, level4) LEVEL(4, fail)
//--- bare.cpp native -femit-dwarf-unwind=no-compact-unwind -Xclang -femit-compact-unwind-non-canonical
#include "levels.h"
LEVEL(1, level2) LEVEL(2, level3) LEVEL(3, level4) LEVEL(4, fail)
