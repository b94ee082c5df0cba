// Says where a program crashed, and tells perf the names of its functions.
#include "architecture.h"
#include "loader.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define EACH_SYMBOL(image, symbol)                                                                                     \
  for (const Symbol *symbol = (const Symbol *)(image)->symbols.start;                                                  \
       symbol < (const Symbol *)(image)->symbols.end; symbol++)

// Whether a symbol is defined in a section, and is no debugger entry.
static bool is_defined(const Symbol *symbol) { return (symbol->type & 0xee) == 0x0e; }

static const char *name_of(const Image *image, const Symbol *symbol) {
  return (const char *)image->strings.start + symbol->name;
}

const char *nearest_symbol(const Image *image, const void *address, void **start) {
  const Symbol *nearest = nullptr;
  EACH_SYMBOL(image, symbol) {
    if (is_defined(symbol) && symbol->address + image->slide <= (uintptr_t)address &&
        (!nearest || symbol->address > nearest->address))
      nearest = symbol;
  }
  *start = nearest ? (void *)(nearest->address + image->slide) : nullptr;
  return nearest ? name_of(image, nearest) : nullptr;
}

// Symbols that libSystem has and we lack are bound to inaccessible addresses, so that only using one fails.
enum { MAX_UNIMPLEMENTED = 4096, UNIMPLEMENTED_SPACING = 256 };
static const char *unimplemented_names[MAX_UNIMPLEMENTED];
static size_t unimplemented_count;
static uint8_t *unimplemented_region;

uintptr_t unimplemented_symbol(const char *name) {
  if (!unimplemented_region)
    unimplemented_region =
        mmap(nullptr, MAX_UNIMPLEMENTED * UNIMPLEMENTED_SPACING, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  size_t index = 0;
  while (index < unimplemented_count && strcmp(unimplemented_names[index], name)) index++;
  REQUIRE(&system_image, index < MAX_UNIMPLEMENTED, "too many unimplemented symbols");
  if (index == unimplemented_count) unimplemented_names[unimplemented_count++] = strdup(name);
  return (uintptr_t)(unimplemented_region + index * UNIMPLEMENTED_SPACING);
}

static void describe(const char *role, const void *address) {
  const Image *image = image_containing(address);
  if (!image) {
    dprintf(STDERR_FILENO, "  %s %p, outside every image\n", role, address);
    return;
  }
  void *start;
  const char *name = nearest_symbol(image, address, &start);
  dprintf(STDERR_FILENO, "  %s %#lx in %s (%s+%#tx)\n", role, (uintptr_t)address - image->slide, image->path,
          name ?: "", (const char *)address - (char *)start);
}

static void on_crash(int number, siginfo_t *information, void *context) {
  enum { MAX_FRAMES = 16, MAX_FRAME_SIZE = 1 << 20 };
  fflush_unlocked(stdout);
  size_t index = ((uintptr_t)information->si_addr - (uintptr_t)unimplemented_region) / UNIMPLEMENTED_SPACING;
  if (number == SIGSEGV && index < unimplemented_count)
    dprintf(STDERR_FILENO, "runner: libSystem's %s is not implemented\n", unimplemented_names[index]);
  dprintf(STDERR_FILENO, "runner: SIG%s, fault address %p\n", sigabbrev_np(number), information->si_addr);
  Registers registers = interrupted_registers(context);
  describe("at", registers.instruction);
  // A bad frame pointer may crash again, which ends the process just the same.
  void **previous = registers.stack, **frame = registers.frame;
  for (int depth = 0; depth < MAX_FRAMES && frame >= previous && frame - previous < MAX_FRAME_SIZE; depth++) {
    if (image_containing(frame[1])) describe("from", frame[1]);
    previous = frame + 2;
    frame = frame[0];
  }
  raise(number);
}

void report_crash(int signal) {
  struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
  static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
  for (size_t index = 0; index < COUNT(signals); index++)
    if (signals[index] == signal) sigaction(signal, &action, nullptr);
}

void report_crashes(void) {
  static char stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, nullptr);
  for (int signal = 1; signal < NSIG; signal++) report_crash(signal);
}

static int by_address(const void *left, const void *right) {
  uint64_t first = ((const Symbol *)left)->address, second = ((const Symbol *)right)->address;
  return (first > second) - (first < second);
}

void write_perf_map(const Image *image) {
  if (!getenv("THINWELD_PERF_MAP")) return;
  static FILE *map;
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  map = map ?: fopen(path, "w");
  REQUIRE(image, map, "cannot write %s: %m", path);
  size_t text_size, count = 0;
  uintptr_t text = (uintptr_t)find_section(image, "__TEXT", "__text", &text_size) - image->slide;
  Symbol *functions = malloc(image->symbols.end - image->symbols.start + sizeof *functions);
  EACH_SYMBOL(image, symbol) {
    if (is_defined(symbol) && symbol->address - text < text_size) functions[count++] = *symbol;
  }
  qsort(functions, count, sizeof *functions, by_address);
  functions[count].address = text + text_size;
  for (const Symbol *function = functions; function < functions + count; function++) {
    const char *name = name_of(image, function);
    fprintf(map, "%lx %lx %s\n", function->address + image->slide, function[1].address - function->address,
            name + (*name == '_'));
  }
  fflush(map);
  free(functions);
}
