// The inline assembly of portable libraries: barriers, alignment, hints, prefetches and a few plain instructions.
//# only: arm64
#include "check.h"

int main(void) {
  long value = OPAQUE(5), memory = 1;
  __asm__("" : "+r"(value));
  __asm__ volatile("" : : "r"(&memory) : "memory");
  __asm__(".p2align 5\n nop\n .p2align 4");
  __asm__ volatile("yield");
  __asm__ volatile("isb" : : : "memory");
  __asm__ volatile("dmb ish" : : : "memory");
  __asm__ volatile("prfm pldl1keep, %0" : : "Q"(memory));
  CHECK(value == 5 && memory == 1);

  uint64_t high, earlier, later;
  __asm__("umulh %0, %1, %2" : "=r"(high) : "r"(OPAQUE(1ul << 63)), "r"(OPAQUE(6ul)));
  uint32_t reversed, smaller;
  __asm__("rbit %w0, %w1" : "=r"(reversed) : "r"(OPAQUE(6u)));
  __asm__("cmp %w1, %w2\n\tcsel %w0, %w1, %w2, lo" : "=r"(smaller) : "r"(OPAQUE(9u)), "r"(OPAQUE(3u)) : "cc");
  CHECK(high == 3 && reversed == 0x60000000 && smaller == 3);

  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(earlier));
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(later));
  CHECK(earlier > 0 && later >= earlier);
}
