// The kernels of images.py. A colour travels as the bits of a uint4.

typedef image1d_array_t Lines;
typedef sampler_t Sampler;

const sampler_t bordered = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

// Reads the row of `source` into `colours`, after writing what was there to `target`.
kernel void exchange(char suffix, read_only image2d_t source, write_only image2d_t target, global uint4 *colours)
{
    const int2 at = (int2)(get_global_id(0), 0);
    global uint4 *colour = colours + at.x;
    if (at.x < get_image_width(target)) {
        if (suffix == 'f')
            write_imagef(target, at, as_float4(*colour));
        else if (suffix == 'i')
            write_imagei(target, at, as_int4(*colour));
        else
            write_imageui(target, at, *colour);
    }
    if (suffix == 'f')
        *colour = as_uint4(read_imagef(source, bordered, at));
    else if (suffix == 'i')
        *colour = as_uint4(read_imagei(source, bordered, at));
    else
        *colour = read_imageui(source, bordered, at);
}

float4 sampled(image2d_t image, sampler_t sampler, float2 at) { return read_imagef(image, sampler, at); }

kernel void sample(image1d_t line, image1d_array_t lines, image2d_t plane, image2d_array_t planes, image3d_t volume,
                   sampler_t sampler, global const float4 *places, global float4 *colours)
{
    const size_t i = get_global_id(0), n = get_global_size(0);
    const float4 at = places[i];
    colours[i] = read_imagef(line, sampler, at.x);
    colours[n + i] = read_imagef(lines, sampler, at.xw);
    colours[2 * n + i] = sampled(plane, sampler, at.xy);
    colours[3 * n + i] = read_imagef(planes, sampler, at.xyww);
    colours[4 * n + i] = read_imagef(volume, sampler, at);
}

// Each image gets its source's pixels, plus the right-hand neighbour's where there is a sampler to find it.
kernel void shift(image1d_t line, image1d_array_t lines, image2d_array_t planes, write_only image1d_t line_out,
                  write_only image1d_array_t lines_out, write_only image2d_array_t planes_out)
{
    const sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    const int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0), next = at + (int4)(1, 0, 0, 0);
    write_imagei(planes_out, at, read_imagei(planes, at) + read_imagei(planes, edge, next));
    if (at.y == 0)
        write_imagei(lines_out, at.xz, read_imagei(lines, at.xz) + read_imagei(lines, edge, next.xz));
    if (at.y == 0 && at.z == 0)
        write_imagei(line_out, at.x, read_imagei(line, at.x) + read_imagei(line, edge, next.x));
}

kernel void add_one(image1d_buffer_t source, write_only image1d_buffer_t target)
{
    const int at = get_global_id(0);
    write_imagei(target, at, read_imagei(source, at) + 1);
}

// PoCL 3.0 can't link a query of an image1d_buffer_t.
kernel void measure(image1d_t line, image1d_array_t lines, write_only image2d_t plane, image2d_array_t planes,
                    image3d_t volume, global int4 *sizes)
{
    sizes[0] = (int4)(get_image_width(line), get_image_width(lines), get_image_array_size(lines), 0);
    sizes[1] = (int4)(get_image_width(plane), get_image_height(plane), get_image_dim(plane));
    sizes[2] = (int4)(get_image_dim(planes), get_image_array_size(planes), get_image_height(planes));
    sizes[3] = get_image_dim(volume);
    sizes[4] = (int4)(get_image_depth(volume), get_image_channel_order(volume) == CLK_RGBA,
                      get_image_channel_data_type(volume) == CLK_SIGNED_INT32, 0);
}

kernel void renamed(Lines lines, Sampler sampler, global int4 *pixel) { *pixel = read_imagei(lines, sampler, (int2)(1)); }

#ifdef GPURT_HAS_3D_IMAGE_WRITES
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
kernel void negate(image3d_t source, write_only image3d_t target)
{
    const int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
    write_imagei(target, at, -read_imagei(source, at));
}
#endif

#ifdef GPURT_HAS_FP16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void halve(image2d_t source, write_only image2d_t target)
{
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imageh(target, at, read_imageh(source, at) * (half)0.5f);
}
#endif

#if __OPENCL_C_VERSION__ >= 200
// One work-group reverses a row in place, and then reads back what its neighbours wrote.
kernel void reverse(read_write image2d_t image, global int4 *seen)
{
    const int x = get_global_id(0), mirrored = get_image_width(image) - 1 - x;
    const int4 colour = read_imagei(image, (int2)(x, 0));
    work_group_barrier(CLK_IMAGE_MEM_FENCE);
    write_imagei(image, (int2)(mirrored, 0), colour);
    work_group_barrier(CLK_IMAGE_MEM_FENCE);
    seen[x] = read_imagei(image, (int2)(x, 0));
}
#endif
