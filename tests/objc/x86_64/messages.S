// Sends a message: finds the method while keeping every argument register, then jumps to it.

// The receiver is in \receiver, and the class to start at in %r11, or zero.
.macro dispatch receiver, selector
  pushq %rbp
  movq %rsp, %rbp
  .irp register, rax, rdi, rsi, rdx, rcx, r8, r9, r10
  pushq %\register
  .endr
  subq $128, %rsp
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7
  movaps %xmm\number, 16 * \number(%rsp)
  .endr
  movq \receiver, %rdi
  movq \selector, %rsi
  movq %r11, %rdx
  .ifc \receiver, %rsi
  movl $1, %ecx
  .else
  xorl %ecx, %ecx
  .endif
  call _look_up_method
  movq %rax, %r11
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7
  movaps 16 * \number(%rsp), %xmm\number
  .endr
  addq $128, %rsp
  .irp register, r10, r9, r8, rcx, rdx, rsi, rdi, rax, rbp
  popq %\register
  .endr
  jmp *%r11
.endm

.macro send name, receiver, selector, on_nil
  .globl \name
\name:
  xorl %r11d, %r11d
  testq \receiver, \receiver
  jz \on_nil
  dispatch \receiver, \selector
.endm

// \receiver points to the real receiver and the class whose superclass is wanted.
.macro send_to_super name, receiver, selector
  .globl \name
\name:
  movq 8(\receiver), %r11
  movq 8(%r11), %r11
  movq (\receiver), \receiver
  dispatch \receiver, \selector
.endm

  .text
  send _objc_msgSend, %rdi, %rsi, Lzero
  send _objc_msgSend_fpret, %rdi, %rsi, Lextended_zero
  send _objc_msgSend_stret, %rsi, %rdx, Lstructure
  send_to_super _objc_msgSendSuper2, %rdi, %rsi
  send_to_super _objc_msgSendSuper2_stret, %rsi, %rdx

Lextended_zero:
  fldz
Lzero:
  xorl %eax, %eax
  xorl %edx, %edx
  xorps %xmm0, %xmm0
  xorps %xmm1, %xmm1
  ret

Lstructure:
  movq %rdi, %rax
  ret
