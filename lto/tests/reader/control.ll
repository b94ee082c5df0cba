; Wide switches, repeated edges, labels, weights, uses before definitions and unreachable code.
@labels = constant [2 x ptr] [ptr blockaddress(@control, %one), ptr blockaddress(@control, %join)]

define i32 @control(i128 %wide, i8 %narrow, ptr %target) {
entry:
  br label %definition
use:
  %early = add nsw i32 %late, 1
  switch i8 %narrow, label %computed [ i8 -1, label %join
                                       i8 2, label %join ], !prof !0
definition:
  %late = trunc i128 %wide to i32
  switch i128 %wide, label %use [ i128 18446744073709551616, label %join
                                  i128 -1, label %join ]
computed:
  indirectbr ptr %target, [label %one, label %join]
one:
  ret i32 1
dead:
  %itself = bitcast i32 %itself to i32
  br label %join
join:
  %result = phi i32 [ %early, %use ], [ %early, %use ], [ 2, %definition ], [ 2, %definition ], [ 3, %computed ], [ %itself, %dead ]
  ret i32 %result
}

!0 = !{!"branch_weights", i32 1, i32 20, i32 300}
