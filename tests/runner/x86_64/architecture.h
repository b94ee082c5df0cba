// What the runner must know about x86-64.
#pragma once

#include <stdarg.h>
#include <ucontext.h>

enum { TARGET_CPU_TYPE = 0x01000007, TARGET_PAGE_SIZE = 0x1000, TARGET_NEEDS_SIGNATURE = false };

typedef struct {
  void *instruction, **stack, **frame;
} Registers;

static inline Registers interrupted_registers(const ucontext_t *context) {
  const greg_t *saved = context->uc_mcontext.gregs;
  return (Registers){(void *)saved[REG_RIP], (void **)saved[REG_RSP], (void **)saved[REG_RBP]};
}

void thread_local_thunk(void);

// Variable arguments and `long double` are as on Linux.
typedef va_list DarwinList;
#define START_ARGUMENTS(list) va_start(list)
#define CONVERT_ARGUMENTS(list, darwin_list) va_copy(list, darwin_list)
#define HOST_FORMAT(format) (format)
enum { TARGET_HAS_LONG_DOUBLE = true };
