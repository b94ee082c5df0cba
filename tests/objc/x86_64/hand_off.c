// Recognizes the one sequence after a call that Apple's runtime accepts on x86-64.
#include "../internal.h"

#include <string.h>

// Where a 32-bit displacement that ends its instruction leads.
static const uint8_t *follow(const uint8_t *displacement) {
  int32_t distance;
  memcpy(&distance, displacement, sizeof distance);
  return displacement + sizeof distance + distance;
}

bool accepts_hand_off(const uint8_t *return_address) {
  // movq %rax, %rdi; call stub
  if (memcmp(return_address, "\x48\x89\xc7\xe8", 4)) return false;
  // jmp *pointer(%rip)
  const uint8_t *stub = follow(return_address + 4);
  if (memcmp(stub, "\xff\x25", 2)) return false;
  void *target = *(void *const *)follow(stub + 2);
  return target == objc_retainAutoreleasedReturnValue || target == objc_unsafeClaimAutoreleasedReturnValue;
}
