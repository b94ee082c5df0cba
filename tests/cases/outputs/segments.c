// Segments take the addresses, protections and names that options give, and their boundaries have symbols.
//# only: thinweld !mixed
//# link: -rename_section __DATA __old __OTHER __new -rename_segment __OTHER __FINAL -sectcreate __BLOB __text blob.txt -add_empty_section __BLOB __none
//# stdout: 1 1 1 1 payload
//# inspect: llvm-otool -l
//# contains: sectname __new segname __FINAL
//# contains: sectname __none segname __BLOB
//# lacks: __boundary segname __TEXT
//# link: -sectcreate __BLOB __text blob.txt -rename_section __DATA __old __OTHER __new -segaddr __BLOB 110000000 -segprot __BLOB rw r -stack_size 1000000
//# stdout: 1 1 1 1 payload
//# inspect: llvm-otool -l
//# contains: segname __BLOB vmaddr 0x0000000110000000
//# contains: maxprot 0x00000003 initprot 0x00000001
//# contains: stacksize 16777216
//# link: -sectcreate __BLOB __text blob.txt -pagezero_size 10000 -dyld_env DYLD_LIBRARY_PATH=here -source_version 1.2.3.4.5
//# no-run
//# inspect: llvm-otool -l
//# contains: segname __TEXT vmaddr 0x0000000000010000
//# contains: name DYLD_LIBRARY_PATH=here
//# contains: version 1.2.3.4.5
//# link: -segaddr __DATA 100000000
//# error: __DATA overlaps
//# link: -segaddr __DATA 200000010
//# error: is not a multiple of the page size
//# bundle: plugin.bundle -stack_size 4000
//# error: -stack_size is only for an executable
#include <stdint.h>
#include <stdio.h>
extern char text_start __asm__("segment$start$__TEXT"), text_end __asm__("segment$end$__TEXT");
extern char other_start __asm__("segment$start$__OTHER"), other_end __asm__("segment$end$__OTHER");
extern char unused_start __asm__("segment$start$__UNUSED"), blob __asm__("section$start$__BLOB$__text");
extern char _mh_execute_header;
__attribute__((section("__DATA,__old"))) int moved = 1;
int main(void) {
  volatile uintptr_t at[] = {(uintptr_t)&text_start, (uintptr_t)&text_end, (uintptr_t)&other_start, (uintptr_t)&other_end};
  printf("%d %d %d %d %.7s\n", at[0] == (uintptr_t)&_mh_execute_header, at[1] > (uintptr_t)main && at[1] % 4096 == 0,
         at[2] == (uintptr_t)&moved && at[3] > at[2], (uintptr_t)&unused_start >= at[1], &blob);
}
//--- blob.txt
payload
