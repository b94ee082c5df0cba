; Integer phis that are only turned into pointers walk memory correctly: beside an equal pointer phi, alone, and when
; an incoming value is the result of an invoke, after which no cast can go.
;# link: -lc++
define i32 @beside_pointer_phi(ptr %start, ptr %end) noinline {
entry:
  %start.bits = ptrtoint ptr %start to i64
  br label %loop

loop:
  %pointer = phi ptr [ %start, %entry ], [ %next, %loop ]
  %bits = phi i64 [ %start.bits, %entry ], [ %next.bits, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %added, %loop ]
  %address = inttoptr i64 %bits to ptr
  %value = load i32, ptr %address
  %added = add i32 %sum, %value
  %next = getelementptr i32, ptr %pointer, i64 1
  %next.bits = ptrtoint ptr %next to i64
  %done = icmp eq ptr %next, %end
  br i1 %done, label %exit, label %loop

exit:
  ret i32 %added
}

define i32 @alone(ptr %slot, ptr %end) noinline {
entry:
  %start.bits = load i64, ptr %slot
  br label %loop

loop:
  %bits = phi i64 [ %start.bits, %entry ], [ %next.bits, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %added, %loop ]
  %address = inttoptr i64 %bits to ptr
  %value = load i32, ptr %address
  %added = add i32 %sum, %value
  %next = getelementptr i32, ptr %address, i64 1
  %next.bits = ptrtoint ptr %next to i64
  %done = icmp eq ptr %next, %end
  br i1 %done, label %exit, label %loop

exit:
  ret i32 %added
}

define i32 @after_invoke(i1 zeroext %asks, ptr %fallback) noinline personality ptr @__gxx_personality_v0 {
entry:
  %fallback.bits = ptrtoint ptr %fallback to i64
  br i1 %asks, label %ask, label %join

ask:
  %answer = invoke i64 @address_of_last() to label %join unwind label %failed

join:
  %bits = phi i64 [ %fallback.bits, %entry ], [ %answer, %ask ]
  %address = inttoptr i64 %bits to ptr
  %value = load i32, ptr %address
  ret i32 %value

failed:
  %exception = landingpad { ptr, i32 } catch ptr null
  ret i32 -1
}

declare i64 @address_of_last()
declare i32 @__gxx_personality_v0(...)
;--- driver.c native
#include "check.h"

int beside_pointer_phi(int *start, int *end), alone(int **slot, int *end), after_invoke(_Bool asks, int *fallback);
static int numbers[] = {1, 20, 300};
uintptr_t address_of_last(void) { return (uintptr_t)&numbers[2]; }

int main(void) {
  int *second = numbers + 1;
  CHECK(beside_pointer_phi(numbers, numbers + 3) == 321 && alone(&second, numbers + 3) == 320);
  CHECK(after_invoke(1, numbers) == 300 && after_invoke(0, numbers) == 1);
}
