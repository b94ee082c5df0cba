; Results beyond the result registers come back through memory, in both directions between native code and ours.
;# exit: 42
%many = type { i64, i32, i64, i8, i64, i64, i64, i64, i64, double }
declare %many @theirs(i64)
define %many @ours(i64 %seed) noinline {
  %first = insertvalue %many zeroinitializer, i64 %seed, 2
  %all = insertvalue %many %first, double 30.0, 9
  ret %many %all
}
define i32 @main() {
  %all = call %many @theirs(i64 5)
  %small = extractvalue %many %all, 1
  %last = extractvalue %many %all, 8
  %narrow = trunc i64 %last to i32
  %sum = add i32 %small, %narrow
  ret i32 %sum
}
;--- theirs.ll native
%many = type { i64, i32, i64, i8, i64, i64, i64, i64, i64, double }
declare %many @ours(i64)
define %many @theirs(i64 %seed) {
  %all = call %many @ours(i64 %seed)
  %back = extractvalue %many %all, 2
  %number = extractvalue %many %all, 9
  %whole = fptosi double %number to i64
  %sum = add i64 %back, %whole
  %first = insertvalue %many %all, i64 %sum, 8
  %result = insertvalue %many %first, i32 7, 1
  ret %many %result
}
