// Each kind of variable lands in the section that a native build gives it.
//# link: -export_dynamic
//# stdout: 1 2 0 3 4 5 text
//# inspect: llvm-nm -m
//# contains: (__DATA,__data) external _filled
//# contains: (__DATA,__common) external _zeros
//# contains: (__TEXT,__const) external _table
//# contains: (__DATA_CONST,__const) external _pointer
//# contains: (__DATA,__thread_vars) external _per_thread
//# contains: (__DATA,__mine) non-external
#include <stdio.h>
int filled = 1, zeros[100];
const int table[5] = {2};
const char *const pointer = "text";
_Thread_local int per_thread = 3, unset;
__attribute__((used, section("__DATA,__mine"))) static int kept = 4;
__attribute__((common)) int shared[2];
void fill(void);
extern int first_of_mine __asm("section$start$__DATA$__mine");
int main(void) {
    fill();
    printf("%d %d %d %d %d %d %s\n", filled, table[0], zeros[0] + unset, per_thread, first_of_mine, shared[1], pointer);
}
//--- larger.c
__attribute__((common)) int shared[4096];
void fill(void) {
    for (int index = 0; index < 4096; index++) shared[index] = 5;
}
