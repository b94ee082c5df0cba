// Operations on 128-bit vectors agree with native code.
// clang 16 lacks some of the built-in functions.
//# skip: clang-16
//# compile: -std=c++20 -fwrapv -Wno-tautological-compare
//# only: bitcode
#include "operations_subject.h"
//--- driver.cpp native -O0
#include "operations_driver.h"
//--- operations.h
#define SIGNED_LANES(...) OPERATION(i8x16, __VA_ARGS__) OPERATION(i16x8, __VA_ARGS__) OPERATION(i32x4, __VA_ARGS__) OPERATION(i64x2, __VA_ARGS__)
#define UNSIGNED_LANES(...) OPERATION(u8x16, __VA_ARGS__) OPERATION(u16x8, __VA_ARGS__) OPERATION(u32x4, __VA_ARGS__) OPERATION(u64x2, __VA_ARGS__)
#define LANES(...) SIGNED_LANES(__VA_ARGS__) UNSIGNED_LANES(__VA_ARGS__)
#define FLOAT_LANES(...) OPERATION(f32x4, __VA_ARGS__) OPERATION(f64x2, __VA_ARGS__)
UNSIGNED_LANES(a + b) UNSIGNED_LANES(a - b) UNSIGNED_LANES(a * b) UNSIGNED_LANES((a & ~b) ^ (b | 9)) UNSIGNED_LANES(a << 3)
LANES(a >> 2) LANES(a >> (b & 7)) LANES(a / 3) UNSIGNED_LANES(a == b) LANES(a < b) LANES(a >= b ? a + 1 : b)
LANES(__builtin_elementwise_max(a, b)) SIGNED_LANES(__builtin_elementwise_abs(a | 1))
UNSIGNED_LANES(a[1]) UNSIGNED_LANES(a[b[0] & 1]) UNSIGNED_LANES((a[1] = b[0], a)) UNSIGNED_LANES(a + b[1])
UNSIGNED_LANES(__builtin_reduce_add(a)) UNSIGNED_LANES(__builtin_reduce_or(a))
FLOAT_LANES(a + b) FLOAT_LANES(a * b - a) FLOAT_LANES(a / b) FLOAT_LANES(-a) FLOAT_LANES(a < b) FLOAT_LANES(a > b ? a : b)
FLOAT_LANES(a[0] + b[1]) FLOAT_LANES((a[1] = b[0], a)) FLOAT_LANES(__builtin_elementwise_sqrt(__builtin_elementwise_abs(a)))
OPERATION(i32x4, __builtin_shufflevector(a, b, 3, 1, 2, 0)) OPERATION(i32x4, __builtin_shufflevector(a, b, 0, 5, 7, 2))
OPERATION(f64x2, __builtin_shufflevector(a, b, 1, 2)) OPERATION(i16x8, __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11))
OPERATION(u8x16, __builtin_shufflevector(a, b, 15, 3, 17, 0, 9, 9, 30, 2, 1, 4, 8, 16, 5, 7, 6, 31))
OPERATION(i32x4, __builtin_convertvector(a, f32x4)) OPERATION(f32x4, __builtin_convertvector(a, i32x4))
OPERATION(i32x4, __builtin_convertvector(__builtin_shufflevector(a, b, 0, 5), i64x2)) OPERATION(u64x2, uint128_t(a) >> 8)
