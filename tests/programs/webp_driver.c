// Encodes and decodes a picture of gradients, edges and noise, with and without loss.
#include "driver.h"

#include <src/webp/decode.h>
#include <src/webp/encode.h>

enum { width = 384, height = 256 };

static uint8_t picture[height][width][4];

int main(int argc, char **argv) {
  for (int round = 0; round < workload_scale(argc, argv); round++) {
    for (int y = 0; y < height; y++)
      for (int x = 0; x < width; x++)
        for (int channel = 0; channel < 4; channel++)
          picture[y][x][channel] = channel == 3 ? 255 : (x * channel + y + round) / 3 + (x / 24 + y / 40) % 3 * 50 + next_random() % 6;
    for (int is_lossless = 0; is_lossless < 2; is_lossless++) {
      uint8_t *packed;
      size_t size = is_lossless ? WebPEncodeLosslessRGBA(**picture, width / 3, height / 3, 4 * width, &packed)
                                : WebPEncodeRGBA(**picture, width, height, 4 * width, 40 + round % 5 * 12, &packed);
      require(size > 0, "it encodes");
      absorb(packed, size);
      for (int repeat = 0; repeat < 6; repeat++) {
        int columns, rows;
        uint8_t *pixels = WebPDecodeRGBA(packed, size, &columns, &rows);
        require(pixels != NULL, "it decodes");
        absorb(pixels + 4 * columns * (repeat * rows / 6), 4 * columns);
        WebPFree(pixels);
      }
      WebPFree(packed);
    }
  }
  return print_checksum();
}
