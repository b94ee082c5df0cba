// The intrinsics that read or set the state of an arm64 processor, which random inputs cannot check.
//# only: arm64
//# stdout: 2 3 1
#include <arm_acle.h>
#include <arm_neon.h>
#include <stdio.h>
volatile float half_way = 2.5f;
__attribute__((noinline)) static int rounded(void) { return vrndi_f32(vdup_n_f32(half_way))[0]; }
int main(void) {
  unsigned long control = __arm_rsr64("fpcr"), upward_mode = 1 << 22;
  int nearest = rounded();
  __arm_wsr64("fpcr", control | upward_mode);
  __isb(15);
  int upward = rounded();
#if __clang_major__ >= 22
  int is_set = __arm_rsr64("3:3:4:4:0") == (control | upward_mode);
#else
  int is_set = __arm_rsr64("s3_3_c4_c4_0") == (control | upward_mode);
#endif
  __arm_wsr64("fpcr", control);
  __dmb(11);
  __dsb(15);
  __yield();
  __builtin_arm_clrex();
  printf("%d %d %d\n", nearest, upward, is_set);
}
