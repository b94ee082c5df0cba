; Two calls unwind to one block. One gets there through a move, which the block must not take for granted.
;# link: --lto-O0 -lc++
;# only: bitcode
;# stdout: 1 2 caught
declare i32 @__gxx_personality_v0(...)
declare i64 @step(i64, i64)
declare void @show(i64)
declare void @pass(i64) nounwind

define i64 @subject(i64 %first, i64 %second) minsize optsize personality ptr @__gxx_personality_v0 {
entry:
  %slot = alloca i64
  call void @pass(i64 %second)
  %is_empty = icmp eq i64 %first, 0
  br i1 %is_empty, label %done, label %start, !prof !0
start:
  call void @pass(i64 %first)
  call void @pass(i64 %first)
  %ignored = invoke i64 @step(i64 %second, i64 %first) to label %one unwind label %shared
one:
  store volatile i64 %first, ptr %slot
  %made = invoke i64 @step(i64 %first, i64 %second) to label %two unwind label %early
two:
  %later = load volatile i64, ptr %slot
  call void @pass(i64 %later)
  call void @pass(i64 %first)
  invoke void @show(i64 %made) to label %three unwind label %middle
three:
  call void @pass(i64 %made)
  call void @pass(i64 %second)
  %fresh = invoke i64 @step(i64 3, i64 4) to label %four unwind label %shared
four:
  invoke void @show(i64 %fresh) to label %five unwind label %late
five:
  call void @pass(i64 %fresh)
  %result = load volatile i64, ptr %slot
  call void @pass(i64 %result)
  call void @pass(i64 %later)
  br label %done
shared:
  %held = phi i64 [ %first, %start ], [ %later, %three ]
  %shared_error = landingpad { ptr, i32 } cleanup
  br label %unwind
early:
  %early_error = landingpad { ptr, i32 } cleanup
  br label %joined
middle:
  %middle_error = landingpad { ptr, i32 } cleanup
  call void @pass(i64 %made)
  br label %joined
joined:
  %kept = phi i64 [ %later, %middle ], [ %first, %early ]
  %joined_error = phi { ptr, i32 } [ %middle_error, %middle ], [ %early_error, %early ]
  call void @pass(i64 %second)
  br label %unwind
late:
  %late_error = landingpad { ptr, i32 } cleanup
  call void @pass(i64 %fresh)
  br label %unwind
unwind:
  %last = phi i64 [ %later, %late ], [ %held, %shared ], [ %kept, %joined ]
  %error = phi { ptr, i32 } [ %late_error, %late ], [ %shared_error, %shared ], [ %joined_error, %joined ]
  call void @show(i64 %last) nounwind
  call void @show(i64 %second) nounwind
  resume { ptr, i32 } %error
done:
  %answer = phi i64 [ %result, %five ], [ 0, %entry ]
  call void @pass(i64 %second)
  ret i64 %answer
}

!0 = !{!"branch_weights", i32 1, i32 1048575}
;--- driver.cpp native
#include <stdio.h>
extern "C" {
long subject(long, long);
long step(long, long) { throw 0; }
void show(long value) { printf("%ld ", value); }
void pass(long) {}
}
int main() {
    try {
        subject(1, 2);
    } catch (int) {
        puts("caught");
    }
}
