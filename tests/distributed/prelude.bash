# Read by bash before each script, which `cargo xtask distributed` starts in an empty folder.
unset BASH_ENV
set -Eeuo pipefail
trap 'echo "${BASH_SOURCE[0]}:$LINENO (from line ${BASH_LINENO[*]}) failed: $BASH_COMMAND" >&2' ERR
export LC_ALL=C
"$BIN/thinweld" --install-links links
PATH=$PWD/links:$BIN:/usr/lib/llvm-22/bin:$PATH

TARGET=(--target="$ARCH-apple-macos13.0" -isysroot "$SDK")
SYSTEM=(-arch "$ARCH" -platform_version macos 13.0 26.4 -syslibroot "$SDK" -lSystem)

# compile OBJECT [FLAG...] < C source
compile() { mkdir -p "$(dirname "$1")"; "${CC:-clang-22}" "${TARGET[@]}" -O2 -flto=thin -c -x c - -o "$@"; }
link() { thinweld "${SYSTEM[@]}" "$@"; }
run() { timeout 120 "$RUNNER" "$@"; }

# same ACTUAL EXPECTED
same() { [[ $1 == "$2" ]] || { printf 'expected:\n%s\nbut got:\n%s\n' "$2" "$1" >&2; return 1; }; }
# holds FILE LINE...
holds() { same "$(cat "$1")" "$(printf '%s\n' "${@:2}")"; }
# fails MESSAGE COMMAND...
fails() {
  local status=0
  "${@:2}" 2> error.txt || status=$?
  [[ $status == 1 ]] && grep -qF -- "$1" error.txt || { echo "expected '$1', status $status:"; cat error.txt; return 1; } >&2
}

# Three modules whose program prints 42. `main.o` imports from `twice.o`, and nothing needs `unused.o`.
small_program() {
  compile "${1:-}main.o" <<< 'int twice(int), printf(const char *, ...); int main(void) { printf("%d\n", twice(21)); }'
  compile "${1:-}twice.o" <<< 'static int sum; __attribute__((noinline)) static int add(int x) { return sum += x; }
    int twice(int x) { add(x); return add(x); }'
  compile "${1:-}unused.o" <<< 'int missing(void); int unused(void) { return missing(); }'
}

# Starts BuildBox with an empty cache. SERVER is its address, and REMOTE the linker's options for it.
start_server() {
  # A socket's path may only be about a hundred bytes long.
  SERVER_FOLDER=$(mktemp -d)
  SERVER=unix:$SERVER_FOLDER/socket
  "$BUILDBOX/buildbox-casd" --bind="$SERVER" --buildbox-run="$BUILDBOX/buildbox-run" "$SERVER_FOLDER/cache" &>> server.log &
  SERVER_ID=$!
  trap stop_server EXIT
  until [[ -S $SERVER_FOLDER/socket ]]; do kill -0 $SERVER_ID; sleep 0.05; done
  DISTRIBUTE=(--thinlto-distributor=thinweld-lto --thinlto-distributor-arg={distribute,--summary})
  REMOTE=("${DISTRIBUTE[@]}" --thinlto-distributor-arg=--server="$SERVER")
}

stop_server() {
  { kill -KILL $SERVER_ID ${PROXY_ID:-}; wait $SERVER_ID; } 2> /dev/null || true
  trap - EXIT
  chmod -R u+w "$SERVER_FOLDER" 2> /dev/null || true
  rm -rf "$SERVER_FOLDER"
}
