// Exceptions leave constructors of statics, cross a dylib and C frames with clean-ups, and move between threads.
// lld 22 loses the unwind entry of the C function when it comes from bitcode.
// clang 16 cannot read the SDK's libc++.
//# skip: clang-16
//# skip: lld !native
//# dylib: libparse.dylib parse.o
//# link: libparse.dylib
//# stdout: cleaned 5 invalid, retry 2, thread late
#include "check.h"
#include <future>
#include <stdexcept>

int parse(const char *text);
extern "C" void with_cleanup(void (*action)());

static int once(int attempt) {
  static int value = attempt == 1 ? throw attempt : attempt;
  return value;
}

int main() {
  try {
    with_cleanup([] { parse("none"); });
  } catch (const std::invalid_argument &) {
    printf("invalid, ");
  }
  for (int attempt = 1; attempt < 3; attempt++) try {
      printf("retry %d, ", once(attempt));
    } catch (int) {
    }
  try {
    std::async(std::launch::async, [] { throw std::runtime_error("late"); }).get();
  } catch (const std::runtime_error &error) {
    printf("thread %s\n", error.what());
  }
}
//--- parse.cpp
#include <string>
int parse(const char *text) { return std::stoi(text); }
//--- cleanup.c -fexceptions
#include <stdio.h>

static void clean(int *value) { printf("cleaned %d ", *value); }

void with_cleanup(void (*action)(void)) {
  __attribute__((cleanup(clean))) int value = 5;
  action();
}
