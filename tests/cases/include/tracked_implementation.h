// Defines what "tracked.h" declares.
#include "tracked.h"

int tracked_count;

@implementation Tracked
+ (Tracked *)trackedWithValue:(int)value {
  Tracked *object = [self new];
  object.value = value;
  return object;
}

- (instancetype)init {
  tracked_count++;
  return [super init];
}

- (void)dealloc { tracked_count--; }
@end

Tracked *make(int value) {
  Tracked *object = [Tracked new];
  object.value = value;
  return object;
}

Tracked *make_sum(int a, long b, double c, int d, int e, int f, int g, int h, long i) {
  Tracked *object = [Tracked new];
  object.value = a + b + c + d + e + f + g + h + i;
  return object;
}

Tracked *make_or_throw(int value) {
  Tracked *object = [Tracked new];
  object.value = value;
  if (value < 0) @throw object;
  return object;
}

void consume(id object) { (void)[object hash]; }
