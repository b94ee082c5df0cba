// Checks one Mach-O file and maps it into memory.
#include "architecture.h"
#include "loader.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

Image *images[MAX_IMAGES];
size_t image_count;

// The tables seen so far in __LINKEDIT.
typedef struct {
  Bytes list[32];
  size_t count;
} Tables;

static bool is_named(const char field[16], const char *name) { return strncmp(field, name, 16) == 0; }

const char *command_string(const LoadCommand *command) {
  return (const char *)command + ((const NamingCommand *)command)->name;
}

static const char *checked_string(const Image *image, const LoadCommand *command) {
  uint32_t offset = ((const NamingCommand *)command)->name;
  REQUIRE(image, offset < command->size && memchr(command_string(command), 0, command->size - offset),
          "a name runs past its load command");
  return command_string(command);
}

static Bytes table(const Image *image, Tables *tables, const char *name, Extent extent, size_t entry_size,
                   size_t alignment) {
  if (extent.size == 0) return (Bytes){};
  uint64_t end = extent.offset + extent.size * entry_size;
  const Segment *linkedit = image->segments[image->segment_count - 1];
  REQUIRE(image, extent.offset >= linkedit->offset && end <= linkedit->offset + linkedit->file_size,
          "the %s are outside __LINKEDIT", name);
  REQUIRE(image, extent.offset % alignment == 0, "the %s are misaligned", name);
  Bytes bytes = {image->file.start + extent.offset, image->file.start + end};
  for (size_t index = 0; index < tables->count; index++)
    REQUIRE(image, bytes.end <= tables->list[index].start || bytes.start >= tables->list[index].end,
            "the %s overlap another table", name);
  return tables->list[tables->count++] = bytes;
}

static void check_sections(const Image *image, const Segment *segment) {
  uint64_t free_from = segment->address + (segment->offset == 0 ? sizeof(Header) + image->header->commands_size : 0);
  for (const Section *section = segment->sections; section < segment->sections + segment->section_count; section++) {
    REQUIRE(image, is_named(section->segment_name, segment->name), "%.16s names another segment", section->name);
    if (section->size == 0) continue;
    REQUIRE(image, section->address >= free_from, "%.16s overlaps what precedes it", section->name);
    free_from = section->address + section->size;
    REQUIRE(image, free_from <= segment->address + segment->size, "%.16s leaves its segment", section->name);
    REQUIRE(image, section->address % (1ul << section->alignment) == 0, "%.16s is misaligned", section->name);
    if (section->type == S_ZEROFILL || section->type == S_THREAD_LOCAL_ZEROFILL) continue;
    REQUIRE(image,
            section->offset - segment->offset == section->address - segment->address &&
                free_from <= segment->address + segment->file_size,
            "the file offset and address of %.16s disagree", section->name);
  }
}

static void add_segment(Image *image, const Segment *segment) {
  const char *name = segment->name;
  REQUIRE(image, image->segment_count < MAX_SEGMENTS, "too many segments");
  REQUIRE(image, segment->command.size == sizeof(Segment) + segment->section_count * sizeof(Section),
          "the command of %.16s has the wrong size", name);
  REQUIRE(image, segment->file_size <= segment->size, "%.16s is larger in the file than in memory", name);
  REQUIRE(image, segment->offset + segment->file_size <= (size_t)(image->file.end - image->file.start),
          "%.16s runs past the end of the file", name);
  REQUIRE(image, (segment->address | segment->offset) % TARGET_PAGE_SIZE == 0, "%.16s is not page-aligned", name);
  REQUIRE(image, !(segment->protection & ~segment->maximum_protection), "%.16s exceeds its maximum protection", name);
  if (is_named(name, "__DATA_CONST"))
    REQUIRE(image, (segment->flags & SG_READ_ONLY) && segment->protection == (PROT_READ | PROT_WRITE),
            "__DATA_CONST must be rw- and have SG_READ_ONLY");
  for (size_t index = 0; index < image->segment_count; index++) {
    const Segment *earlier = image->segments[index];
    REQUIRE(image, !is_named(earlier->name, name), "two segments are named %.16s", name);
    REQUIRE(image, segment->address >= earlier->address + earlier->size, "%.16s is out of order in memory", name);
    REQUIRE(image, segment->file_size == 0 || segment->offset >= earlier->offset + earlier->file_size,
            "%.16s is out of order in the file", name);
  }
  check_sections(image, segment);
  image->segments[image->segment_count++] = segment;
}

static const Segment *text_segment(const Image *image) {
  return image->segments[image->header->file_type == MH_EXECUTE];
}

static void check_segment_roles(const Image *image) {
  bool is_executable = image->header->file_type == MH_EXECUTE;
  REQUIRE(image, image->segment_count >= 2u + is_executable, "too few segments");
  const Segment *first = image->segments[0], *text = text_segment(image);
  const Segment *last = image->segments[image->segment_count - 1];
  REQUIRE(image, !is_executable || (first->address == 0 && first->size > 0 && first->protection == 0),
          "an executable starts with __PAGEZERO");
  REQUIRE(image, is_named(text->name, "__TEXT") && text->offset == 0 && text->protection == (PROT_READ | PROT_EXEC),
          "__TEXT must map the header as r-x");
  REQUIRE(image, is_named(last->name, "__LINKEDIT") && last->protection == PROT_READ,
          "the last segment must be a read-only __LINKEDIT");
  REQUIRE(image, image->file.start + last->offset + last->file_size == image->file.end,
          "__LINKEDIT does not end with the file");
}

static void add_dependency(Image *image, const LoadCommand *command) {
  const char *name = checked_string(image, command);
  REQUIRE(image, image->dependency_count < MAX_DEPENDENCIES, "too many libraries");
  for (size_t index = 0; index < image->dependency_count; index++)
    REQUIRE(image, strcmp(name, command_string(image->dependencies[index].command)), "%s is linked twice", name);
  image->dependencies[image->dependency_count++].command = command;
}

static void add_rpath(Image *image, const char *path) {
  REQUIRE(image, image->rpath_count < MAX_RPATHS, "too many search paths");
  for (size_t index = 0; index < image->rpath_count; index++)
    REQUIRE(image, strcmp(path, image->rpaths[index]), "duplicate LC_RPATH %s", path);
  image->rpaths[image->rpath_count++] = path;
}

// Reads a command other than a segment. Returns whether an image may have only one of its kind.
static bool read_command(Image *image, Tables *tables, const LoadCommand *command) {
  const Extent *extents = ((const TableCommand *)command)->extents;
  switch (command->kind) {
  case LC_LOAD_DYLIB:
  case LC_LOAD_WEAK_DYLIB:
  case LC_LOAD_UPWARD_DYLIB:
  case LC_REEXPORT_DYLIB: add_dependency(image, command); return false;
  case LC_RPATH: add_rpath(image, checked_string(image, command)); return false;
  case LC_ID_DYLIB: image->install_name = checked_string(image, command); return true;
  case LC_LOAD_DYLINKER:
    REQUIRE(image, !strcmp(checked_string(image, command), "/usr/lib/dyld"), "unknown dynamic linker");
    return true;
  case LC_MAIN: image->main = (const MainCommand *)command; return true;
  case LC_UUID:
  case LC_VERSION_MIN_MACOSX: return true;
  case LC_BUILD_VERSION:
    REQUIRE(image, *(const uint32_t *)(command + 1) == PLATFORM_MACOS, "not built for macOS");
    return true;
  case LC_DYLD_INFO_ONLY:
    image->rebases = table(image, tables, "rebases", extents[0], 1, 8);
    image->binds = table(image, tables, "binds", extents[1], 1, 8);
    image->weak_binds = table(image, tables, "weak binds", extents[2], 1, 8);
    image->lazy_binds = table(image, tables, "lazy binds", extents[3], 1, 8);
    image->exports = table(image, tables, "exports", extents[4], 1, 8);
    return true;
  case LC_DYLD_CHAINED_FIXUPS: image->chained_fixups = table(image, tables, "fixups", extents[0], 1, 8); return true;
  case LC_DYLD_EXPORTS_TRIE: image->exports = table(image, tables, "exports", extents[0], 1, 8); return true;
  case LC_FUNCTION_STARTS: table(image, tables, "function starts", extents[0], 1, 8); return true;
  case LC_DATA_IN_CODE: table(image, tables, "data-in-code entries", extents[0], 1, 8); return true;
  case LC_SYMTAB:
    image->symbols = table(image, tables, "symbols", extents[0], sizeof(Symbol), 8);
    image->strings = table(image, tables, "symbol names", extents[1], 1, 1);
    return true;
  case LC_DYSYMTAB: table(image, tables, "indirect symbols", extents[6], 4, 4); return true;
  case LC_CODE_SIGNATURE: image->signature = table(image, tables, "signature blobs", extents[0], 1, 16); return true;
  default: REQUIRE(image, !(command->kind & LC_REQ_DYLD), "unknown load command %#x", command->kind); return false;
  }
}

static const LoadCommand *next_command(const LoadCommand *command) {
  return (const LoadCommand *)((const uint8_t *)command + command->size);
}

static void read_commands(Image *image) {
  const Header *header = image->header;
  const LoadCommand *first = (const LoadCommand *)(header + 1), *command = first;
  const uint8_t *end = (const uint8_t *)first + header->commands_size;
  REQUIRE(image, end <= image->file.end, "the load commands run past the end of the file");
  for (uint32_t index = 0; index < header->command_count; index++, command = next_command(command)) {
    REQUIRE(image,
            (const uint8_t *)(command + 1) <= end && command->size >= sizeof *command && command->size % 8 == 0 &&
                (const uint8_t *)next_command(command) <= end,
            "load command %u has a bad size", index);
    if (command->kind == LC_SEGMENT_64) add_segment(image, (const Segment *)command);
  }
  REQUIRE(image, (const uint8_t *)command == end, "the load commands do not fill their stated size");
  check_segment_roles(image);

  Tables tables = {};
  bool seen[256] = {};
#define SEEN(kind) seen[(uint8_t)(kind)]
  for (command = first; (const uint8_t *)command < end; command = next_command(command)) {
    REQUIRE(image, !SEEN(command->kind), "load command %#x appears twice", command->kind);
    SEEN(command->kind) = read_command(image, &tables, command);
  }
  REQUIRE(image, SEEN(LC_UUID), "no LC_UUID");
  REQUIRE(image, SEEN(LC_BUILD_VERSION) != SEEN(LC_VERSION_MIN_MACOSX), "exactly one command must name the platform");
  REQUIRE(image, SEEN(LC_DYLD_INFO_ONLY) != SEEN(LC_DYLD_CHAINED_FIXUPS), "exactly one kind of fixups is needed");
  REQUIRE(image, SEEN(LC_ID_DYLIB) == (header->file_type == MH_DYLIB), "dylibs, and only they, have LC_ID_DYLIB");
  REQUIRE(image, (SEEN(LC_MAIN) && SEEN(LC_LOAD_DYLINKER)) == (header->file_type == MH_EXECUTE),
          "executables, and only they, have LC_MAIN and LC_LOAD_DYLINKER");
  REQUIRE(image, image->dependency_count > 0, "no library is linked, not even libSystem");
}

static void protect(const Image *image, const Segment *segment, int protection) {
  if (segment->size == 0) return;
  REQUIRE(image, mprotect((void *)(segment->address + image->slide), segment->size, protection) == 0,
          "cannot protect %.16s: %m", segment->name);
}

// Copies rather than maps the file, because perf only consults its map for anonymous memory.
static void map_segments(Image *image) {
  const Segment *text = text_segment(image), *last = image->segments[image->segment_count - 1];
  size_t size = last->address + last->size - text->address;
  bool is_fixed = image->header->file_type == MH_EXECUTE && !(image->header->flags & MH_PIE);
  uint8_t *memory = mmap(is_fixed ? (void *)text->address : nullptr, size + TARGET_PAGE_SIZE, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (is_fixed ? MAP_FIXED_NOREPLACE : 0), -1, 0);
  REQUIRE(image, memory != MAP_FAILED, "cannot reserve memory: %m");
  image->base = __builtin_align_up(memory, TARGET_PAGE_SIZE);
  image->limit = image->base + size;
  image->slide = (uintptr_t)image->base - text->address;
  for (size_t index = 0; index < image->segment_count; index++) {
    const Segment *segment = image->segments[index];
    if (segment->address < text->address) continue;
    protect(image, segment, PROT_READ | PROT_WRITE);
    memcpy((void *)(segment->address + image->slide), image->file.start + segment->offset, segment->file_size);
    protect(image, segment, segment->protection);
  }
}

void protect_constant_data(const Image *image) {
  for (size_t index = 0; index < image->segment_count; index++)
    if (image->segments[index]->flags & SG_READ_ONLY) protect(image, image->segments[index], PROT_READ);
}

// Gives null bytes when there is no such file.
Bytes map_file(const char *path) {
  int descriptor = open(path, O_RDONLY);
  if (descriptor < 0) return (Bytes){};
  struct stat status;
  fstat(descriptor, &status);
  uint8_t *start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  return start == MAP_FAILED ? (Bytes){} : (Bytes){start, start + status.st_size};
}

// Gives the image that is already loaded from that file, or null when there is no such file.
Image *open_image(const char *spelling) {
  char *path = realpath(spelling, nullptr);
  if (!path) return nullptr;
  for (size_t index = 0; index < image_count; index++)
    if (!strcmp(images[index]->path, path)) return images[index];

  Image *image = calloc(1, sizeof *image);
  image->path = path;
  image->file = map_file(path);
  const Header *header = image->header = (const Header *)image->file.start;
  REQUIRE(image, (size_t)(image->file.end - image->file.start) >= sizeof *header && header->magic == MH_MAGIC_64,
          "not a 64-bit Mach-O file");
  REQUIRE(image, header->cpu_type == TARGET_CPU_TYPE, "built for another architecture");
  bool is_library = header->file_type == MH_DYLIB || header->file_type == MH_BUNDLE;
  REQUIRE(image, image_count == 0 ? header->file_type == MH_EXECUTE : is_library, "wrong file type");
  REQUIRE(image, header->flags & MH_DYLDLINK, "not linked for dyld");
  REQUIRE(image, image_count < MAX_IMAGES, "too many images");
  read_commands(image);
  check_signature(image);
  map_segments(image);
  return images[image_count++] = image;
}

Image *image_containing(const void *address) {
  for (size_t index = 0; index < image_count; index++)
    if ((const uint8_t *)address >= images[index]->base && (const uint8_t *)address < images[index]->limit)
      return images[index];
  return nullptr;
}

const Segment *segment_containing(const Image *image, const void *address) {
  for (size_t index = 0; index < image->segment_count; index++)
    if ((uintptr_t)address - image->slide - image->segments[index]->address < image->segments[index]->size)
      return image->segments[index];
  return nullptr;
}

void *find_section(const Image *image, const char *segment, const char *name, size_t *size) {
  *size = 0;
  EACH_SECTION(image, section) {
    if (is_named(section->segment_name, segment) && is_named(section->name, name)) {
      *size = section->size;
      return section_start(image, section);
    }
  }
  return nullptr;
}
