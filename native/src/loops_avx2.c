/* The same loops for AVX2. On another kind of processor they are never chosen. */
#if defined(__x86_64__)
#define LOOP __attribute__((target("avx2"))) static
#else
#define LOOP static
#endif
#define LOOPS VECTOR_LOOPS
#include "loops.h"
