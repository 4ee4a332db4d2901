// OpenCL has no warp shuffles and no float atomics: these are a tree in local memory and a compare-and-swap loop.
#define BLOCK 256

__kernel void entry(__global const float* restrict x, __global float* restrict total, int n)
{
    __local float partial[BLOCK];
    int t = get_local_id(0);
    int stride = get_global_size(0);

    float acc = 0.0f;
    for (int i = get_global_id(0); i < n; i += stride)
        acc += x[i];
    partial[t] = acc;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int offset = BLOCK / 2; offset > 0; offset /= 2) {
        if (t < offset)
            partial[t] += partial[t + offset];
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    if (t == 0) {
        volatile __global int* bits = (volatile __global int*)total;
        int seen;
        do {
            seen = *bits;
        } while (atomic_cmpxchg(bits, seen, as_int(as_float(seen) + partial[0])) != seen);
    }
}
