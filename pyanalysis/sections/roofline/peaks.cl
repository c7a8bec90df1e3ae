// Built with CHUNK, the widest useful vector of uint, and with the vector type of each precision the device has.

__kernel void empty(__global CHUNK *data) {}

// Varied values, since some GPUs compress uniform ones on the way to memory.
__kernel void store_all(__global CHUNK *out) {
    const uint i = get_global_id(0);
    out[i] = (CHUNK)(i * 2654435761u);
}

__kernel void copy(__global const CHUNK *in, __global CHUNK *out) {
    const size_t i = get_global_id(0);
    out[i] = in[i];
}

// `never` is odd, so nothing is stored; the compiler cannot know that, so everything is loaded.
__kernel void load_all(__global const CHUNK *in, __global CHUNK *out, uint never) {
    const size_t i = get_global_id(0), quarter = get_global_size(0);
    const CHUNK sum = (in[i] + in[i + quarter] + in[i + 2 * quarter] + in[i + 3 * quarter]) * 2u;
    // LLVM 14 can crash or hang on any() of 16 lanes.
    uint bits = 0;
    for (int lane = 0; lane < vec_step(CHUNK); lane++)
        bits |= ((const uint *)&sum)[lane];
    if (bits == never)
        out[0] = sum;
}

// Twelve independent chains hide the pipes' latency and still fit sixteen registers.
#define EACH(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11)
#define START(n) x##n = shift * (first + n),
#define STEP(n) x##n = x##n * scale + shift;
#define ADD(n) +x##n
#define FOUR_STEPS EACH(STEP) EACH(STEP) EACH(STEP) EACH(STEP)
#define ARITHMETIC(name, Scalar, Vector)                                                \
    __kernel void name(__global Vector *out, __global const Vector *ones,               \
                       float factor, int rounds) {                                      \
        const Scalar first = (Scalar)(get_global_id(0) & 63);                           \
        const Vector shift = ones[get_local_id(0)], scale = (Vector)((Scalar)factor);   \
        Vector EACH(START) sum = (Vector)0;                                             \
        for (int i = 0; i < rounds; i++) {                                              \
            FOUR_STEPS FOUR_STEPS FOUR_STEPS FOUR_STEPS                                 \
        }                                                                               \
        out[get_global_id(0)] = sum EACH(ADD);                                          \
    }

#pragma OPENCL FP_CONTRACT ON
ARITHMETIC(float_arithmetic, float, FLOAT)
#ifdef DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
ARITHMETIC(double_arithmetic, double, DOUBLE)
#endif
#ifdef HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
ARITHMETIC(half_arithmetic, half, HALF)
#endif
