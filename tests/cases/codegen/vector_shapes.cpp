// Vectors of other sizes than a register's, and conversions between lane widths, agree with native code.
// clang 16 lacks some of the built-in functions.
//# skip: clang-16
//# compile: -std=c++20 -fwrapv -Wno-psabi
//# only: bitcode
#include "operations_subject.h"
//--- driver.cpp native -O0
#include "operations_driver.h"
//--- operations.h
#include "vector_shapes.h"
