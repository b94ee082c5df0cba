// Counting, rotating and swapping bits agree with native code.
// Older compilers lack some of the built-in functions.
//# skip: clang-16
//# skip: clang-19
//# compile: -std=c++20 -fwrapv -Wno-tautological-compare
//# only: bitcode
#include "operations_subject.h"
//--- driver.cpp native -O0
#include "operations_driver.h"
//--- operations.h
UNSIGNED(__builtin_popcountg(a)) UNSIGNED(__builtin_clzg(a, int(BITS))) UNSIGNED(__builtin_ctzg(a, int(BITS)))
UNSIGNED(__builtin_clzg(T(a | 1))) UNSIGNED(__builtin_ctzg(T(a | 128))) UNSIGNED(__builtin_parityll(a))
OPERATION(int32_t, __builtin_ffs(a)) OPERATION(int64_t, __builtin_clrsbll(a))
OPERATION(uint16_t, __builtin_bswap16(a)) OPERATION(uint32_t, __builtin_bswap32(a)) OPERATION(uint64_t, __builtin_bswap64(a))
UNSIGNED(T(__builtin_elementwise_bitreverse(a)))
OPERATION(uint8_t, __builtin_rotateleft8(a, b)) OPERATION(uint16_t, __builtin_rotateright16(a, b))
OPERATION(uint32_t, __builtin_rotateleft32(a, b)) OPERATION(uint64_t, __builtin_rotateright64(a, b))
UNSIGNED(T(a << 3 | a >> (BITS - 3))) UNSIGNED(T(a << 5 | b >> (BITS - 5)))
UNSIGNED(T(__builtin_elementwise_fshl(a, b, T(a ^ b)))) UNSIGNED(T(__builtin_elementwise_fshr(a, b, T(a + b))))
UNSIGNED(T(a & (a - 1))) UNSIGNED(T(a & -a)) UNSIGNED(bool(a >> (b & (BITS - 1)) & 1))
WIDE_UNSIGNED(T(a & ((T(1) << (b & (BITS - 1))) - 1))) WIDE_UNSIGNED(T(a & ~(T(1) << (b & (BITS - 1)))))
OPERATION(uint64_t, a & 0xffffffff) OPERATION(uint64_t, a & 0xffffffff00000000) OPERATION(uint64_t, (a & 0x80000000) != 0)
