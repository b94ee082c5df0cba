// A small function is imported and inlined with the locals that it uses, a global never written folds, and dead code goes.
//# link: -dead_strip
//# no-symbol[optimized]: _next_id
//# no-symbol[optimized]: _only_when_verbose
//# no-symbol: _never_called
#include "check.h"

extern int verbose, level;
int next_id(void), ids_given(void);
void only_when_verbose(void), raise_level(void);
static int counter = 50;

int main(void) {
  if (verbose) only_when_verbose();
  CHECK(next_id() == 1 && next_id() == 2 && ids_given() == 2 && (*OPAQUE(&counter))++ == 50);
  CHECK(level == 1);
  raise_level();
  CHECK(level == 2);
}
//--- library.c
#include "check.h"

int verbose, level = 1;
static int counter;
int next_id(void) { return ++counter; }
NOINLINE int ids_given(void) { return counter; }
NOINLINE void only_when_verbose(void) { puts("verbose"); }
void never_called(void) { puts("never"); }
//--- writer.c native
extern int level;
void raise_level(void) { level++; }
