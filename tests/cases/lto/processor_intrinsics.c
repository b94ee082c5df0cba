// Intrinsics that the reader spells in portable instructions give what the processor's own instructions give.
//# only: x86_64
#include "check.h"
#define NAME expanded
#include "subject.h"
void reference(__m128i *out, __m128i a, __m128i b, int count);
int main(void) {
    unsigned long long state = 1;
    for (int round = 0; round < 2000; round++) {
        __m128i operands[2], ours[12], theirs[12];
        for (int index = 0; index < 32; index++) {
            state = state * 6364136223846793005ull + 1442695040888963407ull;
            ((unsigned char *)operands)[index] = state >> 62 ? state >> 40 : "\x00\x7f\x80\xff"[state >> 30 & 3];
        }
        expanded(ours, operands[0], operands[1], round % 70);
        reference(theirs, operands[0], operands[1], round % 70);
        CHECK(__builtin_memcmp(ours, theirs, sizeof ours) == 0);
    }
}
//--- reference.c native
#define NAME reference
#include "subject.h"
//--- subject.h
#include <smmintrin.h>
void NAME(__m128i *out, __m128i a, __m128i b, int count) {
    out[0] = _mm_packs_epi16(a, b);
    out[1] = _mm_packs_epi32(a, b);
    out[2] = _mm_packus_epi16(a, b);
    out[3] = _mm_packus_epi32(a, b);
    _mm_pause(), _mm_lfence(), _mm_sfence(), _mm_mfence();
    out[4] = _mm_madd_epi16(a, b);
    out[5] = _mm_sad_epu8(a, b);
    out[6] = _mm_slli_epi16(a, count);
    out[7] = _mm_srli_epi32(a, count);
    out[8] = _mm_srai_epi16(a, count);
    out[9] = _mm_slli_epi64(a, count);
    out[10] = _mm_srai_epi32(a, 40);
    out[11] = _mm_set_epi32(0, _mm_movemask_epi8(a), _mm_movemask_ps((__m128)a), _mm_movemask_pd((__m128d)a));
}
