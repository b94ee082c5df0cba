// Compiled natively, compares each function of "operations_subject.h" with clang's own code on awkward operands.
#include "check.h"
#include "operations_types.h"

#include <string.h>

extern void *subjects[];
static int position, failures;

enum { SAMPLES = 48 };

template <typename T> static T sample(unsigned index) {
  uint128_t noise = (uint128_t(0x9e3779b97f4a7c15u) << 64 | 0xf39cc0605cedc835u) * (index * index * 2654435761u + 1);
  if constexpr (__is_floating_point(T)) {
    static const double special[] = {0,      -0.0,  1,      -1,   0.5,  -2.5,  3.5,   0.1,    255.9,  -128.7,
                                     0x1p31, -2e9,  4.2e9,  9e18, 1e19, -9e18, 1e30,  1e-40,  1e-310, 1e308,
                                     1 / 0., -1 / 0., __builtin_nan("")};
    return index < COUNT(special) ? T(special[index]) : T(int32_t(noise >> 70)) / T(1u << index % 31);
  } else if constexpr (requires(T vector) { vector[0]; }) {
    T vector;
    using Lane = __remove_cvref(decltype(vector[0]));
    // Lanes of floats stay ordinary, because which NaN results is not defined.
    for (unsigned lane = 0; lane < sizeof vector / sizeof(Lane); lane++)
      vector[lane] = sample<Lane>(__is_floating_point(Lane) ? 23 + (index + lane * 5) % 25 : (index + lane * 5) % SAMPLES);
    return vector;
  } else {
    static const int small[] = {0, 1, 2, 3, 7, 8, 10, 31, 32, 63, 64, 65, 127, 128, 255, 256, -1, -2, -7, -128, -129};
    if (index < COUNT(small)) return T(small[index]);
    index -= COUNT(small);
    return index < 12 ? T((uint128_t(1) << ((16 << index / 3) - 1)) + index % 3 - 1) : T(noise >> index);
  }
}

template <typename T> static void print_bytes(const char *label, T value) {
  printf(" %s=0x", label);
  for (int index = sizeof value; index-- > 0;) printf("%02x", ((unsigned char *)&value)[index]);
}

template <typename T, typename Result> NOINLINE static void compare(const char *text, Result (*reference)(T, T)) {
  auto subject = (Result(*)(T, T))subjects[position++];
  for (unsigned pair = 0; pair < SAMPLES * SAMPLES; pair++) {
    T a = sample<T>(pair / SAMPLES), b = sample<T>(pair % SAMPLES);
    Result expected = reference(a, b), actual = subject(a, b);
    if constexpr (__is_floating_point(Result)) {
      if (expected != expected && actual != actual) continue;
      if (expected == actual && __builtin_signbit(expected) == __builtin_signbit(actual)) continue;
    } else if (!memcmp(&expected, &actual, sizeof actual)) {
      continue;
    }
    printf("%s:", text);
    print_bytes("a", a), print_bytes("b", b), print_bytes("expected", expected), print_bytes("actual", actual);
    puts("");
    failures++;
    return;
  }
}

#define OPERATION(Type, ...)                                                                                           \
  compare(#Type " " #__VA_ARGS__, +[](Type a, Type b) { typedef Type T [[maybe_unused]]; return __VA_ARGS__; });

int main() {
#include "operations.h"
  return failures > 0;
}
