# The back end makes the in-process link's objects, takes lld's indexes, and says what is wrong with its inputs.
small_program
for level in 0 2; do
  link main.o twice.o --lto-O$level -object_path_lto inside -o program
  link main.o twice.o --lto-O$level --thinlto-index-only
  thinweld-lto backend main.o --index main.o.thinlto.bc -o main.native.o
  cmp main.native.o inside/0.*
  printf '\xef\xbb\xbf-O3 -isysroot /nowhere\r\n-mllvm -x=y "-fthinlto-index=twice.o.thinlto.bc" \r\n' > arguments
  thinweld-lto @arguments -o twice.native.o -x ir -c ./twice.o -fno-lto
  cmp twice.native.o inside/1.*
done

# Objects from the two back ends fit together.
clang-22 "${TARGET[0]}" -O2 -c -x ir twice.o -fthinlto-index=twice.o.thinlto.bc -o twice.clang.o
link main.native.o twice.clang.o -o program
same "$(run program)" 42

backend() { thinweld-lto backend "$1" --index "${2:-$1.thinlto.bc}" -o failed.o; }
for linker in thinweld "ld64.lld $LLD_LIBRARIES"; do
  small_program
  $linker "${SYSTEM[@]}" main.o twice.o --start-lib unused.o --end-lib --thinlto-index-only
  for module in main twice unused; do thinweld-lto backend $module.o --index $module.o.thinlto.bc -o $module.native.o; done
  llvm-nm main.native.o | grep 'U _add.llvm.'
  link {main,twice,unused}.native.o -o program
  same "$(run program)" 42

  fails 'index of another module than unused.o' backend unused.o main.o.thinlto.bc
  fails 'twice.o: not a ThinLTO index' backend main.o twice.o
  fails 'cannot read absent' backend main.o absent
  head -c 100 main.o.thinlto.bc > cut.bc
  fails 'cut.bc: damaged' backend main.o cut.bc
  rm twice.o
  fails 'main.o imports from twice.o: cannot read twice.o' backend main.o
  compile twice.o <<< 'int twice(int x) { return x; }'
  fails 'main.o.thinlto.bc is stale: twice.o has changed' backend main.o
  fails 'twice.o.thinlto.bc is stale: twice.o has changed' backend twice.o
  test ! -e failed.o
done

# Bazel compiles a module that takes no part in the thin link like this.
thinweld-lto -c -fthinlto-index=/dev/null -o alone.o -x ir twice.o
llvm-nm alone.o | grep 'T _twice'
fails 'no output was given' thinweld-lto -c main.o
compile stood_for.o -Xclang -fthin-link-bitcode=summary.o <<< 'int main(void) { return 0; }'
fails 'summary.o: it holds only a summary' link summary.o -o program

# A job hands a module that we cannot compile to clang, unless the link forbids that.
small_program
compile twice.o <<< 'static int sum; __attribute__((noinline, preserve_none)) static int add(int x) { return sum += x; }
  __attribute__((noinline)) int twice(int x) { add(x); return add(x); }'
DISTRIBUTE=(--thinlto-distributor="$TESTS/distributed/local.py")
link main.o twice.o "${DISTRIBUTE[@]}" -o program 2> notes.txt
grep 'calling convention 21 is not supported, so clang compiled this module' notes.txt
same "$(run program)" 42
fails 'calling convention 21 is not supported' link main.o twice.o "${DISTRIBUTE[@]}" --lto-backend=native -o program
