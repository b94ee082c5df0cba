#include <stdint.h>

uint32_t scale_in_rust(uint32_t value);

static _Thread_local uint32_t calls;

uint32_t mix_in_c(uint32_t left, uint32_t right) { return left * 31 + right; }

__attribute__((noinline)) uint32_t count_in_c(uint32_t value) { return scale_in_rust(value) + ++calls; }

static void note(int **flag) { **flag = 1; }

__attribute__((noinline)) void call_with_cleanup(void (*function)(void), int *has_cleaned) {
  __attribute__((cleanup(note))) int *flag = has_cleaned;
  function();
}
