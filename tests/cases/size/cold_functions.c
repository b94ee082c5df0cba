// Cold functions follow all others, unless an order file lists them.
//# only: thinweld
//# link: -order_file order.txt
//# stdout: 1 1 1
#include "check.h"
#define BEFORE(a, b) (OPAQUE((uintptr_t)&a) < OPAQUE((uintptr_t)&b))
__attribute__((cold)) int rare(void) { return 1; }
int common(void) { return 2; }
__attribute__((cold)) int listed(void) { return 3; }
int later(void);
int main(void) { printf("%d %d %d\n", BEFORE(listed, common), BEFORE(common, later), BEFORE(later, rare)); }
//--- later.c
int later(void) { return 4; }
//--- order.txt
_listed
