; Each form of call that can carry an attached runtime call is followed by exactly the bytes that the runtime accepts.
;# only: bitcode
;# skip: lld classic
;# link: -lobjc
;# arc: taken=9 missed=0 alive=0
;# inspect: llvm-objdump --macho -d --no-show-raw-insn --no-leading-addr --dis-symname _main
;# contains[x86_64]: callq _make_sum movq %rax, %rdi callq
;# contains[arm64]: bl _make_sum mov x29, x29 bl
;# no-symbol: _llvm.objc.clang.arc.noop.use
@pointer = global ptr @make
@tracked_count = external global i32

define i32 @main() personality ptr @__objc_personality_v0 {
  %direct = call ptr @make(i32 1) [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]
  call void (...) @llvm.objc.clang.arc.noop.use(ptr %direct)
  %function = load volatile ptr, ptr @pointer
  %indirect = call ptr %function(i32 2) [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]
  %eager = call ptr @make_or_throw(i32 3) [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]
  %many = call ptr @make_sum(i32 1, i64 2, double 3.0, i32 4, i32 5, i32 6, i32 7, i32 8, i64 9) [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]
  %unused = call ptr @make(i32 5) [ "clang.arc.attachedcall"(ptr @llvm.objc.unsafeClaimAutoreleasedReturnValue) ]
  %last = call ptr @in_tail_position()
  %invoked = invoke ptr @make(i32 7) [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]
          to label %second unwind label %failed

second:
  %claimed = invoke ptr %function(i32 8) [ "clang.arc.attachedcall"(ptr @llvm.objc.unsafeClaimAutoreleasedReturnValue) ]
          to label %third unwind label %failed

third:
  %both = invoke ptr @make_or_throw(i32 9) [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]
          to label %done unwind label %failed

done:
  call void (...) @llvm.objc.clang.arc.use(ptr %direct, ptr %both)
  call void @llvm.objc.release(ptr %direct)
  call void @llvm.objc.release(ptr %indirect)
  call void @llvm.objc.release(ptr %eager)
  call void @llvm.objc.release(ptr %many)
  call void @llvm.objc.release(ptr %last)
  call void @llvm.objc.release(ptr %invoked)
  call void @llvm.objc.release(ptr %both)
  %left = load volatile i32, ptr @tracked_count
  ret i32 %left

failed:
  %exception = landingpad { ptr, i32 } catch ptr null
  ret i32 99
}

define ptr @in_tail_position() noinline {
  %object = tail call ptr @make(i32 6) [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]
  ret ptr %object
}

declare ptr @make(i32)
declare ptr @make_or_throw(i32) nonlazybind
declare ptr @make_sum(i32, i64, double, i32, i32, i32, i32, i32, i64)
declare i32 @__objc_personality_v0(...)
declare ptr @llvm.objc.retainAutoreleasedReturnValue(ptr)
declare ptr @llvm.objc.unsafeClaimAutoreleasedReturnValue(ptr)
//--- tracked.m native -O2 -fobjc-arc-exceptions
#include "tracked_implementation.h"
