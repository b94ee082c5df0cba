; AddressSanitizer finds the latest `alloca` from the stack pointer, even with outgoing arguments between the two.
;# stdout: 0 1 2 3 4 5 6 7 8
@format = private constant [29 x i8] c"%ld %d %d %d %d %d %d %d %d\0A\00"
declare i32 @printf(ptr, ...)

define i32 @main(i32 %count) {
  %area = alloca [32 x i8], i32 %count, align 16
  %bottom = call ptr @llvm.stacksave()
  %offset = call i64 @llvm.get.dynamic.area.offset.i64()
  %found = getelementptr i8, ptr %bottom, i64 %offset
  %found_number = ptrtoint ptr %found to i64
  %area_number = ptrtoint ptr %area to i64
  %error = sub i64 %found_number, %area_number
  call i32 (ptr, ...) @printf(ptr @format, i64 %error, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8)
  ret i32 0
}
