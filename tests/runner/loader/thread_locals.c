// Gives each thread its own copy of each image's thread-local variables.
#include "architecture.h"
#include "loader.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  void (*thunk)(void);
  uintptr_t key, offset;
} Descriptor;

// Indexed by a descriptor's key, which is the index of its image. The thunk reads this.
thread_local void *thread_blocks[MAX_IMAGES];

// Called by the thunk when the block is still null.
void *allocate_thread_block(size_t key) {
  Bytes template = images[key]->thread_template;
  size_t size = template.end - template.start;
  void *block = aligned_alloc(TARGET_PAGE_SIZE, __builtin_align_up(size, TARGET_PAGE_SIZE));
  return thread_blocks[key] = memcpy(block, template.start, size);
}

void set_up_thread_locals(Image *image, size_t index) {
  // Without the flag dyld leaves the descriptors alone, and the first access aborts.
  if (!(image->header->flags & MH_HAS_TLV_DESCRIPTORS)) return;
  Bytes *template = &image->thread_template;
  EACH_SECTION(image, section) {
    if (section->type != S_THREAD_LOCAL_REGULAR && section->type != S_THREAD_LOCAL_ZEROFILL) continue;
    if (!template->start) template->start = section_start(image, section);
    template->end = (uint8_t *)section_start(image, section) + section->size;
  }
  EACH_SECTION(image, section) {
    if (section->type != S_THREAD_LOCAL_VARIABLES) continue;
    REQUIRE(image, section->size % sizeof(Descriptor) == 0, "%.16s holds part of a descriptor", section->name);
    Descriptor *descriptors = section_start(image, section);
    for (size_t number = 0; number < section->size / sizeof(Descriptor); number++) {
      REQUIRE(image, descriptors[number].offset <= (size_t)(template->end - template->start),
              "a thread-local variable is outside the template");
      descriptors[number].thunk = thread_local_thunk;
      descriptors[number].key = index;
    }
  }
}
