// Handlers are chosen by type and destructors run in order, also when callees with handlers of their own are inlined.
// clang 16 cannot read the SDK's libc++.
//# skip: clang-16
//# stdout: ~inner ~middle returned 0
//# stdout: ~inner int 1 ~middle returned -1
//# stdout: ~inner ~middle derived 7
//# stdout: ~inner rethrowing ~middle text three
//# stdout: ~inner ~middle standard vector
//# stdout: ~inner ~middle unknown
#include "common.h"

int main() {
  for (int kind = 0; kind < 6; kind++) {
    try {
      printf("returned %d\n", middle(OPAQUE(kind)));
    } catch (const Second &second) {
      printf("derived %d\n", second.second);
    } catch (const char *text) {
      printf("text %s\n", text);
    } catch (const std::exception &error) {
      printf("standard %s\n", error.what());
    } catch (...) {
      puts("unknown");
    }
  }
}
//--- middle.cpp
#include "common.h"

int middle(int kind) {
  Noisy noisy{"middle"};
  try {
    return inner(kind);
  } catch (int number) {
    printf("int %d ", number);
    return -1;
  } catch (const char *) {
    printf("rethrowing ");
    throw;
  }
}
//--- inner.cpp
#include "common.h"
#include <vector>

int inner(int kind) {
  Noisy noisy{"inner"};
  if (kind == 1) throw 1;
  if (kind == 2) throw Derived();
  if (kind == 3) throw "three";
  if (kind == 4) return std::vector<int>(2).at(kind);
  if (kind == 5) throw 2.5;
  return 0;
}
//--- common.h
#include "check.h"
#include <exception>

struct Noisy {
  const char *name;
  ~Noisy() { printf("~%s ", name); }
};
struct First { long first = 6; };
struct Second { int second = 7; };
struct Derived : First, Second {};
int inner(int kind), middle(int kind);
