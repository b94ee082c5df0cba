// A bundle binds to its loader, or leaves symbols to be looked up at run time.
//# link: -export_dynamic
//# bundle: bound.bundle plugin.o -bundle_loader program
//# inspect: llvm-nm -m
//# contains: _host (from executable)
//# bundle: loose.bundle plugin.o -undefined dynamic_lookup
//# inspect: llvm-nm -m
//# contains: _host (dynamically looked up)
int host(void) { return 0; }
int main(void) {}
//--- plugin.c
int host(void);
int plugin(void) { return host(); }
