// Integers whose width no register has agree with native code.
//# compile: -std=c++20 -fwrapv -Wno-tautological-compare
//# only: bitcode
#include "operations_subject.h"
//--- driver.cpp native -O0
#include "operations_driver.h"
//--- operations.h
#define WIDTH(bits, ...)                                                                                               \
  OPERATION(uint64_t, ({ unsigned _BitInt(bits) x = a, y = b; uint64_t(__VA_ARGS__); }))                               \
  OPERATION(int64_t, ({ signed _BitInt(bits) x = a, y = b; int64_t(__VA_ARGS__); }))
#define WIDTHS(...) WIDTH(3, __VA_ARGS__) WIDTH(24, __VA_ARGS__) WIDTH(40, __VA_ARGS__) WIDTH(63, __VA_ARGS__)
WIDTHS(x + y) WIDTHS(x * y - x) WIDTHS(x < y) WIDTHS(x + y == 0) WIDTHS((x + y) >> 2) WIDTHS(y > 0 ? x / y : x)
WIDTHS(double(x - y) < 0)
OPERATION(uint64_t, ({ struct __attribute__((packed)) { int64_t low : 17; uint64_t high : 23; } volatile bits = {}; bits.low = a; bits.high = b; int64_t(bits.low) ^ uint64_t(bits.high); }))
