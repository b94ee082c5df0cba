// Checked and saturating arithmetic agree with native code.
// Older compilers widen the operands of the saturating functions.
//# skip: clang-16
//# skip: clang-19
//# compile: -std=c++20 -fwrapv -Wno-tautological-compare
//# only: bitcode
#include "operations_subject.h"
//--- driver.cpp native -O0
#include "operations_driver.h"
//--- operations.h
INTEGERS(CHECKED(add)) INTEGERS(CHECKED(sub)) INTEGERS(CHECKED(mul))
INTEGERS(({ T result; __builtin_add_overflow(a, T(1), &result); }))
INTEGERS(({ T result; __builtin_mul_overflow(a, T(10), &result) ? b : result; }))
INTEGERS(T(__builtin_elementwise_add_sat(a, b))) INTEGERS(T(__builtin_elementwise_sub_sat(a, b)))
UNSIGNED(T(a > b ? a - b : 0)) WIDE_UNSIGNED(T(a + b + (a + b < a)))
OPERATION(uint64_t, ({ unsigned long long carry, sum = __builtin_addcll(a, b, a & 1, &carry); sum ^ carry << 7; }))
