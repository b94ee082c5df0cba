// Runs each random ARC program a few times, and prints what it noted, what it left alive and how often it used the pool.
#import "arc.h"

#include <stdio.h>

static unsigned long digest, state, made, living, pooled;

@implementation Counted {
@public
  unsigned long number;
}

- (instancetype)init {
  number = ++made;
  living += number * number;
  return self;
}

- (void)dealloc {
  living -= number * number;
  [super dealloc];
}

- (instancetype)autorelease {
  pooled++;
  return [super autorelease];
}
@end

void touch(Counted *object) { [object hash]; }

void note(Counted *object) {
  touch(object);
  digest = digest * 1000003 + (object ? object->number : 0) + 1;
}

int flip(void) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state >> 63;
}

Node *foreign(Node *node) { return [[node retain] autorelease]; }

int main(void) {
  for (const Subject *subject = subjects; subject->run; subject++) {
    state = subject->seed;
    digest = made = living = pooled = 0;
    for (int round = 0; round < 6; round++) {
      @autoreleasepool { play(subject); }
      @autoreleasepool { survey(); }
      printf("seed%lu round %d: made %lu, noted %lx, living %lu\n", subject->seed, round, made, digest, living);
    }
    forget();
    printf("seed%lu: in cycles %lu\n", subject->seed, living);
    printf("seed%lu: pooled=%lu\n", subject->seed, pooled);
  }
}
