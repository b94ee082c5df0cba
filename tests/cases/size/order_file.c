// An order file puts functions and data first, by name, processor and object.
//# only: thinweld
//# archive: libparts.a member.o
//# link: libparts.a -order_file order.txt
//# stdout: 1 1 1 1
#include "check.h"
#define BEFORE(a, b) (OPAQUE((uintptr_t)&a) < OPAQUE((uintptr_t)&b))
int early = 1, late = 2;
int method(void) __asm__("-[Shape move:to:]");
int method(void) { return 1; }
int one(void) { return 2; }
int two(void) { return 3; }
int three(void);
int main(void) { printf("%d %d %d %d\n", BEFORE(three, two), BEFORE(two, method), BEFORE(method, one), BEFORE(late, early)); }
//--- member.c
int three(void) { return 4; }
//--- order.txt
# Other processors and files do not count.
ppc:_one
other.o:_one
member.o:_three
  _two   # with a comment

_absent
-[Shape move:to:]
_late
