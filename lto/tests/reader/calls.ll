; Calls carry their callee's attributes, and intrinsics become instructions or runtime calls.
declare zeroext i8 @takes(ptr byval({ i64, i32 }), i16 signext, ...) nounwind memory(argmem: read)
declare ptr @object()
declare ptr @llvm.objc.retainAutoreleasedReturnValue(ptr)
declare ptr @__memcpy_chk(ptr, ptr, i64, i64)

define void @calls(ptr sret(i64) %out, ptr %in, double %number, <2 x i32> %lanes) {
  %byte = tail call i8 (ptr, i16, ...) @takes(ptr byval({ i64, i32 }) %in, i16 1, double %number, i8 zeroext 2)
  %kept = call ptr @object() [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]
  call void (...) @llvm.objc.clang.arc.noop.use(ptr %kept)
  call void @llvm.objc.release(ptr %kept)
  %size = call i64 @llvm.objectsize(ptr %out, i1 false, i1 true, i1 false)
  %plain = call ptr @__memcpy_chk(ptr %out, ptr %in, i64 8, i64 %size)
  %checked = call ptr @__memcpy_chk(ptr %plain, ptr %in, i64 8, i64 4)
  %sum = call { i8, i1 } @llvm.sadd.with.overflow(i8 %byte, i8 1)
  %order = call i8 @llvm.ucmp.i8.i8(i8 %byte, i8 5)
  %split = call { double, i32 } @llvm.frexp.f64.i32(double %number)
  %root = call nnan double @llvm.sqrt(double %number)
  %mixed = shufflevector <2 x i32> %lanes, <2 x i32> splat (i32 -1), <2 x i32> <i32 poison, i32 3>
  %total = call i32 @llvm.vector.reduce.add(<2 x i32> %mixed)
  call void @llvm.assume(i1 true) [ "align"(ptr %in, i64 16) ]
  %both = call { i32, i32 } asm sideeffect "rdtsc", "={ax},={dx}"()
  ret void
}
