// Locals, spills and arguments on the stack are reached in frames too large for any immediate, which also unwind.
#include "check.h"

void touch(char *bytes, long size, bool throws);

template <long size> NOINLINE static long frame(long a, long b, long c, long d, long e, long f, long g, long h, short i,
                                                double real, bool throws) {
  volatile short before = i;
  char bytes[size];
  volatile double after = real;
  touch(bytes, size, throws);
  return a + b + c + d + e + f + g + h + i + before + after + real + bytes[0] + bytes[size - 1];
}

template <long... sizes> static void try_each() {
  for (auto function : (decltype(&frame<1>)[]){frame<sizes>...}) {
    long kept = OPAQUE(7);
    double real = OPAQUE(50.0);
    CHECK(function(1, 2, 3, 4, 5, 6, kept, 8, 9, real, false) == 157);
    try {
      function(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, true);
      CHECK(false);
    } catch (int) {
      CHECK(kept == 7 && real == 50);
    }
  }
}

int main() { try_each<250, 500, 4090, 4100, 32770, 70000, 1 << 20, 5000001>(); }
//--- touch.cpp
__attribute__((noinline)) void touch(char *bytes, long size, bool throws) {
  if (throws) throw 1;
  bytes[0] = 1, bytes[size - 1] = 2;
}
