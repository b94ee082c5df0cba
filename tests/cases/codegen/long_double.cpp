// `long double` is passed, returned, computed with and converted as in native code.
//# compile: -std=c++20 -fwrapv -Wno-tautological-compare
//# only: bitcode
#include "operations_subject.h"
//--- driver.cpp native -O0
#include "operations_driver.h"
//--- operations.h
#define LONG(...) OPERATION(long double, __VA_ARGS__)
LONG(a + b) LONG(a - b) LONG(a * b) LONG(a / b) LONG(-a) LONG(a + 0.1L) LONG(__builtin_fabsl(a)) LONG(__builtin_sqrtl(a))
LONG(a < b) LONG(a == b) LONG(a >= b ? a : b) LONG(double(a)) LONG(float(a))
LONG(a > -9.2e18 && a < 9.2e18 ? int64_t(a) : 0) LONG(a >= 0 && a < 1.8e19 ? uint64_t(a) : 0)
FLOATS((long double)a) WIDE_SIGNED((long double)a) WIDE_UNSIGNED((long double)a)
