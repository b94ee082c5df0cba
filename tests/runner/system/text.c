// The C locale, whose character table Apple's headers read inline, and string functions that glibc lacks.
#include "system.h"

#include <ctype.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>

static struct {
  char unused[60];
  uint32_t types[256], lower[256], upper[256];
  void *unused_ranges[10];
} runes;
EXPORT(_DefaultRuneLocale, runes);

[[gnu::constructor]] static void fill_runes(void) {
  // In the order of their bits, from bit 8.
  static int (*const classes[])(int) = {isalpha, iscntrl, isdigit,  isgraph, islower, ispunct,
                                        isspace, isupper, isxdigit, isblank, isprint};
  for (int character = 0; character < 256; character++) {
    for (size_t bit = 0; bit < COUNT(classes); bit++)
      if (classes[bit](character)) runes.types[character] |= 0x100 << bit;
    runes.lower[character] = tolower(character);
    runes.upper[character] = toupper(character);
  }
}

DEFINE(int, __maskrune, unsigned rune, unsigned long mask) { return rune < 256 ? runes.types[rune] & mask : 0; }
DEFINE(int, __istype, unsigned rune, unsigned long mask) { return darwin___maskrune(rune, mask) != 0; }
EXPORT(__isctype, darwin___istype);
DEFINE(int, __tolower, unsigned rune) { return rune < 256 ? runes.lower[rune] : rune; }
DEFINE(int, __toupper, unsigned rune) { return rune < 256 ? runes.upper[rune] : rune; }
DEFINE(int, ___mb_cur_max) { return 1; }
EXPORT(__maskrune_l, darwin___maskrune);
EXPORT(___tolower_l, darwin___tolower);
EXPORT(___toupper_l, darwin___toupper);
EXPORT(___mb_cur_max_l, darwin____mb_cur_max);

DEFINE(const char *, setlocale, int category, const char *name) {
  return !name || !*name || !strcmp(name, "C") ? "C" : nullptr;
}

DEFINE(const void *, newlocale, int mask, const char *name) { return darwin_setlocale(0, name); }
DEFINE(int, freelocale, void *locale) { return 0; }

DEFINE(size_t, strlcpy, char *target, const char *source, size_t size) { return snprintf(target, size, "%s", source); }
EXPORT(__strlcpy_chk, darwin_strlcpy);

static void fill(char *target, size_t size, const void *pattern, size_t pattern_size) {
  for (; size >= pattern_size; size -= pattern_size) target = mempcpy(target, pattern, pattern_size);
  memcpy(target, pattern, size);
}

DEFINE(void, memset_pattern4, void *target, const void *pattern, size_t size) { fill(target, size, pattern, 4); }
DEFINE(void, memset_pattern8, void *target, const void *pattern, size_t size) { fill(target, size, pattern, 8); }
DEFINE(void, memset_pattern16, void *target, const void *pattern, size_t size) { fill(target, size, pattern, 16); }
EXPORT(__bzero, bzero);
EXPORT(malloc_size, malloc_usable_size);
