// What the loader must know about x86-64.
#pragma once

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
