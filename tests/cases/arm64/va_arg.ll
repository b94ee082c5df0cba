; The `va_arg` instruction steps by eight bytes, or by the size of a wider type after aligning to it.
;# only: arm64
define double @sum(i32 %named, ...) {
  %list = alloca ptr
  %copy = alloca ptr
  call void @llvm.va_start(ptr %list)
  %small = va_arg ptr %list, i32
  %vector = va_arg ptr %list, <4 x i32>
  call void @llvm.va_copy(ptr %copy, ptr %list)
  %real = va_arg ptr %list, double
  %pointer = va_arg ptr %list, ptr
  %half = va_arg ptr %list, <2 x float>
  %again = va_arg ptr %copy, double
  call void @llvm.va_end(ptr %copy)
  call void @llvm.va_end(ptr %list)
  %lane = extractelement <4 x i32> %vector, i32 3
  %loaded = load i32, ptr %pointer
  %first = add i32 %small, %lane
  %second = add i32 %first, %loaded
  %whole = sitofp i32 %second to double
  %float = extractelement <2 x float> %half, i32 1
  %wide = fpext float %float to double
  %third = fadd double %whole, %real
  %fourth = fadd double %third, %again
  %total = fadd double %fourth, %wide
  ret double %total
}
;--- caller.c native
#include "check.h"

typedef int Words __attribute__((vector_size(16)));
typedef float Floats __attribute__((vector_size(8)));
double sum(int named, ...);

int main(void) { CHECK(sum(0, -1, (Words){0, 0, 0, 20}, 0.25, &(int){300}, (Floats){0, 4000}) == 4319.5); }
