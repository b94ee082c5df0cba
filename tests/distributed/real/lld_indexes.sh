# Our back end builds a real program from lld's indexes.
ld64.lld $LLD_LIBRARIES "${SYSTEM[@]}" objects/*.o -lc++ --thinlto-index-only
for module in objects/*.o; do thinweld-lto backend "$module" --index "$module.thinlto.bc" -o "$module.native"; done
link objects/*.native -dead_strip -lc++ -o program
same "$(run program "$SCALE")" "$CHECKSUM"
