// For assembly: the same record as EXPORT in system.h.
.macro export name, target
  .pushsection .rodata
.Lname\@:
  .asciz "\name"
  .section darwin_exports, "aw"
  .balign 8
  .quad .Lname\@, \target
  .popsection
.endm
