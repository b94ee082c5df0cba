; Large and dynamic frames touch each page in turn, so they cannot step over the guard page of a stack.
; Only Apple's compiler calls a probe on arm64, so there LLVM cannot compile this.
;# skip: backend-clang arm64
;# only[arm64]: thinweld bitcode
;# stdout: ran 4
;# stdout: stopped 4
declare void @use(ptr, i64)

define void @inline_fixed(i64 %size) "probe-stack"="inline-asm" {
  %buffer = alloca [200000 x i8], align 16
  call void @use(ptr %buffer, i64 %size)
  ret void
}

define void @inline_dynamic(i64 %size) "probe-stack"="inline-asm" {
  %buffer = alloca i8, i64 %size, align 16
  call void @use(ptr %buffer, i64 %size)
  ret void
}

define void @called_fixed(i64 %size) "probe-stack"="___chkstk_darwin" {
  %buffer = alloca [200000 x i8], align 16
  call void @use(ptr %buffer, i64 %size)
  ret void
}

define void @called_dynamic(i64 %size) "probe-stack"="___chkstk_darwin" {
  %buffer = alloca i8, i64 %size, align 16
  call void @use(ptr %buffer, i64 %size)
  ret void
}
;--- driver.c native
#include "check.h"
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

enum { SIZE = 200000, PAGE = 16384 };
void inline_fixed(long), inline_dynamic(long), called_fixed(long), called_dynamic(long);
static void (*const functions[])(long) = {inline_fixed, inline_dynamic, called_fixed, called_dynamic};
static jmp_buf escape;

void use(char *buffer, long size) {
  CHECK(size == SIZE);
  buffer[0] = 1;
}

static void on_fault(int signal) { longjmp(escape, 1); }

static int stops(void (*function)(long)) {
  if (setjmp(escape)) return 1;
  function(SIZE);
  return 0;
}

static int count_stops(void) {
  int count = 0;
  for (size_t index = 0; index < COUNT(functions); index++) count += stops(functions[index]);
  return count;
}

int main(void) {
  printf("ran %d\n", 4 - count_stops());
  signal(SIGSEGV, on_fault);
  char *guard = __builtin_align_down((char *)__builtin_frame_address(0) - SIZE / 2, PAGE);
  CHECK(mprotect(guard, PAGE, PROT_NONE) == 0);
  printf("stopped %d\n", count_stops());
  mprotect(guard, PAGE, PROT_READ | PROT_WRITE);
}
