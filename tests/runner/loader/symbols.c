// Finds symbols in export tries, under two-level naming and weak coalescing.
#include "loader.h"

#include <string.h>

enum { EXPORT_KIND = 0x3, EXPORT_ABSOLUTE = 0x2, EXPORT_WEAK = 0x4, EXPORT_REEXPORT = 0x8 };

// Gives the value, and how many bits it was written with.
static uint64_t read_groups(const Image *image, Bytes *bytes, unsigned *width) {
  uint64_t value = 0;
  for (*width = 7;; *width += 7) {
    REQUIRE(image, bytes->start < bytes->end && *width <= 70, "a variable-length number is malformed");
    uint8_t byte = *bytes->start++;
    value |= (uint64_t)(byte & 0x7f) << (*width - 7);
    if (!(byte & 0x80)) return value;
  }
}

uint64_t read_unsigned(const Image *image, Bytes *bytes) {
  unsigned width;
  return read_groups(image, bytes, &width);
}

int64_t read_signed(const Image *image, Bytes *bytes) {
  unsigned width;
  uint64_t value = read_groups(image, bytes, &width);
  return width >= 64 ? (int64_t)value : (int64_t)(value << (64 - width)) >> (64 - width);
}

const char *read_string(const Image *image, Bytes *bytes) {
  const uint8_t *start = bytes->start, *end = start < bytes->end ? memchr(start, 0, bytes->end - start) : nullptr;
  REQUIRE(image, end, "a name runs past the end of its table");
  bytes->start = end + 1;
  return (const char *)start;
}

// Gives what the trie stores for `name`, or null bytes.
static Bytes find_in_trie(const Image *image, const char *name) {
  for (Bytes node = image->exports; node.start;) {
    uint64_t size = read_unsigned(image, &node);
    REQUIRE(image, size < (uint64_t)(node.end - node.start), "a node runs past the end of the export trie");
    if (!*name) return size ? (Bytes){node.start, node.start + size} : (Bytes){};
    node.start += size;
    const uint8_t *next = nullptr;
    for (unsigned children = *node.start++; children > 0 && !next; children--) {
      const char *edge = read_string(image, &node);
      uint64_t offset = read_unsigned(image, &node);
      REQUIRE(image, *edge, "the export trie has an empty edge");
      if (*edge != *name) continue;
      if (strncmp(edge, name, strlen(edge))) break;
      name += strlen(edge);
      next = image->exports.start + offset;
    }
    node.start = next;
  }
  return (Bytes){};
}

static Image *library_at(const Image *image, int64_t ordinal) {
  REQUIRE(image, ordinal >= 1 && (size_t)ordinal <= image->dependency_count, "no library has ordinal %ld", ordinal);
  return image->dependencies[ordinal - 1].image;
}

static bool find_own_export(Image *image, const char *name, uintptr_t *address, bool *is_weak) {
  Bytes entry = find_in_trie(image, name);
  if (!entry.start) return false;
  uint64_t flags = read_unsigned(image, &entry), value = read_unsigned(image, &entry);
  *is_weak = flags & EXPORT_WEAK;
  if (flags & EXPORT_REEXPORT) {
    const char *original = read_string(image, &entry);
    return find_export(library_at(image, value), *original ? original : name, address);
  }
  *address = (flags & EXPORT_KIND) == EXPORT_ABSOLUTE ? value : (uintptr_t)image->base + value;
  return true;
}

// Looks in `image`, which may be an absent weak library, and in what it re-exports.
bool find_export(Image *image, const char *name, uintptr_t *address) {
  if (!image) return false;
  if (image == &system_image) return find_system_symbol(name, address);
  bool is_weak;
  if (find_own_export(image, name, address, &is_weak)) return true;
  for (const Dependency *library = image->dependencies; library < image->dependencies + image->dependency_count;
       library++)
    if (library->command->kind == LC_REEXPORT_DYLIB && find_export(library->image, name, address)) return true;
  return false;
}

bool find_anywhere(const char *name, uintptr_t *address) {
  for (size_t index = 0; index < image_count; index++)
    if (find_export(images[index], name, address)) return true;
  return find_system_symbol(name, address);
}

// The first strong definition wins, or else the first weak one. Only images that say they take part do so.
bool find_coalesced(const char *name, uintptr_t *address) {
  bool is_found = false;
  for (size_t index = 0; index < image_count; index++) {
    uintptr_t candidate;
    bool is_weak;
    if (!(images[index]->header->flags & MH_WEAK_DEFINES)) continue;
    if (!find_own_export(images[index], name, &candidate, &is_weak)) continue;
    if (!is_found || !is_weak) *address = candidate;
    is_found = true;
    if (!is_weak) break;
  }
  return is_found;
}

uintptr_t resolve_import(Image *image, int ordinal, const char *name, bool is_weak_import) {
  uintptr_t address = 0;
  bool is_found = ordinal == ORDINAL_SELF         ? find_export(image, name, &address)
                  : ordinal == ORDINAL_EXECUTABLE ? find_export(images[0], name, &address)
                  : ordinal == ORDINAL_FLAT       ? find_anywhere(name, &address)
                  : ordinal == ORDINAL_WEAK       ? find_coalesced(name, &address)
                                                  : find_export(library_at(image, ordinal), name, &address);
  if (is_found || is_weak_import) return address;
  if (ordinal <= 0) refuse(image, "symbol not found: %s (special ordinal %d)", name, ordinal);
  refuse(image, "symbol not found: %s, expected in %s", name, command_string(image->dependencies[ordinal - 1].command));
}
