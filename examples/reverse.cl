/* Reverses each run of 64 values. It lacks a barrier, which -D FIXED puts in. */
kernel void reverse(global const float *src, global float *dst)
{
    local float tile[64];
    const int i = get_local_id(0);
    tile[i] = src[get_global_id(0)];
#ifdef FIXED
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    dst[get_global_id(0)] = tile[63 - i];
}
