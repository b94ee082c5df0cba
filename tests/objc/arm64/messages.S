// Sends a message: finds the method while keeping every argument register, then jumps to it.

.macro transfer_arguments instruction
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7
  \instruction q\number, [sp, #16 * \number]
  .endr
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8
  \instruction x\number, [sp, #128 + 8 * \number]
  .endr
.endm

  .text
  .p2align 2

// x0 points to the real receiver and the class whose superclass is wanted.
  .globl _objc_msgSendSuper2
_objc_msgSendSuper2:
  ldp x0, x16, [x0]
  ldr x16, [x16, #8]
  b Ldispatch

  .globl _objc_msgSend
_objc_msgSend:
  cbz x0, Lzero
  mov x16, #0

// The class to start at is in x16, or zero.
Ldispatch:
  stp x29, x30, [sp, #-16]!
  mov x29, sp
  sub sp, sp, #208
  transfer_arguments str
  mov x2, x16
  mov x3, #0
  bl _look_up_method
  mov x17, x0
  transfer_arguments ldr
  mov sp, x29
  ldp x29, x30, [sp], #16
  br x17

Lzero:
  mov x1, #0
  .irp number, 0, 1, 2, 3
  movi d\number, #0
  .endr
  ret
