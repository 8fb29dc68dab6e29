// Kernels that hand their arguments back, each run by one work-item.

typedef float real;
typedef real weight;

// Padding lies after `tag` and `small`, and at the end.
typedef struct {
    char tag;
    int count;
    short small;
    long large;
    float4 colour;
    struct { float x, y; } points[2];
    uchar last;
} Record;

kernel void scalars(char c, uchar uc, short s, ushort us, int i, uint ui, long l, ulong ul, float f,
                    weight w, global long *whole, global weight *fractions) {
    whole[0] = c, whole[1] = uc, whole[2] = s, whole[3] = us;
    whole[4] = i, whole[5] = ui, whole[6] = l, whole[7] = as_long(ul);
    fractions[0] = f, fractions[1] = w;
}

// Small values between the vectors put each one's alignment to the test.
kernel void vectors(char before, float4 f, uchar2 u, int3 i, short between, long2 l, float16 wide,
                    global float *out) {
    out[0] = before, out[1] = between;
    vstore4(f, 0, out + 2);
    vstore2(convert_float2(u), 0, out + 6);
    vstore3(convert_float3(i), 0, out + 8);
    vstore2(convert_float2(l), 0, out + 11);
    vstore16(wide, 0, out + 13);
}

kernel void records(char before, Record given, short after, global Record *table) {
    table[0] = given;
    table[1].count += given.tag + before + after;
    table[1].large = sizeof(Record);
    table[1].points[1].y = given.colour.z + given.points[0].x;
}

kernel void pointers(global const float4 *quads, constant int *table, global const void *anything,
                     global const uchar *bytes, global const half *halves, global float *out) {
    out[0] = quads ? quads[1].y : -1;
    out[1] = table ? table[2] : -1;
    out[2] = anything ? ((global const uchar *)anything)[1] : -1;
    out[3] = bytes ? bytes[3] : -1;
    out[4] = halves ? vload_half(1, halves) : -1;
}

#ifdef GPURT_HAS_FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void doubles(float before, double d, double2 pair, global double *out) {
    out[0] = before, out[1] = d, out[2] = pair.x, out[3] = pair.y;
}
#endif
