// Floating-point arithmetic, comparisons and conversions agree with native code, for NaN and both zeros too.
// Older compilers lack some of the built-in functions.
//# skip: clang-16
//# skip: clang-19
//# compile: -fno-math-errno
//# compile: -std=c++20 -fwrapv -Wno-tautological-compare
//# only: bitcode
#include "operations_subject.h"
//--- driver.cpp native -O0
#include "operations_driver.h"
//--- operations.h
FLOATS(a + b) FLOATS(a - b) FLOATS(a * b) FLOATS(a / b) FLOATS(-a) FLOATS(0 - a) FLOATS(a + 0) FLOATS(a * b + a) FLOATS(a / 3)
FLOATS(a == b) FLOATS(a != b) FLOATS(a < b) FLOATS(a <= b) FLOATS(a > b) FLOATS(a >= b) FLOATS(!(a < b)) FLOATS(!(a >= b))
FLOATS(__builtin_isunordered(a, b)) FLOATS(__builtin_islessgreater(a, b)) FLOATS(!__builtin_islessgreater(a, b))
FLOATS(a < b ? a : b) FLOATS(a >= b ? a : b) FLOATS(a == b ? 3 : 8) FLOATS(a != b ? a : T(2)) FLOATS(a > 0 && b > 0 ? a : b)
FLOATS(__builtin_isnan(a)) FLOATS(__builtin_isinf(a)) FLOATS(__builtin_isfinite(a)) FLOATS(__builtin_isnormal(a))
FLOATS(__builtin_fpclassify(0, 1, 2, 3, 4, a)) FLOATS(bool(__builtin_signbit(a)))
FLOATS(__builtin_elementwise_abs(a)) FLOATS(__builtin_elementwise_copysign(a, b)) FLOATS(__builtin_elementwise_sqrt(a))
FLOATS(__builtin_elementwise_floor(a)) FLOATS(__builtin_elementwise_ceil(a)) FLOATS(__builtin_elementwise_trunc(a))
FLOATS(__builtin_elementwise_round(a)) FLOATS(__builtin_elementwise_rint(a)) FLOATS(__builtin_elementwise_nearbyint(a))
FLOATS(__builtin_fmin(a, b) + 0) FLOATS(__builtin_fmax(a, b) + 0) FLOATS(__builtin_elementwise_fma(a, b, a))
FLOATS(__builtin_elementwise_fmod(a, b)) FLOATS(__builtin_elementwise_pow(a, b)) FLOATS(__builtin_elementwise_exp(a))
FLOATS(__builtin_elementwise_log(a)) FLOATS(__builtin_elementwise_sin(a)) FLOATS(__builtin_ldexp(a, b > 0 ? 3 : -70))
FLOATS(double(a) * 3) FLOATS(float(a)) INTEGERS(float(a)) INTEGERS(double(a))
FLOATS(a > -128 && a < 127 ? int8_t(a) : 0) FLOATS(a >= 0 && a < 65535 ? uint16_t(a) : 0)
FLOATS(a > -2.1e9 && a < 2.1e9 ? int32_t(a) : 0) FLOATS(a >= 0 && a < 4.29e9 ? uint32_t(a) : 0)
FLOATS(a > -9.2e18 && a < 9.2e18 ? int64_t(a) : 0) FLOATS(a >= 0 && a < 1.8e19 ? uint64_t(a) : 0)
FLOATS(a > -1e9 && a < 1e9 ? __builtin_lrint(a) + __builtin_lround(a) : 0)
OPERATION(float, __builtin_bit_cast(uint32_t, a) + 1) OPERATION(uint64_t, __builtin_bit_cast(double, a >> 2))
