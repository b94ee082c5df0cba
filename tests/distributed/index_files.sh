# Every bitcode input gets its files, where the options say, and the lists lead to the same program.
small_program in/
compile in/native.o -fno-lto <<< 'int native;'

# Buck2's options. An unused lazy module is marked, and compiles to nothing with either back end.
link in/native.o --start-lib in/unused.o in/twice.o --end-lib in/main.o -o program \
  --thinlto-index-only=out/index --thinlto-emit-imports-files --thinlto-full-index '--thinlto-prefix-replace=;out/'
test ! -e program
holds out/index out/in/twice.o out/in/main.o
holds out/index.full in/native.o out/in/twice.o out/in/main.o
holds out/in/main.o.imports in/twice.o
holds out/in/unused.o.imports
same "$(find in out -name '*.thinlto.bc' | sort | xargs)" "$(echo out/in/{main,twice,unused}.o.thinlto.bc)"
for backend in clang-22 thinweld-lto; do
  $backend "${TARGET[0]}" -c -x ir in/unused.o -fthinlto-index=out/in/unused.o.thinlto.bc -o skipped.o
  same "$(llvm-nm --quiet --extern-only skipped.o)" ""
done

# The ELF spellings, with a third prefix for the list, give the same indexes.
link in/native.o --start-lib in/unused.o in/twice.o --end-lib in/main.o -plugin-opt thinlto-index-only=list \
  -plugin-opt=thinlto-emit-imports-files -plugin-opt 'thinlto-prefix-replace=in/;elf/a/;objects/' -plugin-opt obj-path=none.o
holds list objects/twice.o objects/main.o
cmp elf/a/main.o.thinlto.bc out/in/main.o.thinlto.bc
same "$(llvm-nm --quiet none.o)" ""

# A file that is given both lazily and plainly keeps its real index, whichever comes first.
link --start-lib in/twice.o --end-lib in/twice.o in/main.o --start-lib in/main.o --end-lib -all_load \
  --thinlto-index-only '--thinlto-prefix-replace=in;both'
cmp both/twice.o.thinlto.bc out/in/twice.o.thinlto.bc
cmp both/main.o.thinlto.bc out/in/main.o.thinlto.bc

# Indexes beside an ordinary link; and the lists with no bitcode at all.
link in/main.o in/twice.o --thinlto-emit-index-files -o program
same "$(run program)" 42
cmp in/main.o.thinlto.bc out/in/main.o.thinlto.bc
link -dylib in/native.o --thinlto-index-only=list --thinlto-full-index --lto-obj-path=empty.o
holds list
holds list.full in/native.o
cmp empty.o none.o

# An index is in its own compiler's version, and that compiler follows it.
for pair in 16:9 19:10 22:12; do
  CC=clang-${pair%:*} small_program
  link main.o twice.o --thinlto-index-only
  llvm-bcanalyzer -dump main.o.thinlto.bc | grep "<VERSION op0=${pair#*:}/>"
  for module in main twice; do
    clang-${pair%:*} "${TARGET[0]}" -O2 -c -x ir $module.o -fthinlto-index=$module.o.thinlto.bc -o $module.native.o
  done
  llvm-nm main.native.o | grep 'U _add.llvm.'
  link main.native.o twice.native.o -o program
  same "$(run program)" 42
done

fails 'no --end-lib' link main.o --start-lib twice.o
fails 'cannot be nested' link --start-lib --start-lib
fails 'is not OLD;NEW' link main.o --thinlto-prefix-replace=out
fails 'needs --thinlto-index-only=FILE' link main.o --thinlto-index-only --thinlto-full-index
fails 'cannot be merged' link main.o -mllvm -premerger-output-map=map.json
fails 'cannot write main.o/main.o.thinlto.bc' link main.o --thinlto-index-only '--thinlto-prefix-replace=;main.o/'
