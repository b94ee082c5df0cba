// A vector loop follows an index that wraps, and reads nothing beyond the elements that the scalar loop reads.
//# only: optimized
//# stdout: wrapped 64, gaps 1
#include <stdio.h>
#include <sys/mman.h>

enum { PAGE = 16384, COUNT = 64 };
typedef unsigned char Byte;

__attribute__((noinline)) void wrapping(Byte *restrict out, const Byte *in, unsigned start, long n) {
  for (long i = 0; i < n; i++) out[i] = in[start + (unsigned)i] + 1;
}

__attribute__((noinline)) void up(int *restrict out, const int *in, long n) {
  for (long i = 0; i < n; i++) out[i] = in[2 * i] * 3 + 1;
}

__attribute__((noinline)) void down(int *restrict out, const int *in, long n) {
  for (long i = 0; i < n; i++) out[i] = in[-2 * i] * 3 + 1;
}

static Byte *open_page(Byte *page) {
  mprotect(page, PAGE, PROT_READ | PROT_WRITE);
  return page;
}

int main(void) {
  static volatile long count = COUNT;
  Byte *low = open_page(mmap(0, (1ul << 32) + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0));
  Byte *high = open_page(low + (1ul << 32) - PAGE), bytes[COUNT];
  for (int i = 0; i < COUNT / 2; i++) high[PAGE - COUNT / 2 + i] = i, low[i] = COUNT / 2 + i;
  wrapping(bytes, low, -count / 2, count);
  int right = 0, sums[2][COUNT];
  for (int i = 0; i < COUNT; i++) right += bytes[i] == i + 1;

  up(sums[0], (int *)(low + PAGE) - (2 * count - 1), count);
  down(sums[1], (int *)high + 2 * (count - 1), count);
  printf("wrapped %d, gaps %d\n", right, sums[0][COUNT - 1] * sums[1][COUNT - 1]);
}
