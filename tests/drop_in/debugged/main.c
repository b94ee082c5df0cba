// Every variable has a value from its declaration on.
#include "stop.h"
#include <stdio.h>

struct point { int x; short y; double weight; };
struct flags { unsigned low : 3; int middle : 9; _Bool is_set; };
enum colour { RED, GREEN = 5, BLUE = -2 };

int scaled(int amount, int factor);
long consume(long number);
long many(long a, int b, char c, long d, short e, long f, unsigned g, long h, int i, long j);
struct point moved(struct point start, int distance);
void fill(int *numbers, int count, int first);
int use_classes(int seed);
int use_objects(int seed);

volatile int seed = 7;
int total = 3;
static const short limit = -12;
static int only_written;
_Thread_local int per_thread = 4;

static inline int clamped(int number, int most) {
  int excess = number - most;
  STOP();
  if (excess > 0) {
    int halved = excess / 2;
    STOP();
    return most + halved;
  }
  return number;
}

__attribute__((noinline)) static long crowded(long base) {
  long a = consume(base), b = consume(a), c = consume(b), d = consume(c), e = consume(d), f = consume(e);
  long g = consume(f), h = consume(g), i = consume(h), j = consume(i), k = consume(j), l = consume(k);
  double ratio = a / 8.0;
  float small = b / 4.0f;
  STOP();
  a += b * c, d ^= e - f;
  long later = consume(a + d);
  STOP();
  return a + d + g + h * i + j * k - l + later + (long)(ratio * small);
}

__attribute__((noinline)) static int walk(const int *numbers, int count) {
  int sum = 0, largest = -1;
  for (int index = 0; index < count; index++) {
    int number = numbers[index];
    unsigned char low = number;
    signed char narrow = number * 37;
    if (number > largest)
      largest = number;
    STOP();
    sum += number + low + narrow;
    STOP();
  }
  return sum + largest;
}

__attribute__((noinline)) static int early_exit(int kind, long amount) {
  if (kind == 7) {
    STOP();
    return 1;
  }
  int doubled = kind * 2;
  long result = consume(amount);
  STOP();
  return result + doubled;
}

__attribute__((noinline)) static int choose(int selector) {
  int chosen = -1, is_known = 0;
  enum colour colour = RED;
  switch (selector % 4) {
  case 0: chosen = 10, is_known = 1; break;
  case 1: chosen = consume(selector), colour = GREEN; break;
  case 3: chosen = selector << 3, is_known = 1, colour = BLUE; break;
  }
  STOP();
  if (is_known)
    chosen = scaled(chosen, colour);
  STOP();
  return chosen;
}

__attribute__((noinline)) static int aggregates(int start) {
  struct point first = {start, -3, 1.5};
  struct flags flags = {start & 7, -start, start > 2};
  __int128 wide = (__int128)start << 70 | 5;
  _Alignas(64) int aligned[4] = {0};
  fill(aligned, 4, start);
  STOP();
  struct point second = moved(first, flags.middle);
  first.weight = second.weight + 1;
  STOP();
  return first.weight + second.x + flags.low + aligned[3] + (int)(wide >> 69);
}

static int depth_of(int remaining, int carried) {
  int here = remaining * carried;
  if (remaining == 0) {
    STOP();
    return 0;
  }
  return consume(depth_of(remaining - 1, carried + 2)) + here;
}

int main(void) {
  int start = seed, numbers[3] = {0};
  only_written = start;
  fill(numbers, 3, start * 20);
  total += clamped(start, 4) + clamped(start, 40) + limit + per_thread++;
  total += walk(numbers, start - 4);
  total += crowded(start);
  total += early_exit(start, 5);
  total += early_exit(start + 1, start * 1000);
  for (int round = 0; round < start - 3; round++) {
    int chosen = choose(round + start);
    total += chosen;
  }
  total += aggregates(start);
  total += many(start, -2, 'c', 4, -5, 6, 7, start * 8, -9, 10);
  total += depth_of(start - 5, 3);
  total += use_classes(start);
  total += use_objects(start);
  printf("%d\n", total);
}
