// Definitions that a linked dylib also has weakly stay shared with it, through LTO and stripping.
//# skip: lld !native
//# dylib: libother.dylib other.o
//# link: libother.dylib
//# stdout: 2 1 caught
//# link[thinweld]: libother.dylib -dead_strip
//# stdout[thinweld]: 2 1 caught
#include "shared.h"
#include <stdio.h>
#include <stdlib.h>
static int allocations;
void *operator new(size_t size) { allocations++; return malloc(size); }
int main() {
  counter()++;
  int before = allocations;
  int *volatile kept = count_and_allocate();
  (void)kept;
  printf("%d %d ", counter(), allocations - before);
  try { fail(); } catch (Failure &) { puts("caught"); }
}
//--- shared.h
inline int &counter() { static int value; return value; }
struct Failure {};
int *count_and_allocate();
void fail();
//--- other.cpp
#include "shared.h"
int *count_and_allocate() { counter()++; return new int; }
void fail() { throw Failure(); }
