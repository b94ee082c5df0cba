#!/bin/sh
# run.sh FOLDER [RUNNER]: runs the programs that THINWELD_EXPORT has kept, and compares their output and status.
set -u
runner=${2:-env}
find "$1" -name expected.txt | sort | {
  count=0 failures=0
  while IFS= read -r expected; do
    folder=${expected%/*}
    (cd "$folder" && . ./arguments.sh && "$runner" ./program "$@"; echo "exit status $?") \
      < /dev/null > "$folder/actual.txt" 2> "$folder/errors.txt"
    count=$((count + 1))
    if ! diff -u "$expected" "$folder/actual.txt"; then
      cat "$folder/errors.txt"
      failures=$((failures + 1))
    fi
  done
  echo "$failures of $count programs differ"
  [ "$count" -gt 0 ] && [ "$failures" -eq 0 ]
}
