// The intrinsics that read or set the state of an x86-64 processor, which random inputs cannot check.
//# only: x86_64
//# compile: -mxsave -mrdrnd
//# stdout: 2 3 1 1 1 1 1
#include <stdio.h>
#include <x86intrin.h>
volatile float half_way = 2.5f;
__attribute__((noinline)) static int rounded(void) { return _mm_cvtss_si32(_mm_set_ss(half_way)); }
int main(void) {
  unsigned control = _mm_getcsr(), processor;
  int nearest = rounded();
  _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
  int upward = rounded();
  _Alignas(64) unsigned state[128];
  _fxsave(state);
  _mm_setcsr(control);

  unsigned long long start = __rdtsc(), random[2];
  _mm_clflush(state);
  _mm_mfence();
  _mm_pause();
  for (int index = 0; index < 2; index++)
    while (!_rdrand64_step(&random[index])) {}
  unsigned long long end = __rdtscp(&processor);
  printf("%d %d %d %d %d %d %d\n", nearest, upward, (state[6] & _MM_ROUND_MASK) == _MM_ROUND_UP, end > start,
         random[0] != random[1], (int)(_xgetbv(0) & 1), (int)(__readeflags() >> 1 & 1));
}
