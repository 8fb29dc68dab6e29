/* Copies and products of whole tiles that run while the kernel goes on, with GPURT_HAS_PANEL_MMA: Hopper's
 * tensor maps (TMA), mbarriers and wgmma. docs/pipelines.md has the rules, which the checker enforces.
 *
 *     gpurt_init_arrival(arrival)                        one work-item; a barrier must follow
 *     gpurt_expect_tiles(arrival, bytes)                 one work-item begins a round of so many bytes
 *     gpurt_load_tile(to, from, map, at, arrival)        one work-item; what lies past an edge is zeros
 *     gpurt_await_tiles(arrival, round)                  the work-group; only the round's parity counts
 *
 *     gpurt_store_tile(to, map, at, from)                one work-item; what lies past an edge is dropped
 *     gpurt_finish_stores()                              waits until its stores have read local memory
 *
 *     gpurt_publish_panels()                             a barrier that shows products the group's own stores
 *     gpurt_start_product(TYPE, N, sums, add, a, A_ALONG_K, b, B_ALONG_K)     a warpgroup
 *     gpurt_start_held_product(TYPE, N, sums, add, a, b, B_ALONG_K)           the same, with `uint4 a[4]`
 *     gpurt_wait_products(PENDING)                       ends all of its products but the newest PENDING
 *     gpurt_take_sums(N, sums)                           makes the sums of an ended product usable
 *
 * A tile has rows of 64 values of 16 bits, and lies in local memory as a panel does. `at` is its first (column,
 * row) and its matrix (z, w). Arguments in capitals are constants. This interface is provisional.
 */

#ifndef GPURT_PIPELINE_H
#define GPURT_PIPELINE_H

#include <gpurt/intrinsics.h>

#ifdef GPURT_HAS_PANEL_MMA

/* The parameter after a global pointer, from gpurt.tile_map. CUDA's runtime puts a tensor map in its place. */
typedef struct __attribute__((aligned(64))) gpurt_tile_map {
    ulong __extents[4], __strides[3], __rows, __unused[8];
} gpurt_tile_map;

typedef ulong gpurt_arrival;

#ifdef GPURT_HAS_PTX

#define __GPURT_SHARED(pointer) "r"((uint)(size_t)(pointer))

__GPURT_INLINE void gpurt_init_arrival(local gpurt_arrival *arrival)
{
    __asm__ volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.mbarrier_init.release.cluster;"
                     :: __GPURT_SHARED(arrival) : "memory");
}

__GPURT_INLINE void gpurt_expect_tiles(local gpurt_arrival *arrival, uint bytes)
{
    __asm__ volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                     :: __GPURT_SHARED(arrival), "r"(bytes) : "memory");
}

__GPURT_INLINE void gpurt_load_tile(local uint4 *to, global const void *from, const gpurt_tile_map *map, int4 at,
                                    local gpurt_arrival *arrival)
{
    __asm__ volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes "
                     "[%0], [%1, {%2, %3, %4, %5}], [%6];"
                     :: __GPURT_SHARED(to), "l"(map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w),
                        __GPURT_SHARED(arrival) : "memory");
}

__GPURT_INLINE void gpurt_await_tiles(local gpurt_arrival *arrival, uint round)
{
    __asm__ volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; "
                     "@!done bra again; }" :: __GPURT_SHARED(arrival), "r"(round & 1) : "memory");
}

/* The fence shows the copy engine what the group wrote before its last barrier. */
__GPURT_INLINE void gpurt_store_tile(global void *to, const gpurt_tile_map *map, int4 at, local const uint4 *from)
{
    __asm__ volatile("fence.proxy.async.shared::cta; "
                     "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];"
                     :: "l"(map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), __GPURT_SHARED(from) : "memory");
}

#define gpurt_finish_stores() \
    __asm__ volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory")

__GPURT_INLINE void gpurt_publish_panels(void)
{
    __asm__ volatile("fence.proxy.async.shared::cta;" ::: "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* F for each float4 of N columns' sums, but the first. */
#define __GPURT_REST_16(F, v) F(v, 1)
#define __GPURT_REST_32(F, v) __GPURT_REST_16(F, v) F(v, 2) F(v, 3)
#define __GPURT_REST_48(F, v) __GPURT_REST_32(F, v) F(v, 4) F(v, 5)
#define __GPURT_REST_64(F, v) __GPURT_REST_48(F, v) F(v, 6) F(v, 7)
#define __GPURT_REST_96(F, v) __GPURT_REST_64(F, v) F(v, 8) F(v, 9) F(v, 10) F(v, 11)
#define __GPURT_REST_128(F, v) __GPURT_REST_96(F, v) F(v, 12) F(v, 13) F(v, 14) F(v, 15)
#define __GPURT_REST_160(F, v) __GPURT_REST_128(F, v) F(v, 16) F(v, 17) F(v, 18) F(v, 19)
#define __GPURT_REST_192(F, v) __GPURT_REST_160(F, v) F(v, 20) F(v, 21) F(v, 22) F(v, 23)
#define __GPURT_REST_224(F, v) __GPURT_REST_192(F, v) F(v, 24) F(v, 25) F(v, 26) F(v, 27)
#define __GPURT_REST_256(F, v) __GPURT_REST_224(F, v) F(v, 28) F(v, 29) F(v, 30) F(v, 31)

#define __GPURT_NAMES(i) "%[x" #i "], %[y" #i "], %[z" #i "], %[w" #i "]"
#define __GPURT_MORE_NAMES(v, i) ", " __GPURT_NAMES(i)
#define __GPURT_BOUND(v, i) [x##i] "+f"((v)[i].x), [y##i] "+f"((v)[i].y), [z##i] "+f"((v)[i].z), [w##i] "+f"((v)[i].w)
#define __GPURT_MORE_BOUND(v, i) , __GPURT_BOUND(v, i)
#define __GPURT_SUMS(N, v) __GPURT_BOUND(v, 0) __GPURT_REST_##N(__GPURT_MORE_BOUND, v)

#define __GPURT_TYPES_float16 "f16.f16"
#define __GPURT_TYPES_bfloat16 "bf16.bf16"

/* Four instructions, of 16 values of k each. `form` is the text of their operands, from a to the transposition of a. */
#define __GPURT_PRODUCT(TYPE, N, sums, add, b, B_ALONG_K, form, ...) \
    do { \
        __asm__ volatile("wgmma.fence.sync.aligned;" : __GPURT_SUMS(N, sums) :: "memory"); \
        _Pragma("unroll") for (int __step = 0; __step < 4; __step++) \
            __asm__ volatile("{ .reg .pred keep; setp.ne.u32 keep, %[adds], 0; " \
                             "wgmma.mma_async.sync.aligned.m64n" #N "k16.f32." __GPURT_TYPES_##TYPE \
                             " {" __GPURT_NAMES(0) __GPURT_REST_##N(__GPURT_MORE_NAMES, sums) "}, " form ", %[tb]; }" \
                             : __GPURT_SUMS(N, sums) \
                             : [adds] "r"((int)(__step || (add))), [db] "l"(__gpurt_descriptor(b, B_ALONG_K, __step)), \
                               [tb] "n"(!(B_ALONG_K)), __VA_ARGS__ : "memory"); \
        __asm__ volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); \
    } while (0)

/* The fields are those of __gpurt_descriptors. */
__GPURT_INLINE ulong __gpurt_descriptor(local const uint4 *panel, bool along_k, int step)
{
    return upsample(64u | 1 << 30, (uint)(size_t)panel / 16 + (512 << 16) + step * (along_k ? 2 : 128));
}

#define gpurt_start_product(TYPE, N, sums, add, a, A_ALONG_K, b, B_ALONG_K) \
    __GPURT_PRODUCT(TYPE, N, sums, add, b, B_ALONG_K, "%[da], %[db], keep, 1, 1, %[ta]", \
                    [da] "l"(__gpurt_descriptor(a, A_ALONG_K, __step)), [ta] "n"(!(A_ALONG_K)))

#define gpurt_start_held_product(TYPE, N, sums, add, a, b, B_ALONG_K) \
    __GPURT_PRODUCT(TYPE, N, sums, add, b, B_ALONG_K, "{%[ax], %[ay], %[az], %[aw]}, %[db], keep, 1, 1", \
                    [ax] "r"((a)[__step].x), [ay] "r"((a)[__step].y), [az] "r"((a)[__step].z), [aw] "r"((a)[__step].w))

#define gpurt_wait_products(PENDING) __asm__ volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(PENDING) : "memory")

/* It keeps the compiler from moving a use of the registers ahead of the wait. */
#define __GPURT_TAKE(N, sums) __asm__ volatile("" : __GPURT_SUMS(N, sums) :: "memory")
#define gpurt_take_sums(N, sums) __GPURT_TAKE(N, sums)

#else

/* The checker's own primitives. */

#define __GPURT_BFLOAT_float16 0
#define __GPURT_BFLOAT_bfloat16 1
#define __GPURT_BFLOAT(TYPE) __GPURT_BFLOAT_##TYPE

#define gpurt_init_arrival(arrival) (void)(*(arrival) = 0)
#define gpurt_expect_tiles(arrival, bytes) __gpurt_tile_expect(arrival, bytes)
#define gpurt_load_tile(to, from, map, at, arrival) __gpurt_tile_load(to, from, *(const ulong8 *)(map), at, arrival)
#define gpurt_await_tiles(arrival, round) __gpurt_tile_await(arrival, round)
#define gpurt_store_tile(to, map, at, from) __gpurt_tile_store(from, to, *(const ulong8 *)(map), at)
#define gpurt_finish_stores() __gpurt_tile_finish()
#define gpurt_publish_panels() (barrier(CLK_LOCAL_MEM_FENCE), __gpurt_tile_publish())

#define gpurt_start_product(TYPE, N, sums, add, a, A_ALONG_K, b, B_ALONG_K) \
    __gpurt_product_start(sums, N, __GPURT_BFLOAT(TYPE), add, b, B_ALONG_K, a, A_ALONG_K)
#define gpurt_start_held_product(TYPE, N, sums, add, a, b, B_ALONG_K) \
    __gpurt_product_start_held(sums, N, __GPURT_BFLOAT(TYPE), add, b, B_ALONG_K, (uint16)((a)[0], (a)[1], (a)[2], (a)[3]))
#define gpurt_wait_products(PENDING) __gpurt_product_wait(PENDING)
#define gpurt_take_sums(N, sums) __gpurt_product_take(sums, N)

#endif
#endif
#endif
