// Loops that can be vectorised, and some that only look so. `LOOP(name, Out, In, statement)` is defined by the includer.
// A statement sees `out`, `in`, the counter `i`, the count `n`, an invariant `k` and a result `sum`.
#define FOR_INTEGERS(name, ...)                                                                          \
  LOOP(name##_8, uint8_t, uint8_t, __VA_ARGS__) LOOP(name##_16, int16_t, int16_t, __VA_ARGS__)           \
  LOOP(name##_32, uint32_t, uint32_t, __VA_ARGS__) LOOP(name##_64, uint64_t, uint64_t, __VA_ARGS__)      \
  LOOP(name##_wider, int32_t, int8_t, __VA_ARGS__) LOOP(name##_narrower, uint8_t, int32_t, __VA_ARGS__)  \
  LOOP(name##_doubled, uint32_t, uint16_t, __VA_ARGS__) LOOP(name##_long, uint64_t, int32_t, __VA_ARGS__)
#define FOR_FLOATS(name, ...) LOOP(name##_float, float, float, __VA_ARGS__) LOOP(name##_double, double, double, __VA_ARGS__)
#define FOR_ALL(name, ...) FOR_INTEGERS(name, __VA_ARGS__) FOR_FLOATS(name, __VA_ARGS__)
#define UP for (int i = 0; i < n; i++)
#define DOWN for (int i = n - 1; i >= 0; i--)

FOR_ALL(add, UP out[i] += in[i] + k)
FOR_ALL(scale, UP out[i] = in[i] * k + 3)
FOR_ALL(down, DOWN out[i] = in[i] - out[i])
FOR_ALL(mirror, UP out[i] = in[n - i] + k)
FOR_ALL(fill, UP out[i] = k)
FOR_ALL(count, UP out[i] = i * 3 + k)
FOR_ALL(neighbours, UP out[i] = in[i] + in[i + 1] - in[i + 3])
FOR_ALL(reads_ahead, UP out[i] = out[i + 1] + in[i])
FOR_ALL(writes_ahead, UP out[i + 3] = out[i] + k)
FOR_ALL(writes_far_ahead, UP out[i + 16] = out[i] + k)
FOR_ALL(writes_behind, DOWN out[i] = out[i + 2] + k)
FOR_ALL(reads_behind, DOWN out[i + 2] = out[i] + k)
FOR_ALL(two_stores, UP out[i] = k, out[i + 2] = in[i])
FOR_ALL(store_then_load, UP out[i] = k + i, sum += in[i])
FOR_ALL(same_place, UP out[i] += in[5])
FOR_ALL(choose, UP { __auto_type x = in[i]; out[i] = x > 40 ? x - 7 : k; })
FOR_ALL(pointers, for (Out *end = out + n; out != end;) *out++ -= *in++)
FOR_ALL(other_counter, for (long j = 0; j < 3 * n; j += 3) *out++ = *in++ + k)
FOR_ALL(strided, UP out[i] = in[2 * i])
FOR_ALL(total, UP sum += in[i])
FOR_ALL(running_total, UP out[i] = sum += in[i])
FOR_ALL(last, UP out[i] = sum = in[i] + k)
FOR_INTEGERS(largest, UP sum = sum > (Out)in[i] ? sum : (Out)in[i])
FOR_INTEGERS(two_totals, Out other = 9; UP sum ^= in[i], other += in[i] + in[i + 1]; sum -= other)
FOR_INTEGERS(products, UP sum += in[i] * out[i])
FOR_INTEGERS(shifts, UP out[i] = in[i] >> 3 ^ out[i] << 2)
FOR_INTEGERS(clamp, UP { int x = in[i] + k; out[i] = x < 0 ? 0 : x > 100 ? 100 : x; })
FOR_INTEGERS(wrapping_index, for (uint32_t i = -3, j = 0; j < n; i++, j++) out[j] = in[(uint32_t)(i + k + 3)])
LOOP(to_float, float, int32_t, UP out[i] = in[i] * 0.5f)
LOOP(magnitude, float, float, UP out[i] = __builtin_fabsf(in[i] - k))
#undef LOOP
