// Equal strings share an address, and what only dead code needs may be undefined.
//# link: -dead_strip -adhoc_codesign
//# stdout: 1
//# no-symbol: _dead
#include <stdio.h>
const char *other(void);
int nowhere(void);
int dead(void) { return nowhere(); }
int main(void) {
  const char *volatile mine = "shared text";
  printf("%d\n", mine == other());
}
//--- other.c
const char *other(void) { return "shared text"; }
