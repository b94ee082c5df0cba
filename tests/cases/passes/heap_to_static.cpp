// A global that is given one fixed-size allocation, which goes nowhere else, becomes static storage.
// The functions are external, so only the link knows that nothing else uses the globals.
//# only: bitcode
//# link: -dead_strip
//# no-symbol[optimized thinweld]: _malloc
//# no-symbol[optimized thinweld]: _calloc
//# no-symbol[optimized thinweld]: __Znwm
#include "check.h"

struct Pair { int first; double second; };
int *plain;
char *zeroed;
Pair *object;

NOINLINE static int read(int index) { return plain[index] + ((short *)zeroed)[index + 3] + object->first + object->second; }

int main() {
  plain = (int *)malloc(10 * sizeof(int));
  zeroed = (char *)calloc(8, 8);
  object = new Pair;
  object->first = OPAQUE(100), object->second = OPAQUE(20.0);
  for (int index = 0; index < 10; index++) plain[index] = index * OPAQUE(2);
  CHECK(read(OPAQUE(4)) == 128);
}
