// Builtins that few programs use: matrices, masked accesses, wide conversions, wrapping atomics and the stack's own addresses.
// LLVM 22's back end crashes on some of these.
//# skip: backend-clang
//# only: bitcode
//# skip: clang-16
//# skip: clang-19
//# compile: -fenable-matrix -fms-extensions -Xclang -fexperimental-max-bitint-width=512
//# stdout: matrix 22 28 49 64, 1 3 5 2 4 6
//# stdout: masked 1 -1 3 -1, 1 -1 2 -1, 4 -1 2 -1, 9 2 7 4 8 6
//# stdout: wide 1.60694e+60 -1.60694e+60 1 1 1
//# stdout: halves 1 0 7 1
//# stdout: counters 1 2 0 2 1
//# stdout: stack 1 1 1 1
//# stdout: copied 199
extern "C" int printf(const char *, ...);
extern "C" void *_AddressOfReturnAddress();
typedef int Lanes __attribute__((ext_vector_type(4)));
typedef bool Mask __attribute__((ext_vector_type(4)));
template <int Rows, int Columns> using Matrix = float __attribute__((matrix_type(Rows, Columns)));

float elements[8] = {1, 2, 3, 4, 5, 6};
int numbers[6] = {1, 2, 3, 4, 5, 6};
volatile int one = 1;

static void print(Lanes lanes) { printf("%d %d %d %d, ", lanes[0], lanes[1], lanes[2], lanes[3]); }

[[gnu::noinline]] static void stack() {
    __builtin_unwind_init();
    char local;
    __builtin___clear_cache(&local, &local + 1);
    unsigned long before = __builtin_readcyclecounter(), after = __builtin_readcyclecounter();
    printf("stack %d %d %d %d\n", *(void **)_AddressOfReturnAddress() == __builtin_return_address(0),
           (char *)__builtin_dwarf_cfa() > &local, after >= before, __builtin_canonicalize(one) == 1);
}

int main() {
    auto left = __builtin_matrix_column_major_load(elements, 2, 3, 2 * one);
    Matrix<2, 2> product = left * __builtin_matrix_column_major_load(elements, 3, 2, 3);
    printf("matrix %g %g %g %g,", product[0][0], product[1][0], product[0][1], product[1][1]);
    __builtin_matrix_column_major_store(__builtin_matrix_transpose(left), elements, 3);
    for (int index = 0; index < 6; index++) printf(" %g", elements[index]);

    Mask mask = {one == 1, one == 0, one == 1, one == 0};
    Lanes others = -1, places = {3, 1 << 28, 1, 1 << 28};
    printf("\nmasked ");
    print(__builtin_masked_load(mask, numbers, others));
    print(__builtin_masked_expand_load(mask, numbers, others));
    print(__builtin_masked_gather(mask, places, numbers, others));
    __builtin_masked_store(mask, Lanes{9, 0, 7, 0}, numbers);
    __builtin_masked_compress_store(mask, Lanes{0, 1, 8, 1}, numbers + 3);
    __builtin_masked_scatter(mask, Lanes{3, 1 << 28, 5, 1 << 28}, Lanes{4, 0, 6, 0}, numbers);
    printf("%d %d %d %d %d %d\n", numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5]);

    _BitInt(300) wide = (_BitInt(300))one << 200, tie = wide + (wide >> 53);
    volatile double large = (double)wide;
    printf("wide %g %g %d %d %d\n", large, (double)-wide, (_BitInt(300))-large == -wide, (double)tie == large,
           (double)(tie + 1) > large);

    _Float16 tiny = 0x1p-20f * one, half = 2 * one;
    __bf16 brain = 1.0f + 0x1p-8f * one;
    printf("halves %d %d %g %d\n", __builtin_issubnormal(tiny), __builtin_isinf(half),
           (double)__builtin_elementwise_fma(half, (_Float16)3, (_Float16)1), (float)brain == 1);

    unsigned counter = 0;
    printf("counters");
    for (int step = 0; step < 5; step++) {
        if (step < 3) __scoped_atomic_fetch_uinc(&counter, 2, __ATOMIC_SEQ_CST, __MEMORY_SCOPE_SYSTEM);
        else __scoped_atomic_fetch_udec(&counter, 2, __ATOMIC_SEQ_CST, __MEMORY_SCOPE_SYSTEM);
        printf(" %u", counter);
    }
    printf("\n");
    stack();

    static unsigned char from[200], to[200];
    from[199] = 199 * one;
    __builtin_memcpy_inline(to, from, sizeof to);
    printf("copied %d\n", ((volatile unsigned char *)to)[199]);
}
