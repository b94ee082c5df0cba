// Each atomic operation leaves and returns the same values as in native code.
//# compile: -std=c++20 -fwrapv -Wno-tautological-compare
//# only: bitcode
#include "operations_subject.h"
//--- driver.cpp native -O0
#include "operations_driver.h"
//--- operations.h
#define ATOMIC(...) ({ static T cell; cell = a; T result = __VA_ARGS__; T(result * 3 + cell); })
#define UPDATE(operation) ATOMIC(__atomic_##operation(&cell, b, __ATOMIC_SEQ_CST))
UNSIGNED(UPDATE(fetch_add)) UNSIGNED(UPDATE(sub_fetch)) UNSIGNED(UPDATE(fetch_and)) UNSIGNED(UPDATE(or_fetch))
UNSIGNED(UPDATE(fetch_xor)) UNSIGNED(UPDATE(fetch_nand)) UNSIGNED(UPDATE(exchange_n))
INTEGERS(UPDATE(fetch_min)) INTEGERS(UPDATE(fetch_max)) FLOATS(UPDATE(fetch_add))
UNSIGNED(ATOMIC((__atomic_fetch_or(&cell, b, __ATOMIC_RELAXED), 0)))
UNSIGNED(ATOMIC((__atomic_store_n(&cell, b, __ATOMIC_SEQ_CST), __atomic_load_n(&cell, __ATOMIC_ACQUIRE))))
UNSIGNED(ATOMIC(__atomic_compare_exchange_n(&cell, &b, 77, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED) ? 1 : b))
