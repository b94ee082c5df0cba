// Fills a frame with random values, calls in each direction, and reports the leaves that did not arrive.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { BITS, BOOLEAN, SIGNED, UNSIGNED, EXTENDED } Kind;

// A small integer has `size` bytes in its frame, and a value that fits in `own_size`.
typedef struct {
  const char *path;
  unsigned offset, size, own_size;
  Kind kind;
} Leaf;

typedef struct {
  uint64_t seed;
  void (*callers[2])(void);
  size_t frame_size;
  const Leaf *leaves;
} Signature;

#define KIND(Type)                                                                                                     \
  _Generic((Type){}, bool: BOOLEAN, int8_t: SIGNED, int16_t: SIGNED, uint8_t: UNSIGNED, uint16_t: UNSIGNED,            \
      long double: sizeof(Type) > 8 ? EXTENDED : BITS, default: BITS)
#define LEAF(path, Type) {#path, offsetof(Frame, path), sizeof(in->path), sizeof(Type), KIND(Type)},
#define DESCRIBE(seed, ...)                                                                                            \
  void subject_caller##seed(void);                                                                                     \
  static const Signature signature##seed = {                                                                           \
      seed, {subject_caller##seed, native_caller##seed}, sizeof(Frame), (const Leaf[]){__VA_ARGS__{}}};

extern const Signature *const signatures[];
void *sent, *received;
int noise = 0x5a3c0000;

static uint64_t state;

static void fill(uint8_t *bytes, size_t size) {
  for (size_t index = 0; index < size; index++) bytes[index] = (state = state * 6364136223846793005u + 1) >> 56;
}

// Overwrites the registers that arguments come in.
void clobber(void) {
  static void (*volatile nothing)(long, long, long, long, long, long, long, long, double, double, double, double,
                                  double, double, double, double) = (void *)rand;
  nothing(1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 3, 4, 5, 6, 7, 8);
}

static void make_valid(const Leaf *leaf, uint8_t *bytes) {
  if (leaf->kind == BOOLEAN) bytes[0] &= 1;
  if (leaf->kind == EXTENDED) bytes[7] |= 0x80, bytes[9] = (bytes[9] & 0x80) | 0x40;
  bool is_negative = leaf->kind == SIGNED && bytes[leaf->own_size - 1] >> 7;
  memset(bytes + leaf->own_size, is_negative ? 0xff : 0, leaf->size - leaf->own_size);
}

[[gnu::noinline]] static void check(const Signature *signature, int round) {
  // Arguments that are aligned to 32 bytes must arrive whichever way the stack happens to be.
  *(volatile char *)__builtin_alloca(16 + round / 2 % 2 * 16) = 0;
  int direction = round % 2;
  size_t size = __builtin_align_up(signature->frame_size + 1, 64);
  uint8_t *before = sent = aligned_alloc(64, size), *after = received = aligned_alloc(64, size);
  fill(before, size), fill(after, size);
  for (const Leaf *leaf = signature->leaves; leaf->path; leaf++) make_valid(leaf, before + leaf->offset);
  signature->callers[direction]();
  for (const Leaf *leaf = signature->leaves; leaf->path; leaf++)
    if (memcmp(before + leaf->offset, after + leaf->offset, leaf->kind == EXTENDED ? 10 : leaf->size))
      printf("seed %llu: %s differs when %s\n", signature->seed, leaf->path,
             direction ? "native code calls bitcode" : "bitcode calls native code");
  free(before), free(after);
}

int main(void) {
  int count = 0;
  for (; signatures[count]; count++) {
    state = signatures[count]->seed;
    for (int round = 0; round < 32; round++) check(signatures[count], round);
  }
  printf("checked %d\n", count);
}
