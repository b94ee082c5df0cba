// A framework may be a dylib or an archive, and may have variants.
//# only: native chained
//# dylib: Frameworks/Shared.framework/Shared shared.o
//# dylib: Frameworks/Shared.framework/Shared_debug debug.o
//# archive: Frameworks/Static.framework/Static static.o
//# link: -F Frameworks -framework Shared -framework Static
//# exit: 11
//# link[thinweld]: -FFrameworks -weak_framework Shared,_debug -framework Static,_missing
//# exit[thinweld]: 12
//# link: -FFrameworks -framework Absent
//# error: Absent
int shared(void), fixed(void);
int main(void) { return shared() + fixed(); }
//--- shared.c
int shared(void) { return 1; }
//--- debug.c
int shared(void) { return 2; }
//--- static.c
int fixed(void) { return 10; }
//--- Frameworks/Shared.framework/Info.plist
//--- Frameworks/Static.framework/Info.plist
