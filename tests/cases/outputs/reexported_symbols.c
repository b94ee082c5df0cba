// A library exports single symbols of another, under their own names or new ones.
//# only: thinweld !mixed
//# dylib: libbase.dylib base.o
//# dylib: libfront.dylib front.o libbase.dylib -reexported_symbols_list reexports.txt -alias_list aliases.txt
//# inspect: llvm-nm -m
//# contains: (indirect) external _renamed (for _second)
//# dylib: liblisted.dylib libbase.dylib -exported_symbol _third
//# link: libfront.dylib liblisted.dylib
//# stdout: 1 2 3 12 12 2
//# inspect: llvm-otool -L
//# lacks: libbase
#include <stdio.h>
int first(void), renamed(void), third(void), front(void), front_alias(void);
int a_name_that_is_long_enough(void);
int main(void) { printf("%d %d %d %d %d %d\n", first(), renamed(), third(), front(), front_alias(), a_name_that_is_long_enough()); }
//--- base.c
int first(void) { return 1; }
int second(void) { return 2; }
int third(void) { return 3; }
int long_name(void) __asm__("_a123456789b123456789c123456789d123456789e123456789f123456789g123456789h123456789i123456789j123456789k123456789l123456789m123456789");
int long_name(void) { return 2; }
//--- front.c
int renamed(void);
int front(void) { return 10 + renamed(); }
//--- reexports.txt
_first
//--- aliases.txt
_second _renamed  # from the other library
_front	_front_alias
_a123456789b123456789c123456789d123456789e123456789f123456789g123456789h123456789i123456789j123456789k123456789l123456789m123456789 _a_name_that_is_long_enough
