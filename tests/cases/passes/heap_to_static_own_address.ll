; A global that is stored with a value of another type, or with its own address, keeps its allocation.
@narrow = internal global ptr null
@own = internal global ptr null

define internal void @allocate() noinline {
  %first = call ptr @malloc(i64 8)
  store ptr %first, ptr @narrow
  %second = call ptr @malloc(i64 8)
  store ptr %second, ptr @own
  ret void
}

define internal void @overwrite() noinline {
  store i32 7, ptr @narrow
  store ptr @own, ptr @own
  ret void
}

define i32 @main() {
  call void @allocate()
  call void @overwrite()
  %low = load i32, ptr @narrow
  %pointer = load ptr, ptr @own
  %again = load ptr, ptr %pointer
  %same = icmp eq ptr %again, @own
  %difference = sub i32 %low, 7
  %status = select i1 %same, i32 %difference, i32 1
  ret i32 %status
}

declare noalias ptr @malloc(i64) allockind("alloc,uninitialized") allocsize(0) "alloc-family"="malloc"
