// What clang reads before every program: the declarations that -fdeclare-opencl-builtins leaves to a header.

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef unsigned long size_t;
typedef long ptrdiff_t;
typedef long intptr_t;
typedef unsigned long uintptr_t;
typedef uint cl_mem_fence_flags;

typedef enum memory_scope {
    memory_scope_work_item,
    memory_scope_work_group,
    memory_scope_device,
    memory_scope_all_svm_devices,
    memory_scope_sub_group,
#if __OPENCL_C_VERSION__ >= 300
    memory_scope_all_devices = memory_scope_all_svm_devices,
#endif
} memory_scope;

#if __OPENCL_C_VERSION__ >= 200
typedef enum memory_order {
    memory_order_relaxed = 0,
    memory_order_acquire = 2,
    memory_order_release,
    memory_order_acq_rel,
    memory_order_seq_cst,
} memory_order;
#else
// Clang keeps these for OpenCL C 2.0, but drivers with cl_khr_subgroups have them in every version.
uint __attribute__((overloadable)) get_sub_group_size(void);
uint __attribute__((overloadable)) get_max_sub_group_size(void);
uint __attribute__((overloadable)) get_num_sub_groups(void);
uint __attribute__((overloadable)) get_sub_group_id(void);
uint __attribute__((overloadable)) get_sub_group_local_id(void);
#endif

#if __OPENCL_C_VERSION__ >= 120
int printf(__constant const char *format, ...) __attribute__((format(printf, 1, 2)));
#endif

// The extensions name the 64-bit atomics atom_*, but drivers take atomic_* too, and programs rely on it.
#define __ATOMICS(T, space) \
    T __attribute__((overloadable)) atomic_inc(volatile space T *); \
    T __attribute__((overloadable)) atomic_dec(volatile space T *); \
    T __attribute__((overloadable)) atomic_add(volatile space T *, T); \
    T __attribute__((overloadable)) atomic_sub(volatile space T *, T); \
    T __attribute__((overloadable)) atomic_xchg(volatile space T *, T); \
    T __attribute__((overloadable)) atomic_min(volatile space T *, T); \
    T __attribute__((overloadable)) atomic_max(volatile space T *, T); \
    T __attribute__((overloadable)) atomic_and(volatile space T *, T); \
    T __attribute__((overloadable)) atomic_or(volatile space T *, T); \
    T __attribute__((overloadable)) atomic_xor(volatile space T *, T); \
    T __attribute__((overloadable)) atomic_cmpxchg(volatile space T *, T, T);
__ATOMICS(int, __global) __ATOMICS(uint, __global) __ATOMICS(long, __global) __ATOMICS(ulong, __global)
__ATOMICS(int, __local) __ATOMICS(uint, __local) __ATOMICS(long, __local) __ATOMICS(ulong, __local)
#undef __ATOMICS

// Once a name is declared here, clang adds none of its own overloads.
float __attribute__((overloadable)) atomic_xchg(volatile __global float *, float);
float __attribute__((overloadable)) atomic_xchg(volatile __local float *, float);

// One work-item's own asynchronous copies, for <gpurt/intrinsics.h>. primitives.py gives their meaning.
typedef uint __gpurt_piece __attribute__((ext_vector_type(4)));
void __gpurt_copy_async(__local __gpurt_piece *to, __global const __gpurt_piece *from);
void __gpurt_copy_commit(void);
void __gpurt_copy_wait(int pending);

// The same for <gpurt/pipeline.h>.
typedef ulong __gpurt_map __attribute__((ext_vector_type(8)));
typedef int __gpurt_place __attribute__((ext_vector_type(4)));
typedef uint __gpurt_words __attribute__((ext_vector_type(16)));
void __gpurt_tile_expect(__local ulong *, uint);
void __gpurt_tile_load(__local __gpurt_piece *, __global const void *, __gpurt_map, __gpurt_place, __local ulong *);
void __gpurt_tile_await(__local ulong *, uint);
void __gpurt_tile_store(__local const __gpurt_piece *, __global void *, __gpurt_map, __gpurt_place);
void __gpurt_tile_finish(void);
void __gpurt_tile_publish(void);
void __gpurt_product_start(void *, int, int, int, __local const __gpurt_piece *, int, __local const __gpurt_piece *, int);
void __gpurt_product_start_held(void *, int, int, int, __local const __gpurt_piece *, int, __gpurt_words);
void __gpurt_product_wait(int);
void __gpurt_product_take(void *, int);
void __gpurt_launch_await(void);

// The same for <gpurt/cooperative.h>, which completes the structs.
typedef float __gpurt_quad __attribute__((ext_vector_type(4)));
struct __gpurt_matrix_sums __gpurt_matrix_fill(float);
struct __gpurt_matrix_a __gpurt_matrix_load_a(__local const __gpurt_piece *, uint, bool, int);
struct __gpurt_matrix_b __gpurt_matrix_load_b(__local const __gpurt_piece *, uint, bool, int);
struct __gpurt_matrix_sums __gpurt_matrix_load_sums(__local const __gpurt_quad *, uint, bool, int);
struct __gpurt_matrix_sums __gpurt_matrix_multiply_add(struct __gpurt_matrix_a, struct __gpurt_matrix_b,
                                                       struct __gpurt_matrix_sums, int);
struct __gpurt_matrix_sums __gpurt_matrix_add(struct __gpurt_matrix_sums, struct __gpurt_matrix_sums);
void __gpurt_matrix_store(__local __gpurt_quad *, uint, bool, struct __gpurt_matrix_sums, int);
