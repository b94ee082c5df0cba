// One source is compiled by four versions of clang, which spell its constants, attributes and intrinsics differently.
// Each module calls the next one's functions, so they are inlined into each other.
//# link: -U _absent
//# stdout: 15: 1 0 4 1 | 30 2 5 | 6 10 1 41 | 3 7 2.0
//# stdout: 16: 1 0 4 1 | 30 2 5 | 6 10 1 41 | 3 7 2.0
//# stdout: 19: 1 0 4 1 | 30 2 5 | 6 10 1 41 | 3 7 2.0
//# stdout: 22: 1 0 4 1 | 30 2 5 | 6 10 1 41 | 3 7 2.0
void show15(void), show16(void), show19(void), show22(void);
_Alignas(16) int numbers[4] = {1, 2, 3, 4};
_Thread_local int own = 40;
int main(void) { show15(), show16(), show19(), show22(); }
//--- body.h
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#define JOIN(name, version) name##version
#define NAMED(name, version) JOIN(name, version)
#define OURS(name) NAMED(name, VERSION)
#define NEXT(name) NAMED(name, OTHER)

extern _Alignas(16) int numbers[4];
extern int absent __attribute__((weak_import));
extern _Thread_local int own;
typedef int Four __attribute__((vector_size(16)));

// Before clang 16 these have `readonly`, `readnone`, `argmemonly` and `writeonly` in place of `memory`.
__attribute__((pure, noinline)) int NEXT(peek)(void), OURS(peek)(void);
__attribute__((const)) int NEXT(square)(int);
void NEXT(put)(int *, int);
int NEXT(sum)(int, ...), NEXT(triangle)(int);
int OURS(peek)(void) { return numbers[0]; }
int OURS(square)(int number) { return number * number; }
__attribute__((noinline)) void OURS(put)(int *place, int number) { *place = number; }

// The intrinsics for variable arguments, the stack and lifetimes have all changed their names or operands.
int OURS(sum)(int count, ...) {
  va_list list, copy;
  va_start(list, count);
  va_copy(copy, list);
  int total = 0;
  while (count--) total += va_arg(copy, int);
  va_end(copy), va_end(list);
  return total;
}

int OURS(triangle)(int count) {
  int total = 0;
  for (int length = 1; length <= count; length++) {
    int row[length];
    NEXT(put)(&row[length - 1], length);
    total += row[length - 1];
  }
  return total;
}

void OURS(show)(void) {
  // Older versions keep all of this arithmetic as constant expressions.
  uintptr_t address = (uintptr_t)&numbers[1];
  printf("%d: %d %d %d %d |", VERSION, (&absent ? &absent : numbers) == numbers, (int)(((uintptr_t)&absent >> 3) * 5 | (&absent != 0)),
         (int)((uint8_t)address ^ (uint8_t)(uintptr_t)numbers), (double)(intptr_t)address > 1.5);

  numbers[0] = 5;
  int before = NEXT(peek)(), place = 1;
  numbers[0] = 25;
  before += NEXT(peek)();
  NEXT(put)(&place, 2);
  int first = place;
  NEXT(put)(&place, NEXT(square)(first) + 1);
  printf(" %d %d %d |", before, first, place);

  own++;
  printf(" %d %d %d %d |", NEXT(sum)(3, 1, 2, 3), NEXT(triangle)(4), __builtin_flt_rounds(), own);
  own--;

  volatile Four lanes = {7, 3, 5, 6};
  volatile double half = 2.5;
  printf(" %d %d %.1f\n", __builtin_reduce_min(lanes), __builtin_reduce_max(lanes), __builtin_elementwise_roundeven(half));
}
//--- from15.c clang-15 -g -DVERSION=15 -DOTHER=16
#include "body.h"
//--- from16.c clang-16 -g -DVERSION=16 -DOTHER=19
#include "body.h"
//--- from19.c clang-19 -g -DVERSION=19 -DOTHER=22
#include "body.h"
//--- from22.c -g -DVERSION=22 -DOTHER=15
#include "body.h"
