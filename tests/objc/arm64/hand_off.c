// Recognizes what Apple's runtime accepts after a call on arm64.
#include "../internal.h"

// mov x29, x29
bool accepts_hand_off(const uint8_t *return_address) { return *(const uint32_t *)return_address == 0xaa1d03fd; }

// From macOS 13 on, a caller needs no marker if it calls this with the very next instruction.
PUBLIC Object *objc_claimAutoreleasedReturnValue(Object *object) {
  take_back_from_pool(object, (const uint32_t *)__builtin_return_address(0) - 1);
  return objc_retainAutoreleasedReturnValue(object);
}
