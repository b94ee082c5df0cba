// Compresses with bzip2, and checks the round trip.
#include "mixed_input.h"

#include <bzlib.h>

enum { input_size = 1 << 20, size = 1 << 18 };

static char input[input_size + 1024], packed[2 * size], unpacked[size];

int main(int argc, char **argv) {
  generate(input, input_size);
  for (int round = 0; round < workload_scale(argc, argv); round++) {
    char *start = input + next_random() % (input_size - size);
    unsigned packed_size = sizeof packed, unpacked_size = size;
    require(BZ2_bzBuffToBuffCompress(packed, &packed_size, start, size, 1 + round % 3, 0, 0) == BZ_OK, "it compresses");
    absorb(packed, packed_size);
    require(BZ2_bzBuffToBuffDecompress(unpacked, &unpacked_size, packed, packed_size, 0, 0) == BZ_OK, "it decompresses");
    require(memcmp(start, unpacked, size) == 0, "the contents survive");
  }
  return print_checksum();
}
