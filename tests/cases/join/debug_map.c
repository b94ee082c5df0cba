// The debug map of a program names the objects that -r joined, since those hold the DWARF.
//# only: thinweld native
//# compile: -g
//# object: joined.o one.o two.o -add_ast_path parts.swiftmodule
//# link: joined.o
//# exit: 12
//# inspect: dsymutil --dump-debug-map
//# contains: /one.o'
//# contains: /two.o'
//# contains: sym: _one
//# contains: sym: _shared
//# contains: sym: _helper
//# lacks: joined.o
//# inspect: llvm-nm -a
//# contains: parts.swiftmodule
int one(void), two(void);
int main(void) { return one() + two(); }
//--- one.c
int shared = 5;
int one(void) { return shared; }
//--- two.c
static volatile int seven = 7;
__attribute__((noinline)) static int helper(void) { return seven; }
int two(void) { return helper(); }
//--- parts.swiftmodule
