// More values than registers rotate through a loop with calls, divisions and shifts, and callee-saved ones survive.
#include "check.h"

uint64_t subject(uint64_t seed, int rounds), reference(uint64_t seed, int rounds);
uint64_t stir(uint64_t value, double real) { return value * 31 + (uint64_t)real; }

int main(void) {
  for (int rounds = 0; rounds < 40; rounds++) CHECK(subject(rounds * 977, rounds) == reference(rounds * 977, rounds));
}
//--- subject.c
#define NAME subject
#include "body.h"
//--- reference.c native
#define NAME reference
#include "body.h"
//--- body.h
#include "check.h"

uint64_t stir(uint64_t value, double real);
#define EACH(X) X(0, 1) X(1, 2) X(2, 3) X(3, 4) X(4, 5) X(5, 6) X(6, 7) X(7, 8) X(8, 9) X(9, 10) X(10, 11) X(11, 12) \
  X(12, 13) X(13, 14) X(14, 15) X(15, 16) X(16, 17) X(17, 18)
#define DECLARE(n, next) uint64_t whole##n = OPAQUE(seed + n); double real##n = OPAQUE(n + 0.5);
#define SHIFT(n, next) whole##n = whole##next, real##n = real##next;
#define MIX(n, next) whole##n += whole##next >> (whole3 & 15), real##n += (double)(whole##next & 7);
#define SUM(n, next) total = total * 3 + whole##n + (uint64_t)real##n;

NOINLINE uint64_t NAME(uint64_t seed, int rounds) {
  EACH(DECLARE) DECLARE(18, 0)
  for (int round = 0; round < rounds; round++) {
    whole18 = whole0, real18 = real0;
    EACH(SHIFT)
    if (round % 3 == 0) whole5 = OPAQUE(&stir)(whole9, real4);
    if (round % 4 == 1) whole7 += whole2 / (whole11 | 1) + whole13 % (whole1 | 1);
    for (int inner = 0; inner < round % 5; inner++) { EACH(MIX) }
  }
  uint64_t total = 0;
  EACH(SUM)
  return total;
}
