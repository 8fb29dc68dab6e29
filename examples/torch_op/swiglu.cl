// out = silu(gate) * up, and its gradients. One work-item an element. REAL is float or double.

#ifdef GPURT_HAS_FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

static REAL sigmoid(REAL x) { return 1 / (1 + exp(-x)); }

kernel void forward(ulong n, global const REAL *gate, global const REAL *up, global REAL *out) {
    size_t i = get_global_id(0);
    if (i < n)
        out[i] = gate[i] * sigmoid(gate[i]) * up[i];
}

kernel void backward(ulong n, global const REAL *grad, global const REAL *gate, global const REAL *up,
                     global REAL *grad_gate, global REAL *grad_up) {
    size_t i = get_global_id(0);
    if (i >= n)
        return;
    REAL s = sigmoid(gate[i]);
    grad_gate[i] = grad[i] * up[i] * s * (1 + gate[i] * (1 - s));
    grad_up[i] = grad[i] * gate[i] * s;
}
