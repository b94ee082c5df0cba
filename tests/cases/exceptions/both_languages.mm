// C++ and Objective-C exceptions cross each other's frames and handlers, with two personalities in one image.
//# stdout: finally destroyed int 3 destroyed object -1 destroyed other
//# arc: alive=0
#include "tracked.h"

extern "C" void through_finally(void (*action)());
void through_destructor(void (*action)());

int main() {
  @autoreleasepool {
    try {
      through_destructor([] { through_finally([] { throw 3; }); });
    } catch (Tracked *) {
    } catch (int number) {
      printf("int %d ", number);
    }
    try {
      through_destructor([] { make_or_throw(-1); });
    } catch (int) {
    } catch (Tracked *thrown) {
      printf("object %d ", thrown.value);
    }
    try {
      through_destructor([] { make_or_throw(-2); });
    } catch (...) {
      puts("other");
    }
  }
}
//--- finally.m
#include <stdio.h>

void through_finally(void (*action)(void)) {
  @try {
    action();
  } @finally {
    printf("finally ");
  }
}
//--- destructor.cpp
#include <stdio.h>

void through_destructor(void (*action)()) {
  struct Noisy { ~Noisy() { printf("destroyed "); } } noisy;
  action();
}
//--- tracked.m native -O2 -fobjc-arc-exceptions
#include "tracked_implementation.h"
