// A mix of text, records and noise to compress.
#pragma once
#include "driver.h"

#include <string.h>

// It may write up to 1024 bytes more.
static void generate(char *input, size_t input_size) {
  enum { word_count = 2000 };
  static char words[word_count][12];
  for (int word = 0; word < word_count; word++)
    for (int letter = 2 + next_random() % 8; letter >= 0; letter--)
      words[word][letter] = "eeettaaooinnsshrdlucmfwypvbgkjqx"[next_random() % 32];
  char *end = input;
  for (uint32_t record = 0; end < input + input_size; record++) {
    uint32_t kind = next_random() % 16;
    for (uint32_t item = 0; item < 40; item++) {
      if (kind < 11) {
        const char *word = words[next_random() % (1 + next_random() % word_count)];
        size_t length = strlen(word);
        memcpy(end, word, length);
        end[length] = ' ';
        end += length + 1;
      } else if (kind < 15) {
        uint32_t fields[] = {record, item, next_random() % 300};
        memcpy(end, fields, sizeof fields);
        end += sizeof fields;
      } else {
        *end++ = (char)next_random();
      }
    }
  }
}
