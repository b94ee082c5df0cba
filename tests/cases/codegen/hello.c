// The smallest program that calls libSystem and reads its arguments.
//# arguments: one "two words"
//# stdout: 3 one two words
//# exit: 7
#include <stdio.h>

int main(int argc, char **argv) {
  printf("%d %s %s\n", argc, argv[1], argv[2]);
  return 7;
}
