// Applies chained fixups and the classic rebase and bind opcodes.
#include "architecture.h"
#include "loader.h"

#include <stdlib.h>
#include <sys/mman.h>

typedef uint64_t Pointer [[gnu::aligned(1)]];

static Pointer *writable_pointer(const Image *image, size_t segment_index, uint64_t offset) {
  REQUIRE(image, segment_index < image->segment_count, "a fixup names segment %zu", segment_index);
  const Segment *segment = image->segments[segment_index];
  REQUIRE(image, segment->protection & PROT_WRITE, "a fixup is in the read-only segment %.16s", segment->name);
  REQUIRE(image, offset < segment->size && offset + 8 <= segment->size, "a fixup is outside %.16s", segment->name);
  return (Pointer *)(segment->address + image->slide + offset);
}

// Chained fixups

typedef struct {
  uint32_t version, starts, imports, names, import_count, import_format, names_format;
} ChainHeader;

typedef struct {
  uint32_t size;
  uint16_t page_size, pointer_format;
  uint64_t segment_offset;
  uint32_t maximum_valid_pointer;
  uint16_t page_count, page_starts[];
} ChainStarts;

enum { IMPORT = 1, IMPORT_ADDEND = 2, IMPORT_ADDEND64 = 3 };
enum { POINTER_64 = 2, POINTER_64_OFFSET = 6, NO_CHAIN = 0xffff };

static uint64_t bits(uint64_t word, int first, int count) { return word >> first & ((1ul << count) - 1); }

static uintptr_t chained_import(Image *image, const ChainHeader *header, size_t index) {
  const uint32_t *imports = (const uint32_t *)(image->chained_fixups.start + header->imports);
  size_t words = header->import_format == IMPORT_ADDEND64 ? 4 : header->import_format;
  const uint32_t *entry = imports + index * words;
  REQUIRE(image, (const uint8_t *)(entry + words) <= image->chained_fixups.end, "the imports run past their table");
  int width = header->import_format == IMPORT_ADDEND64 ? 16 : 8, ordinal = (int)bits(entry[0], 0, width);
  if (ordinal > (1 << width) - 16) ordinal -= 1 << width;
  uint32_t name = words == 4 ? entry[1] : entry[0] >> 9;
  int64_t addend = words == 4 ? (int64_t)*(const Pointer *)(entry + 2) : words == 2 ? (int32_t)entry[1] : 0;
  Bytes names = {image->chained_fixups.start + header->names + name, image->chained_fixups.end};
  return resolve_import(image, ordinal, read_string(image, &names), bits(entry[0], width, 1)) + addend;
}

static void apply_chains(Image *image, size_t segment, const ChainStarts *starts, const uintptr_t *imports,
                         size_t import_count) {
  REQUIRE(image, starts->pointer_format == POINTER_64 || starts->pointer_format == POINTER_64_OFFSET,
          "unknown pointer format %d", starts->pointer_format);
  REQUIRE(image, starts->page_size == 0x1000 || starts->page_size == 0x4000, "chains have a bad page size");
  REQUIRE(image, starts->size >= offsetof(ChainStarts, page_starts) + 2u * starts->page_count,
          "the chain starts overflow their stated size");
  REQUIRE(image, (uintptr_t)image->base + starts->segment_offset == image->segments[segment]->address + image->slide,
          "chains give the wrong offset for %.16s", image->segments[segment]->name);
  uintptr_t origin = starts->pointer_format == POINTER_64 ? image->slide : (uintptr_t)image->base;
  for (size_t page = 0; page < starts->page_count; page++) {
    if (starts->page_starts[page] == NO_CHAIN) continue;
    for (uint64_t offset = starts->page_starts[page], step = 1; step; offset += step) {
      REQUIRE(image, offset < starts->page_size, "a chain leaves its page");
      Pointer *pointer = writable_pointer(image, segment, page * starts->page_size + offset);
      uint64_t word = *pointer;
      step = 4 * bits(word, 51, 12);
      if (word >> 63) {
        REQUIRE(image, bits(word, 0, 24) < import_count, "a chain names an import that does not exist");
        *pointer = imports[bits(word, 0, 24)] + bits(word, 24, 8);
      } else {
        *pointer = (origin + bits(word, 0, 36)) | bits(word, 36, 8) << 56;
      }
    }
  }
}

static void apply_chained_fixups(Image *image) {
  const ChainHeader *header = (const ChainHeader *)image->chained_fixups.start;
  REQUIRE(image,
          header->version == 0 && header->names_format == 0 && header->import_format >= IMPORT &&
              header->import_format <= IMPORT_ADDEND64,
          "unknown format of chained fixups");
  uintptr_t *imports = calloc(header->import_count, sizeof *imports);
  for (size_t index = 0; index < header->import_count; index++) imports[index] = chained_import(image, header, index);
  const uint8_t *table = image->chained_fixups.start + header->starts;
  const uint32_t *offsets = (const uint32_t *)table + 1;
  REQUIRE(image, offsets[-1] == image->segment_count, "chained fixups count the segments wrongly");
  for (size_t segment = 0; segment < image->segment_count; segment++)
    if (offsets[segment])
      apply_chains(image, segment, (const ChainStarts *)(table + offsets[segment]), imports, header->import_count);
  free(imports);
}

// Classic fixups

enum { TYPE_POINTER = 1, BIND_WEAK_IMPORT = 1 };

enum {
  REBASE_DONE, REBASE_SET_TYPE, REBASE_SET_PLACE, REBASE_ADVANCE, REBASE_ADVANCE_SCALED, REBASE_FEW, REBASE_MANY,
  REBASE_AND_ADVANCE, REBASE_MANY_SKIPPING,
};

enum {
  BIND_DONE, BIND_SET_ORDINAL, BIND_SET_LARGE_ORDINAL, BIND_SET_SPECIAL_ORDINAL, BIND_SET_SYMBOL, BIND_SET_TYPE,
  BIND_SET_ADDEND, BIND_SET_PLACE, BIND_ADVANCE, BIND_ONE, BIND_AND_ADVANCE, BIND_AND_ADVANCE_SCALED,
  BIND_MANY_SKIPPING,
};

static void apply_rebases(const Image *image) {
  size_t segment = SIZE_MAX;
  uint64_t offset = 0;
  unsigned type = 0;
  for (Bytes code = image->rebases; code.start < code.end;) {
    unsigned opcode = *code.start >> 4, immediate = *code.start++ & 0xf;
    uint64_t count = 0, skip = 0;
    switch (opcode) {
    case REBASE_DONE: return;
    case REBASE_SET_TYPE: type = immediate; break;
    case REBASE_SET_PLACE: segment = immediate, offset = read_unsigned(image, &code); break;
    case REBASE_ADVANCE: offset += read_unsigned(image, &code); break;
    case REBASE_ADVANCE_SCALED: offset += 8 * immediate; break;
    case REBASE_FEW: count = immediate; break;
    case REBASE_MANY: count = read_unsigned(image, &code); break;
    case REBASE_AND_ADVANCE: count = 1, skip = read_unsigned(image, &code); break;
    case REBASE_MANY_SKIPPING: count = read_unsigned(image, &code), skip = read_unsigned(image, &code); break;
    default: refuse(image, "unknown rebase opcode %u", opcode);
    }
    REQUIRE(image, count == 0 || type == TYPE_POINTER, "a rebase has type %u", type);
    for (; count > 0; count--, offset += 8 + skip) *writable_pointer(image, segment, offset) += image->slide;
  }
}

typedef enum { BIND_NOW, BIND_WEAK, BIND_LAZY, CHECK_LAZY } BindMode;

// Runs opcodes up to the next BIND_DONE, and gives the last address that they bound.
static uintptr_t run_binds(Image *image, Bytes *code, BindMode mode) {
  size_t segment = SIZE_MAX;
  uint64_t offset = 0;
  int64_t addend = 0;
  int ordinal = 0;
  unsigned flags = 0, type = mode == BIND_NOW ? 0 : TYPE_POINTER;
  const char *name = nullptr;
  uintptr_t address = 0;
  while (code->start < code->end) {
    unsigned opcode = *code->start >> 4, immediate = *code->start++ & 0xf;
    uint64_t count = 0, skip = 0;
    switch (opcode) {
    case BIND_DONE: return address;
    case BIND_SET_ORDINAL: ordinal = immediate; break;
    case BIND_SET_LARGE_ORDINAL: ordinal = read_unsigned(image, code); break;
    case BIND_SET_SPECIAL_ORDINAL: ordinal = immediate ? (int)immediate - 16 : 0; break;
    case BIND_SET_SYMBOL: flags = immediate, name = read_string(image, code); break;
    case BIND_SET_TYPE: type = immediate; break;
    case BIND_SET_ADDEND: addend = read_signed(image, code); break;
    case BIND_SET_PLACE: segment = immediate, offset = read_unsigned(image, code); break;
    case BIND_ADVANCE: offset += read_unsigned(image, code); break;
    case BIND_ONE: count = 1; break;
    case BIND_AND_ADVANCE: count = 1, skip = read_unsigned(image, code); break;
    case BIND_AND_ADVANCE_SCALED: count = 1, skip = 8 * immediate; break;
    case BIND_MANY_SKIPPING: count = read_unsigned(image, code), skip = read_unsigned(image, code); break;
    default: refuse(image, "unknown bind opcode %u", opcode);
    }
    if (count == 0) continue;
    REQUIRE(image, name && type == TYPE_POINTER, "a bind lacks its symbol or type");
    bool stores = mode != CHECK_LAZY;
    if (mode == BIND_WEAK) stores = find_coalesced(name, &address);
    else address = resolve_import(image, ordinal, name, flags & BIND_WEAK_IMPORT);
    for (; count > 0; count--, offset += 8 + skip) {
      Pointer *pointer = writable_pointer(image, segment, offset);
      if (stores) *pointer = address + addend;
    }
  }
  return address;
}

// Called by dyld_stub_binder. Binding on first use, as dyld once did, is what exercises the linker's stub helper.
uintptr_t bind_lazily(const void *inside_image, uint64_t offset) {
  Image *image = image_containing(inside_image);
  REQUIRE(images[0], image, "the stub helper passed an address outside every image");
  Bytes code = {image->lazy_binds.start + offset, image->lazy_binds.end};
  REQUIRE(image, code.start < code.end, "the stub helper passed a bad offset");
  return run_binds(image, &code, BIND_LAZY);
}

void apply_fixups(Image *image) {
  if (image->chained_fixups.start) apply_chained_fixups(image);
  apply_rebases(image);
  Bytes binds = image->binds, weak_binds = image->weak_binds, lazy_binds = image->lazy_binds;
  run_binds(image, &binds, BIND_NOW);
  run_binds(image, &weak_binds, BIND_WEAK);
  while (lazy_binds.start < lazy_binds.end) run_binds(image, &lazy_binds, CHECK_LAZY);
}
