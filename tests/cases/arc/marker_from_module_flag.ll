; Older compilers attach nothing to the call. The marker then comes from a module flag, after calls and invokes alike,
; or is inline assembly that is there already. lld 22 adds no marker, though `opt -passes=objc-arc-contract` does.
;# skip: backend-clang
;# only: arm64 bitcode
;# skip: lld
;# link: -lobjc
;# arc: taken=5 missed=0 alive=0
;# inspect: llvm-objdump --macho -d --no-show-raw-insn --no-leading-addr --dis-symname _main
;# contains: bl _make mov x29, x29 bl
@pointer = global ptr @make
@tracked_count = external global i32

define i32 @main() personality ptr @__objc_personality_v0 {
  %direct = call ptr @make(i32 1)
  %first = notail call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %direct)
  %function = load volatile ptr, ptr @pointer
  %indirect = call ptr %function(i32 2)
  %second = notail call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %indirect)
  %unused = call ptr @make(i32 3)
  %claimed = notail call ptr @llvm.objc.unsafeClaimAutoreleasedReturnValue(ptr %unused)
  %marked = call ptr @make(i32 4)
  call void asm sideeffect "mov\09fp, fp\09\09// marker for objc_retainAutoreleaseReturnValue", ""()
  %third = notail call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %marked)
  %invoked = invoke ptr @make_or_throw(i32 5) to label %done unwind label %failed

done:
  %fourth = notail call ptr @llvm.objc.retainAutoreleasedReturnValue(ptr %invoked)
  call void @consume_all(ptr %first, ptr %second, ptr %third, ptr %fourth)
  %left = load volatile i32, ptr @tracked_count
  ret i32 %left

failed:
  %exception = landingpad { ptr, i32 } catch ptr null
  ret i32 99
}

declare ptr @make(i32)
declare ptr @make_or_throw(i32)
declare void @consume_all(ptr, ptr, ptr, ptr)
declare i32 @__objc_personality_v0(...)

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"clang.arc.retainAutoreleasedReturnValueMarker", !"mov\09fp, fp\09\09// marker for objc_retainAutoreleaseReturnValue"}
;--- tracked.m native -O2 -fobjc-arc-exceptions
#include "tracked_implementation.h"

#define OWNED __attribute__((ns_consumed)) id
void consume_all(OWNED first, OWNED second, OWNED third, OWNED fourth) {}
