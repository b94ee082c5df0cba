// Compresses with each of libdeflate's match finders, and checks the round trip.
#include "mixed_input.h"

#include <libdeflate.h>

enum { input_size = 1 << 20 };

static char input[input_size + 1024], packed[2 * input_size], unpacked[input_size];

int main(int argc, char **argv) {
  static const struct { int level, size; } jobs[] = {{1, 1 << 20}, {4, 1 << 19}, {6, 1 << 18}, {9, 1 << 17}, {11, 1 << 15}};
  generate(input, input_size);
  struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
  for (int round = 0; round < workload_scale(argc, argv); round++) {
    for (size_t job = 0; job < sizeof jobs / sizeof *jobs; job++) {
      size_t size = jobs[job].size - round % 100 * 100;
      const char *start = input + next_random() % (input_size - size + 1);
      struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(jobs[job].level);
      size_t packed_size = libdeflate_gzip_compress(compressor, start, size, packed, sizeof packed);
      libdeflate_free_compressor(compressor);
      uint32_t sum = libdeflate_adler32(1, packed, packed_size);
      absorb(&sum, sizeof sum);
      for (int repeat = 0; repeat < 4; repeat++)
        require(!libdeflate_gzip_decompress(decompressor, packed, packed_size, unpacked, size, NULL), "it decompresses");
      require(memcmp(start, unpacked, size) == 0, "the contents survive");
    }
  }
  return print_checksum();
}
