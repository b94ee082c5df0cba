// What `cargo xtask intrinsics` puts before the calls that it generates.

#if __x86_64__
#define __MM_MALLOC_H
#include <immintrin.h>
#else
#include <arm_acle.h>
#include <arm_fp16.h>
#include <arm_neon.h>
#endif

extern "C" unsigned long next_random();
extern "C" void digest(const void *bytes, unsigned long size);
extern "C" unsigned char memory[256];
extern "C" bool is_small;

// Small numbers show shifts and look-ups at work. Floats are never NaN, whose bits a compiler may choose.
template <class T> inline __attribute__((always_inline)) void fill(T &value) {
  if constexpr (__is_pointer(T)) {
    value = (T)(memory + 64);
  } else if constexpr (requires { value.val; }) {
    for (auto &vector : value.val) fill(vector);
  } else if constexpr (requires { value[0]; }) {
    union { T whole; __remove_cvref(decltype(value[0])) lanes[sizeof value / sizeof value[0]]; } parts;
    for (auto &lane : parts.lanes) fill(lane);
    digest(&parts, 0);
    value = parts.whole;
  } else if constexpr (__is_integral(T)) {
    value = (T)next_random();
  } else {
    value = (T)((short)next_random() / 256.0f);
  }
}

// Becomes a random value of whichever type is wanted.
template <bool must_be_small> struct Any {
  template <class T> __attribute__((always_inline)) operator T() const {
    T value;
    if (must_be_small) is_small = true;
    fill(value);
    return value;
  }
};
static Any<false> any;
static Any<true> small;

// The comma takes any result, and is the built-in one where there is none.
static struct Sink {} sink;
template <class T> inline __attribute__((always_inline)) void operator,(T result, Sink) { digest(&result, sizeof result); }

#define CHECK(name, call) extern "C" void name() { (call), sink; }
