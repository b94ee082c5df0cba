// Objects joined by -r, twice over, keep their exceptions, classes, thread-locals, initializers and weak definitions.
//# only: thinweld
//# object: inner.o thrower.o shape.o
//# symbol: U _puts
//# object: outer.o inner.o frames.o
//# link: outer.o -dead_strip
//# stdout: started
//# stdout: cleaned
//# stdout: 7 3 square 5 2.5 3
//# no-symbol: __Z6unusedv
#import "shared.h"
int main() {
  counter()++;
  try { pass(); } catch (int value) { printf("%d ", value); }
  printf("%d %s %d %g %d\n", counter(), [[Shape new] name].UTF8String, per_thread, scale(1), *third);
}
//--- shared.h
#import <Foundation/Foundation.h>
inline int &counter() { static int value; return value; }
extern thread_local int per_thread;
extern int *third;
void fail(), pass();
double scale(int);
@interface Shape : NSObject
- (NSString *)name;
@end
//--- thrower.mm
#import "shared.h"
thread_local int per_thread = 5;
static int table[] = {1, 2, 3};
int *third = table + 2;
void fail() { counter()++; throw 7; }
double scale(int n) { return n * 2.5; }
void unused() { puts("unused"); }
//--- shape.mm
#import "shared.h"
__attribute__((constructor)) static void start() { counter()++, puts("started"); }
@implementation Shape
- (NSString *)name { return @"square"; }
@end
//--- frames.cpp native
#include <stdio.h>
struct Guard { ~Guard() { puts("cleaned"); } };
void fail();
void pass() {
  Guard guard;
  __asm__ volatile(".cfi_escape 0");
  fail();
}
