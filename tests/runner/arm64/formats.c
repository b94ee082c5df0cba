// Adapts the formats of printf and scanf to a `long double` that is only a `double`.
#include "architecture.h"

#include <string.h>

char *drop_long_double(char *format) {
  for (char *place = format; (place = strchr(place, '%')); place += *place != 0) {
    place += 1 + strspn(place + 1, "0123456789$#-+ '.*");
    if (*place == 'L') *place = 'l';
  }
  return format;
}
