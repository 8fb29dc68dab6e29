/* What benchmarks/checker.py times. Each kernel takes its size, an input and an output. */

/* out = a a, for an n x n matrix, in 16 x 16 tiles. */
kernel void sgemm(int n, global const float *a, global float *out)
{
    local float left[16][16], right[16][16];
    const int tx = get_local_id(0), ty = get_local_id(1), x = get_global_id(0), y = get_global_id(1);
    float sum = 0.0f;
    for (int start = 0; start < n; start += 16) {
        left[ty][tx] = a[y * n + start + tx];
        right[ty][tx] = a[(start + ty) * n + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            sum += left[ty][k] * right[k][tx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[y * n + x] = sum;
}

/* The sum of each work-group's 256 values, by a tree. */
kernel void reduction(int n, global const int *values, global int *sums)
{
    local int partial[256];
    const int l = get_local_id(0);
    partial[l] = values[get_global_id(0)];
    for (int reach = 128; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < reach)
            partial[l] += partial[l + reach];
    }
    if (l == 0)
        sums[get_group_id(0)] = partial[0];
}

/* 256 bins, counted in local memory and then added to the global ones. */
kernel void histogram(int n, global const int *values, global int *bins)
{
    local int counts[256];
    const int l = get_local_id(0);
    counts[l] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&counts[values[get_global_id(0)] & 255]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[l], counts[l]);
}

/* The steps that the Collatz sequence takes to reach 1: neighbours differ widely. */
kernel void collatz(int n, global const int *values, global int *steps)
{
    ulong x = values[get_global_id(0)];
    int count = 0;
    for (; x != 1; count++) {
        if (x & 1)
            x = 3 * x + 1;
        else
            x /= 2;
    }
    steps[get_global_id(0)] = count;
}
