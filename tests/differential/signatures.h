// What random signatures are written with. Their file is compiled twice, and its native form also gets the driver.
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

typedef void *Pointer;
typedef __int128 Int128;
typedef long double LongDouble;
typedef _Complex float ComplexFloat;
typedef _Complex double ComplexDouble;
typedef char Chars8 [[gnu::vector_size(8)]], Chars16 [[gnu::vector_size(16)]];
typedef short Shorts4 [[gnu::vector_size(8)]];
typedef int Ints2 [[gnu::vector_size(8)]], Ints4 [[gnu::vector_size(16)]];
typedef long Longs2 [[gnu::vector_size(16)]];
typedef float Floats2 [[gnu::vector_size(8)]], Floats4 [[gnu::vector_size(16)]];
typedef double Doubles2 [[gnu::vector_size(16)]];

// The frames of the current call, whose type each signature defines as `Frame`.
extern void *sent, *received;
#define in ((Frame *)sent)
#define out ((Frame *)received)

// Bits above those of a small integer.
extern int noise;
void clobber(void);
#define INDIRECT(function) ({ typeof(&function) volatile pointer = function; pointer; })

#ifdef NATIVE
#define OURS(name) native_##name
#define THEIRS(name) subject_##name
#include "signatures_driver.h"
#else
#define OURS(name) subject_##name
#define THEIRS(name) native_##name
#define DESCRIBE(...)
#endif
