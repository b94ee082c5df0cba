# Jobs follow LLVM's protocol, what comes back is checked, and no temporary file stays.
small_program
llvm-ar qc libtwice.a twice.o unused.o
mkdir out
local=--thinlto-distributor=$TESTS/distributed/local.py
link main.o libtwice.a -o out/program
cp out/program expected

link main.o libtwice.a -o out/program "$local"
cmp out/program expected
for options in "$local --thinlto-remote-compiler=clang-22" "$local --lto-backend=clang" --lto-backend=clang; do
  link main.o libtwice.a -o out/program $options --thinlto-remote-compiler-arg=-O1
  same "$(run out/program)" 42
  cmp -s out/program expected && false
done

cat > inspect.py <<'END'
import json, os, sys
assert sys.argv[1:3] == ["first", "second word"]
description = json.load(open(sys.argv[3]))
common, (main, member) = description["common"], description["jobs"]
assert common["linker_output"] == "out/program" and common["args"][0] == "cc" and "-g0" in common["args"]
assert main["inputs"][0] == "main.o" and main["inputs"][2:] == member["inputs"][:1]
for job in main, member:
    assert all(map(os.path.isfile, job["inputs"]))
    assert "-fthinlto-index=" + job["inputs"][1] in job["args"] and job["outputs"][0] in job["args"]
sys.exit(7)
END
fails 'python3 failed (exit status: 7)' link main.o libtwice.a -o out/program --thinlto-distributor=python3 \
  --thinlto-distributor-arg={inspect.py,first,'second word'} --thinlto-remote-compiler=cc --thinlto-remote-compiler-arg=-g0

cp expected out/program
broken() { link main.o libtwice.a -o out/program "$@"; }
fails 'cannot start the distributor absent' broken --thinlto-distributor=absent
fails 'main.o: compiled by' broken --thinlto-distributor=true
grep 'no object came back' error.txt
fails 'false failed on' broken --lto-backend=clang --thinlto-remote-compiler=false
cat > copier <<'END'
#!/bin/sh
until [ "$1" = -o ]; do shift; done
cp "$REPLY_FILE" "$2"
END
chmod +x copier
compile other.o -fno-lto <<< 'int other;'
REPLY_FILE=main.o fails 'is not a Mach-O object' broken "$local" --thinlto-remote-compiler=./copier
REPLY_FILE=other.o fails 'does not define _main' broken "$local" --thinlto-remote-compiler=./copier
REPLY_FILE=/dev/null fails 'the object is empty' broken "$local" --thinlto-remote-compiler=./copier
# clang 16 cannot read an index in the version of clang 19, and exits with 0.
CC=clang-19 small_program old/
fails 'the object is empty' link old/{main,twice}.o -o out/program --lto-backend=clang --thinlto-remote-compiler=clang-16
# The distributor interrupts the linker and itself, as Ctrl-C would.
printf '#!/bin/sh\nkill -INT $PPID $$\n' > interrupter
chmod +x interrupter
status=0
broken --thinlto-distributor=./interrupter || status=$?
same $status 130
cmp out/program expected
same "$(ls -A out)" program
