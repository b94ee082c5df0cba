// A library that lists its clients is reached by others only through its umbrella, even from a public place.
//# only: thinweld native chained
//# dylib: libpart.dylib part.o -install_name /usr/lib/libpart.dylib -umbrella Whole -allowable_client friend
//# inspect: llvm-otool -l
//# contains: umbrella Whole
//# contains: client friend
//# dylib: libWhole.dylib -reexport_library libpart.dylib
//# link: libpart.dylib
//# error: the output is not among the clients that /usr/lib/libpart.dylib allows
//# link: libpart.dylib -client_name friend
//# no-run
//# link: libWhole.dylib
//# error: cannot find the re-exported /usr/lib/libpart.dylib
//# link: libWhole.dylib -dylib_file /usr/lib/libpart.dylib:libpart.dylib
//# no-run
//# inspect: llvm-nm -m
//# contains: _part (from libWhole)
//# link: -L. -add_linker_option -lpart -add_linker_option -lWhole -fatal_warnings
//# no-run
//# link: part.tbd
//# error: not among the clients
int part(void);
int main(void) { return part(); }
//--- part.c
int part(void) { return 0; }
//--- part.tbd
--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos, arm64-macos ]
install-name: /usr/lib/libpart.dylib
allowable-clients:
  - targets: [ x86_64-macos, arm64-macos ]
    clients: [ friend ]
...
