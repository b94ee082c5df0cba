// Checks that an ad-hoc signature matches every page, as the kernel does.
#include "architecture.h"
#include "loader.h"

#include <endian.h>
#include <math.h>
#include <string.h>

enum { DIGEST_SIZE = 32, BLOCK_SIZE = 64 };

static uint32_t initial_state[8], round_constants[64];

// SHA-256 takes its constants from the fractions of the roots of the first primes.
static void compute_constants(void) {
  for (int prime = 2, count = 0; count < 64; prime++) {
    int divisor = 2;
    while (prime % divisor) divisor++;
    if (divisor < prime) continue;
    if (count < 8) initial_state[count] = (uint32_t)(uint64_t)ldexp(sqrt(prime), 32);
    round_constants[count++] = (uint32_t)(uint64_t)ldexp(cbrt(prime), 32);
  }
}

static uint32_t big_word(const uint8_t *bytes) {
  uint32_t word;
  memcpy(&word, bytes, sizeof word);
  return be32toh(word);
}

static void compress(uint32_t state[8], const uint8_t *block) {
#define ROTATE __builtin_rotateright32
  uint32_t schedule[64], work[8];
  memcpy(work, state, sizeof work);
  for (int round = 0; round < 64; round++) {
    if (round < 16) {
      schedule[round] = big_word(block + 4 * round);
    } else {
      uint32_t far = schedule[round - 15], near = schedule[round - 2];
      schedule[round] = schedule[round - 16] + (ROTATE(far, 7) ^ ROTATE(far, 18) ^ far >> 3) + schedule[round - 7] +
                        (ROTATE(near, 17) ^ ROTATE(near, 19) ^ near >> 10);
    }
    uint32_t low = work[7] + (ROTATE(work[4], 6) ^ ROTATE(work[4], 11) ^ ROTATE(work[4], 25)) +
                   ((work[4] & work[5]) ^ (~work[4] & work[6])) + round_constants[round] + schedule[round];
    uint32_t high = (ROTATE(work[0], 2) ^ ROTATE(work[0], 13) ^ ROTATE(work[0], 22)) +
                    ((work[0] & work[1]) ^ (work[0] & work[2]) ^ (work[1] & work[2]));
    memmove(work + 1, work, 7 * sizeof *work);
    work[4] += low;
    work[0] = low + high;
  }
  for (int index = 0; index < 8; index++) state[index] += work[index];
}

static bool has_digest(const uint8_t *bytes, size_t size, const uint8_t *digest) {
  uint32_t state[8];
  memcpy(state, initial_state, sizeof state);
  size_t rest = size % BLOCK_SIZE, tail_size = rest < BLOCK_SIZE - 8 ? BLOCK_SIZE : 2 * BLOCK_SIZE;
  for (size_t offset = 0; offset < size - rest; offset += BLOCK_SIZE) compress(state, bytes + offset);
  uint8_t tail[2 * BLOCK_SIZE] = {};
  uint64_t bits = htobe64(size * 8);
  memcpy(tail, bytes + size - rest, rest);
  tail[rest] = 0x80;
  memcpy(tail + tail_size - 8, &bits, 8);
  for (size_t offset = 0; offset < tail_size; offset += BLOCK_SIZE) compress(state, tail + offset);
  for (int index = 0; index < 8; index++)
    if (state[index] != big_word(digest + 4 * index)) return false;
  return true;
}

void check_signature(const Image *image) {
  const uint8_t *blobs = image->signature.start, *end = image->signature.end;
  REQUIRE(image, blobs || !TARGET_NEEDS_SIGNATURE, "not signed");
  if (!blobs) return;
  REQUIRE(image, end == image->file.end, "the signature is not last in the file");
  REQUIRE(image, end - blobs >= 20 && big_word(blobs) == 0xfade0cc0 && big_word(blobs + 12) == 0,
          "the signature does not start with a code directory");
  const uint8_t *directory = blobs + big_word(blobs + 16);
  REQUIRE(image, end - directory >= 40 && big_word(directory) == 0xfade0c02, "bad code directory");
  REQUIRE(image, directory[36] == DIGEST_SIZE && directory[37] == 2, "the signature does not use SHA-256");

  const uint8_t *digests = directory + big_word(directory + 16);
  size_t page_count = big_word(directory + 28), limit = big_word(directory + 32), page_size = 1ul << directory[39];
  REQUIRE(image,
          image->file.start + limit == blobs && page_count == (limit + page_size - 1) / page_size &&
              digests + page_count * DIGEST_SIZE <= end,
          "the signature does not cover exactly what precedes it");
  compute_constants();
  for (size_t page = 0, offset = 0; page < page_count; page++, offset += page_size) {
    size_t size = limit - offset < page_size ? limit - offset : page_size;
    REQUIRE(image, has_digest(image->file.start + offset, size, digests + page * DIGEST_SIZE),
            "page %zu does not match the signature", page);
  }
}
