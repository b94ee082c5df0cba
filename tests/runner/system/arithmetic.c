// Routines that code generators call, taken from libgcc, and Apple's additions to the mathematical library.
#include "system.h"

#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

FROM_LIBGCC(__divti3);
FROM_LIBGCC(__modti3);
FROM_LIBGCC(__udivti3);
FROM_LIBGCC(__umodti3);
FROM_LIBGCC(__udivmodti4);
FROM_LIBGCC(__multi3);
FROM_LIBGCC(__ashlti3);
FROM_LIBGCC(__ashrti3);
FROM_LIBGCC(__lshrti3);
FROM_LIBGCC(__clzti2);
FROM_LIBGCC(__ctzti2);
FROM_LIBGCC(__popcountdi2);
FROM_LIBGCC(__popcountti2);
FROM_LIBGCC(__fixdfti);
FROM_LIBGCC(__fixsfti);
FROM_LIBGCC(__fixunsdfti);
FROM_LIBGCC(__fixunssfti);
FROM_LIBGCC(__floattidf);
FROM_LIBGCC(__floattisf);
FROM_LIBGCC(__floatuntidf);
FROM_LIBGCC(__floatuntisf);
FROM_LIBGCC(__mulsc3);
FROM_LIBGCC(__muldc3);
FROM_LIBGCC(__divsc3);
FROM_LIBGCC(__divdc3);
FROM_LIBGCC(__powisf2);
FROM_LIBGCC(__powidf2);

DEFINE(__int128, __muloti4, __int128 left, __int128 right, int *has_overflowed) {
  unsigned __int128 product;
  bool is_negative = (left < 0) != (right < 0);
  *has_overflowed = __builtin_mul_overflow(left < 0 ? -(unsigned __int128)left : (unsigned __int128)left,
                                           right < 0 ? -(unsigned __int128)right : (unsigned __int128)right, &product);
  *has_overflowed |= product > (~(unsigned __int128)0 >> 1) + is_negative;
  return is_negative ? -product : product;
}

typedef struct { double sine, cosine; } DoublePair;
typedef struct { float sine, cosine; } FloatPair;
DEFINE(DoublePair, __sincos_stret, double angle) { return (DoublePair){sin(angle), cos(angle)}; }
DEFINE(FloatPair, __sincosf_stret, float angle) { return (FloatPair){sinf(angle), cosf(angle)}; }
EXPORT(__exp10, exp10);
EXPORT(__exp10f, exp10f);

// Atomic operations on objects too large for an instruction.
static pthread_mutex_t atomic_lock = PTHREAD_MUTEX_INITIALIZER;

DEFINE(void, __atomic_exchange, size_t size, void *object, const void *value, void *previous) {
  char saved[size];
  pthread_mutex_lock(&atomic_lock);
  memcpy(saved, object, size);
  if (value) memcpy(object, value, size);
  pthread_mutex_unlock(&atomic_lock);
  if (previous) memcpy(previous, saved, size);
}

DEFINE(void, __atomic_load, size_t size, void *object, void *value) {
  darwin___atomic_exchange(size, object, nullptr, value);
}

DEFINE(void, __atomic_store, size_t size, void *object, void *value) {
  darwin___atomic_exchange(size, object, value, nullptr);
}

DEFINE(bool, __atomic_compare_exchange, size_t size, void *object, void *expected, const void *value) {
  pthread_mutex_lock(&atomic_lock);
  bool is_equal = !memcmp(object, expected, size);
  memcpy(is_equal ? object : expected, is_equal ? value : object, size);
  pthread_mutex_unlock(&atomic_lock);
  return is_equal;
}

// glibc's fenv_t is larger than Darwin's on x86-64. Zeros are the default.
typedef struct { int rounding, exceptions; } Environment;
static const Environment default_environment;
EXPORT(_FE_DFL_ENV, default_environment);

DEFINE(int, fegetenv, Environment *environment) {
  *environment = (Environment){fegetround(), fetestexcept(FE_ALL_EXCEPT)};
  return 0;
}

DEFINE(int, feupdateenv, const Environment *environment) {
  return fesetround(environment->rounding) | fesetexcept(environment->exceptions);
}

DEFINE(int, fesetenv, const Environment *environment) {
  return feclearexcept(FE_ALL_EXCEPT) | darwin_feupdateenv(environment);
}

DEFINE(int, feholdexcept, Environment *environment) { return darwin_fegetenv(environment) | feclearexcept(FE_ALL_EXCEPT); }
DEFINE(int, fegetexceptflag, uint16_t *flags, int mask) { return *flags = fetestexcept(mask), 0; }
DEFINE(int, fesetexceptflag, const uint16_t *flags, int mask) { return feclearexcept(mask) | fesetexcept(*flags & mask); }
