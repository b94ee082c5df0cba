// Undefined and duplicate symbols are demangled, and say where they come from.
//# only: thinweld
//# link: one.o
//# link: empty.o
//# error: undefined symbol: space::needed(int)
//# error: referenced by _main in main.o
//# link: one.o two.o
//# error: duplicate symbol: space::needed(int)
//# error: defined in one.o
//# error: defined in two.o
namespace space { int needed(int); }
int main() { return space::needed(0); }
//--- one.cpp
namespace space { int needed(int value) { return value; } }
//--- two.cpp
namespace space { int needed(int value) { return value; } }
//--- empty.cpp
