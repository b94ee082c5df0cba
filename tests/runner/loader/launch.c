// Loads a program and its libraries, initializes them and calls main.
#include "loader.h"

#include <errno.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef int Entry(int argc, char **argv, char **environment, char **apple);

Image system_image = {.path = "/usr/lib/libSystem.B.dylib", .is_bound = true, .is_initialized = true};
char *runtime_root;
int program_argc;
char **program_argv;
static char *apple[2];

int __cxa_atexit(void (*function)(void *), void *argument, void *owner);

void refuse(const Image *image, const char *format, ...) {
  int error = errno;
  fflush(stdout);
  fprintf(stderr, "runner: %s: ", image->path);
  errno = error;
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  _exit(127);
}

static char *join(const char *first, const char *second) {
  char *joined = malloc(strlen(first) + strlen(second) + 1);
  strcpy(stpcpy(joined, first), second);
  return joined;
}

static char *folder_of(const char *path) { return dirname(strdup(path)); }

static const char *after(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) ? nullptr : text + strlen(prefix);
}

// Opens a path written in `owner`. System libraries come from the runtime's root.
static Image *open_path(const char *path, const Image *owner) {
  const char *rest;
  if ((rest = after(path, "@loader_path"))) return open_image(join(folder_of(owner->path), rest));
  if ((rest = after(path, "@executable_path"))) return open_image(join(folder_of(images[0]->path), rest));
  if (after(path, "/usr/lib/") || after(path, "/System/")) return open_image(join(runtime_root, path));
  return open_image(path);
}

// Gives null when the library is not found. What it depends on is loaded by `start_new_images`.
Image *load_library(const char *name, Image *loader) {
  if (!strcmp(name, system_image.path)) return &system_image;
  for (size_t index = 0; index < image_count; index++)
    if (images[index]->install_name && !strcmp(images[index]->install_name, name)) return images[index];
  size_t known = image_count;
  const char *rest = after(name, "@rpath");
  Image *image = rest ? nullptr : open_path(name, loader);
  for (const Image *owner = loader; rest && owner && !image; owner = owner->loader)
    for (size_t index = 0; index < owner->rpath_count && !image; index++)
      image = open_path(join(owner->rpaths[index], rest), owner);
  if (image_count > known) image->loader = loader;
  return image;
}

static void load_dependencies(Image *image) {
  for (Dependency *library = image->dependencies; library < image->dependencies + image->dependency_count; library++) {
    const char *name = command_string(library->command);
    library->image = load_library(name, image);
    REQUIRE(image, library->image || library->command->kind == LC_LOAD_WEAK_DYLIB, "library not loaded: %s", name);
  }
}

static int call(const Image *image, void *function) {
  const Segment *segment = segment_containing(image, function);
  REQUIRE(image, segment && (segment->protection & PROT_EXEC), "an initializer or entry point is not in the code");
  return ((Entry *)function)(program_argc, program_argv, environ, apple);
}

static void initialize(Image *image) {
  if (!image || image->is_initialized) return;
  image->is_initialized = true;
  for (size_t index = 0; index < image->dependency_count; index++) initialize(image->dependencies[index].image);

  // Like dyld, tell libobjc only about images that have this section.
  size_t size;
  uintptr_t read_image;
  bool has_objc = find_section(image, "__DATA", "__objc_imageinfo", &size) ||
                  find_section(image, "__DATA_CONST", "__objc_imageinfo", &size);
  REQUIRE(image, !has_objc || size == 8, "__objc_imageinfo is not one record");
  if (has_objc && find_anywhere("__objc_read_image", &read_image)) ((void (*)(void *))read_image)(image->base);
  protect_constant_data(image);

  EACH_SECTION(image, section) {
    void **pointers = section_start(image, section);
    uint32_t *offsets = section_start(image, section);
    if (section->type == S_MOD_INIT_FUNC_POINTERS)
      for (size_t index = 0; index < section->size / 8; index++) call(image, pointers[index]);
    if (section->type == S_INIT_FUNC_OFFSETS)
      for (size_t index = 0; index < section->size / 4; index++) call(image, image->base + offsets[index]);
    if (section->type == S_MOD_TERM_FUNC_POINTERS)
      for (size_t index = 0; index < section->size / 8; index++) __cxa_atexit(pointers[index], nullptr, nullptr);
  }
}

// Completes every image that has only been mapped so far, then initializes `root` and what it needs.
void start_new_images(Image *root) {
  for (size_t index = 0; index < image_count; index++)
    if (!images[index]->is_bound) load_dependencies(images[index]);
  // Binding can load one more image, the unwinder, which needs only libSystem.
  for (size_t index = 0; index < image_count; index++) {
    Image *image = images[index];
    if (image->is_bound) continue;
    image->is_bound = true;
    load_dependencies(image);
    apply_fixups(image);
    set_up_thread_locals(image, index);
    redirect_thread_slots(image);
    write_perf_map(image);
  }
  initialize(root);
}

int main(int argc, char **argv) {
  if (argc < 2) {
    fprintf(stderr, "usage: %s PROGRAM [ARGUMENT...]\n", argv[0]);
    return 2;
  }
  runtime_root = join(folder_of(realpath("/proc/self/exe", nullptr)), "/../runtime/" ARCHITECTURE);
  program_argc = argc - 1;
  program_argv = argv + 1;
  apple[0] = join("executable_path=", argv[1]);
  report_crashes();
  Image *program = open_image(argv[1]);
  REQUIRE(&(Image){.path = argv[1]}, program, "%m");
  set_up_thread_slots();
  start_new_images(program);
  // This system call tells the instruction counter that loading is over.
  getppid();
  errno = 0;
  exit(call(program, program->base + program->main->entry_offset));
}
