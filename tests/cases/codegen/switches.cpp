// Dense, sparse, ranged and wide switches reach the same arms as in native code.
//# compile: -std=c++20 -fwrapv -Wno-tautological-compare
//# only: bitcode
#include "operations_subject.h"
//--- driver.cpp native -O0
#include "operations_driver.h"
//--- operations.h
#define SWITCH(subject, ...) ({ uint64_t r = b; switch (subject) { __VA_ARGS__ } r; })
INTEGERS(SWITCH(a, case 0: r += 3; break; case 1: r *= 5; case 2: r ^= 9; break; case 3: r -= a; break; case 5: r <<= 2; break; case 7: case 8: r = ~r; break; case 10: r /= 3; break; default: r++;))
SIGNED(SWITCH(a, case -128: r += 3; break; case -7: r *= 5; break; case -2: r ^= 9; break; case -1: r >>= 1; break; case 0: r <<= 2; break; case 1: r = ~r; break; case 127: r /= 3;))
WIDE_UNSIGNED(SWITCH(a, case 1: r += 3; break; case 255: r *= 5; break; case 32768: r ^= 9; break; case 0x7fffffff: r >>= 1; break; case 0x80000000: r <<= 2; break; case T(-1): r = ~r;))
UNSIGNED(SWITCH(a, case 1: case 3: case 8: case 10: case 31: case 32: case 63: r *= 3; break; case 64 ... 127: r += 7; break; case 250 ... 255: r = ~r;))
UNSIGNED(SWITCH(a & 7, case 0: r += 3; break; case 1: r *= 5; break; case 2: r ^= 9; break; case 3: r >>= 1; break; case 4: r <<= 2; break; case 5: r = ~r; break; case 6: r /= 3; break; case 7: r = -r; break; default: __builtin_unreachable();))
OPERATION(int64_t, SWITCH(a, case INT64_MIN: r += 3; break; case INT64_MIN + 1: r *= 5; break; case INT64_MIN + 2: r ^= 9; break; case INT64_MIN + 3: r >>= 1; break; case INT64_MAX: r = ~r;))
INTEGERS(SWITCH(a, case 0: r = 11; break; case 1: r = 5; break; case 2: r = 900; break; case 3: r = 17; break; case 7: r = 2; break; default: r = 0;))
OPERATION(int32_t, *({ const char *r = "none"; switch (a) { case 0: r = "zero"; break; case 1: r = "one"; break; case 2: r = "two"; break; case 3: r = "3"; } r; }))
