// The parts of libSystem that differ from glibc act as on macOS, and a crash is reported with its place.
//# only: native
//# stderr: libSystem's _getattrlist is not implemented
//# stderr: program (_main+
//# exit: 139
#include "check.h"
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

NOINLINE static int call_missing(void) { return getattrlist("", NULL, NULL, 0, 0) + 1; }

int main(void) {
  int descriptor = open("file", O_CREAT | O_WRONLY | O_TRUNC, 0600);
  struct stat status;
  CHECK(write(descriptor, "ab", 2) == 2 && stat("file", &status) == 0 && status.st_size == 2 && S_ISREG(status.st_mode));
  FILE *stream = fopen("file", "r");
  CHECK(getc_unlocked(stream) == 'a' && getc_unlocked(stream) == 'b' && getc_unlocked(stream) == EOF && feof(stream));
  CHECK(mkdir("folder", 0700) == 0 && rename("file", "folder/file") == 0 && rmdir("folder") < 0 && errno == ENOTEMPTY);
  CHECK(isalpha(OPAQUE('q')) && !isdigit(OPAQUE('q')) && isspace(OPAQUE('\t')) && toupper(OPAQUE('q')) == 'Q');
  char filled[19];
  memset_pattern16(filled, "0123456789abcdef", sizeof filled);
  CHECK(filled[15] == 'f' && filled[18] == '2');
  return call_missing() + 1;
}
