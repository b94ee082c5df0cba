// Compresses a mix of text, records and noise with each of zstd's strategies, and checks the round trip.
#include "mixed_input.h"

#include <zstd.h>

enum { input_size = 1 << 20 };

static char input[input_size + 1024], packed[ZSTD_COMPRESSBOUND(input_size)], unpacked[input_size];

int main(int argc, char **argv) {
  // Slower levels get less input, so that none dominates.
  static const struct { int level, size; } jobs[] = {
      {-3, 1 << 20}, {1, 1 << 20}, {3, 1 << 20}, {5, 1 << 19}, {7, 1 << 18}, {11, 1 << 17}, {16, 1 << 16}, {19, 1 << 15},
  };
  generate(input, input_size);
  ZSTD_CCtx *compressor = ZSTD_createCCtx();
  ZSTD_DCtx *decompressor = ZSTD_createDCtx();
  for (int round = 0; round < workload_scale(argc, argv); round++) {
    for (size_t job = 0; job < sizeof jobs / sizeof *jobs; job++) {
      size_t size = jobs[job].size - round % 100 * 100;
      const char *start = input + next_random() % (input_size - size + 1);
      ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, jobs[job].level);
      ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
      ZSTD_CCtx_setParameter(compressor, ZSTD_c_enableLongDistanceMatching, round % 4 == 3);
      size_t packed_size = ZSTD_compress2(compressor, packed, sizeof packed, start, size);
      require(!ZSTD_isError(packed_size), ZSTD_getErrorName(packed_size));
      absorb(packed, packed_size);
      for (int repeat = 0; repeat < 4; repeat++)
        require(ZSTD_decompressDCtx(decompressor, unpacked, sizeof unpacked, packed, packed_size) == size,
                "the size survives");
      require(memcmp(start, unpacked, size) == 0, "the contents survive");
    }
  }
  ZSTD_freeCCtx(compressor);
  ZSTD_freeDCtx(decompressor);
  return print_checksum();
}
