// A strong definition beats a weak one, the first weak one beats later ones, and any definition beats a common.
//# compile: -fcommon
//# stdout: 2 10 7 0 64
#include <stdint.h>
#include <stdio.h>
__attribute__((weak)) int overridden(void) { return 1; }
__attribute__((weak)) int first(void) { return 10; }
int tentative;
char grown[1];
void fill(void);
int main(void) {
  fill();
  char *volatile bytes = grown;
  printf("%d %d %d %d %d\n", overridden(), first(), tentative, (int)((uintptr_t)bytes % 256), bytes[63] + 1);
}
//--- second.c
int overridden(void) { return 2; }
__attribute__((weak)) int first(void) { return 20; }
int tentative = 7;
char grown[64] __attribute__((aligned(256)));
void fill(void) { for (int i = 0; i < 64; i++) grown[i] = i; }
