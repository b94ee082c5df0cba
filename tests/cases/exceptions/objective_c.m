// @catch picks by class, @finally and @synchronized run on every path, and unwinding releases strong locals.
//# compile: -fobjc-arc-exceptions
//# stdout: made 1, finally, caught -2, finally, finally, outer broken, any text, end
//# arc: alive=0
#include "tracked.h"

NOINLINE static void attempt(int value) {
  Tracked *local = make(9);
  @try {
    @synchronized(local) {
      if (value == 0) [[NSException exceptionWithName:@"Failure" reason:@"broken" userInfo:nil] raise];
      printf("made %d, ", make_or_throw(value).value);
    }
  } @catch (Tracked *thrown) {
    printf("caught %d, ", thrown.value);
  } @catch (NSException *exception) {
    @throw;
  } @finally {
    printf("finally, ");
  }
}

int main(void) {
  @autoreleasepool {
    @try {
      attempt(1), attempt(-2), attempt(0);
    } @catch (NSException *exception) {
      printf("outer %s, ", exception.reason.UTF8String);
    }
    @try {
      @throw @"text";
    } @catch (id anything) {
      printf("any %s, ", [anything UTF8String]);
    }
  }
  puts("end");
}
//--- tracked.m native -O2 -fobjc-arc-exceptions
#include "tracked_implementation.h"
