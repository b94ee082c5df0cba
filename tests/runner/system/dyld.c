// What programs can ask of the loader.
#include "system.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define DARWIN_RTLD_DEFAULT ((void *)-2)
#define DARWIN_RTLD_MAIN_ONLY ((void *)-5)

static thread_local const char *last_error;

DEFINE(const char *, dlerror) {
  const char *error = last_error;
  last_error = nullptr;
  return error;
}

DEFINE(void *, dlopen, const char *path, int mode) {
  if (!path) return DARWIN_RTLD_DEFAULT;
  Image *image = load_library(path, image_containing(__builtin_return_address(0)) ?: images[0]);
  if (image) start_new_images(image);
  else last_error = "image not found";
  return image;
}

// Images stay loaded, which dyld also allows itself.
DEFINE(int, dlclose, void *handle) { return 0; }

DEFINE(void *, dlsym, void *handle, const char *name) {
  char symbol[strlen(name) + 2];
  sprintf(symbol, "_%s", name);
  uintptr_t address;
  Image *image = handle == DARWIN_RTLD_MAIN_ONLY ? images[0] : handle;
  if ((intptr_t)image < 0 ? find_anywhere(symbol, &address) : find_export(image, symbol, &address))
    return (void *)address;
  last_error = "symbol not found";
  return nullptr;
}

DEFINE(int, dladdr, const void *address, Dl_info *information) {
  const Image *image = image_containing(address);
  if (!image) return 0;
  *information = (Dl_info){.dli_fname = image->path, .dli_fbase = image->base};
  const char *name = nearest_symbol(image, address, &information->dli_saddr);
  information->dli_sname = name ? name + (*name == '_') : nullptr;
  return 1;
}

DEFINE(uint32_t, _dyld_image_count) { return image_count; }
DEFINE(void *, _dyld_get_image_header, uint32_t index) { return images[index]->base; }
DEFINE(const char *, _dyld_get_image_name, uint32_t index) { return images[index]->path; }
DEFINE(intptr_t, _dyld_get_image_vmaddr_slide, uint32_t index) { return images[index]->slide; }
DEFINE(void, _dyld_register_func_for_remove_image, void *callback) {}

DEFINE(void *, getsectiondata, const void *header, const char *segment, const char *section, size_t *size) {
  return find_section(image_containing(header), segment, section, size);
}

typedef struct {
  const void *header, *dwarf;
  size_t dwarf_size;
  const void *compact;
  size_t compact_size;
} UnwindSections;

DEFINE(bool, _dyld_find_unwind_sections, const void *address, UnwindSections *sections) {
  const Image *image = image_containing(address);
  if (!image) return false;
  sections->header = image->base;
  sections->dwarf = find_section(image, "__TEXT", "__eh_frame", &sections->dwarf_size);
  sections->compact = find_section(image, "__TEXT", "__unwind_info", &sections->compact_size);
  return true;
}

DEFINE(void, _tlv_bootstrap) { refuse(images[0], "a thread-local variable was used but not set up"); }
