// Constructors run by priority, and destructors that the compiler leaves in a list run in the opposite order.
//# compile: -fno-register-global-dtors-with-atexit
//# stdout: early late main late early
#include <stdio.h>
__attribute__((constructor(300))) static void late(void) { printf("late "); }
__attribute__((constructor(200))) static void early(void) { printf("early "); }
__attribute__((destructor(200))) static void early_end(void) { printf("early\n"); }
__attribute__((destructor(300))) static void late_end(void) { printf("late "); }
int main(void) { printf("main "); }
