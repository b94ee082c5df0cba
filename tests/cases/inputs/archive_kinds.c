// Thin archives, and archives without an index, give their members as they are needed.
//# only: thinweld
//# tool: llvm-ar rcsT libthin.a parts/first.o unused.o
//# tool: llvm-ar --format=darwin rcS libbare.a second.o unused.o notes.txt
//# tool: llvm-ar --format=gnu rcs libgnu.a odd.txt third.o
//# tool: llvm-ar --format=darwin rcs libempty.a
//# link: libthin.a libbare.a libgnu.a libempty.a
//# exit: 7
//# no-symbol: _unused
int first(void), second(void), third(void);
int main(void) { return first() + second() + third(); }
//--- parts/first.c
int first(void) { return 1; }
//--- second.c
int second(void) { return 2; }
//--- third.c
int third(void) { return 4; }
//--- unused.c
int unused(void) { return 0; }
//--- notes.txt
Not an object.
//--- odd.txt
Leaves the next member off an 8-byte boundary.
