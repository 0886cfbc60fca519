/* The loops for any processor. */
#define LOOP static
#define LOOPS PORTABLE_LOOPS
#include "loops.h"
