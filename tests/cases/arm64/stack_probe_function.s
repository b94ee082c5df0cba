// The runner's `__chkstk_darwin` takes a size in x9 and keeps the arguments, as Apple's compiler expects.
//# only: arm64
//# exit: 7
  .globl _main
  .p2align 2
_main:
  stp x29, x30, [sp, #-16]!
  mov w0, #7
  mov w9, #50000
  adrp x16, ___chkstk_darwin@GOTPAGE
  ldr x16, [x16, ___chkstk_darwin@GOTPAGEOFF]
  blr x16
  ldp x29, x30, [sp], #16
  ret
