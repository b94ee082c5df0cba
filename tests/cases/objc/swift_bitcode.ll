; Swift's metadata in bitcode: kept by llvm.used, with distances, and with an alias into the middle of a record.
;# link: -dead_strip
;# exit: 33
@full = internal constant { i32, i32 } { i32 11, i32 22 }
@entry = alias i32, getelementptr ({ i32, i32 }, ptr @full, i32 0, i32 1)
@"\01l_type" = private constant i32 trunc (i64 sub (i64 ptrtoint (ptr @entry to i64), i64 ptrtoint (ptr @"\01l_type" to i64)) to i32), section "__TEXT, __swift5_types, regular", align 4
@llvm.used = appending global [1 x ptr] [ptr @"\01l_type"], section "llvm.metadata"
@"\01section$start$__TEXT$__swift5_types" = external global i32

define i32 @main() {
  %distance = load volatile i32, ptr @"\01section$start$__TEXT$__swift5_types"
  %entry = getelementptr i8, ptr @"\01section$start$__TEXT$__swift5_types", i32 %distance
  %before = getelementptr i8, ptr %entry, i64 -4
  %first = load volatile i32, ptr %before
  %second = load volatile i32, ptr %entry
  %sum = add i32 %first, %second
  ret i32 %sum
}
