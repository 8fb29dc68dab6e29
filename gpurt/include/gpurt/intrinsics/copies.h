/* Part of <gpurt/intrinsics.h>: asynchronous copies of 16 bytes, each made by one work-item. On every device.
 *
 *     gpurt_copy_async(to, from)                   starts a copy from global to local memory
 *     gpurt_copy_async_or_zero(to, from, wanted)   unless `wanted`, reads nothing and writes zeros
 *     gpurt_copy_commit()                          closes a batch of this work-item's copies, even of none
 *     gpurt_copy_wait(PENDING)                     ends all of its batches but the newest PENDING, a constant
 *
 * Other work-items see a copy after its wait and then a barrier. Wait for all before the kernel ends.
 */

#if defined(__GPURT_AMPERE)

/* A kernel may copy half of a cache line at a time. Memory is half again as fast if it is asked for all of it. */
__GPURT_INLINE void gpurt_copy_async_or_zero(local uint4 *to, global const uint4 *from, bool wanted)
{
    __asm__ volatile("{ .reg .pred skip; setp.eq.s32 skip, %2, 0; cp.async.cg.shared.global.L2::128B [%0], [%1], 16, skip; }"
                     :: "r"((uint)(size_t)to), "l"(from), "r"((int)wanted) : "memory");
}

__GPURT_INLINE void gpurt_copy_async(local uint4 *to, global const uint4 *from)
{
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"((uint)(size_t)to), "l"(from) : "memory");
}

#define gpurt_copy_commit() __asm__ volatile("cp.async.commit_group;" ::: "memory")
#define gpurt_copy_wait(pending) __asm__ volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory")

#else

#if defined(__GPURT_ITEM_COPIES__)
#define gpurt_copy_async(to, from) __gpurt_copy_async(to, from)
#define gpurt_copy_commit() __gpurt_copy_commit()
#define gpurt_copy_wait(pending) __gpurt_copy_wait(pending)
#else
__GPURT_INLINE void gpurt_copy_async(local uint4 *to, global const uint4 *from) { *to = *from; }
#define gpurt_copy_commit() ((void)0)
#define gpurt_copy_wait(pending) ((void)0)
#endif

__GPURT_INLINE void gpurt_copy_async_or_zero(local uint4 *to, global const uint4 *from, bool wanted)
{
    if (wanted)
        gpurt_copy_async(to, from);
    else
        *to = 0;
}

#endif
