/* Part of <gpurt/intrinsics.h>: a hint to the caches. On every device.
 *
 *     uint4 gpurt_load_once(from)   *from, which is not needed again and which this kernel never writes
 */

#if defined(__GPURT_AMPERE)

__GPURT_INLINE uint4 gpurt_load_once(global const uint4 *from)
{
    uint x, y, z, w;
    /* Volatile, or it could be moved out of the branch that guards its address. */
    __asm__ volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "l"(from));
    return (uint4)(x, y, z, w);
}

#else

__GPURT_INLINE uint4 gpurt_load_once(global const uint4 *from) { return *from; }

#endif
