// Hints turn a page and an offset into one instruction when the target is near, and a relaxed GOT load too.
//# only: arm64 native
//# exit: 42
//# inspect: llvm-objdump -d --no-show-raw-insn --no-leading-addr
//# contains: nop adr x8,
//# contains: nop ldr w9,
//# contains: nop adr x10,
//# lacks: adrp x8
.text
.globl _main
.p2align 2
_main:
L1: adrp x8, _forty@PAGE
L2: add x8, x8, _forty@PAGEOFF
L3: adrp x9, _one@PAGE
L4: ldr w9, [x9, _one@PAGEOFF]
L5: adrp x10, _one@GOTPAGE
L6: ldr x10, [x10, _one@GOTPAGEOFF]
    ldr w0, [x8]
    ldr w10, [x10]
    add w0, w0, w9
    add w0, w0, w10
    ret
.loh AdrpAdd L1, L2
.loh AdrpLdr L3, L4
.loh AdrpLdrGot L5, L6
.data
.globl _one
.p2align 2
_forty: .long 40
_one: .long 1
