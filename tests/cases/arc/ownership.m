// Weak references, properties, blocks, out-parameters and pools free each object exactly once, and on time.
//# arc: alive=0
#include "tracked.h"

@interface Holder : NSObject
@property(strong) Tracked *atomicChild;
@property(nonatomic, strong) Tracked *child;
@property(nonatomic, weak) Tracked *observed;
@property(nonatomic, copy) int (^action)(void);
@end

@implementation Holder
@end

NOINLINE static void produce(Tracked *__autoreleasing *result) { *result = make(4); }

int main(void) {
  Holder *holder = [Holder new];
  __weak Tracked *weak;
  @autoreleasepool {
    holder.child = make(1);
    holder.atomicChild = make(2);
    holder.observed = weak = holder.child;
    __block Tracked *shared = make(3);
    Tracked *produced;
    produce(&produced);
    holder.action = ^{
      shared = make(shared.value + produced.value);
      return shared.value + weak.value;
    };
  }
  @autoreleasepool {
    CHECK(holder.action() == 8 && holder.observed.value == 1);
    holder.child = holder.atomicChild;
  }
  @autoreleasepool {
    CHECK(!weak && !holder.observed && holder.action() == 11);
    holder = nil;
  }
  CHECK(tracked_count == 0);
}
//--- tracked.m native -O2 -fobjc-arc-exceptions
#include "tracked_implementation.h"
