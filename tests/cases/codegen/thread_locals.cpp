// Each thread has its own initialized, zeroed, aligned and constructed thread-locals, across modules.
#include "check.h"
#include <pthread.h>

struct Tracked {
  int value;
  Tracked();
  ~Tracked();
};
extern thread_local int shared;
extern thread_local Tracked tracked;
extern int destroyed;
alignas(32) static thread_local long zeroed[100];

// Arguments and floats stay live across the first access, which allocates.
NOINLINE static double busy(long a, long b, long c, long d, double x, double y) {
  zeroed[a] += b;
  return a + b + c + d + x * y + zeroed[1];
}

static void *work(void *other) {
  CHECK(busy(OPAQUE(1), OPAQUE(2), OPAQUE(3), OPAQUE(4), OPAQUE(0.5), OPAQUE(3.0)) == 13.5);
  CHECK(shared++ == 7 && tracked.value++ == 11 && &shared != other && (uintptr_t)OPAQUE(&zeroed[0]) % 32 == 0);
  return nullptr;
}

int main() {
  work(nullptr);
  pthread_t thread;
  pthread_create(&thread, nullptr, work, &shared);
  pthread_join(thread, nullptr);
  CHECK(shared == 8 && tracked.value == 12 && destroyed == 1);
}

Tracked::Tracked() : value(OPAQUE(11)) {}
Tracked::~Tracked() { destroyed++; }
//--- variables.cpp
struct Tracked {
  int value;
  Tracked();
  ~Tracked();
};
thread_local int shared = 7;
thread_local Tracked tracked;
int destroyed;
