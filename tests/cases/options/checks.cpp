// Options that turn a property of the link into a warning or an error.
//# only: thinweld native chained
//# dylib: libspare.dylib spare.o
//# dylib: libsafe.dylib spare.o -application_extension
//# link: libspare.dylib -warn_unused_dylibs
//# warning: libspare.dylib is linked, but none of its symbols is used
//# link: libspare.dylib -application_extension
//# warning: libspare.dylib is not marked as safe for app extensions
//# link: -lSystem -warn_duplicate_libraries
//# warning: -lSystem is named more than once
//# link: -no_inits
//# error: main.o has an initializer
//# link: -no_weak_exports
//# error: exported weak symbol: _replaceable
//# link: -warn_weak_exports -fatal_warnings
//# error: exported weak symbol: _replaceable
//# link: -weak-lSystem -no_weak_imports
//# error: weakly imported symbol: _getpid
//# link: -exported_symbol _hidden
//# warning: cannot export hidden symbol: _hidden
//# link: -platform_version macos 12.0 26.4
//# warning: main.o: built for macos 13.0.0, but the link is for 12.0.0
//# link: -u _one -u _two -u _three --error-limit=1
//# error: and 2 more undefined symbols
#include <unistd.h>
__attribute__((weak)) int replaceable = getpid();
__attribute__((visibility("hidden"))) int hidden;
int main() {}
//--- spare.c
int spare;
