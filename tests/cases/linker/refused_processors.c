// Processors that are not supported are refused by name, on the command line and in an object.
//# only: arm64 native thinweld
//# link: -arch arm64e
//# error: linking for arm64e is not supported
//# link: -arch arm64_32
//# error: linking for arm64_32 is not supported
//# link: -arch armv7
//# error: linking for armv7 is not supported
//# link: -arch i386
//# error: linking for i386 is not supported
//# link: signed.o
//# error: signed.o: built for arm64e, which is not supported
//# link: -no_pie
//# warning: -no_pie is ignored on arm64
int main(void) { return 0; }
//--- signed.c --target=arm64e-apple-macos13
int other(void) { return 1; }
