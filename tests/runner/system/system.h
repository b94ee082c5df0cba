// libSystem, made of glibc's functions where the two agree and of our own where they differ.
#pragma once

#include "../loader/loader.h"

typedef struct {
  const char *name;
  const void *address;
} Export;

#define JOIN_(left, right) left##right
#define JOIN(left, right) JOIN_(left, right)

// Offers `target` to programs under the C name `name`.
#define EXPORT(name, target)                                                                                           \
  [[gnu::used, gnu::retain, gnu::section("darwin_exports")]] static Export JOIN(export_, __COUNTER__) = {              \
      "_" #name, (const void *)&target}

// Starts the definition of a function that programs call as `name`.
#define DEFINE(result, name, ...)                                                                                      \
  static result darwin_##name(__VA_ARGS__);                                                                            \
  EXPORT(name, darwin_##name);                                                                                         \
  static result darwin_##name(__VA_ARGS__)

// Offers a routine of the compiler's own library.
#define FROM_LIBGCC(name)                                                                                              \
  extern void libgcc_##name(void) __asm__(#name);                                                                      \
  EXPORT(name, libgcc_##name)

int darwin_error(int linux_error);
uint64_t monotonic_nanoseconds(void);
