// Stubs of versions 3 to 5 read, with unknown targets skipped and $ld$previous$ honoured.
//# only: thinweld native chained
//# link: three.tbd four.tbd five.tbd
//# no-run
//# inspect: llvm-nm -m
//# contains: _three (from libthree)
//# contains: _four (from libfour)
//# contains: _moved (from libearlier)
//# contains: _five (from libfive)
int three(void), four(void), moved(void), five(void);
int main(void) { return three() + four() + moved() + five(); }
//--- three.tbd
--- !tapi-tbd-v3
archs: [ x86_64, arm64 ]
platform: macosx
install-name: /usr/lib/libthree.dylib
exports:
  - archs: [ x86_64, arm64 ]
    symbols: [ _three ]
...
//--- four.tbd
--- !tapi-tbd
tbd-version: 4
targets: [ arm64e.x1-macos, x86_64-macos, arm64e-macos ]
install-name: '/usr/lib/libfour.dylib'
reexported-libraries:
  - targets: [ x86_64-macos, arm64e-macos ]
    libraries: [ '/usr/lib/system/libpart.dylib' ]
exports:
  - targets: [ x86_64-macos, arm64e-macos ]
    symbols: [ _moved,
               '$ld$previous$/usr/lib/libearlier.dylib$$1$12.0$14.0$_moved$' ]
--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos, arm64e-macos ]
install-name: '/usr/lib/system/libpart.dylib'
exports:
  - targets: [ x86_64-macos, arm64e-macos ]
    symbols: [ _four ]
...
//--- five.tbd
{"tapi_tbd_version": 5, "main_library": {
  "target_info": [{"target": "x86_64-macos"}, {"target": "arm64-macos"}],
  "install_names": [{"name": "/usr/lib/libfive.dylib"}],
  "exported_symbols": [{"text": {"global": ["_five"]}}]}}
