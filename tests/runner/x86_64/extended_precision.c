// Routines for the 80-bit `long double`, which only x86 has.
#include "../system/system.h"

FROM_LIBGCC(__fixxfti);
FROM_LIBGCC(__fixunsxfti);
FROM_LIBGCC(__floattixf);
FROM_LIBGCC(__floatuntixf);
FROM_LIBGCC(__mulxc3);
FROM_LIBGCC(__divxc3);
FROM_LIBGCC(__powixf2);
