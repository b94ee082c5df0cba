// Bad options and files get an error that names the cause.
//# only: thinweld native chained
//# link:
//# link: -dead_stripp
//# error: unknown option '-dead_stripp'; did you mean '-dead_strip'?
//# link: -lmissing
//# error: library not found for -lmissing
//# link: notes.txt
//# error: notes.txt: not a Mach-O object
//# link: broken.tbd
//# error: broken.tbd: malformed text stub
//# link: --lto-O4
//# error: level '4'
//# link: @loop.txt
//# error: includes itself
int main(void) {}
//--- notes.txt
Not an object.
//--- loop.txt
@loop.txt
//--- broken.tbd
--- !tapi-tbd
targets: [ x86_64-macos,
