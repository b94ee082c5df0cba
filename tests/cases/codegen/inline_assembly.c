// The inline assembly of portable libraries: barriers, alignment, cpuid, conditional moves and a wide multiply.
//# only: x86_64
#include "check.h"

static const char *select_without_branch(unsigned index, unsigned limit, const char *inside, const char *outside) {
  __asm__("cmp %1, %2\n\tcmova %3, %0\n" : "+r"(inside) : "r"(index), "r"(limit), "r"(outside));
  return inside;
}

__attribute__((target("bmi2"))) NOINLINE static uint64_t low_bits(uint64_t value, int count) {
  return __builtin_ia32_bzhi_di(value, count) << (count & 3);
}

int main(void) {
  long value = OPAQUE(5), memory = 1;
  __asm__("" : "+r"(value));
  __asm__ volatile("" : : "r"(&memory) : "memory");
  __asm__(".p2align 5\n nop\n .p2align 4");
  __asm__ volatile("pause");
  CHECK(value == 5 && memory == 1);

  unsigned highest, vendor, unused;
  __asm__("cpuid" : "=a"(highest), "=b"(vendor), "=c"(unused) : "a"(0) : "edx");
  CHECK(highest > 0 && vendor != 0 && value == 5);
  unsigned features = 0;
  if (highest >= 7) __asm__("cpuid" : "=a"(unused), "=b"(features), "=c"(unused) : "a"(7), "c"(0) : "edx");
  if (features & 1 << 8) CHECK(low_bits(OPAQUE(0xfff), OPAQUE(5)) == 62);

  CHECK(*select_without_branch(OPAQUE(3), OPAQUE(9), "in", "out") == 'o');
  CHECK(*select_without_branch(OPAQUE(9), OPAQUE(3), "in", "out") == 'i');

  uint64_t low, high;
  __asm__("mulq %3" : "=a"(low), "=d"(high) : "0"(OPAQUE(1ul << 63)), "r"(OPAQUE(6ul)) : "cc");
  CHECK(low == 0 && high == 3);
}
