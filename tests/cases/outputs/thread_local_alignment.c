// The template of thread-local variables is as aligned as the strictest of them, even one without an initial value.
//# inspect: llvm-objdump --macho --section-headers --private-headers
//# contains: align 2^6 (64) reloff 0 nreloc 0 type S_THREAD_LOCAL_REGULAR
#include <stdint.h>
_Thread_local char small = 1;
_Thread_local _Alignas(64) char wide[64];
int main(int count, char **words) {
  small += count;
  volatile uintptr_t address = (uintptr_t)wide;
  return address % 16 + small - 2;
}
