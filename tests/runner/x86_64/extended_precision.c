// Routines for the 80-bit `long double`, which only x86 has.
#include "../system/system.h"

FROM_LIBGCC(__fixxfti);
FROM_LIBGCC(__fixunsxfti);
FROM_LIBGCC(__floattixf);
FROM_LIBGCC(__floatuntixf);
FROM_LIBGCC(__mulxc3);
FROM_LIBGCC(__divxc3);
FROM_LIBGCC(__powixf2);

// macOS passes a `half` to these routines, and back, as an integer.
typedef union {
  _Float16 value;
  uint16_t bits;
} Half;

DEFINE(float, __extendhfsf2, uint16_t bits) { return (Half){.bits = bits}.value; }
DEFINE(uint16_t, __truncsfhf2, float value) { return (Half){value}.bits; }
DEFINE(uint16_t, __truncdfhf2, double value) { return (Half){value}.bits; }
