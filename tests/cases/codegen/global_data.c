// Initializers hold offsets into other modules, imported addresses, bit-fields and floats; constructors run in order.
//# stdout: first second main last
#include "check.h"
#include <string.h>

extern int numbers[4];
int *const third = &numbers[2];
size_t (*measure)(const char *) = strlen;
struct Node { const struct Node *next; signed small : 5; unsigned large : 20; float real; const char *name; };
static const struct Node ring[] = {{&ring[1], -3, 99999, 1.5f, "one"}, {&ring[0], 7, 1, -0.25f, &"one two"[4]}};
static char zeros[1 << 20];
_Alignas(256) static short aligned[3] = {1, 2, 3};
__attribute__((section("__DATA,__custom"))) static int placed = 9;
__attribute__((weak)) int replaced(void) { return 1; }

__attribute__((constructor(200))) static void second(void) { printf("second "); }
__attribute__((constructor(101))) static void first(void) { printf("first "); }
__attribute__((destructor)) static void last(void) { puts("last"); }

int main(void) {
  printf("main ");
  CHECK(*third == 30 && **OPAQUE(&third) == 30 && OPAQUE(measure) == strlen && measure("four") == 4);
  const struct Node *node = OPAQUE(&ring[0]);
  CHECK(node->small == -3 && node->large == 99999 && node->next->real == -0.25f && !strcmp(node->next->name, "two"));
  CHECK(ring[1].next == node && OPAQUE(&zeros[0])[sizeof zeros - 1] == 0 && *OPAQUE(&placed) == 9);
  CHECK((uintptr_t)OPAQUE(&aligned[0]) % 256 == 0 && replaced() == 2);
}
//--- numbers.c
int numbers[4] = {10, 20, 30, 40};
int replaced(void) { return 2; }
