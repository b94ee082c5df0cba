// A Mach-O loader for Linux that refuses what the kernel and dyld would refuse.
#pragma once

#include "format.h"

#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { MAX_IMAGES = 256, MAX_SEGMENTS = 64, MAX_DEPENDENCIES = 256, MAX_RPATHS = 64 };

typedef struct {
  const uint8_t *start, *end;
} Bytes;

typedef struct Image Image;

typedef struct {
  const LoadCommand *command;
  // Null for a weak library that is absent.
  Image *image;
} Dependency;

struct Image {
  const char *path, *install_name;
  Bytes file;
  const Header *header;
  // The image that asked for this one, whose search paths also apply.
  Image *loader;

  const Segment *segments[MAX_SEGMENTS];
  size_t segment_count;
  Dependency dependencies[MAX_DEPENDENCIES];
  size_t dependency_count;
  const char *rpaths[MAX_RPATHS];
  size_t rpath_count;
  const MainCommand *main;
  Bytes rebases, binds, weak_binds, lazy_binds, chained_fixups, exports, symbols, strings, signature;

  // Where the header is in memory, the end of the mapping, and what was added to every address.
  uint8_t *base, *limit;
  uintptr_t slide;
  Bytes thread_template;
  bool is_bound, is_initialized;
};

// Every loaded image in load order, the executable first. libSystem is no image: the runner itself stands for it.
extern Image *images[MAX_IMAGES];
extern size_t image_count;
extern Image system_image;

// Ends the process with status 127, as a failed launch.
[[noreturn, gnu::format(printf, 2, 3)]] void refuse(const Image *image, const char *format, ...);
#define REQUIRE(image, condition, ...) ((condition) ? (void)0 : refuse(image, __VA_ARGS__))

#define EACH_SECTION(image, section)                                                                                   \
  for (const Segment *const *segment_ = (image)->segments; segment_ < (image)->segments + (image)->segment_count;      \
       segment_++)                                                                                                     \
    for (const Section *section = (*segment_)->sections;                                                               \
         section < (*segment_)->sections + (*segment_)->section_count; section++)

static inline void *section_start(const Image *image, const Section *section) {
  return (void *)(section->address + image->slide);
}

// image.c
Bytes map_file(const char *path);
Image *open_image(const char *path);
void protect_constant_data(const Image *image);
const char *command_string(const LoadCommand *command);
Image *image_containing(const void *address);
const Segment *segment_containing(const Image *image, const void *address);
void *find_section(const Image *image, const char *segment, const char *name, size_t *size);

// signature.c
void check_signature(const Image *image);

// launch.c
extern char *runtime_root;
extern int program_argc;
extern char **program_argv;
Image *load_library(const char *name, Image *loader);
void start_new_images(Image *root);

// symbols.c
uint64_t read_unsigned(const Image *image, Bytes *bytes);
int64_t read_signed(const Image *image, Bytes *bytes);
const char *read_string(const Image *image, Bytes *bytes);
bool find_export(Image *image, const char *name, uintptr_t *address);
bool find_anywhere(const char *name, uintptr_t *address);
bool find_coalesced(const char *name, uintptr_t *address);
uintptr_t resolve_import(Image *image, int ordinal, const char *name, bool is_weak_import);

// fixups.c
void apply_fixups(Image *image);

// thread_locals.c
void set_up_thread_locals(Image *image, size_t index);

// debugging.c
void report_crash(int signal);
void report_crashes(void);
void write_perf_map(const Image *image);
const char *nearest_symbol(const Image *image, const void *address, void **start);
uintptr_t unimplemented_symbol(const char *name);

// ../system/exports.c
bool find_system_symbol(const char *name, uintptr_t *address);

// thread_slots.c, for each architecture
enum { THREAD_SLOTS = 256 };
void set_up_thread_slots(void);
void redirect_thread_slots(const Image *image);
