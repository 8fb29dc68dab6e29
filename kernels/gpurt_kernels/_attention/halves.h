/* What the kernels on tensor cores share. q, k and v all hold float16, or all bfloat16. Scores and sums are float32;
 * the weights are rounded to that type to meet the values. Scores are multiplied by log2(e), since a power of two
 * is one instruction.
 *
 * DIM    dim, rounded up.
 */

#define POWER gpurt_exp2
#include "parts.h"

#if Q_CODE == BFLOAT16
#define OPERANDS bfloat16
#define MMA gpurt_mma_16x8x16_bfloat16
#define PACK4 pack_bfloat4
#else
#define OPERANDS float16
#define MMA gpurt_mma_16x8x16
#define PACK4 gpurt_pack_half4
#endif

INLINE float4 powers(float4 x)
{
    return (float4)(POWER(x.x), POWER(x.y), POWER(x.z), POWER(x.w));
}

/* Whether it holds in any lane of a whole sub-group. */
INLINE bool in_any_lane(uint holds)
{
#ifdef GPURT_HAS_PTX
    __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; vote.sync.any.pred p, p, -1; selp.u32 %0, 1, 0, p; }"
                     : "+r"(holds));
    return holds;
#else
    return sub_group_any(holds);
#endif
}

/* The MMA shares each row of its result between four neighbouring lanes. */
INLINE float largest_in_row(float x)
{
    x = fmax(x, gpurt_shuffle_xor(x, 1));
    return fmax(x, gpurt_shuffle_xor(x, 2));
}

INLINE float sum_of_row(float x)
{
    x += gpurt_shuffle_xor(x, 1);
    return x + gpurt_shuffle_xor(x, 2);
}
