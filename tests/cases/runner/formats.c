// Variable arguments and `long double` reach libSystem as they do on macOS.
//# only: native
//# stdout: 1 2.50 3.250 100% four 2.0
#include "check.h"
#include <math.h>

int main(void) {
  long double read;
  int whole;
  CHECK(sscanf("3.25 1", "%Lf %d", &read, &whole) == 2 && strtold("2.5", NULL) == 2.5L);
  printf("%d %.2f %.*Lf 100%% %s %.1Lf\n", whole, 2.5, 3, read, "four", cbrtl(OPAQUE(8.0L)));
}
