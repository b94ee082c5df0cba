; A required tail call passes on unnamed arguments and reordered structures, and `va_arg` finds what was passed.
; LLVM cannot reorder structures on arm64.
;# skip: arm64 native
;# skip: arm64 backend-clang
;# stdout: 1 2 3 4 5 6 7 8 9 1.5 2.5 end
;# stdout: 45 55 4 3

declare i32 @printf(ptr, ...)
declare void @llvm.va_start(ptr)
declare void @llvm.va_copy(ptr, ptr)
declare i32 @getpid()

@first = constant [38 x i8] c"?%d %d %d %d %d %d %d %d %d %g %g %s\0A\00"
@second = constant [15 x i8] c"%ld %g %ld %ld\00"
@end = constant [4 x i8] c"end\00"
@line = constant [2 x i8] c"\0A\00"

define i32 @skips_one(ptr %format, ...) noinline {
  call i32 @getpid()
  %rest = getelementptr i8, ptr %format, i64 1
  %count = musttail call i32 (ptr, ...) @printf(ptr %rest, ...)
  ret i32 %count
}

define { i64, double } @sums(i32 %count, ...) noinline {
entry:
  %original = alloca [3 x i64]
  %list = alloca [3 x i64]
  call void @llvm.va_start(ptr %original)
  call void @llvm.va_copy(ptr %list, ptr %original)
  br label %again
again:
  %left = phi i32 [ %count, %entry ], [ %fewer, %again ]
  %integers = phi i64 [ 0, %entry ], [ %more_integers, %again ]
  %floats = phi double [ 0.0, %entry ], [ %more_floats, %again ]
  %integer = va_arg ptr %list, i64
  %float = va_arg ptr %list, double
  %more_integers = add i64 %integers, %integer
  %more_floats = fadd double %floats, %float
  %fewer = sub i32 %left, 1
  %goes_on = icmp ne i32 %fewer, 0
  br i1 %goes_on, label %again, label %done
done:
  %half = insertvalue { i64, double } poison, i64 %more_integers, 0
  %both = insertvalue { i64, double } %half, double %more_floats, 1
  ret { i64, double } %both
}

define { i64, i64 } @firsts(ptr byval([3 x i64]) align 8 %left, ptr byval([3 x i64]) align 8 %right) noinline {
  %one = load i64, ptr %left
  %other = load i64, ptr %right
  %half = insertvalue { i64, i64 } poison, i64 %one, 0
  %both = insertvalue { i64, i64 } %half, i64 %other, 1
  ret { i64, i64 } %both
}

define { i64, i64 } @swaps(ptr byval([3 x i64]) align 8 %left, ptr byval([3 x i64]) align 8 %right) noinline {
  %both = musttail call { i64, i64 } @firsts(ptr byval([3 x i64]) align 8 %right, ptr byval([3 x i64]) align 8 %left)
  ret { i64, i64 } %both
}

@three = global [3 x i64] [i64 3, i64 0, i64 0]
@four = global [3 x i64] [i64 4, i64 0, i64 0]

define i32 @main() {
  call i32 (ptr, ...) @skips_one(ptr @first, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, double 1.5, double 2.5, ptr @end)
  %sums = call { i64, double } (i32, ...) @sums(i32 10, i64 0, double 1.0, i64 1, double 2.0, i64 2, double 3.0, i64 3, double 4.0, i64 4, double 5.0, i64 5, double 6.0, i64 6, double 7.0, i64 7, double 8.0, i64 8, double 9.0, i64 9, double 10.0)
  %integers = extractvalue { i64, double } %sums, 0
  %floats = extractvalue { i64, double } %sums, 1
  %swapped = call { i64, i64 } @swaps(ptr byval([3 x i64]) align 8 @three, ptr byval([3 x i64]) align 8 @four)
  %one = extractvalue { i64, i64 } %swapped, 0
  %other = extractvalue { i64, i64 } %swapped, 1
  call i32 (ptr, ...) @printf(ptr @second, i64 %integers, double %floats, i64 %one, i64 %other)
  call i32 (ptr, ...) @printf(ptr @line)
  ret i32 0
}
