// Without the compact table, exceptions find their way through __eh_frame.
// clang writes no FDEs for arm64 where a compact encoding will do.
//# only: thinweld native x86_64
//# compile: -femit-dwarf-unwind=always
//# link: -no_compact_unwind -dead_strip
//# exit: 7
//# inspect: llvm-otool -l
//# lacks: __unwind_info
//# contains: __eh_frame
__attribute__((noinline)) void fail() { throw 7; }
int main() {
  try { fail(); } catch (int status) { return status; }
}
