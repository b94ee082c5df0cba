// Swift's metadata is found by section. Its records stay whole through stripping, with their relative pointers.
//# link: -dead_strip
//# stdout: 5 11 1
//# symbol: _supporter
//# no-symbol: _dead_supporter
//# no-symbol: _dead
.section __TEXT,__const
.p2align 2
_record:
  .long 11
.alt_entry _descriptor
_descriptor:
  .long 5
_dead:
  .long 0
.section __TEXT,__swift5_types,regular,no_dead_strip
.p2align 2
l_type:
  .long _descriptor - l_type
.section __DATA,__support,regular,live_support
.p2align 3
_supporter:
  .quad _record
_dead_supporter:
  .quad _dead
.subsections_via_symbols
//--- reader.c
#include <stdio.h>
extern const int first __asm__("section$start$__TEXT$__swift5_types"), end __asm__("section$end$__TEXT$__swift5_types");
int main(void) {
  const int *volatile start = &first;
  const int *descriptor = (const int *)((const char *)start + *start);
  printf("%d %d %d\n", descriptor[0], descriptor[-1], (int)(&end - start));
}
