// What programs can ask about the machine and about themselves.
#include "system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

DEFINE(long, sysconf, int name) {
  enum { TICKS = 3, OPEN_FILES = 5, PAGE_SIZE = 29, PROCESSORS_CONFIGURED = 57, PROCESSORS_ONLINE = 58, HOST_NAME = 72 };
  switch (name) {
  case TICKS: return sysconf(_SC_CLK_TCK);
  case OPEN_FILES: return sysconf(_SC_OPEN_MAX);
  case PAGE_SIZE: return sysconf(_SC_PAGESIZE);
  case PROCESSORS_CONFIGURED:
  case PROCESSORS_ONLINE: return sysconf(_SC_NPROCESSORS_ONLN);
  case HOST_NAME: return sysconf(_SC_HOST_NAME_MAX);
  default: return errno = EINVAL, -1;
  }
}

static int give_number(int64_t number, size_t width, void *value, size_t *size) {
  if (value && *size < width) return errno = ENOMEM, -1;
  if (value) memcpy(value, &number, width);
  *size = width;
  return 0;
}

DEFINE(int, sysctlbyname, const char *name, void *value, size_t *size) {
  static const char *const counts[] = {"hw.ncpu", "hw.activecpu", "hw.logicalcpu", "hw.physicalcpu"};
  // Those of the first arm64 Macs that libraries look for.
  static const char *const features[] = {
      "hw.optional.AdvSIMD",         "hw.optional.floatingpoint",    "hw.optional.armv8_crc32",
      "hw.optional.armv8_2_sha3",    "hw.optional.armv8_2_sha512",   "hw.optional.arm.FEAT_AES",
      "hw.optional.arm.FEAT_PMULL",  "hw.optional.arm.FEAT_SHA1",    "hw.optional.arm.FEAT_SHA256",
      "hw.optional.arm.FEAT_SHA512", "hw.optional.arm.FEAT_SHA3",    "hw.optional.arm.FEAT_LSE",
      "hw.optional.arm.FEAT_CRC32",  "hw.optional.arm.FEAT_DotProd", "hw.optional.arm.FEAT_FP16",
  };
  for (size_t index = 0; index < COUNT(counts); index++)
    if (!strcmp(name, counts[index])) return give_number(sysconf(_SC_NPROCESSORS_ONLN), 4, value, size);
  for (size_t index = 0; index < COUNT(features); index++)
    if (!strcmp(name, features[index]) && !strcmp(ARCHITECTURE, "arm64")) return give_number(1, 4, value, size);
  if (!strcmp(name, "hw.memsize")) return give_number(sysconf(_SC_PHYS_PAGES) * getpagesize(), 8, value, size);
  return errno = ENOENT, -1;
}

DEFINE(int, sysctl, const int *name, unsigned length, void *value, size_t *size) {
  enum { HARDWARE = 6, PROCESSORS = 3, MEMORY = 24 };
  if (length != 2 || name[0] != HARDWARE) return errno = ENOENT, -1;
  return darwin_sysctlbyname(name[1] == PROCESSORS ? "hw.ncpu" : name[1] == MEMORY ? "hw.memsize" : "", value, size);
}

DEFINE(int, getrlimit, int resource, struct rlimit *limit) {
  enum { OPEN_FILES = 8 };
  return getrlimit(resource == OPEN_FILES ? RLIMIT_NOFILE : resource <= RLIMIT_CORE ? resource : -1, limit);
}

// It has no value to give, so Rust's standard library takes /tmp for temporary files.
DEFINE(size_t, confstr, int name, char *text, size_t size) { return errno = EINVAL, 0; }

DEFINE(int, CCRandomGenerateBytes, void *bytes, size_t size) { return arc4random_buf(bytes, size), 0; }

DEFINE(int *, _NSGetArgc) { return &program_argc; }
DEFINE(char ***, _NSGetArgv) { return &program_argv; }
DEFINE(char ***, _NSGetEnviron) { return &environ; }
DEFINE(const char *, getprogname) { return basename(images[0]->path); }

DEFINE(int, _NSGetExecutablePath, char *path, uint32_t *size) {
  size_t needed = strlen(images[0]->path) + 1;
  if (*size < needed) return *size = needed, -1;
  memcpy(path, images[0]->path, needed);
  return 0;
}
