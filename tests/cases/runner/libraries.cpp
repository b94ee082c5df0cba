// The runner follows @rpath and re-exports, coalesces weak definitions, and loads a bundle that calls its host.
//# dylib: libinner.dylib inner.o
//# dylib: libouter.dylib outer.o -reexport_library libinner.dylib -install_name @rpath/libouter.dylib
//# bundle: plugin.bundle plugin.o -undefined dynamic_lookup
//# link: libouter.dylib -rpath @executable_path -export_dynamic
#include "check.h"
#include "ticket.h"
#include <dlfcn.h>

int inner(), outer();
int host_value() { return 40; }

int main() {
  CHECK(ticket() == 1 && inner() == 2 && outer() == 3 && ticket() == 4);
  auto entry = (int (*)())dlsym(dlopen("plugin.bundle", RTLD_NOW), "entry");
  CHECK(entry && entry() == 42 && !dlopen("absent.bundle", RTLD_NOW));
}
//--- inner.cpp
#include "ticket.h"
int inner() { return ticket(); }
//--- outer.cpp
#include "ticket.h"
int outer() { return ticket(); }
//--- plugin.cpp
int host_value();
extern "C" int entry() { return host_value() + 2; }
//--- ticket.h
inline int ticket() {
  static int count;
  return ++count;
}
