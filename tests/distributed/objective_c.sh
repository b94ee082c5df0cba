# Objective-C with ARC survives the three steps, from each compiler's bitcode and with no hand-off lost.
cp "$TESTS/cases/arc/reversed_string.mm" reverse.mm
target=--target=$ARCH-apple-macos13.0
for pair in 22:clang++-22 19:clang++-22 16:clang++-22 22:thinweld-lto 19:thinweld-lto 16:thinweld-lto; do
  compiler=clang++-${pair%:*}
  rm -f reverse.o* native-reverse.o a.out
  $compiler $target -flto=thin -fobjc-arc -O2 -isysroot "$SDK" reverse.mm -c
  $compiler $target -fuse-ld=thinweld -flto=thin reverse.o -Wl,-syslibroot,"$SDK" -Wl,--thinlto-index-only
  test ! -e a.out
  ${pair#*:} $target -c -x ir -O2 -fthinlto-index=reverse.o.thinlto.bc reverse.o -o native-reverse.o
  $compiler $target -fuse-ld=thinweld native-reverse.o -Wl,-syslibroot,"$SDK" -framework Foundation -lobjc
  THINWELD_ARC_REPORT=1 run a.out 2> printed.txt
  grep dcba printed.txt
  grep 'missed=0 alive=0' printed.txt
done

# Classes are found through their sections, of which a summary-only file says little.
for backend in clang++-22 thinweld-lto; do
  clang++-22 "${TARGET[@]}" -flto=thin -fobjc-arc -O2 reverse.mm -c -Xclang -fthin-link-bitcode=reverse.indexing.o
  link reverse.indexing.o --thinlto-index-only '--thinlto-object-suffix-replace=.indexing.o;.o'
  $backend $target -c -x ir -O2 -fthinlto-index=reverse.o.thinlto.bc reverse.o -o native-reverse.o
  link native-reverse.o -framework Foundation -lobjc -lc++
  run a.out 2>&1 | grep dcba
done
