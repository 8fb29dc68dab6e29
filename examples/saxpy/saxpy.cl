// out = a x + y, one element a work-item.
kernel void saxpy(int n, float a, global const float *x, global const float *y, global float *out) {
    size_t i = get_global_id(0);
    if (i < n)
        out[i] = a * x[i] + y[i];
}
