// The kernels of ../wgsl/, line for line. The last parameter is the first array's length in words.
#pragma once

__global__ void affine(unsigned *x, unsigned words) {
    const unsigned i = blockIdx.x * 256 + threadIdx.x;
    if (i < words) x[i] = x[i] * 3 + 1;
}

__global__ void sum_seven(const unsigned *a, const unsigned *b, const unsigned *c, const unsigned *d, const unsigned *e,
                          const unsigned *f, const unsigned *g, unsigned *total, unsigned words) {
    const unsigned i = blockIdx.x * 256 + threadIdx.x;
    if (i < words) total[i] = a[i] + b[i] + c[i] + d[i] + e[i] + f[i] + g[i];
}

__global__ void matmul(const float *a, const float *b, float *c, unsigned) {
    __shared__ float tile_a[16][64];
    __shared__ float tile_b[16][64];
    const unsigned n = gridDim.x * 64, lane = threadIdx.y * 16 + threadIdx.x;
    const unsigned row = blockIdx.y * 64, column = blockIdx.x * 64;
    float sums[4][4] = {};
    for (unsigned start = 0; start < n; start += 16) {
        for (unsigned part = 0; part < 4; part++) {
            const unsigned at = lane + part * 256;
            tile_a[at % 16][at / 16] = a[(row + at / 16) * n + start + at % 16];
            tile_b[at / 64][at % 64] = b[(start + at / 64) * n + column + at % 64];
        }
        __syncthreads();
        for (unsigned k = 0; k < 16; k++) {
            for (unsigned i = 0; i < 4; i++) {
                for (unsigned j = 0; j < 4; j++) sums[i][j] += tile_a[k][threadIdx.y * 4 + i] * tile_b[k][threadIdx.x * 4 + j];
            }
        }
        __syncthreads();
    }
    for (unsigned i = 0; i < 4; i++) {
        for (unsigned j = 0; j < 4; j++) c[(row + threadIdx.y * 4 + i) * n + column + threadIdx.x * 4 + j] = sums[i][j];
    }
}

__global__ void stencil(const float *field, float *next, unsigned) {
    const unsigned n = gridDim.x * 32, x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
    const float across = field[y * n + max(x, 1u) - 1] + field[y * n + min(x + 1, n - 1)];
    const float along = field[(max(y, 1u) - 1) * n + x] + field[min(y + 1, n - 1) * n + x];
    next[y * n + x] = 0.2f * (field[y * n + x] + across + along);
}

__global__ void histogram(const uint4 *data, unsigned *bins, unsigned) {
    __shared__ unsigned counts[256];
    counts[threadIdx.x] = 0;
    __syncthreads();
    const uint4 loaded = data[blockIdx.x * 256 + threadIdx.x];
    const unsigned words[4] = {loaded.x, loaded.y, loaded.z, loaded.w};
    for (unsigned i = 0; i < 16; i++) atomicAdd(&counts[(words[i / 4] >> (i % 4 * 8)) & 255], 1);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], counts[threadIdx.x]);
}

__global__ void nbody(const float4 *bodies, const float4 *sources, float4 *pulls, unsigned) {
    __shared__ float4 tile[256];
    const unsigned i = blockIdx.x * 256 + threadIdx.x;
    const float4 body = bodies[i];
    float4 pull = {};
    for (unsigned start = 0; start < 1024; start += 256) {
        tile[threadIdx.x] = sources[start + threadIdx.x];
        __syncthreads();
        for (unsigned k = 0; k < 256; k++) {
            const float4 other = tile[k];
            const float x = other.x - body.x, y = other.y - body.y, z = other.z - body.z;
            const float inverse = rsqrtf(x * x + y * y + z * z + 0.01f);
            const float strength = other.w * inverse * inverse * inverse;
            pull.x += x * strength, pull.y += y * strength, pull.z += z * strength;
        }
        __syncthreads();
    }
    pulls[i] = pull;
}

__global__ void saxpy(const float *x, const float *y, const float *a, float *result, unsigned words) {
    const unsigned i = blockIdx.x * 64 + threadIdx.x;
    if (i < words) result[i] = *a * x[i] + y[i];
}

struct alignas(16) Particle {
    float3 position;
    float mass;
    float3 velocity;
    float age;
};

__global__ void particles(Particle *all, const float *dt, unsigned words) {
    const unsigned i = blockIdx.x * 64 + threadIdx.x;
    if (i >= words / 8) return;
    Particle p = all[i];
    p.position.x += p.velocity.x * *dt, p.position.y += p.velocity.y * *dt, p.position.z += p.velocity.z * *dt;
    p.age += *dt;
    all[i] = p;
}

__global__ void transpose(const float *matrix, const uint2 *size, float *result, unsigned) {
    const unsigned x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    if (x < size->x && y < size->y) result[x * size->y + y] = matrix[y * size->x + x];
}

__global__ void grid_stride(const float *x, float *result, unsigned words) {
    for (unsigned i = blockIdx.x * 256 + threadIdx.x; i < words; i += gridDim.x * 256) result[i] = fmaxf(x[i], 0.5f);
}

__global__ void gather(const unsigned *indices, const float *values, float *result, unsigned words) {
    const unsigned i = blockIdx.x * 64 + threadIdx.x;
    if (i < words) result[i] = values[indices[i]];
}

template <typename T> __device__ T sin_of(T x) { return sin(x); }
template <typename T> __device__ T cos_of(T x) { return cos(x); }
template <typename T> __device__ T tan_of(T x) { return tan(x); }
template <typename T> __device__ T pow_of(T x) { return pow(x, T(0.01) * x); }
template <typename T> __device__ T exp_of(T x) { return exp(-x); }
template <typename T> __device__ T log_of(T x) { return log(x); }
template <typename T> __device__ T tanh_of(T x) { return tanh(x); }
template <typename T> __device__ T asin_of(T x) { return asin(T(0.01) * x); }
template <typename T> __device__ T atan_of(T x) { return atan(x); }
template <typename T> __device__ T atan2_of(T x) { return atan2(x, 20 - x); }
template <typename T> __device__ T sinh_of(T x) { return sinh(x); }
template <typename T> __device__ T asinh_of(T x) { return asinh(x); }

template <typename T, T f(T)> __global__ void maths(const T *x, const unsigned *calls, T *result, unsigned) {
    const unsigned i = blockIdx.x * 256 + threadIdx.x, count = *calls;
    T at = x[i], sum = 0;
    for (unsigned call = 0; call < count; call++) {
        sum += f(at);
        at += T(0.25);
    }
    result[i] = sum;
}

struct Kernel {
    const char *name;
    const void *function;
    dim3 block;
};

#define MATHS(f) \
    {#f "_f32", (void *)maths<float, f##_of<float>>, {256}}, {#f "_f64", (void *)maths<double, f##_of<double>>, {256}}

static const Kernel KERNELS[] = {
    {"affine", (void *)affine, {256}},       {"sum_seven", (void *)sum_seven, {256}},
    {"matmul", (void *)matmul, {16, 16}},    {"stencil", (void *)stencil, {32, 8}},
    {"histogram", (void *)histogram, {256}}, {"nbody", (void *)nbody, {256}},
    {"saxpy", (void *)saxpy, {64}},          {"particles", (void *)particles, {64}},
    {"gather", (void *)gather, {64}},        {"transpose", (void *)transpose, {16, 16}},
    {"grid_stride", (void *)grid_stride, {256}},
    MATHS(sin), MATHS(cos), MATHS(tan), MATHS(pow), MATHS(exp), MATHS(log),
    MATHS(tanh), MATHS(asin), MATHS(atan), MATHS(atan2), MATHS(sinh), MATHS(asinh),
};
