// What the drivers of the real programs share.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t checksum = 0xcbf29ce484222325u;

static inline void absorb(const void *bytes, size_t size) {
  for (size_t index = 0; index < size; index++)
    checksum = (checksum ^ ((const unsigned char *)bytes)[index]) * 0x100000001b3u;
}

static inline uint32_t next_random(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(state >> 33);
}

// The size of the workload: the only argument, or else 24, which takes about a second.
static inline int workload_scale(int argc, char **argv) { return argc > 1 ? atoi(argv[1]) : 24; }

static inline void require(int condition, const char *message) {
  if (!condition) {
    fprintf(stderr, "failed: %s\n", message);
    exit(1);
  }
}

static inline int print_checksum(void) {
  printf("checksum %016llx\n", (unsigned long long)checksum);
  return 0;
}
