// macOS may clear x18 at any time, so not even a function that runs out of registers uses it.
//# only: arm64
//# inspect: llvm-objdump --macho -d --no-show-raw-insn
//# lacks:  x18
//# lacks:  w18
#include "check.h"

#define SIX(X, tens) X(tens##0) X(tens##1) X(tens##2) X(tens##3) X(tens##4) X(tens##5)
#define EACH(X) SIX(X, 1) SIX(X, 2) SIX(X, 3) SIX(X, 4) SIX(X, 5) SIX(X, 6)
#define LOAD(number) long value##number = numbers[number];
#define STORE(number) numbers[77 - number] = value##number;

static volatile long numbers[68];

NOINLINE static void reverse(void) { EACH(LOAD) EACH(STORE) }

int main(void) {
  for (size_t index = 0; index < COUNT(numbers); index++) numbers[index] = index;
  reverse();
  CHECK(numbers[67] == 10 && numbers[12] == 65);
}
