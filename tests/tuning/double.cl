// Doubles a vector in `rounds` needless steps, with the fault that `fault` names.
// version_1.json holds a digest of this code and of its header.
#include "faults.h"

#if BROKEN
this does not compile
#endif

kernel void twice(int n, int rounds, int fault, global float *x, global float *out) {
    int i = get_global_id(0);
    if (i == 0 && fault == CRASH) ((global volatile float *)((size_t)out & 8))[1] = 0;
    if (i == 0 && fault == OVERRUN) out[n] = 0;
    if (i >= (fault == DROPS_TAIL ? n - n % 16 : n)) return;
    while (i == 0 && fault == HANG && ((global volatile float *)x)[i] < 2) {}

    volatile float value = x[i];
    for (int round = 0; round < rounds; round++) value = -value;
    out[i] = fault == WRONG ? value : 2 * value;
    if (fault == SPOILS_INPUT) x[i] = 0;
}
