// An exception that reaches a `noexcept` function ends the program, even when a caller could catch it.
//# stdout: terminated
//# exit: 3
#include "check.h"
#include <exception>

void promises(int value) noexcept;
void fails(int value) { throw value; }

int main() {
  std::set_terminate([] { puts("terminated"), exit(3); });
  try {
    promises(1);
  } catch (...) {
    puts("caught");
  }
}
//--- promises.cpp
void fails(int value);
void promises(int value) noexcept { fails(value); }
