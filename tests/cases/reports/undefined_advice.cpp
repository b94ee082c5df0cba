// An undefined symbol comes with its user's source line, and with what may have been meant.
//# only: thinweld native chained
//# compile: -g
//# archive: libparts.a plain.o mangled.o
//# link: libparts.a -u _kept
//# error: referenced by _main in main.o, at main.cpp:6
//# error: libparts.a(plain.o) defines _plain in C; declare it extern "C"
//# error: libparts.a(mangled.o) defines mangled() in C++; define it extern "C"
//# error: did you mean overloaded(long), in libparts.a(mangled.o)?
//# error: did you mean _receive, in libparts.a(plain.o)?
//# error: did you mean _printf, in /usr/lib/system/libsystem_c.dylib?
//# error: libparts.a(plain.o) defines it, but as static
//# error: add -lobjc, which has it
//# error: add -framework Foundation, which has it
int plain(), overloaded(int);
extern "C" int mangled(), recieve(), printF(), secret(), objc_retain();
extern int string_class __asm__("_OBJC_CLASS_$_NSString");
int main() {
  return plain() +
         mangled() + overloaded(1) + recieve() + printF() + secret() + objc_retain() + string_class;
}
//--- plain.c -O0
static int secret(void) { return 0; }
int kept(void) { return secret(); }
int plain(void) { return 0; }
int receive(void) { return 0; }
//--- mangled.cpp
int mangled() { return 0; }
int overloaded(long) { return 0; }
