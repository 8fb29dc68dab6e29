// Empties the caches by reading one word in every 32 bytes of a large buffer of zeros. A fill would leave
// them full of changed lines, and the next kernel would be timed while it writes those back.
kernel void sweep(global uint *zeros) {
    size_t word = 8 * get_global_id(0);
    if (zeros[word]) zeros[word] = 0;
}
