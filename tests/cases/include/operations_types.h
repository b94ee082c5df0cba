// The types that lists of operations use.
#pragma once

#include <stdint.h>

typedef __int128 int128_t;
typedef unsigned __int128 uint128_t;

#define VECTOR(name, Lane, lanes) typedef Lane name __attribute__((vector_size(lanes * sizeof(Lane))))
VECTOR(i8x16, int8_t, 16);
VECTOR(u8x16, uint8_t, 16);
VECTOR(i16x8, int16_t, 8);
VECTOR(u16x8, uint16_t, 8);
VECTOR(i32x4, int32_t, 4);
VECTOR(u32x4, uint32_t, 4);
VECTOR(i64x2, int64_t, 2);
VECTOR(u64x2, uint64_t, 2);
VECTOR(f32x4, float, 4);
VECTOR(f64x2, double, 2);

#define BITS (sizeof(T) * 8)
#define UNSIGNED(...) OPERATION(uint8_t, __VA_ARGS__) OPERATION(uint16_t, __VA_ARGS__) WIDE_UNSIGNED(__VA_ARGS__)
#define SIGNED(...) OPERATION(int8_t, __VA_ARGS__) OPERATION(int16_t, __VA_ARGS__) WIDE_SIGNED(__VA_ARGS__)
#define WIDE_UNSIGNED(...) OPERATION(uint32_t, __VA_ARGS__) OPERATION(uint64_t, __VA_ARGS__)
#define WIDE_SIGNED(...) OPERATION(int32_t, __VA_ARGS__) OPERATION(int64_t, __VA_ARGS__)
#define INTEGERS(...) UNSIGNED(__VA_ARGS__) SIGNED(__VA_ARGS__)
#define FLOATS(...) OPERATION(float, __VA_ARGS__) OPERATION(double, __VA_ARGS__)

// Mixes the result of an overflow builtin with its flag.
#define CHECKED(operation)                                                                                             \
  ({                                                                                                                   \
    T result;                                                                                                          \
    __builtin_##operation##_overflow(a, b, &result) ? T(~result) : result;                                             \
  })
