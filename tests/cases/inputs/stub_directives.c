// Stubs of versions 1 and 2 read, and $ld$ symbols apply at their deployment version, in stubs and in real dylibs.
//# only: thinweld native chained
//# dylib: libreal.dylib real.o
//# link: one.tbd two.tbd libreal.dylib
//# no-run
//# inspect: llvm-nm -m
//# contains: _OBJC_CLASS_$_Old (from libone)
//# contains: _OBJC_IVAR_$_Old._field (from libone)
//# contains: _added (from libone)
//# contains: _hidden (from libthen)
//# contains: weak external _guarded (from libthen)
//# contains: _real (from libformer)
//# inspect: llvm-otool -L
//# contains: libthen.dylib (compatibility version 0.5.0, current version 1800.255.7)
//# link: one.tbd two.tbd libreal.dylib -platform_version macos 14.0 26.4
//# error: undefined symbol: _added
//# link: one.tbd two.tbd bare.tbd
//# no-run
//# link: phone.tbd
//# error: phone.tbd: the text stub has nothing for
//# link: future.tbd
//# error: future.tbd: text stub version 9 is not supported
extern char class __asm__("_OBJC_CLASS_$_Old"), field __asm__("_OBJC_IVAR_$_Old._field"), added, hidden, guarded, real;
int main(void) { return class + field + added + hidden + guarded + real; }
//--- real.c
char real, directive __asm__("$ld$previous$/usr/lib/libformer.dylib$$1$10.0$13.5$$");
//--- one.tbd
---
archs: [ i386, x86_64, arm64 ]
platform: macosx
install-name: /usr/lib/libone.dylib
exports:
  - archs: [ x86_64, arm64 ]
    symbols: [ _hidden, '$ld$hide$os13.0$_hidden', '$ld$add$os13.0$_added', '$ld$novel$os13.0$_x' ]
    objc-classes: [ _Old ]
    objc-ivars: [ _Old._field ]
...
//--- two.tbd
--- !tapi-tbd-v2
archs: [ x86_64, arm64, riscv64 ]
uuids: [ 'x86_64: 00000000-0000-0000-0000-000000000000' ]
platform: zippered
install-name: /usr/lib/libtwo.dylib
current-version: 1800.300.7.1
exports:
  - archs: [ x86_64, arm64 ]
    re-exports: [ /usr/lib/system/libelsewhere.dylib ]
    symbols: [ _hidden, _guarded, '$ld$weak$os13.0$_guarded', '$ld$install_name$os13.0$/usr/lib/libthen.dylib',
               '$ld$compatibility_version$os13.0$0.5' ]
--- !tapi-tbd
tbd-version: 4
targets: [ riscv64-novelos ]
install-name: /usr/lib/system/libelsewhere.dylib
...
//--- bare.tbd
--- !tapi-tbd
tbd-version: 4
targets: [ x86_64, arm64 ]
install-name: /usr/lib/libbare.dylib
exports:
  - targets: [ x86_64, arm64 ]
    symbols: [ _real ]
...
//--- phone.tbd
--- !tapi-tbd-v3
archs: [ x86_64, arm64 ]
platform: ios
install-name: /usr/lib/libphone.dylib
...
//--- future.tbd
{"tapi_tbd_version": 9}
