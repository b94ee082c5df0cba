; Retain and autorelease pairs fuse, and load, retain, store and release become objc_storeStrong, unless the old
; value is needed after the store. lld 22 contracts none of these, though `opt -passes=objc-arc-contract` does.
;# skip: backend-clang
;# only: bitcode
;# skip: lld classic
;# link: -lobjc
;# arc: missed=0 alive=0
;# inspect: llvm-objdump --macho -d --dis-symname _assign
;# contains[thinweld]: _objc_storeStrong
;# inspect: llvm-objdump --macho -d --dis-symname _lend
;# contains[thinweld]: _objc_retainAutorelease
;# inspect: llvm-objdump --macho -d --dis-symname _get
;# contains[thinweld]: _objc_retainAutoreleaseReturnValue
define void @assign(ptr %slot, ptr %new) nounwind {
  %retained = call ptr @llvm.objc.retain(ptr %new)
  %old = load ptr, ptr %slot
  store ptr %new, ptr %slot
  call void @llvm.objc.release(ptr %old)
  ret void
}

define void @assign_and_use_old(ptr %slot, ptr %new) nounwind {
  %retained = call ptr @llvm.objc.retain(ptr %new)
  %old = load ptr, ptr %slot
  store ptr %new, ptr %slot
  call void @consume(ptr %old)
  call void @llvm.objc.release(ptr %old)
  ret void
}

define void @lend(ptr %object) nounwind {
  %retained = call ptr @llvm.objc.retain(ptr %object)
  %pooled = call ptr @llvm.objc.autorelease(ptr %retained)
  ret void
}

; The pool is popped between the two, and would free the object if they were fused.
define void @lend_outside(ptr %object) nounwind {
  %pool = call ptr @llvm.objc.autoreleasePoolPush()
  %retained = call ptr @llvm.objc.retain(ptr %object)
  call void @llvm.objc.autoreleasePoolPop(ptr %pool)
  %pooled = call ptr @llvm.objc.autorelease(ptr %retained)
  ret void
}

define ptr @get(ptr %slot) nounwind {
  %object = load ptr, ptr %slot
  %retained = tail call ptr @llvm.objc.retain(ptr %object)
  %result = tail call ptr @llvm.objc.autoreleaseReturnValue(ptr %retained)
  ret ptr %result
}

declare void @consume(ptr) nounwind
;--- driver.m native
#include "tracked.h"

void assign(__strong id *slot, id object), assign_and_use_old(__strong id *slot, id object);
void lend(id object), lend_outside(id object);
Tracked *get(__strong id *slot);
id slot;

int main(void) {
  assign(&slot, make(1));
  assign(&slot, slot);
  assign_and_use_old(&slot, make(2));
  CHECK(get(&slot).value == 2 && tracked_count == 1);
  @autoreleasepool {
    lend(slot);
    assign(&slot, make(3));
    lend_outside(slot);
    assign(&slot, nil);
    CHECK(tracked_count == 2);
  }
  CHECK(tracked_count == 0);
}
//--- tracked.m native -O2 -fobjc-arc-exceptions
#include "tracked_implementation.h"
