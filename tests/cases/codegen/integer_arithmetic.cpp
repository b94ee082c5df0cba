// Arithmetic, shifts and comparisons at each width agree with native code.
//# compile: -std=c++20 -fwrapv -Wno-tautological-compare
//# only: bitcode
#include "operations_subject.h"
//--- driver.cpp native -O0
#include "operations_driver.h"
//--- operations.h
UNSIGNED(T(a + b)) UNSIGNED(T(a - b)) UNSIGNED(T(a * b)) UNSIGNED(T(-a)) UNSIGNED(T(a & ~b)) UNSIGNED(T((a | 5) ^ b))
UNSIGNED(T(a * 9 + b * 4 + 100)) UNSIGNED(T(a * 45)) UNSIGNED(T(a * -7)) WIDE_UNSIGNED(T(a + 0x123456789))
INTEGERS(T(b == 0 || b == T(-1) ? 0 : a / b)) INTEGERS(T(b == 0 || b == T(-1) ? 0 : a % b))
INTEGERS(T(a / 7)) INTEGERS(T(a % 10)) INTEGERS(T(a / 8)) INTEGERS(T(a % 16)) SIGNED(T(a / -3)) SIGNED(T(a / -4))
WIDE_UNSIGNED(T(a / 0x80000001u)) WIDE_UNSIGNED(T(a / 14)) WIDE_SIGNED(T(a / 1000000007)) INTEGERS(a % 3 == 0)
UNSIGNED(T(a << (b & (BITS - 1)))) INTEGERS(T(a >> (b & (BITS - 1)))) INTEGERS(T(a >> 3)) SIGNED(T(T(a << 2) >> 5))
INTEGERS(a < b) INTEGERS(a >= b) UNSIGNED(a == b) INTEGERS(a > 100) SIGNED(a < 0) UNSIGNED((a & b) != 0)
INTEGERS(T(a < b ? a : b)) INTEGERS(T(a > b ? a : b)) SIGNED(T(a < 0 ? -a : a)) INTEGERS((a > b) - (a < b))
UNSIGNED(T(a == 7 ? 100 : b)) UNSIGNED(T(-(a < b))) SIGNED(a > 3 && b < 9) SIGNED(a == 0 || b == -1)
INTEGERS(int64_t(a) + b) WIDE_UNSIGNED(int8_t(a) + uint16_t(b)) WIDE_UNSIGNED(int64_t(int16_t(a + b)))
