// With AVX2, vectors of 256 bits have registers of their own, and agree with native code.
// clang 16 lacks some of the built-in functions.
//# skip: clang-16
//# compile: -std=c++20 -fwrapv -Wno-psabi -mavx2
//# only: bitcode
//# only: x86_64
#include "operations_subject.h"
//--- driver.cpp native -O0
#include "operations_driver.h"
//--- operations.h
#include "vector_shapes.h"
