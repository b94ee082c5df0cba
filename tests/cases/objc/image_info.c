// Image information merges to the lowest Swift language version, and to the features that every file has.
//# only: thinweld
//# link: newer.o older.o
//# inspect: llvm-objdump --full-contents --section=__objc_imageinfo
//# contains: 00000000 00070205
//# link: newer.o other_abi.o
//# error: newer.o and other_abi.o were built for different versions of the Swift ABI
int main(void) {}
//--- newer.s
  .section __DATA,__objc_imageinfo,regular,no_dead_strip
  .long 0, 0x05090740
//--- older.s
  .section __DATA,__objc_imageinfo,regular,no_dead_strip
  .long 0, 0x05020700
//--- other_abi.s
  .section __DATA,__objc_imageinfo,regular,no_dead_strip
  .long 0, 0x05090640
