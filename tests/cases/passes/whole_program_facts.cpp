// Constant and unread arguments are not passed, and a function throws only if something that it can reach does.
//# only: optimized
//# stdout: 47 82 12
//# stdout: caught 1
//# stdout: caught 2
//# stdout: 5
//# inspect[thinweld bitcode]: llvm-objdump --disassemble-symbols=_guarded
//# lacks[thinweld bitcode]: __Unwind_Resume
#include "check.h"

int quiet(int), through_cycle(int), through_pointer(void (*)());

NOINLINE int scaled(int value, int factor, int unread) { return value * factor + 5; }
NOINLINE int varied(int value, int factor) { return value * factor; }

struct Noisy {
  ~Noisy() { fflush(stdout); }
};

extern "C" __attribute__((used)) NOINLINE int guarded(int depth) {
  Noisy noisy;
  return quiet(depth);
}

int main() {
  int (*volatile escaped)(int, int) = varied;
  printf("%d %d %d\n", scaled(OPAQUE(6), 7, 1), scaled(OPAQUE(11), 7, 2), varied(OPAQUE(3), 2) + escaped(2, 3));
  try { through_cycle(OPAQUE(4)); } catch (int value) { printf("caught %d\n", value); }
  try { through_pointer([] { throw 2; }); } catch (int value) { printf("caught %d\n", value); }
  printf("%d\n", guarded(OPAQUE(5)));
}
//--- first.cpp
#include "check.h"
int quiet_too(int), closes_cycle(int);
NOINLINE int quiet(int depth) { return depth ? quiet_too(depth - 1) + 1 : 0; }
NOINLINE int through_cycle(int depth) { return closes_cycle(depth - 1) + 1; }
NOINLINE int through_pointer(void (*function)()) { return function(), 0; }
//--- second.cpp
#include "check.h"
int quiet(int), through_cycle(int);
NOINLINE int quiet_too(int depth) { return quiet(depth); }
NOINLINE int closes_cycle(int depth) { return depth ? through_cycle(depth) * 2 : throw 1; }
