// Ids, fences, atomics, copies and printing.

//: on_axis
GPURT_INLINE ulong on_axis(uint axis, ulong x, ulong y, ulong z, ulong beyond) {
    return axis == 0 ? x : axis == 1 ? y : axis == 2 ? z : beyond;
}

//: get_local_id
GPURT_INLINE ulong get_local_id(uint axis) { return on_axis(axis, threadIdx.x, threadIdx.y, threadIdx.z, 0); }

//: get_local_size
GPURT_INLINE ulong get_local_size(uint axis) { return on_axis(axis, blockDim.x, blockDim.y, blockDim.z, 1); }

//: Launch launch
// Each kernel's last parameter. A grid with more groups than CUDA allows is launched in pieces.
struct Launch {
    ulong offset[3], first_group[3], num_groups[3];
    uint work_dim, unused;
    GPURT_INLINE uint get_work_dim() const { return work_dim; }
    GPURT_INLINE ulong get_global_offset(uint axis) const { return on_axis(axis, offset[0], offset[1], offset[2], 0); }
    GPURT_INLINE ulong get_num_groups(uint axis) const {
        return on_axis(axis, num_groups[0], num_groups[1], num_groups[2], 1);
    }
    GPURT_INLINE ulong get_group_id(uint axis) const {
        return on_axis(axis, first_group[0] + blockIdx.x, first_group[1] + blockIdx.y, first_group[2] + blockIdx.z, 0);
    }
    GPURT_INLINE ulong get_global_size(uint axis) const { return get_num_groups(axis) * get_local_size(axis); }
    GPURT_INLINE ulong get_global_id(uint axis) const {
        return get_group_id(axis) * get_local_size(axis) + get_local_id(axis) + get_global_offset(axis);
    }
};

//: assume_local_size
GPURT_INLINE void assume_local_size(uint x, uint y, uint z) {
    __builtin_assume(blockDim.x == x), __builtin_assume(x == 1 ? threadIdx.x == 0 : threadIdx.x < x);
    __builtin_assume(blockDim.y == y), __builtin_assume(y == 1 ? threadIdx.y == 0 : threadIdx.y < y);
    __builtin_assume(blockDim.z == z), __builtin_assume(z == 1 ? threadIdx.z == 0 : threadIdx.z < z);
}

//: item_in_group items_in_group
GPURT_INLINE uint item_in_group() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
GPURT_INLINE uint items_in_group() { return blockDim.x * blockDim.y * blockDim.z; }

//: barrier
GPURT_INLINE void barrier(uint) { __syncthreads(); }

//: mem_fence
GPURT_INLINE void mem_fence(uint flags) { flags & 2 ? __threadfence() : __threadfence_block(); }

//: GPURT_ATOMIC
#define GPURT_ATOMIC(name, native, Word, operand) \
    template <class T> GPURT_INLINE T name(volatile T* p, T x) { return as<T>(native((Word*)p, as<Word>(operand))); }

//:
GPURT_ATOMIC(atomic_add, atomicAdd, unsigned_of<T>, x)
GPURT_ATOMIC(atomic_sub, atomicAdd, unsigned_of<T>, -unsigned_of<T>(x))
GPURT_ATOMIC(atomic_xchg, atomicExch, unsigned_of<T>, x)
GPURT_ATOMIC(atomic_min, atomicMin, T, x)
GPURT_ATOMIC(atomic_max, atomicMax, T, x)
GPURT_ATOMIC(atomic_and, atomicAnd, unsigned_of<T>, x)
GPURT_ATOMIC(atomic_or, atomicOr, unsigned_of<T>, x)
GPURT_ATOMIC(atomic_xor, atomicXor, unsigned_of<T>, x)

//: atomic_cmpxchg
template <class T> GPURT_INLINE T atomic_cmpxchg(volatile T* p, T expected, T x) {
    return T(atomicCAS((unsigned_of<T>*)p, unsigned_of<T>(expected), unsigned_of<T>(x)));
}

//: ordered_fence
// Order 0 is relaxed. Scopes 2 and 3 are the device and all devices; the others lie within a work-group.
GPURT_INLINE void ordered_fence(uint, uint order, uint scope) {
    if (order) scope == 2 || scope == 3 ? __threadfence() : __threadfence_block();
}

//: Ordered
// Makes a relaxed access an ordered one. A fence comes before it if it releases, and after it if it acquires.
struct Ordered {
    enum { acquire = 2, release, both };
    uint order, scope;
    GPURT_INLINE Ordered(uint order, uint scope) : order(order), scope(scope) {
        if (order != acquire) ordered_fence(0, order, scope);
    }
    GPURT_INLINE ~Ordered() { if (order != release) ordered_fence(0, order, scope); }
};

//: ordered_load
template <class T> GPURT_INLINE T ordered_load(const volatile T* p, uint order, uint scope) {
    Ordered fences(order, scope);
    return *p;
}

//: ordered_store
template <class T> GPURT_INLINE void ordered_store(volatile T* p, T x, uint order, uint scope) {
    Ordered fences(order, scope);
    *p = x;
}

//: ordered_cmpxchg
// A swap that fails may acquire where one that succeeds only releases.
template <class T> GPURT_INLINE T ordered_cmpxchg(volatile T* p, T expected, T x, uint order, uint failing, uint scope) {
    Ordered fences(failing && order == Ordered::release ? uint(Ordered::both) : order, scope);
    return atomic_cmpxchg(p, expected, x);
}

//: GPURT_ORDERED
#define GPURT_ORDERED(name, relaxed) \
    template <class T> GPURT_INLINE T name(volatile T* p, T x, uint order, uint scope) { \
        Ordered fences(order, scope); \
        return relaxed(p, x); \
    }

//:
GPURT_ORDERED(ordered_add, atomic_add)
GPURT_ORDERED(ordered_sub, atomic_sub)
GPURT_ORDERED(ordered_xchg, atomic_xchg)
GPURT_ORDERED(ordered_min, atomic_min)
GPURT_ORDERED(ordered_max, atomic_max)
GPURT_ORDERED(ordered_and, atomic_and)
GPURT_ORDERED(ordered_or, atomic_or)
GPURT_ORDERED(ordered_xor, atomic_xor)

//: async_copy
// Each work-item copies its share at once, so the wait is a barrier.
template <class T>
GPURT_INLINE ulong async_copy(T* to, const T* from, ulong count, ulong to_stride, ulong from_stride, ulong event) {
    for (ulong i = item_in_group(); i < count; i += items_in_group()) to[i * to_stride] = from[i * from_stride];
    return event ? event : 1;
}

//: wait_group_events
GPURT_INLINE void wait_group_events(int, const ulong*) { __syncthreads(); }

//: item_copy item_copy_commit item_copy_wait
// Only cards without cp.async get here: on the others, <gpurt/intrinsics.h> spells it in PTX.
template <class T> GPURT_INLINE void item_copy(T* to, const T* from) { *to = *from; }
GPURT_INLINE void item_copy_commit() {}
GPURT_INLINE void item_copy_wait(int) {}

//: print
template <class... Values> GPURT_INLINE int print(const char* format, Values... values) {
    return ::printf(format, values...) < 0 ? -1 : 0;
}
