// A folded function has no stab, which would overlap that of the one that stays, unless that is asked for.
//# only: native chained
//# compile: -g
//# link: --icf=all
//# inspect: llvm-nm -ap
//# contains: FUN _first
//# lacks: FUN _second
//# link: --icf=all --keep-icf-stabs
//# inspect: llvm-nm -ap
//# contains: FUN _second
int first(int), second(int);
int main(int count, char **words) { return first(count) - second(count); }
//--- first.c
int first(int value) { return 3 * value; }
//--- second.c
int second(int value) { return 3 * value; }
