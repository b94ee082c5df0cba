// Aggregates of up to four equal floats or vectors, which arm64 keeps in registers, or else on the stack as a whole.
#include "shapes.h"

#define TRY(Shape, first, last)                                                                                        \
  {                                                                                                                    \
    Shape value = {};                                                                                                  \
    value.first = OPAQUE(3), value.last = OPAQUE(40);                                                                  \
    Shape early = early_##Shape(value), late = late_##Shape(1, 2, 3, 4, 5, 6, value, 7, value, 8);                     \
    CHECK(early.first == 40 && early.last == 3 && late.first == 31 && late.last == 88);                                \
    CHECK(variable_##Shape(1, value, 2.0, value) == 45);                                                               \
  }

int main(void) { SHAPES(TRY) }
//--- callees.c
#include "shapes.h"
#include <stdarg.h>

#define DEFINE(Shape, first, last)                                                                                     \
  NOINLINE Shape early_##Shape(Shape value) {                                                                          \
    Shape result = value;                                                                                              \
    result.first = value.last, result.last = value.first;                                                              \
    return result;                                                                                                     \
  }                                                                                                                    \
  NOINLINE Shape late_##Shape(LEADING, Shape value, float between, Shape other, float after) {                         \
    value.first += a + b + c + d + e + f + between;                                                                    \
    value.last += other.last + after;                                                                                  \
    return value;                                                                                                      \
  }                                                                                                                    \
  double variable_##Shape(int named, ...) {                                                                            \
    va_list list;                                                                                                      \
    va_start(list, named);                                                                                             \
    double total = va_arg(list, Shape).first;                                                                          \
    total += va_arg(list, double);                                                                                     \
    total += va_arg(list, Shape).last;                                                                                 \
    va_end(list);                                                                                                      \
    return total;                                                                                                      \
  }
SHAPES(DEFINE)
//--- shapes.h
#include "check.h"

typedef float Half __attribute__((vector_size(8)));
typedef float Full __attribute__((vector_size(16)));
typedef struct { float x[2]; } TwoFloats;
typedef struct { float x[3]; } ThreeFloats;
typedef struct { float x[4]; } FourFloats;
typedef struct { float x[5]; } FiveFloats;
typedef struct { struct { double x, y; } origin, size; } Rectangle;
typedef union { double x[3], y[2]; } Overlaid;
typedef struct { Half x[3]; } Halves;
typedef struct { Full x[4]; } Matrix;

#define SHAPES(X)                                                                                                      \
  X(TwoFloats, x[0], x[1]) X(ThreeFloats, x[0], x[2]) X(FourFloats, x[0], x[3]) X(FiveFloats, x[0], x[4])              \
  X(Rectangle, origin.x, size.y) X(Overlaid, x[0], x[2]) X(Halves, x[0][0], x[2][1]) X(Matrix, x[0][0], x[3][3])

// Leaves two registers, which a later float may not use once an aggregate has gone to the stack.
#define LEADING double a, float b, double c, float d, double e, double f
#define DECLARE(Shape, first, last)                                                                                    \
  Shape early_##Shape(Shape), late_##Shape(LEADING, Shape, float, Shape, float);                                       \
  double variable_##Shape(int, ...);
SHAPES(DECLARE)
