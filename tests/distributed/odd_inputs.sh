# Archive members, modules without a summary and weak definitions reach the final link as the thin link chose them.
small_program

# final_link BACKEND: compiles what `index` lists, and links what `index.full` lists.
final_link() {
  while read -r path; do
    # Each module's object takes the place that the lists give it.
    module=$([[ -e $path ]] && echo "$path" || echo "${path#out/}")
    $1 "${TARGET[0]}" -O2 -c -x ir "$module" -fthinlto-index="$path.thinlto.bc" -o "$path.native"
  done < out/index
  while read -r path; do [[ -e $path.native ]] && echo "$path.native" || echo "$path"; done < out/index.full > objects
  link -filelist objects -o program
}
index() { rm -rf out; link "$@" --thinlto-index-only=out/index --thinlto-full-index '--thinlto-prefix-replace=;out/'; }

# Members with one name, bitcode and native, become files. An archive with no bitcode stays whole.
compile a/part.o <<< 'int b(void), c(void), d(void); int twice(int x) { return x + b() + c() + d(); }'
compile b/part.o <<< 'int b(void) { return 1; }'
compile c/part.o -fno-lto <<< 'int c(void) { return 20; }'
compile d.o -fno-lto <<< 'int d(void) { return 0; }'
llvm-ar qc libparts.a {a,b,c}/part.o unused.o
llvm-ar qc libnative.a d.o
for backend in clang-22 thinweld-lto; do
  index main.o libparts.a libnative.a
  same "$(sed 's|/[0-9]*-\([0-9]\)-|/\1-|' out/index.full | xargs)" "out/main.o $(echo out/libparts.a.members/{0,1,2}-part.o) libnative.a"
  final_link $backend
  same "$(run program)" 42
done

# A slice of a fat file does too.
llvm-lipo -create twice.o -output fat.o
index main.o fat.o
final_link clang-22
same "$(run program)" 42

# Without a summary a module gets an empty index, and is compiled with its like into one object.
compile full.o -flto=full <<< 'int other(void), thin(void); static int part = 11; int *at = &part; int shared __attribute__((common));
  __attribute__((weak)) int chosen(void) { return 99; } int twice(int x) { return x + *at + other() + thin() + chosen() + shared; }'
compile bare.o -fno-lto -emit-llvm <<< 'static int part = 7; int *to = &part; long shared __attribute__((common)); int other(void) { return *to; }'
compile thin.o <<< 'int thin(void) { return 1; } int chosen(void) { return 2; }'
for backend in clang-22 thinweld-lto; do
  index main.o full.o bare.o thin.o
  holds out/full.o.thinlto.bc
  holds out/bare.o.thinlto.bc
  holds out/index.full out/main.o out/index.lto.o out/thin.o
  $backend "${TARGET[0]}" -c -x ir full.o -fthinlto-index=out/full.o.thinlto.bc -o nothing.o
  same "$(llvm-nm --quiet --extern-only nothing.o)" ""
  final_link $backend
  same "$(run program)" 42
  index main.o full.o bare.o thin.o --lto-obj-path=out/regular.o
  holds out/index out/main.o out/thin.o
  holds out/index.full out/main.o out/regular.o out/thin.o
  final_link $backend
  same "$(run program)" 42
done
for option in --lto-backend=clang --thinlto-distributor="$TESTS/distributed/local.py"; do
  link main.o full.o bare.o thin.o "$option" -o program
  same "$(run program)" 42
done

# A lazy native object has a weak definition that lost to a later one.
compile lazy.o -fno-lto <<< '__attribute__((weak)) int value(void) { return 0; } int needed(int x) { return x; }'
compile plain.o -fno-lto <<< '__attribute__((weak)) int value(void) { return 21; }'
compile user.o <<< 'int value(void), needed(int); int twice(int x) { return needed(x) + value(); }'
link main.o user.o --start-lib lazy.o --end-lib plain.o -o direct
index main.o user.o --start-lib lazy.o --end-lib plain.o
final_link thinweld-lto
same "$(run program)" "$(run direct)"

# Auto-link options travel in the objects.
llvm-ar qc libtwice.a d.o
compile asks.o -Xclang --linker-option=-ltwice <<< 'int d(void); int twice(int x) { return 2 * x + d(); }'
index main.o asks.o -L.
thinweld-lto backend main.o --index out/main.o.thinlto.bc -o out/main.o.native
thinweld-lto backend asks.o --index out/asks.o.thinlto.bc -o out/asks.o.native
link out/{main,asks}.o.native -L. -o program
same "$(run program)" 42
