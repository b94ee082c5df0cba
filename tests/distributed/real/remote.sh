# A real program links through BuildBox to the same bytes: from nothing, from the cache, and when the server dies.
count=$(ls objects | wc -l)
link_program() { link "$PWD"/objects/*.o -dead_strip -lc++ -o program "$@" 2> said.txt; }
link_program
same "$(run program "$SCALE")" "$CHECKSUM"
mv program expected

start_server
link_program "${REMOTE[@]}"
grep "0 cached, $count executed, 0 local" said.txt
cmp program expected
rm program
link_program "${REMOTE[@]}"
grep "$count cached, 0 executed, 0 local; 0 bytes uploaded" said.txt
cmp program expected
rm program
stop_server

start_server
link_program "${REMOTE[@]}" --thinlto-distributor-arg=--jobs=2 &
linker=$!
until (($(find . -name '*.native.o' | wc -l) >= count / 2)); do kill -0 $linker; sleep 0.01; done
stop_server
wait $linker
grep -E '0 cached, [1-9][0-9]* executed, [1-9][0-9]* local' said.txt
same "$(grep -c warning said.txt)" 1
cmp program expected
same "$(find . -name 'thinweld-jobs-*')" ""
