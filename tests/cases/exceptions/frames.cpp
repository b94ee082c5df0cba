// Unwinding restores callee-saved registers through every kind of frame, and a handler sees each value as of its call.
// On arm64, the LTO of lld 22 leaves functions that have no frame record without usable unwind information.
//# skip: lld arm64 !native
#include "check.h"

void dynamic_frame(int), aligned_frame(int), large_frame(int), crowded_frame(int), frameless(int), maybe_throw(int);
void many_arguments(long, long, long, long, long, long, long, long, int);

NOINLINE static void catches(void (*function)(int)) {
  long a = OPAQUE(1), b = OPAQUE(2), c = OPAQUE(3), d = OPAQUE(4), e = OPAQUE(5), f = OPAQUE(6), progress = 0;
  double real = OPAQUE(0.5);
  for (int round = 0; round < 3; round++) {
    try {
      progress += 1;
      function(round == 0);
      progress += 10, a += b;
      many_arguments(a, b, c, d, e, f, a, b, round == 1);
      progress += 100, real *= 2;
    } catch (int) {
      progress += 1000;
    }
  }
  CHECK(progress == 2123 && a == 5 && b == 2 && c == 3 && d == 4 && e == 5 && f == 6 && real == 1);
}

int main() {
  void (*functions[])(int) = {maybe_throw, dynamic_frame, aligned_frame, large_frame, crowded_frame, frameless};
  for (auto function : functions) catches(function);
}
//--- frames.cpp
#include "check.h"

void maybe_throw(int wanted);

#define CROWDED(...)                                                                                                   \
  long a = OPAQUE(-1), b = OPAQUE(-2), c = OPAQUE(-3), d = OPAQUE(-4), e = OPAQUE(-5), f = OPAQUE(-6);                 \
  __VA_ARGS__;                                                                                                         \
  maybe_throw(wanted);                                                                                                       \
  CHECK(a * b + c * d + e * f == 44)

NOINLINE void crowded_frame(int wanted) { CROWDED(); }
NOINLINE void dynamic_frame(int wanted) { CROWDED(*(volatile char *)__builtin_alloca(OPAQUE(100)) = 0); }
NOINLINE void aligned_frame(int wanted) { CROWDED(alignas(64) char byte; *OPAQUE(&byte) = 0); }
NOINLINE void large_frame(int wanted) { CROWDED(char bytes[70000]; *OPAQUE(&bytes[0]) = 0); }
NOINLINE void many_arguments(long, long, long, long, long, long, long, long, int wanted) { CROWDED(); }
//--- throw.cpp -fomit-frame-pointer
#include "check.h"

NOINLINE void maybe_throw(int wanted) {
  if (wanted) throw wanted;
}

NOINLINE void frameless(int wanted) {
  long a = OPAQUE(-1), b = OPAQUE(-2), c = OPAQUE(-3);
  maybe_throw(wanted);
  CHECK(a * b + c == -1);
}
