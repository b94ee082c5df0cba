// 128-bit integers agree with native code, also where they become calls of the compiler's library.
// clang 16 lacks some of the built-in functions.
//# skip: clang-16
//# compile: -std=c++20 -fwrapv -Wno-tautological-compare
//# only: bitcode
#include "operations_subject.h"
//--- driver.cpp native -O0
#include "operations_driver.h"
//--- operations.h
#define BOTH(...) OPERATION(uint128_t, __VA_ARGS__) OPERATION(int128_t, __VA_ARGS__)
BOTH(a + b) BOTH(a - b) BOTH(a * b) BOTH(-a) BOTH((a & b) ^ (~a | 5)) BOTH(a == b) BOTH(a < b) BOTH(a >= b) BOTH(a < 0)
BOTH(b == 0 || b == T(-1) ? 0 : a / b) BOTH(b == 0 || b == T(-1) ? 0 : a % b) BOTH(a / 10) BOTH(a > b ? a : b)
BOTH(a << (b & 127)) BOTH(a >> (b & 127)) BOTH(a << 1) BOTH(a >> 13) BOTH(a >> 64) BOTH(a << 70) BOTH(a >> 127)
BOTH(CHECKED(add)) BOTH(CHECKED(sub)) BOTH(CHECKED(mul)) BOTH(double(a)) BOTH(float(a / 2))
OPERATION(uint128_t, __builtin_popcountg(a) + __builtin_clzg(a, 128) * 256 + __builtin_ctzg(b, 128) * 65536)
OPERATION(uint64_t, uint128_t(a) * b) OPERATION(int64_t, int128_t(a) * b) OPERATION(uint64_t, T(uint128_t(a) * b >> 64))
OPERATION(int32_t, int128_t(a) + uint32_t(b))
FLOATS(a > -1e38 && a < 1e38 ? int128_t(a) : 0) FLOATS(a >= 0 && a < 1e38 ? uint128_t(a) : 0)
