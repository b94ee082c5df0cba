; Addresses are in bytes, and constant expressions are symbols or instructions at the start.
%record = type { i8, [10 x { i32, i64, i16 }] }
@records = global %record zeroinitializer
@counter = thread_local global [2 x i32] [i32 1, i32 0]
@text = private unnamed_addr constant [3 x i8] c"a\22\00"
@mixed = global <{ i8, ptr, i32, x86_fp80, i24 }> <{
  i8 -1, ptr getelementptr (i8, ptr @text, i64 1),
  i32 trunc (i64 sub (i64 ptrtoint (ptr @text to i64), i64 ptrtoint (ptr @mixed to i64)) to i32),
  x86_fp80 0xK3FFF8000000000000001, i24 -2 }>
@inner = alias i8, getelementptr (i8, ptr @records, i64 8)

define i64 @addresses(ptr %base, i32 %index, i64 %count) {
entry:
  %buffer = alloca [16 x i8], align 1
  %field = getelementptr inbounds %record, ptr %base, i64 1, i32 1, i32 %index, i32 2
  br label %next
next:
  %dynamic = alloca i32, i64 %count, align 32
  store ptr getelementptr (%record, ptr @records, i64 0, i32 1, i64 2), ptr %field
  store volatile i32 1, ptr getelementptr (i32, ptr @counter, i64 1)
  %swap = cmpxchg ptr %dynamic, i32 0, i32 1 release acquire
  %old = atomicrmw nand ptr %buffer, i8 3 syncscope("singlethread") monotonic
  ret i64 xor (i64 ptrtoint (ptr @text to i64), i64 1)
}
