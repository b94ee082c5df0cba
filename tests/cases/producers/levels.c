// Modules of every optimisation level call each other. `optnone` keeps a function whole and out of its callers.
//# link: -dead_strip
//# stdout: 1225 1225 1225 1225 1225 1225 50
//# symbol[optimized]: _untouched
#include <stdio.h>
#define LEVEL top
#define BELOW z
#include "level.h"
int total_0(int), total_1(int), total_2(int), total_3(int), total_s(int), total_z(int), untouched(int);
int main(void) {
  int count = untouched(49);
  printf("%d %d %d %d %d %d %d\n", total_0(count), total_1(count), total_2(count), total_3(count), total_s(count),
         total_z(count), count);
}
//--- level.h
#define JOIN(name, level) name##_##level
#define NAMED(name, level) JOIN(name, level)
struct pair { long index; double weight; };
struct pair NAMED(step, BELOW)(struct pair);
struct pair NAMED(step, LEVEL)(struct pair old) { return (struct pair){old.index + 1, old.weight + old.index}; }
int NAMED(total, LEVEL)(int count) {
  int steps[64], total = 0;
  struct pair pair = {0, 0};
  for (int index = 0; index < count; index++) steps[index] = pair.index, pair = NAMED(step, BELOW)(pair);
  for (int index = 0; index < count; index++) total += steps[index];
  return total == pair.weight ? total : -1;
}
//--- zero.c -O0 -DLEVEL=0 -DBELOW=top
#include "level.h"
//--- one.c -O1 -DLEVEL=1 -DBELOW=0
#include "level.h"
//--- two.c -O2 -DLEVEL=2 -DBELOW=1
#include "level.h"
__attribute__((optnone)) int untouched(int number) { return number + 1; }
//--- three.c -O3 -DLEVEL=3 -DBELOW=2
#include "level.h"
//--- small.c -Os -DLEVEL=s -DBELOW=3
#include "level.h"
//--- smallest.c -Oz -DLEVEL=z -DBELOW=s
#include "level.h"
