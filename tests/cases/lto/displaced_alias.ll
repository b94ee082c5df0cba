; An alias keeps its own module's definition when another module takes over that definition's name.
; lld 22 loses `chosen`, which is named in two ways.
;# skip: lld
;# stdout: 1 2 22
@format = private constant [10 x i8] c"%d %d %d\0A\00"
@pair = global [2 x i32] [i32 11, i32 22]
@second = alias i32, getelementptr (i32, ptr @pair, i64 1)
@original = alias i32 (), ptr @value
declare i32 @printf(ptr, ...)

define weak i32 @value() {
  ret i32 1
}

define i32 @main() {
  %own = call i32 @original()
  %chosen = call i32 @"\01_chosen"()
  %inner = load i32, ptr @second
  call i32 (ptr, ...) @printf(ptr @format, i32 %own, i32 %chosen, i32 %inner)
  ret i32 0
}
declare i32 @"\01_chosen"()
;# skip: !bitcode
;--- strong.c
int value(void) { return 2; }
int chosen(void) { return value(); }
