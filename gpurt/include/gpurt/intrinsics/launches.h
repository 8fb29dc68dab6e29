/* Part of <gpurt/intrinsics.h>: a launch that starts while the one before it ends. On every device.
 *
 *     gpurt_prefetch(from, count)      a hint that `count` uint4s will be read. They must lie in the buffer
 *     gpurt_await_earlier_launch()     every work-item calls it, before any other access to global memory
 *
 * They have an effect only on Hopper under CUDA, whose runtime starts such a kernel early.
 */

#if defined(GPURT_HAS_PTX) && defined(GPURT_HAS_PANEL_MMA)

/* It fills only the cache that all writes pass through, so it may come before the wait. */
__GPURT_INLINE void gpurt_prefetch(global const uint4 *from, uint count)
{
    __asm__ volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" :: "l"(from), "r"(16 * count));
}

#define gpurt_await_earlier_launch() \
    __asm__ volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory")

#else

__GPURT_INLINE void gpurt_prefetch(global const uint4 *from, uint count) {}

#ifdef GPURT_HAS_PANEL_MMA
#define gpurt_await_earlier_launch() __gpurt_launch_await() /* The checker's own. */
#else
#define gpurt_await_earlier_launch() ((void)0)
#endif

#endif
