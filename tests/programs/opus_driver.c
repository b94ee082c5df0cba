// Encodes and decodes sweeping tones as speech and as music.
#include "driver.h"

#include <opus.h>

enum { rate = 48000, frame_size = 960 };

int main(int argc, char **argv) {
  static opus_int16 samples[2 * frame_size];
  static unsigned char packet[4000];
  uint16_t phase = 0;
  for (int round = 0; round < workload_scale(argc, argv); round++) {
    for (int mode = 0; mode < 4; mode++) {
      OpusEncoder *encoder = opus_encoder_create(rate, 2, mode & 1 ? OPUS_APPLICATION_AUDIO : OPUS_APPLICATION_VOIP, NULL);
      OpusDecoder *decoder = opus_decoder_create(rate, 2, NULL);
      opus_encoder_ctl(encoder, OPUS_SET_BITRATE(12000 << mode));
      for (int frame = 0; frame < 25; frame++) {
        for (int index = 0; index < 2 * frame_size; index++)
          samples[index] = abs((int16_t)(phase += 300 + frame * 9 + round)) / 3 - 5000 + next_random() % 512;
        int size = opus_encode(encoder, samples, frame_size, packet, sizeof packet);
        require(size > 0 && opus_decode(decoder, packet, size, samples, frame_size, 0) == frame_size, "a frame survives");
        absorb(packet, size);
        absorb(samples, 64);
      }
      opus_encoder_destroy(encoder);
      opus_decoder_destroy(decoder);
    }
  }
  return print_checksum();
}
