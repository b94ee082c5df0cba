// Modules without a ThinLTO summary mix with thin ones and native ones, also from an archive and from an older clang.
// They share weak definitions, keep their locals apart, and are inlined into and out of.
// A distributed build treats such modules as native code, so its output differs.
//# skip: distributor
//# archive: libfull.a member.o unused.o
//# link: libfull.a -dead_strip
//# stdout: started 2
//# stdout: 1 2 3 4, 10 20 30, caught 7
//# no-symbol[optimized thinweld !backend-clang]: __Z9from_fullv
//# no-symbol[optimized thinweld !backend-clang]: __Z9from_thinv
#include "shared.h"
static int local = 10;
int from_thin() { return local; }
int main() {
  printf("started %d\n", started);
  int first = next(), second = next_in_full(), third = next_in_member(), fourth = next_natively();
  printf("%d %d %d %d, %d %d %d", first, second, third, fourth, through_full(), from_full(), from_member());
  try {
    fail(7);
  } catch (const Failure<int> &failure) {
    printf(", caught %d\n", failure.reason);
  }
}
//--- shared.h
#include <stdio.h>
inline int next() {
  static int count;
  return ++count;
}
template <class Reason> struct Failure { Reason reason; };
extern int started;
int next_in_full(), next_in_member(), next_natively(), from_thin(), from_full(), from_member(), through_full();
void fail(int reason);
//--- full.cpp bitcode -flto=full
#include "shared.h"
static int local = 20;
__attribute__((constructor)) static void start() { started += local / 20; }
int next_in_full() { return next(); }
int from_full() { return local; }
int through_full() { return from_thin(); }
//--- member.cpp bitcode clang-15 -flto=full
#include "shared.h"
static int local = 30;
__attribute__((constructor)) static void start() { started += local / 30; }
int next_in_member() { return next(); }
int from_member() { return local; }
void fail(int reason) { throw Failure<int>{reason}; }
//--- unused.cpp bitcode -flto=full
int missing();
int unused() { return missing(); }
//--- native.cpp native
#include "shared.h"
int started;
int next_natively() { return next(); }
