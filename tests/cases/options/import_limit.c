// -import-instr-limit decides whether a function of another module can be inlined.
//# skip: backend-clang
//# only: thinweld optimized chained
//# link: -dead_strip --print-stats
//# warning: imported functions: 1
//# link: -dead_strip --print-stats -mllvm -import-instr-limit=1
//# warning: imported functions: 0
int scale(int);
int main(int count, char **words) { return scale(count) - 10; }
//--- scale.c
int scale(int value) { return value * value + 9; }
