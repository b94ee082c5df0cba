; A vector with lanes of an odd width comes back from another module with each lane in its place.
;# only: bitcode thinweld
;# skip: backend-clang
;# stdout: 0 971 0
@format = private constant [10 x i8] c"%d %d %d\0A\00"
declare i32 @printf(ptr, ...)
declare <6 x i12> @second_lane(i12)

define i32 @main() {
  %narrow = call <6 x i12> @second_lane(i12 971)
  %lanes = zext <6 x i12> %narrow to <6 x i32>
  %first = extractelement <6 x i32> %lanes, i32 0
  %second = extractelement <6 x i32> %lanes, i32 1
  %third = extractelement <6 x i32> %lanes, i32 2
  call i32 (ptr, ...) @printf(ptr @format, i32 %first, i32 %second, i32 %third)
  ret i32 0
}
;--- other.ll
define <6 x i12> @second_lane(i12 %value) noinline {
  %lanes = insertelement <6 x i12> zeroinitializer, i12 %value, i32 1
  ret <6 x i12> %lanes
}
