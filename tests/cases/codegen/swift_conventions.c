// Swift's conventions work both ways between bitcode and native code: its registers, its errors and its tail calls.
// On x86-64, LLVM 22 forgets the stack arguments of such a tail call, so its code gets numbers that fit in registers.
// LLVM 22 loses stack arguments in some tail calls between `swiftasynccall` functions.
//# skip: backend-clang
//# compile[x86_64 !bitcode]: -DNumber=double
//# stdout: self 42 error 0
//# stdout: self 0 error 7
//# stdout: four 1 2 3 4, five 9
//# stdout: ended 1000000 with 45
//# stdout: ended 1000000 with 45
//# stdout: chain 12
#include "swift.h"

ASYNC void many(long *context CONTEXT, long a, long b, long c, long d, Number e, Number f, Number g, Number h, Small i, Number j, long *self SELF) {
    *self = a + b + c + d + e + f + g + h + i + j;
    return few(context, self);
}

SWIFT long passes_on(long number, long *self SELF, void **error ERROR) {
    long result = may_fail(number, self, error);
    return *error ? 0 : result + 1;
}

int main(int count, char **arguments) {
    long forty = 40;
    for (long number = 1; number >= 0; number--) {
        void *error = 0;
        long result = calls_back(number, &forty, &error);
        printf("self %ld error %ld\n", result, (long)error);
    }
    struct Four four = gives_four(count);
    struct Five five;
    gives_five(&five, 5);
    printf("four %ld %ld %ld %ld, five %ld\n", four.a, four.b, four.c, four.d, five.e);
    for (int round = 0; round < 2 * count; round++) {
        long steps = 0, sum = 0;
        if (round) many(&steps, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, &sum);
        else few(&steps, &sum);
        printf("ended %ld with %ld\n", steps, sum);
    }
    printf("chain %ld\n", __builtin_call_with_static_chain(chained(5), &forty) + 7);
}
//--- swift.h
#include <stdio.h>
#define SWIFT __attribute__((swiftcall, noinline))
#define ASYNC __attribute__((swiftasynccall, noinline))
#define SELF __attribute__((swift_context))
#define ERROR __attribute__((swift_error_result))
#define CONTEXT __attribute__((swift_async_context))
#ifdef Number
typedef float Small;
#else
typedef long Number;
typedef char Small;
#endif
struct Four { long a, b, c, d; };
struct Five { long a, b, c, d, e; };
SWIFT long may_fail(long number, long *self SELF, void **error ERROR);
SWIFT long passes_on(long number, long *self SELF, void **error ERROR);
SWIFT long calls_back(long number, long *self SELF, void **error ERROR);
SWIFT struct Four gives_four(long first);
SWIFT void gives_five(struct Five *result __attribute__((swift_indirect_result)), long first);
ASYNC void few(long *context CONTEXT, long *self SELF);
ASYNC void many(long *context CONTEXT, long, long, long, long, Number, Number, Number, Number, Small, Number, long *self SELF);
long chained(long number);
//--- other.c
#include "swift.h"

SWIFT long may_fail(long number, long *self SELF, void **error ERROR) {
    if (!number) *error = (void *)7;
    return *self + number;
}

SWIFT long calls_back(long number, long *self SELF, void **error ERROR) { return passes_on(number, self, error); }

SWIFT struct Four gives_four(long first) { return (struct Four){first, first + 1, first + 2, first + 3}; }

SWIFT void gives_five(struct Five *result __attribute__((swift_indirect_result)), long first) {
    result->e = first + 4;
}

ASYNC void few(long *context CONTEXT, long *self SELF) {
    if (++*context < 1000000) return many(context, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, self);
}

__attribute__((noinline)) long chained(long number) { return number; }
