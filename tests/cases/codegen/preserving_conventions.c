// Native callers keep their values in the registers that `preserve_most` and `preserve_all` promise to leave alone.
//# stdout: 465 1860
//# stdout: 465 1860
typedef float Lanes __attribute__((vector_size(16)));
int printf(const char *, ...);
__attribute__((preserve_most)) void most(void);
__attribute__((preserve_all)) long all(long);
long clobber(long);

__attribute__((preserve_most, noinline)) void most(void) { clobber(1); }
__attribute__((preserve_all, noinline)) long all(long number) { return clobber(number) - 1; }
//--- caller.c native -O2
typedef float Lanes __attribute__((vector_size(16)));
int printf(const char *, ...);
__attribute__((preserve_most)) void most(void);
__attribute__((preserve_all)) long all(long);
volatile long integers[30];
volatile Lanes vectors[30];

#define TEN(F, N) F(N##0) F(N##1) F(N##2) F(N##3) F(N##4) F(N##5) F(N##6) F(N##7) F(N##8) F(N##9)
#define EACH(F) TEN(F, ) TEN(F, 1) TEN(F, 2)
#define LOAD(N) long integer##N = integers[N]; Lanes vector##N = vectors[N];
#define ADD(N) sum += integer##N; lanes += vector##N;
#define ACROSS(CALL) { \
    EACH(LOAD) \
    long sum = CALL; \
    Lanes lanes = {}; \
    EACH(ADD) \
    printf("%ld %g\n", sum, lanes[0] + lanes[1] + lanes[2] + lanes[3]); \
}

long clobber(long number) {
    EACH(LOAD)
    __asm__ volatile("" ::: "memory");
#define STORE(N) integers[N] = integer##N; vectors[N] = vector##N;
    EACH(STORE)
#ifdef __aarch64__
    __asm__ volatile("movi v8.16b, 0\nmovi v15.16b, 0\nmovi v31.16b, 0\nmov x9, 0\nmov x15, 0" ::: "v8", "v15", "v31", "x9", "x15");
#endif
    return number;
}

int main(void) {
    for (int index = 0; index < 30; index++) integers[index] = index + 1, vectors[index] = (Lanes){} + (float)(index + 1);
    ACROSS((most(), 0))
    ACROSS(all(1))
}
