// Loads are not forwarded, nor stores removed or hoisted, where inlining has made two pointers meet.
#include "check.h"
#include <string.h>

typedef struct { long words[4]; } Big;
void add_to_each(int *items, int count, const int *amount), copy_one(int *restrict to, const int *restrict from);
void poke(char *byte), keep(int *pointer), bump_kept(void);
long change_copy(Big copy, Big *original);
int divide_if(int wanted, int divisor, const int *maybe_null, int count);

int main(void) {
  int items[] = {1, 2, 3};
  add_to_each(items, OPAQUE(3), &items[1]);
  CHECK(items[0] == 3 && items[1] == 4 && items[2] == 7);

  // `restrict` holds within one call, not between two.
  int *first = OPAQUE(&items[0]), *second = OPAQUE(&items[1]), *third = OPAQUE(&items[2]);
  copy_one(first, second), copy_one(second, third), copy_one(third, first);
  CHECK(items[0] == 5 && items[1] == 8 && items[2] == 6);

  union { uint32_t whole; uint16_t halves[2]; float real; } both = {.whole = 0x3f800000};
  poke((char *)&both + 1);
  CHECK(both.whole == 0x3f807f00 && both.halves[1] == 0x3f80 && both.real > 1);

  int local = 1;
  keep(&local);
  local = 5;
  bump_kept();
  CHECK(local == 6);

  Big big = {{1, 2, 3, 4}};
  CHECK(change_copy(big, &big) == 12 && big.words[0] == 1 && big.words[1] == 0);
  CHECK(divide_if(OPAQUE(0), OPAQUE(0), OPAQUE((int *)NULL), OPAQUE(4)) == 6);
}
//--- helpers.c
typedef struct { long words[4]; } Big;
static int *kept;

void add_to_each(int *items, int count, const int *amount) {
  for (int index = 0; index < count; index++) items[index] += *amount;
}

void copy_one(int *restrict to, const int *restrict from) { *to = *from + 1; }
void poke(char *byte) { *byte = 0x7f; }
void keep(int *pointer) { kept = pointer; }
void bump_kept(void) { ++*kept; }

long change_copy(Big copy, Big *original) {
  original->words[1] = 0;
  *(volatile long *)&copy.words[0] = 10;
  return copy.words[0] + copy.words[1];
}

int divide_if(int wanted, int divisor, const int *maybe_null, int count) {
  int sum = 0;
  for (int index = 0; index < count; index++) sum += wanted ? 100 / divisor + *maybe_null : index;
  return sum;
}
