# A real program builds with Buck2's or Bazel's command lines, each job in a folder with only its declared inputs.
style=$1 compiler=clang++-$2 backend=$3
drive() { $compiler "${TARGET[@]}" -fuse-ld=thinweld -Wl,-dead_strip "$@"; }
drivers=(objects/*_driver.o)
library=($(ls objects/*.o | grep -v _driver.o))

# isolated OUTPUT INPUT... -- COMMAND...
isolated() {
  local output=$1 inputs=()
  while shift && [[ $1 != -- ]]; do inputs+=("$1"); done
  mkdir -p "job/$(dirname "$output")"
  cp --link --parents "${inputs[@]}" job
  (cd job && "${@:2}")
  cp -r "job/$output" "$(dirname "$output")"
  rm -r job
}

if [[ $style == buck2 ]]; then
  inputs=("${drivers[@]}" -Wl,--start-lib "${library[@]}" -Wl,--end-lib)
  isolated out objects/*.o -- drive "${inputs[@]}" -o out/indexing-output -Wl,--thinlto-index-only=out/index \
    -Wl,--thinlto-emit-imports-files -Wl,--thinlto-full-index '-Wl,--thinlto-prefix-replace=;out/'
  echo "-O2 ${TARGET[0]}" > shared.args
  while read -r path; do
    module=${path#out/}
    isolated "$path.opt.o" shared.args "$module" "$path.thinlto.bc" $(cat "$path.imports") -- $backend @shared.args \
      -o "$path.opt.o" -x ir -c "$module" -fthinlto-index="$path.thinlto.bc" -fno-lto -Werror=unused-command-line-argument
  done < out/index
  sed '/^out\//s/$/.opt.o/' out/index.full > final.list
  drive -Wl,-filelist,final.list -o program
  if [[ $backend == thinweld-lto ]]; then
    drive "${inputs[@]}" -Wl,-object_path_lto,inside -o direct
    number=0
    while read -r object; do cmp "$object" inside/$((number++)).*; done < final.list
  fi
else
  # Bazel has the compiler write each summary beside its module, and the thin link sees only those.
  for module in objects/*.o; do
    $compiler "${TARGET[0]}" -O0 -flto=thin -Xclang -fthin-link-bitcode="${module%.o}.indexing.o" \
      -c -x ir "$module" -o rewritten.o
    mv rewritten.o "$module"
  done
  isolated program.lto objects/*.indexing.o -- drive "${drivers[@]/%.o/.indexing.o}" \
    -Wl,--start-lib "${library[@]/%.o/.indexing.o}" -Wl,--end-lib -flto=thin -o program \
    -Wl,--thinlto-index-only=program.lto/final.params -Wl,--thinlto-emit-imports-files \
    '-Wl,--thinlto-prefix-replace=;program.lto/;program.lto-obj/' '-Wl,--thinlto-object-suffix-replace=.indexing.o;.o' \
    -Wl,--lto-obj-path=program.lto/merged.o
  mkdir -p program.lto-obj/objects
  for module in "${drivers[@]}" "${library[@]}"; do
    isolated "program.lto-obj/$module" "$module" "program.lto/$module.thinlto.bc" $(cat "program.lto/$module.imports") -- \
      $backend "${TARGET[0]}" -O2 -c -fthinlto-index="program.lto/$module.thinlto.bc" -o "program.lto-obj/$module" -x ir "$module"
  done
  drive -Wl,@program.lto/final.params program.lto/merged.o -o program
fi
grep -rq . --include='*.imports' .
same "$(run program "$SCALE")" "$CHECKSUM"
