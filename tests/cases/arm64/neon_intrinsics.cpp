// The NEON intrinsics that compressors, hash tables and codecs use agree with native code.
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
#define SHORTS(...) OPERATION(int16x8_t, __VA_ARGS__)
#define IN_MEMORY(...) BYTES(({ uint8x16_t all[] = {a, b, a + b, a ^ b}; auto *volatile bytes = (uint8_t *)all; __VA_ARGS__; all[0] + all[1] * 3 - all[2] * 5 + all[3] * 7; }))
SHORTS(vmlal_laneq_s16(vmull_high_s16(a, b), vget_low_s16(a), b, 5)) SHORTS(vqrdmulhq_laneq_s16(a, b, 6)) SHORTS(vmlsq_laneq_s16(a, b, a, 3))
SHORTS(vrsraq_n_s16(a, b, 3)) SHORTS(vqmovun_high_s16(vqrshrun_n_s16(a, 2), b)) SHORTS(vclezq_s16(a) ^ vcgtzq_s16(b))
BYTES(vabal_high_u8(vpadalq_u8(uint16x8_t(b), a), a, b)) BYTES(vqtbx3q_u8(a, (uint8x16x3_t{{b, a, a + b}}), b & 63))
IN_MEMORY(auto read = vld3q_u8(bytes + 5); vst4_u8(bytes, (uint8x8x4_t{{vget_low_u8(read.val[2]), vget_high_u8(read.val[0]), vget_low_u8(read.val[1]), vget_low_u8(a)}})))
IN_MEMORY(auto read = vld3q_lane_u8(bytes + 9, (uint8x16x3_t{{a, b, a}}), 11); all[1] = read.val[2]; vst3q_lane_u8(bytes + 40, read, 11))
