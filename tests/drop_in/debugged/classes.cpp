#include "stop.h"

extern "C" long consume(long number);

namespace shapes {
enum class Kind : char { Square = 1, Round };

struct Shape {
  int sides = 0;
  virtual int area(int scale) const { return sides * scale; }
};

template <typename Number, int Count> struct Series : virtual Shape {
  static constexpr int length = Count;
  Number values[Count] = {};

  int area(int scale) const override {
    Number sum = 0;
    for (int index = 0; index < Count; index++)
      sum += values[index] * scale;
    STOP();
    return sum;
  }
};

struct Guard {
  int code;
  ~Guard() { consume(code); }
};

__attribute__((noinline)) void fail(int reason) {
  STOP();
  throw reason + 1;
}

// lldb cannot unwind from a stop that is right in a handler on arm64.
__attribute__((noinline)) int noted(int code) {
  STOP();
  return code;
}
} // namespace shapes

using namespace shapes;

extern "C" int use_classes(int seed) {
  Series<long, 3> series;
  series.values[1] = seed;
  Kind kind = seed > 3 ? Kind::Round : Kind::Square;
  auto add = [seed](int other) {
    int sum = seed + other;
    STOP();
    return sum;
  };
  int result = add(series.area(2));
  try {
    Guard guard{result};
    fail(seed * 2);
  } catch (int caught) {
    result += noted(caught);
  }
  return result + int(kind);
}
