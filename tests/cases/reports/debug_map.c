// The debug map leads dsymutil to each object's DWARF, for what is in the output only.
//# only: native chained
//# compile: -g -O0
//# archive: libparts.a part.o
//# link: libparts.a -dead_strip -oso_prefix . -add_ast_path Module.swiftmodule
//# inspect: llvm-nm -ap
//# contains: Module.swiftmodule
//# contains: 0001 OSO main.o
//# contains: 0001 OSO libparts.a(part.o)
//# contains: GSYM _counter
//# contains: STSYM _local
//# lacks: _unused
//# lacks: plain.o
//# link: libparts.a -dead_strip
//# tool: dsymutil --verify-dwarf=output --flat program -o linked.dwarf
//# link: libparts.a -S
//# inspect: llvm-nm -ap
//# lacks: OSO
//# inspect: llvm-dwarfdump --debug-info linked.dwarf
//# contains: DW_AT_name ("part")
//# contains: DW_AT_name ("counter")
//# contains: DW_AT_name ("tentative")
//# contains: DW_AT_name ("local")
//# lacks: DW_AT_name ("unused")
int part(void), plain(void), counter;
int main(void) { return part() + plain() + counter; }
//--- part.c -gdwarf-5 -fcommon
static int local;
int tentative;
int unused(void) { return 1; }
int part(void) { return local++ + tentative; }
//--- plain.c -g0
int plain(void) { return 0; }
