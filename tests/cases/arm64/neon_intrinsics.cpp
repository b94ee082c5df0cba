// The NEON intrinsics that compressors and hash tables use, and that are generic vector IR, agree with native code.
//# only: arm64
//# compile: -include arm_neon.h
//# compile: -std=c++20 -fwrapv -Wno-tautological-compare
//# only: bitcode
#include "operations_subject.h"
//--- driver.cpp native -O0
#include "operations_driver.h"
//--- operations.h
#define BYTES(...) OPERATION(uint8x16_t, __VA_ARGS__)
#define WORDS(...) OPERATION(uint32x4_t, __VA_ARGS__)
BYTES(vceqq_u8(a, vdupq_n_u8(vgetq_lane_u8(b, 3)))) BYTES(vcgtq_s8(int8x16_t(a), int8x16_t(b))) BYTES(vtstq_u8(a, b))
BYTES(vbicq_u8(a, b)) BYTES(vbslq_u8(vcltq_u8(a, b), a, vmvnq_u8(b))) BYTES(vextq_u8(a, b, 5)) BYTES(vrev64q_u8(a))
BYTES(vzip1q_u8(a, b)) BYTES(vuzp2q_u8(a, b)) BYTES(vtrn1q_u8(a, b)) BYTES(vcntq_u8(a)) BYTES(vshrq_n_u8(a, 3))
BYTES(vget_lane_u64(uint64x1_t(vshrn_n_u16(uint16x8_t(vceqq_u8(a, b)), 4)), 0))
BYTES(vcombine_u8(vget_high_u8(a), vget_low_u8(b))) BYTES(vaddl_u8(vget_low_u8(a), vget_high_u8(b)))
BYTES(({ uint8_t bytes[33]; vst1q_u8(bytes, a); vst1q_u8(bytes + 16, b); vld1q_u8(bytes + 7); }))
WORDS(vmlaq_u32(a, b, b)) WORDS(vmovn_u32(a)) WORDS(vmovl_u32(vget_high_u32(a))) WORDS(vsraq_n_u32(a, b, 7))
WORDS(vclzq_u32(a)) WORDS(vdupq_laneq_u32(a, 2)) WORDS(vsetq_lane_u32(vgetq_lane_u32(b, 3), a, 1))
WORDS(vcvtq_f32_u32(a)) OPERATION(float32x4_t, vfmaq_f32(a, b, b)) OPERATION(uint16x4_t, vadd_u16(a, vshl_n_u16(b, 9)))
