// Structures of each class are passed and returned between native code and bitcode, and the callee gets a copy.
#include "shapes.h"

#define TRY(Shape, first, last)                                                                                        \
  {                                                                                                                    \
    Shape value = {};                                                                                                  \
    value.first = OPAQUE(3), value.last = OPAQUE(40);                                                                  \
    Shape early = early_##Shape(value), late = late_##Shape(1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 6, 7, value, 6, value);      \
    CHECK(value.first == 3 && value.last == 40 && early.first == 40 && early.last == 4);                               \
    CHECK(late.first == 24 && late.last == 108);                                                                       \
  }

int main(void) { SHAPES(TRY) }
//--- callees.c
#include "shapes.h"

#define DEFINE(Shape, first, last)                                                                                     \
  NOINLINE Shape early_##Shape(Shape value) {                                                                          \
    Shape result = value;                                                                                              \
    OPAQUE(&value)->first++;                                                                                           \
    result.first = value.last, result.last = value.first;                                                              \
    return result;                                                                                                     \
  }                                                                                                                    \
  NOINLINE Shape late_##Shape(LEADING, Shape value, long after, Shape other) {                                         \
    value.first += a + b + c + d + e + after;                                                                          \
    value.last += f + g + h + i + j + k + l + other.last;                                                              \
    return value;                                                                                                      \
  }
SHAPES(DEFINE)
//--- shapes.h
#include "check.h"

typedef struct { char bytes[3]; } Three;
typedef struct { char bytes[13]; } Thirteen;
typedef struct { long x, y; } Longs;
typedef struct { float x, y; } Floats;
typedef struct { float x, y, z; } ThreeFloats;
typedef struct { double x, y; } Doubles;
typedef struct { double x; int y; } DoubleInt;
typedef struct { long x; float y; } LongFloat;
typedef struct __attribute__((packed)) { char x; long y; } Packed;
typedef struct { long words[3]; } Medium;
typedef struct { short words[301]; } Large;
typedef struct __attribute__((aligned(32))) { int x, y; } Aligned;

#define SHAPES(X)                                                                                                      \
  X(Three, bytes[0], bytes[2]) X(Thirteen, bytes[0], bytes[12]) X(Longs, x, y) X(Floats, x, y) X(ThreeFloats, x, z)    \
  X(Doubles, x, y) X(DoubleInt, x, y) X(LongFloat, x, y) X(Packed, x, y) X(Medium, words[0], words[2])                 \
  X(Large, words[0], words[300]) X(Aligned, x, y)

// Leaves one register of each class.
#define LEADING long a, long b, long c, long d, long e, double f, double g, double h, double i, double j, double k, double l
#define DECLARE(Shape, first, last) Shape early_##Shape(Shape), late_##Shape(LEADING, Shape, long, Shape);
SHAPES(DECLARE)
