// A protected function returns normally until its buffer overflows, also when it could be inlined into another.
//# compile: -fstack-protector-strong
//# stdout: intact
//# stderr: stack buffer overflow
//# exit: 134
#include "check.h"

int use_buffer(int size);

NOINLINE static int outer(int size) { return use_buffer(size) + 1; }

int main(void) {
  CHECK(outer(OPAQUE(32)) == 'x' + 1);
  puts("intact");
  outer(OPAQUE(96));
}
//--- buffer.c
void fill(char *buffer, int size);

int use_buffer(int size) {
  char buffer[32];
  fill(buffer, size);
  return buffer[3];
}
//--- fill.c native
void fill(char *buffer, int size) { __builtin_memset(buffer, 'x', size); }
