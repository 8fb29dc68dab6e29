/* Part of <gpurt/intrinsics.h>: arithmetic that is quicker than OpenCL C's own. On every device.
 *
 *     float gpurt_exp2(float)         as accurate as exp2, but a result too small to be normal may be zero
 *     float gpurt_reciprocal(float)   as accurate as 1 / x, but a subnormal x or result may count as zero
 */

__GPURT_INLINE float gpurt_exp2(float x)
{
#ifdef GPURT_HAS_PTX
    __asm__("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return exp2(x);
#endif
}

__GPURT_INLINE float gpurt_reciprocal(float x)
{
#ifdef GPURT_HAS_PTX
    __asm__("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return 1.0f / x;
#endif
}
