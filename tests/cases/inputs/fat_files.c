// The slice for the link's processor is taken from a fat object, archive or dylib.
//# only: thinweld !mixed
//# dylib: libthin.dylib shared.o -install_name @executable_path/libthin.dylib
//# archive: libthin.a member.o
//# archive: libforeign.a foreign.o
//# tool: llvm-lipo -create foreign.o loose.o -output fat.o
//# tool: llvm-lipo -create libforeign.a libthin.a -output libfat.a
//# tool: llvm-lipo -create -fat64 libthin.dylib -output libfat.dylib
//# tool: llvm-lipo -create foreign.o -output lacking.o
//# link: fat.o libfat.a libfat.dylib
//# exit: 7
//# link: fat.o libfat.a libfat.dylib lacking.o
//# error: lacking.o: the fat file has no
int loose(void), member(void), shared(void);
int main(void) { return loose() + member() + shared(); }
//--- loose.c
int loose(void) { return 1; }
//--- member.c
int member(void) { return 2; }
//--- shared.c
int shared(void) { return 4; }
//--- foreign.c native --target=i386-apple-macos10.13
int foreign(void) { return 0; }
