// An exception passes through a function of module-level assembly, and its `.cfi_` directives restore a register.
//# link: -dead_strip
//# stdout: caught 7 42
#include <stdio.h>
extern "C" void through(void (*)());
volatile long seed = 42;
int main() {
#ifdef __x86_64__
  register long kept asm("rbx") = seed;
#else
  register long kept asm("x19") = seed;
#endif
  asm volatile("" : "+r"(kept));
  long copy = kept;
  try {
    through([] { throw 7; });
  } catch (int thrown) {
    printf("caught %d %ld\n", thrown, copy);
  }
}
//--- through.c
__asm__(".p2align 2\n _unused:\n .cfi_startproc\n ret\n .cfi_endproc\n"
        ".globl _through\n _through:\n .cfi_startproc\n"
#ifdef __x86_64__
        "push %rbx\n .cfi_adjust_cfa_offset 8\n .cfi_rel_offset %rbx, 0\n xor %ebx, %ebx\n"
        "test %rdi, %rdi\n jnz 1f\n .cfi_remember_state\n pop %rbx\n .cfi_def_cfa_offset 8\n .cfi_restore %rbx\n ret\n"
        "1: .cfi_restore_state\n sub $32, %rsp\n .cfi_def_cfa_offset 48\n call *%rdi\n ud2\n"
#else
        "stp x19, lr, [sp, #-16]!\n .cfi_def_cfa sp, 16\n .cfi_offset lr, -8\n .cfi_rel_offset w19, 0\n mov x19, #0\n"
        "cbnz x0, 1f\n .cfi_remember_state\n ldp x19, lr, [sp], #16\n .cfi_def_cfa_offset 0\n .cfi_restore lr\n ret\n"
        "1: .cfi_restore_state\n sub sp, sp, #32\n .cfi_def_cfa_offset 48\n blr x0\n brk #1\n"
#endif
        ".cfi_endproc");
