// A structure aligned to 32 bytes is passed at such an address, whatever the depth of the caller's stack.
// The code that LLVM 22 makes of this gets it wrong.
//# only: bitcode
//# skip: backend-clang
//# stdout: 9 9 9
#include <stdarg.h>
#include <stdio.h>
struct __attribute__((aligned(32))) Wide { long values[4]; };
long sum(int count, ...);
static __attribute__((noinline)) long call(int depth) {
  volatile char *padding = __builtin_alloca(16 * depth);
  padding[0] = 0;
  return sum(2, (struct Wide){{1, 2, 3, 4}}, (struct Wide){{5, 6, 7, 5}}) + padding[0];
}
int main(int count, char **words) { printf("%ld %ld %ld\n", call(count), call(count + 1), sum(1, (struct Wide){{0, 0, 0, 9}})); }
//--- sum.c native
#include <stdarg.h>
struct __attribute__((aligned(32))) Wide { long values[4]; };
long sum(int count, ...) {
  va_list list;
  va_start(list, count);
  long total = 0;
  while (count--) total += va_arg(list, struct Wide).values[3];
  va_end(list);
  return total;
}
