/* A three-point horizontal blur. Work-item (x, y) writes one pixel; the edges repeat. */
kernel void blur(global const float *src, global float *dst, int w)
{
    const int x = get_global_id(0), row = get_global_id(1) * w;
    dst[row + x] = (src[row + max(x - 1, 0)] + src[row + x] + src[row + min(x + 1, w - 1)]) / 3.0f;
}
