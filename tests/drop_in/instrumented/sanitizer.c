// Stands in for AddressSanitizer's runtime, which only starts on macOS. It keeps shadow memory for the stack and the
// variables, and reports a bad access with the shadow byte that forbids it.
#include <dlfcn.h>
#include <mach-o/loader.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef struct {
  char *start;
  size_t size, padded_size;
  const char *name;
  void *unused[4];
} Variable;

// x86-64 code has this offset built in, and arm64 code reads it.
uintptr_t __asan_shadow_memory_dynamic_address = 1ul << 44;
int __asan_option_detect_stack_use_after_return;
static const Variable *variables, *variables_end;

static uint8_t *shadow(const void *address) {
  return (uint8_t *)((uintptr_t)address / 8 + __asan_shadow_memory_dynamic_address);
}

static void cover(const void *address) {
  enum { SPAN = 1 << 20 };
  char *start = (char *)((uintptr_t)shadow(address) & -SPAN) - SPAN;
  if (mmap(start, 3 * SPAN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1, 0) != start) abort();
}

// `flag` is a variable of the image, which must have only one.
void __asan_register_image_globals(uintptr_t *flag) {
  if (*flag) return;
  if (variables) abort();
  *flag = 1;
  Dl_info image;
  dladdr(flag, &image);
  cover(flag), cover(&image);
  const struct mach_header_64 *header = image.dli_fbase;
  const struct segment_command_64 *segment = (const void *)(header + 1);
  for (; segment->cmd == LC_SEGMENT_64; segment = (const void *)((const char *)segment + segment->cmdsize)) {
    const struct section_64 *sections = (const void *)(segment + 1);
    for (const struct section_64 *section = sections; section < sections + segment->nsects; section++) {
      if (strcmp(section->sectname, "__asan_globals")) continue;
      variables = (const void *)((const char *)header + section->addr - 0x100000000);
      variables_end = variables + section->size / sizeof *variables;
    }
  }
  for (const Variable *variable = variables; variable < variables_end; variable++) {
    size_t padded = (variable->size + 7) & -8;
    memset(shadow(variable->start + padded), 0xf9, (variable->padded_size - padded) / 8);
  }
  printf("registered:");
  for (const Variable *variable = variables; variable < variables_end; variable++)
    if (variable->name[0] >= 'a') printf(" %s", variable->name);
  printf("\n");
}

#define REPORT(name, text)                                                                                             \
  void __asan_report_##name(void *address) {                                                                           \
    fprintf(stderr, text " in %02x\n", *shadow(address));                                                              \
    exit(1);                                                                                                           \
  }
REPORT(load4, "read of 4")
REPORT(load8, "read of 8")
REPORT(store1, "write of 1")
REPORT(store4, "write of 4")
REPORT(store8, "write of 8")

void __asan_init(void) {}
void __asan_version_mismatch_check_v8(void) {}
void __asan_unregister_image_globals(uintptr_t *flag) {}
void *__asan_memcpy(void *target, const void *source, size_t size) { return memcpy(target, source, size); }
// No frame is ever moved to the heap.
void *__asan_stack_malloc_0(size_t size) { return 0; }
void *__asan_stack_malloc_1(size_t size) { return 0; }
void *__asan_stack_malloc_2(size_t size) { return 0; }
