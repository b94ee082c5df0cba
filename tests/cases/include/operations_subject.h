// Makes a function of each `OPERATION(Type, expression of a and b)` in the case's "operations.h".
#include "operations_types.h"

#define OPERATION(Type, ...) (void *)+[](Type a, Type b) { typedef Type T [[maybe_unused]]; return __VA_ARGS__; },

void *subjects[] = {
#include "operations.h"
};
