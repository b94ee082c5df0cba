// Swift's metadata survives stripping by its section, holds distances, also to GOT slots, and has entries inside it.
//# link: -dead_strip -order_file order.txt
//# stdout: 11 22 1 1
//# symbol: _witness_of_live
//# no-symbol: _witness_of_dead
//# no-symbol: _dead
//# symbol: _marked
#include <mach-o/getsect.h>
extern const struct mach_header_64 _mh_execute_header;
#include <stdio.h>
extern const int entry[], indirect;
static const void *relative(const int *field) { return (const char *)field + *field; }
int main(void) {
  unsigned long size;
  const int *types = (int *)getsectiondata(&_mh_execute_header, "__TEXT", "__swift5_types", &size);
  const int *volatile record = entry;
  printf("%d %d %d %d\n", record[-1], record[0], relative(types) == entry, *(void **)relative(&indirect) == puts);
}
//--- order.txt
_entry
//--- records.s
  .section __TEXT,__const
  .p2align 2
_dead: .long 0
_full: .long 11
  .globl _entry
  .alt_entry _entry
_entry: .long 22
  .no_dead_strip _marked
_marked: .long 0
  .section __TEXT,__swift5_types,regular,no_dead_strip
  .p2align 2
l_type: .long _entry - l_type
  .section __DATA,__witnesses,regular,live_support
  .p2align 3
_witness_of_live: .quad _entry
_witness_of_dead: .quad _dead
  .subsections_via_symbols
//--- indirect.ll
declare i32 @puts(ptr)
@got.puts = private unnamed_addr constant ptr @puts
@indirect = constant i32 trunc (i64 sub (i64 ptrtoint (ptr @got.puts to i64), i64 ptrtoint (ptr @indirect to i64)) to i32)
