; Aggregates become scalars, and a result of an invoke is read on its normal edge only.
%pair = type { i64, [2 x float] }
@type = external constant ptr
declare %pair @make(%pair, [2 x i64])
declare i32 @personality(...)

define %pair @choose(ptr %place, i1 %which) personality ptr @personality {
entry:
  %old = load %pair, ptr %place, align 16
  br i1 %which, label %call, label %join
call:
  %new = invoke %pair @make(%pair %old, [2 x i64] [i64 1, i64 2]) to label %join unwind label %pad
join:
  %either = phi %pair [ { i64 7, [2 x float] zeroinitializer }, %entry ], [ %new, %call ]
  %first = extractvalue %pair %either, 1, 0
  %changed = insertvalue %pair %either, float %first, 1, 1
  store %pair %changed, ptr %place, align 16
  %result = select i1 %which, %pair %changed, %pair poison
  ret %pair %result
pad:
  %caught = landingpad { ptr, i32 } cleanup catch ptr @type filter [1 x ptr] [ptr @type] catch ptr null
  resume { ptr, i32 } %caught
}
