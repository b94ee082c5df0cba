// Atomic operations on 16 bytes give the same values as in native code.
//# compile: -std=c++20 -fwrapv -Wno-tautological-compare
//# only: bitcode
#include "operations_subject.h"
//--- driver.cpp native -O0
#include "operations_driver.h"
//--- operations.h
#define WIDE(...) OPERATION(uint128_t, ({ static T cell; cell = a; T result = __VA_ARGS__; result * 3 + cell; }))
WIDE(__atomic_load_n(&cell, __ATOMIC_SEQ_CST)) WIDE((__atomic_store_n(&cell, b, __ATOMIC_SEQ_CST), 0))
WIDE(__atomic_fetch_add(&cell, b, __ATOMIC_SEQ_CST))
WIDE(__atomic_compare_exchange_n(&cell, &b, 77, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED) ? 1 : b)
