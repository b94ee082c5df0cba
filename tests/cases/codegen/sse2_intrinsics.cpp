// The SSE2 intrinsics that compressors and hash tables use agree with native code.
//# only: x86_64
//# compile: -include emmintrin.h
//# compile: -std=c++20 -fwrapv -Wno-tautological-compare
//# only: bitcode
#include "operations_subject.h"
//--- driver.cpp native -O0
#include "operations_driver.h"
//--- operations.h
#define SSE(...) OPERATION(u8x16, ({ [[maybe_unused]] __m128i x = __m128i(a), y = __m128i(b); __VA_ARGS__; }))
SSE(_mm_movemask_epi8(x)) SSE(_mm_movemask_epi8(_mm_cmpeq_epi8(x, _mm_set1_epi8(b[3])))) SSE(_mm_cmpgt_epi8(x, y))
SSE(_mm_andnot_si128(x, y)) SSE(_mm_mul_epu32(x, y)) SSE(_mm_shuffle_epi32(x, 0x4e)) SSE(_mm_srli_epi64(x, 47))
SSE(_mm_slli_si128(x, 3)) SSE(_mm_srli_si128(x, 9)) SSE(_mm_unpacklo_epi8(x, y)) SSE(_mm_unpackhi_epi64(x, y))
SSE(_mm_adds_epu8(x, y)) SSE(_mm_subs_epi16(x, y)) SSE(_mm_min_epu8(x, y)) SSE(_mm_packus_epi16(x, y))
SSE(_mm_sad_epu8(x, y)) SSE(_mm_madd_epi16(x, y)) SSE(_mm_cvtsi128_si32(x)) SSE(_mm_cvtsi64_si128(_mm_cvtsi128_si64(y)))
SSE(_mm_insert_epi16(x, _mm_extract_epi16(y, 5), 2))
