// Statics of one name stay apart when the functions that use them are imported, with a summary or without.
// lld 22 crashes when `right.ll` is bitcode.
//# skip: backend-clang
//# skip: lld
//# stdout: 1 2 10 20 left right
#include <stdio.h>
int left(void), right(void);
const char *left_name(void), *right_name(void);
int main(void) {
    int a = left(), b = left(), c = right(), d = right();
    printf("%d %d %d %d %s %s\n", a, b, c, d, left_name(), right_name());
}
//--- left.c
static int count;
__attribute__((noinline)) static int step(void) { return ++count; }
int left(void) { return step(); }
const char *left_name(void) { return "left"; }
//--- right.ll
@count = internal global i32 0
@0 = private unnamed_addr constant [6 x i8] c"right\00"
define internal i32 @step() noinline {
  %old = load i32, ptr @count
  %new = add i32 %old, 10
  store i32 %new, ptr @count
  ret i32 %new
}
define i32 @right() {
  %value = call i32 @step()
  ret i32 %value
}
define ptr @right_name() {
  ret ptr @0
}
