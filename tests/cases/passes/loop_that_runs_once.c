// A loop of one block loses the edge to itself when the link shows that it never repeats.
//# stdout: 6 12
#include <stdio.h>
extern const int repeats;

__attribute__((noinline)) static int work(int value) {
  do {
    printf("%d ", value);
    value *= 2;
  } while (repeats && value < 100);
  return value;
}

__attribute__((noinline)) static void finish(int value) {
  int again(void);
  do {
    printf("%d", value);
    value += 3;
  } while (again());
  puts("");
}

int main(int count, char **arguments) { finish(work(count + 5)); }
//--- settings.c
const int repeats = 0;
int again(void) { return repeats; }
