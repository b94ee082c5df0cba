; `getelementptr` works on vectors, and constant expressions work on lanes.
;# stdout: 21 41 20 1

declare i32 @printf(ptr, ...)
@format = constant [13 x i8] c"%d %d %d %d\0A\00"
@pairs = global [4 x { i32, i32 }] [{ i32, i32 } { i32 10, i32 11 }, { i32, i32 } { i32 20, i32 21 }, { i32, i32 } { i32 30, i32 31 }, { i32, i32 } { i32 40, i32 41 }]
@indices = global <2 x i32> <i32 1, i32 3>

define i32 @main() noinline optnone {
  %indices = load volatile <2 x i32>, ptr @indices
  %fields = getelementptr { i32, i32 }, ptr @pairs, <2 x i32> %indices, i32 1
  %before = getelementptr i32, <2 x ptr> %fields, i64 -1
  %first_address = extractelement <2 x ptr> %fields, i32 0
  %second_address = extractelement <2 x ptr> %fields, i32 1
  %third_address = extractelement <2 x ptr> %before, i32 0
  %first = load i32, ptr %first_address
  %second = load i32, ptr %second_address
  %third = load i32, ptr %third_address
  %low = trunc i64 ptrtoint (ptr @pairs to i64) to i32
  %same = icmp eq i32 %low, extractelement (<2 x i32> bitcast (i64 ptrtoint (ptr @pairs to i64) to <2 x i32>), i32 0)
  %flag = zext i1 %same to i32
  call i32 (ptr, ...) @printf(ptr @format, i32 %first, i32 %second, i32 %third, i32 %flag)
  ret i32 0
}
