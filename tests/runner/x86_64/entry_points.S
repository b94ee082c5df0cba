// The parts of dyld and libSystem that do not follow the C calling convention.
#include "../system/export_macro.h"

// Saves every register that a C function may change, except %rax and %r11, and aligns the stack.
.macro save_registers
  pushq %rbp
  movq %rsp, %rbp
  .irp register, rdi, rsi, rdx, rcx, r8, r9, r10
  pushq %\register
  .endr
  subq $512, %rsp
  andq $-16, %rsp
  fxsave (%rsp)
.endm

.macro restore_registers
  fxrstor (%rsp)
  leaq -56(%rbp), %rsp
  .irp register, r10, r9, r8, rcx, rdx, rsi, rdi, rbp
  popq %\register
  .endr
.endm

  .text

// Takes a descriptor in %rdi, and changes only %rax.
  .globl thread_local_thunk
thread_local_thunk:
  movq 8(%rdi), %rax
  movq %fs:thread_blocks@tpoff(, %rax, 8), %rax
  testq %rax, %rax
  jnz 1f
  pushq %r11
  save_registers
  movq 8(%rdi), %rdi
  call allocate_thread_block
  restore_registers
  popq %r11
1:
  addq 16(%rdi), %rax
  ret

// The stub helper has pushed an offset into the lazy binds, then an address inside its image.
  export dyld_stub_binder, stub_binder
stub_binder:
  pushq %rax
  save_registers
  movq 16(%rbp), %rdi
  movq 24(%rbp), %rsi
  call bind_lazily
  movq %rax, %r11
  restore_registers
  popq %rax
  addq $16, %rsp
  jmp *%r11

// Touches each page of the %rax bytes below the stack pointer, and changes no register.
  export ____chkstk_darwin, probe_stack
probe_stack:
  pushq %rax
  pushq %rcx
  leaq 24(%rsp), %rcx
1:
  cmpq $4096, %rax
  jb 2f
  subq $4096, %rcx
  subq $4096, %rax
  testq %rcx, (%rcx)
  jmp 1b
2:
  subq %rax, %rcx
  testq %rcx, (%rcx)
  popq %rcx
  popq %rax
  ret

// glibc's jmp_buf is larger than Darwin's. No signal mask is saved, because the runner never changes it.
  .irp name, _setjmp, __setjmp, _sigsetjmp
  export \name, set_jump
  .endr
set_jump:
  movq %rbx, (%rdi)
  movq %rbp, 8(%rdi)
  movq %r12, 16(%rdi)
  movq %r13, 24(%rdi)
  movq %r14, 32(%rdi)
  movq %r15, 40(%rdi)
  leaq 8(%rsp), %rax
  movq %rax, 48(%rdi)
  movq (%rsp), %rax
  movq %rax, 56(%rdi)
  xorl %eax, %eax
  ret

  .irp name, _longjmp, __longjmp, _siglongjmp
  export \name, long_jump
  .endr
long_jump:
  movl $1, %eax
  testl %esi, %esi
  cmovnel %esi, %eax
  movq (%rdi), %rbx
  movq 8(%rdi), %rbp
  movq 16(%rdi), %r12
  movq 24(%rdi), %r13
  movq 32(%rdi), %r14
  movq 40(%rdi), %r15
  movq 48(%rdi), %rsp
  jmp *56(%rdi)

  .section .note.GNU-stack, "", @progbits
