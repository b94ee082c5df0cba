// What self-checking cases share.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(...)                                                                                                     \
  ((__VA_ARGS__) ? (void)0 : (printf("%s:%d: failed: %s\n", __FILE__, __LINE__, #__VA_ARGS__), exit(1)))

// The same value, which no optimiser can know.
#define OPAQUE(value)                                                                                                  \
  ({                                                                                                                   \
    __typeof__(value) volatile hidden_ = (value);                                                                      \
    hidden_;                                                                                                           \
  })

#define NOINLINE __attribute__((noinline))
#define COUNT(array) (sizeof(array) / sizeof *(array))
