// What the runner must know about arm64.
#pragma once

#include <stdarg.h>
#include <ucontext.h>

enum { TARGET_CPU_TYPE = 0x0100000c, TARGET_PAGE_SIZE = 0x4000, TARGET_NEEDS_SIGNATURE = true };

typedef struct {
  void *instruction, **stack, **frame;
} Registers;

static inline Registers interrupted_registers(const ucontext_t *context) {
  const mcontext_t *saved = &context->uc_mcontext;
  return (Registers){(void *)saved->pc, (void **)saved->sp, (void **)saved->regs[29]};
}

void thread_local_thunk(void);

// Apple passes every variable argument on the stack, which is where Linux looks once no register is left.
// Apple also packs named arguments on the stack, but no function of ours has enough of them to need it.
typedef char *DarwinList;
#define START_ARGUMENTS(list) (va_start(list), list.__gr_offs = list.__vr_offs = 0)
#define CONVERT_ARGUMENTS(list, darwin_list) (list = (va_list){.__stack = darwin_list})

// Apple's `long double` is `double`.
enum { TARGET_HAS_LONG_DOUBLE = false };
#define HOST_FORMAT(format) drop_long_double(strdupa(format))
char *drop_long_double(char *format);
