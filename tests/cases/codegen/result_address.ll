; A function that returns through memory also leaves that address in %rax.
;# only: x86_64
define void @fill(ptr sret([3 x i64]) %result, i64 %value) noinline {
  %size = call i64 @clobber()
  store i64 %value, ptr %result
  ret void
}

declare i64 @clobber()
;--- caller.c native
#include "check.h"

long *fill(long *result, long value);
long clobber(void) { return 99; }

int main(void) {
  long result[3];
  CHECK(fill(result, 5) == result && result[0] == 5);
}
