// Calls each random function on awkward inputs, and prints the values that it observed.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { INPUT_WORDS = 64, ROUNDS = 16, SLOT_SIZE = 128, SLOT_COUNT = 250 };

// Each function gives the number of slots that it has filled. The first two hold its memory.
extern const struct {
  uint64_t seed;
  int (*function)(const void *input, void *output);
} subjects[];
extern const int subject_count;

static uint64_t state;

static uint64_t next_random(void) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state ^ state >> 32;
}

static uint64_t awkward_word(int kind) {
  static const double reals[] = {0, -0.0, 1, -1, 0.5, -2.5, 0.1, 255.9, 0x1p31, -9e18, 1e19, 1e-310, 1 / 0., -1 / 0.};
  enum { REAL_COUNT = sizeof reals / sizeof *reals };
  uint64_t word = next_random(), bit = 1ul << next_random() % 64;
  switch (kind) {
  case 0: return 0;
  case 1: return -1;
  case 2: return word % 19 - 9;
  case 3: return bit + word % 3 - 1;
  case 4: return (1ul << ((8 << word % 4) - 1)) - (bit >> 32 != 0);
  case 5: return word & 0x0303030303030303;
  case 6: return (union { double real; uint64_t bits; }){reals[word % REAL_COUNT]}.bits;
  case 7: return (union { float reals[2]; uint64_t bits; }){{reals[word % REAL_COUNT], (int16_t)word / 8.f}}.bits;
  default: return word;
  }
}

int main(void) {
  static _Alignas(16) uint64_t inputs[ROUNDS][INPUT_WORDS];
  static _Alignas(16) uint8_t output[SLOT_COUNT][SLOT_SIZE];
  for (int round = 0; round < ROUNDS; round++)
    for (int index = 0; index < INPUT_WORDS; index++)
      inputs[round][index] = awkward_word(round < 9 ? round : next_random() % 10);

  for (int index = 0; index < subject_count; index++) {
    for (int round = 0; round < ROUNDS; round++) {
      int slots = subjects[index].function(inputs[round], output);
      for (int slot = 0; slot < slots; slot++) {
        int size = SLOT_SIZE;
        while (size > 1 && !output[slot][size - 1]) size--;
        char digits[2 * SLOT_SIZE + 1], *end = digits;
        while (size-- > 0)
          for (int shift = 4; shift >= 0; shift -= 4) *end++ = "0123456789abcdef"[output[slot][size] >> shift & 15];
        *end = 0;
        printf("seed%llu input %d %%slot%d 0x%s\n", subjects[index].seed, round, slot, digits);
      }
      memset(output, 0, slots * SLOT_SIZE);
    }
  }
}
