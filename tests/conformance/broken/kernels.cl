// out = 2 x, rightly and in several wrong ways. Groups have 16 work-items.

#define TWICE(name) kernel void name(int n, global float *x, global float *out)
#define I ((int)get_global_id(0))

TWICE(right) { if (I < n) out[I] = 2 * x[I]; }

TWICE(dropped_edge_tile) { if (I < n / 16 * 16) out[I] = 2 * x[I]; }

TWICE(one_past_the_end) { if (I <= n) out[I] = 2 * x[I]; }

TWICE(one_before_the_start) {
    if (I < n) out[I] = 2 * x[I];
    if (I == 0) out[-1] = 0;
}

TWICE(all_nan) { if (I < n) out[I] = NAN; }

TWICE(slightly_off) { if (I < n) out[I] = (I == 7 ? 2.001f : 2) * x[I]; }

TWICE(changes_its_input) { if (I < n) out[I] = x[I] *= 2; }

TWICE(skips_nan) { if (I < n && !isnan(x[I])) out[I] = 2 * x[I]; }

TWICE(assumes_alignment) {
    if (I < n) out[I] = 2 * (I == 1 ? (*(global float4 *)x).y : x[I]);
}

// Work-items that run one after another, or in lock step, get the right result from this.
TWICE(missing_barrier) {
    local float two;
    if (get_local_id(0) == 0) two = 2;
    if (I < n) out[I] = two * x[I];
}
