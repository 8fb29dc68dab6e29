// The work-item functions for a launch that is one piece of a grid, which may have an offset.
// GPURT_PLACEMENT is the address of three triples, each x first: the grid's offset, the work-item of the grid at
// which this piece starts, and the grid's size.

size_t gpurt_placement(uint triple, uint axis, size_t otherwise) {
    return axis < 3 ? ((global const ulong *)GPURT_PLACEMENT)[3 * triple + axis] : otherwise;
}

size_t gpurt_piece_start(uint axis) { return gpurt_placement(1, axis, 0); }
size_t gpurt_get_global_offset(uint axis) { return gpurt_placement(0, axis, 0); }
size_t gpurt_get_global_size(uint axis) { return gpurt_placement(2, axis, 1); }
size_t gpurt_get_num_groups(uint axis) { return gpurt_get_global_size(axis) / get_local_size(axis); }
size_t gpurt_get_group_id(uint axis) { return gpurt_piece_start(axis) / get_local_size(axis) + get_group_id(axis); }

size_t gpurt_get_global_id(uint axis) {
    return gpurt_get_global_offset(axis) + gpurt_piece_start(axis) + get_global_id(axis);
}

#if __OPENCL_C_VERSION__ >= 200
size_t gpurt_get_global_linear_id(void) {
    size_t id = 0;
    for (int axis = 2; axis >= 0; axis--)
        id = id * gpurt_get_global_size(axis) + gpurt_piece_start(axis) + get_global_id(axis);
    return id;
}
#define get_global_linear_id gpurt_get_global_linear_id
#endif

#define get_global_offset gpurt_get_global_offset
#define get_global_size gpurt_get_global_size
#define get_num_groups gpurt_get_num_groups
#define get_group_id gpurt_get_group_id
#define get_global_id gpurt_get_global_id
