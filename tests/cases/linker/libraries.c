// Symbols come through re-exports and rpaths; a library or rpath may be given twice.
//# dylib: libinner.dylib inner.o -install_name @rpath/libinner.dylib -exported_symbols_list exports.txt
//# no-symbol: T _secret
//# dylib: libouter.dylib outer.o libinner.dylib -reexport_library libinner.dylib -rpath @loader_path
//# link: @arguments.txt -rpath @executable_path -rpath @executable_path
//# stdout: 1 2
//# inspect: llvm-objdump --macho --dylibs-used
//# lacks: libinner
#include <stdio.h>
int inner(void), outer(void);
int main(void) { printf("%d %d\n", inner(), outer()); }
//--- inner.c
int secret(void) { return 1; }
int inner(void) { return secret(); }
//--- outer.c
int outer(void) { return 2; }
//--- exports.txt
# The interface.
_inn*
//--- arguments.txt
"-L." -filelist 'files.txt'
//--- files.txt
libouter.dylib
