// Both ways between the C API and CUDA's runtime, on a stream of the program's own, with no waits until the end.
#include <emcompute.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(condition) \
    if (!(condition)) std::fprintf(stderr, "line %d failed. %s\n", __LINE__, emc_last_error()), std::exit(1)

constexpr size_t COUNT = 1 << 20;

__global__ void slowly_add_one(float *x) {
    for (const long long start = clock64(); clock64() - start < 2000000;) {
    }
    x[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

int main() {
    const emc_device device = {};
    uint32_t ordinal = 0;
    CHECK(!emc_device_get_cuda_ordinal(device, &ordinal) && !cudaSetDevice(ordinal));
    cudaStream_t stream;
    CHECK(!cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

    emc_buffer buffer;
    emc_cuda_mapping mapping;
    uint64_t ours = 0;
    CHECK(!emc_buffer_create(device, nullptr, COUNT * sizeof(float), &buffer));
    CHECK(!emc_buffer_map_to_cuda(buffer, &mapping) && !emc_cuda_mapping_get_address(mapping, &ours));

    // A renderer can share a buffer with CUDA only if it asks first.
    emc_exported_memory exported = {.struct_size = sizeof exported};
    CHECK(emc_buffer_export(buffer, &exported) == EMC_STATUS_INVALID_ARGUMENT);
    emc_buffer drawn;
    emc_cuda_mapping drawn_mapping;
    uint64_t drawn_address = 0;
    const std::vector<float> ones(4 * COUNT, 1);
    std::vector<float> seen(ones.size());
    CHECK(!emc_buffer_create(device, ones.data(), ones.size() * sizeof(float), &drawn));
    CHECK(!emc_buffer_export(drawn, &exported) && !close(exported.fd));
    CHECK(!emc_buffer_map_to_cuda(drawn, &drawn_mapping) && !emc_cuda_mapping_get_address(drawn_mapping, &drawn_address));
    CHECK(!cudaMemcpy(seen.data(), (float *)drawn_address, ones.size() * sizeof(float), cudaMemcpyDeviceToHost));
    CHECK(seen == ones && !emc_cuda_mapping_destroy(drawn_mapping) && !emc_buffer_destroy(drawn));

    float *theirs = nullptr;
    CHECK(!cudaMallocAsync(&theirs, COUNT * sizeof(float), stream));
    CHECK(!cudaMemsetAsync(theirs, 0, COUNT * sizeof(float), stream));
    emc_cuda_array array;
    const emc_cuda_array_desc where = {
        .struct_size = sizeof where, .address = (uint64_t)theirs, .dtype = EMC_DTYPE_F32, .shape = &COUNT, .ndim = 1};
    CHECK(!emc_cuda_array_create(device, &where, &array));

    emc_kernel kernel;
    emc_kernel_desc source = {.struct_size = sizeof source};
    source.source = "var<storage, read_write> x: array<f32>; var<storage, read_write> y: array<f32>;"
                  "@compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) {"
                  "    x[id.x] += y[id.x]; y[id.x] *= 2.0; }";
    CHECK(!emc_kernel_create(device, &source, &kernel));
    const emc_arg args[] = {{.name = "x", .buffer = buffer}, {.name = "y", .buffer = emc_cuda_array_as_argument(array)}};
    const emc_launch_desc launch = {.struct_size = sizeof launch, .x = COUNT, .args = args, .arg_count = 2};

    float x = 0, y = 0;
    for (int round = 0; round < 5; round++) {
        for (float *memory : {(float *)ours, theirs}) slowly_add_one<<<COUNT / 256, 256, 0, stream>>>(memory);
        CHECK(!emc_kernel_launch(kernel, &launch));
        x += y + 2, y = 2 * (y + 1);
    }

    emc_tensor copy;
    std::vector<float> found(COUNT);
    CHECK(!emc_cuda_array_to_tensor(array, &copy) && !emc_tensor_read(copy, found.data(), COUNT * sizeof(float)));
    CHECK(found == std::vector<float>(COUNT, y));
    CHECK(!emc_buffer_destroy(buffer));
    CHECK(!cudaMemcpy(found.data(), (float *)ours, COUNT * sizeof(float), cudaMemcpyDeviceToHost));
    CHECK(found == std::vector<float>(COUNT, x));
    CHECK(!emc_cuda_mapping_destroy(mapping) && !emc_cuda_array_destroy(array) && !emc_tensor_destroy(copy));
    std::puts("ok");
}
