// The parts of dyld and libSystem that do not follow the C calling convention.
#include "../system/export_macro.h"

// Loads or stores x1 to x15 and every vector register.
.macro transfer_registers instruction
  .irp number, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  \instruction x\number, [sp, #8 * \number]
  .endr
  .irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  \instruction q\number, [sp, #128 + 16 * \number]
  .endr
.endm

// The word at the stack pointer is free afterwards.
.macro save_registers
  stp x29, x30, [sp, #-16]!
  mov x29, sp
  sub sp, sp, #640
  transfer_registers str
.endm

.macro restore_registers
  transfer_registers ldr
  mov sp, x29
  ldp x29, x30, [sp], #16
.endm

  .text

// Takes a descriptor in x0, and changes only x0, x16 and x17. It also clears x18, as macOS may at any time.
  .globl thread_local_thunk
thread_local_thunk:
  mov x18, #0
  ldp x17, x16, [x0, #8]
  mrs x0, tpidr_el0
  add x0, x0, #:tprel_hi12:thread_blocks, lsl #12
  add x0, x0, #:tprel_lo12_nc:thread_blocks
  ldr x0, [x0, x17, lsl #3]
  cbnz x0, 1f
  save_registers
  str x16, [sp]
  mov x0, x17
  bl allocate_thread_block
  ldr x16, [sp]
  restore_registers
1:
  add x0, x0, x16
  ret

// The stub helper has pushed a pair: an offset into the lazy binds, and an address inside its image.
  export dyld_stub_binder, stub_binder
stub_binder:
  save_registers
  str x0, [sp]
  ldp x1, x0, [x29, #16]
  bl bind_lazily
  mov x16, x0
  ldr x0, [sp]
  restore_registers
  add sp, sp, #16
  br x16

// Touches each page of the x9 bytes below the stack pointer, and changes only x16, x17 and the flags.
  export ___chkstk_darwin, probe_stack
probe_stack:
  mov x16, sp
  sub x17, x16, x9
1:
  sub x16, x16, #4096
  cmp x16, x17
  csel x16, x16, x17, hi
  ldrb wzr, [x16]
  b.hi 1b
  ret

// Loads or stores what a call preserves, and the stack pointer in x16.
.macro transfer_jump_buffer instruction
  \instruction x19, x20, [x0]
  \instruction x21, x22, [x0, #16]
  \instruction x23, x24, [x0, #32]
  \instruction x25, x26, [x0, #48]
  \instruction x27, x28, [x0, #64]
  \instruction x29, x30, [x0, #80]
  \instruction x16, x17, [x0, #96]
  \instruction d8, d9, [x0, #112]
  \instruction d10, d11, [x0, #128]
  \instruction d12, d13, [x0, #144]
  \instruction d14, d15, [x0, #160]
.endm

// glibc's jmp_buf is larger than Darwin's. No signal mask is saved, because the runner never changes it.
  .irp name, _setjmp, __setjmp, _sigsetjmp
  export \name, set_jump
  .endr
set_jump:
  mov x16, sp
  transfer_jump_buffer stp
  mov w0, #0
  ret

  .irp name, _longjmp, __longjmp, _siglongjmp
  export \name, long_jump
  .endr
long_jump:
  transfer_jump_buffer ldp
  mov sp, x16
  cmp w1, #0
  csinc w0, w1, wzr, ne
  ret

  .section .note.GNU-stack, "", %progbits
