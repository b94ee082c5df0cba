// Operations on vectors that are shorter or longer than their 128-bit operands.
#define OF(Lane, lanes) Lane __attribute__((ext_vector_type(lanes)))
#define AS(Lane, value) [](auto from) __attribute__((always_inline)) { \
  typedef OF(Lane, sizeof from / sizeof from[0]) To; return __builtin_convertvector(from, To); }(value)
#define PICK __builtin_shufflevector
#define LOW(value) PICK(value, value, 0, 1, 2, 3)
#define HIGH(value) PICK(value, value, 4, 5, 6, 7)
#define BOTH(low, high) PICK(low, high, 0, 1, 2, 3, 4, 5, 6, 7)
#define CLAMP(value, least, most) ({ auto wide = (value); decltype(wide) zero = {}; \
  __builtin_elementwise_min(__builtin_elementwise_max(wide, zero + (least)), zero + (most)); })
// Both halves of eight lanes, in four.
#define FOLD(value) ({ auto whole = (value); LOW(whole) - HIGH(whole) * 3; })
// Only the bytes of the lanes may be written.
#define STORED(count, ...) ({ auto part = (__VA_ARGS__); T out = b; __builtin_memcpy((char *)&out + 1, &part, count); out; })

// Widths.
OPERATION(u8x16, AS(uint8_t, (AS(uint16_t, a) * AS(uint16_t, b) + 128) >> 8))
OPERATION(u8x16, AS(uint8_t, (AS(uint32_t, a) * 77 + AS(uint32_t, b) * 300) >> 9))
OPERATION(u8x16, AS(uint8_t, CLAMP(AS(int16_t, a) * 2 - AS(int16_t, b), 0, 255)))
OPERATION(u8x16, __builtin_reduce_add(__builtin_elementwise_abs(AS(int32_t, a) - AS(int32_t, b))))
OPERATION(i16x8, AS(int16_t, AS(int32_t, a) * AS(int32_t, b) >> 16))
OPERATION(i16x8, AS(int16_t, CLAMP(AS(int32_t, a) * AS(int32_t, b) >> 7, -32768, 32767)))
OPERATION(i16x8, FOLD(AS(int32_t, a) * b[5] + (AS(int32_t, b) << 16)))
OPERATION(i16x8, STORED(8, AS(int8_t, AS(float, a) * 0x1p-9f)))
OPERATION(u32x4, AS(uint32_t, (AS(uint64_t, a) * AS(uint64_t, b) + AS(uint64_t, a)) >> 29))
OPERATION(i32x4, AS(int32_t, AS(int64_t, a) * AS(int64_t, b) >> 31))
OPERATION(i32x4, AS(int32_t, (AS(double, a) + AS(double, b)) * 0.25))
OPERATION(f32x4, AS(float, AS(double, a) * AS(double, b)))
OPERATION(i64x2, (a << 32 >> 32) * (b << 32 >> 32) + (a >> 9) + (b >> 50) + (a & 0xffffffff) * b)
// Short and odd lengths.
OPERATION(u8x16, STORED(4, LOW(a) > HIGH(b) ? LOW(b) * HIGH(a) : LOW(a) >> 3))
OPERATION(i16x8, STORED(6, PICK(a, b, 9, 2, 7) + PICK(a, b, 0, 0, 15)))
OPERATION(i16x8, ({ auto sum = LOW(a); for (int turn = b[0] & 7; turn > 0; turn--) sum = sum * HIGH(b) + (sum < HIGH(a)); BOTH(sum, LOW(b)); }))
// Masks.
OPERATION(u8x16, AS(uint8_t, ((AS(int32_t, a > b) & (AS(int32_t, a) * 5 < 700)) ? AS(int32_t, a) << 4 : AS(int32_t, b)) >> 2))
OPERATION(u8x16, __builtin_bit_cast(uint16_t, AS(bool, a >= b))) OPERATION(u16x8, __builtin_bit_cast(uint8_t, AS(bool, a < b)))
OPERATION(i32x4, __builtin_bit_cast(uint8_t, AS(bool, BOTH(a, b) < BOTH(b, a + 9))))
OPERATION(u16x8, __builtin_reduce_or(a == b) != 0) OPERATION(u32x4, __builtin_reduce_max(BOTH(a, b) ^ 5))
OPERATION(u8x16, __builtin_bit_cast(uint16_t, AS(bool, (a | 1) != b)) == 0xffff) OPERATION(u32x4, __builtin_reduce_and(a >= b) == 0)
// Shuffles.
OPERATION(u32x4, FOLD(PICK(BOTH(a, b), BOTH(b, a + 1), 1, 8, 3, 10, 5, 12, 7, 14) + BOTH(b, b)))
OPERATION(u32x4, FOLD(PICK(BOTH(a, b) + 1, BOTH(b, a) * 3, 4, 5, 6, 7, 8, 9, 10, 11) ^ BOTH(a, a)))
OPERATION(u32x4, FOLD(BOTH(a, b) << 12 | BOTH(a, b) >> 20) ^ FOLD(BOTH(b, a) << 8 | BOTH(b, a) >> 24))
OPERATION(u32x4, ({
  typedef OF(uint32_t, 16) __attribute__((aligned(16))) Records;
  Records memory, *volatile place = &memory;
  *place = PICK(BOTH(a, b), BOTH(a + b, a * b), 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  Records read = *place;
  PICK(read, read, 1, 5, 9, 13) - PICK(read, read, 2, 6, 10, 14) * PICK(read, read, 3, 7, 11, 15) + ((T *)place)[1];
}))
// More values than registers, around a loop and across a call.
OPERATION(u32x4, ({
  decltype(BOTH(a, b)) values[18];
  void (*volatile call)() = [] {};
  _Pragma("unroll") for (int index = 0; index < 18; index++) values[index] = BOTH(a, b) * (2 * index + 1) + b[index % 4];
  for (int turn = a[0] & 3; turn >= 0; turn--) {
    auto first = values[0];
    _Pragma("unroll") for (int index = 0; index < 17; index++) values[index] = index % 3 ? values[index + 1] : values[index] + values[index + 1];
    values[17] = first;
    if (turn == 2) call();
  }
  _Pragma("unroll") for (int index = 1; index < 18; index++) values[0] = values[0] * 5 ^ values[index];
  FOLD(values[0]);
}))
