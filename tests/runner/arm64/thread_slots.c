// Allocators reach the slots of pthread's keys directly, through tpidrro_el0, which no Linux program can set.
// So their code is made to read tpidr_el0. That points at two words of glibc's, of which the first tells threads
// apart, and then at our thread-local variables.
#include "../loader/loader.h"
#include "architecture.h"

#include <sys/mman.h>

// Variables with an initial value come first.
[[gnu::section(".tdata.slots"), gnu::used]] static thread_local void *slots[THREAD_SLOTS];

void set_up_thread_slots(void) {
  REQUIRE(images[0], slots <= (void **)__builtin_thread_pointer() + 16, "the slots of a thread are misplaced");
}

void redirect_thread_slots(const Image *image) {
  enum : uint32_t { READ_TPIDRRO = 0xd53bd060, READ_TPIDR = 0xd53bd040, REGISTER = 31 };
  size_t size = 0;
  uint32_t *code = find_section(image, "__TEXT", "__text", &size);
  for (size_t index = 0; index < size / 4; index++) {
    if ((code[index] & ~REGISTER) != READ_TPIDRRO) continue;
    void *page = __builtin_align_down(code + index, TARGET_PAGE_SIZE);
    mprotect(page, TARGET_PAGE_SIZE, PROT_READ | PROT_WRITE);
    code[index] = READ_TPIDR | (code[index] & REGISTER);
    mprotect(page, TARGET_PAGE_SIZE, PROT_READ | PROT_EXEC);
  }
}
