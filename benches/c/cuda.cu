// Runs a job through the CUDA runtime, with kernels compiled and memory allocated ahead.
#include <cstring>

#include "job.h"
#include "kernels.cuh"

#define TRY(call) \
    if (cudaError_t failure = (call)) return cudaGetErrorString(failure)

const char *run_job(const job *work, run_mode mode, int launches, int repeats, double *times) {
    const Kernel *kernel = KERNELS;
    while (std::strcmp(kernel->name, work->name) != 0) kernel++;
    const bool on_host = mode == PINNED || mode == REGISTERED;
    const bool ends_on_host = mode == ROUND_TRIP || mode == READ;
    const cudaStream_t stream = cudaStreamPerThread;

    void *memory[MAX_ARRAYS];
    void *arguments[MAX_ARRAYS + 1];
    for (int i = 0; i < work->count; i++) {
        TRY(on_host ? cudaMallocHost(&memory[i], work->size[i]) : cudaMalloc(&memory[i], work->size[i]));
        TRY(cudaMemcpy(memory[i], work->data[i], work->size[i], cudaMemcpyDefault));
        arguments[i] = &memory[i];
    }
    unsigned words = work->size[0] / 4;
    arguments[work->count] = &words;
    auto launch_all = [&] {
        const dim3 grid(work->groups[0], work->groups[1]);
        for (int i = 0; i < launches; i++) cudaLaunchKernel(kernel->function, grid, kernel->block, arguments, 0, stream);
        return cudaGetLastError();
    };

    cudaGraphExec_t replay = nullptr;
    if (mode == REPLAYED) {
        cudaGraph_t graph;
        TRY(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
        TRY(launch_all());
        TRY(cudaStreamEndCapture(stream, &graph));
        TRY(cudaGraphInstantiate(&replay, graph));
        TRY(cudaGraphDestroy(graph));
    }
    auto copy = [&](void *to, const void *from, size_t size) { return cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream); };
    for (int repeat = 0; repeat < repeats; repeat++) {
        const double start = now_us();
        for (int i = 0; i < work->count; i++) {
            if (mode == ROUND_TRIP && work->is_read[i]) TRY(copy(memory[i], work->data[i], work->size[i]));
        }
        if (mode == WRITE) {
            TRY(copy(memory[1], work->data[0], work->size[0]));
        } else if (mode == READ) {
            TRY(copy(work->data[1], memory[0], work->size[0]));
        } else {
            TRY(replay ? cudaGraphLaunch(replay, stream) : launch_all());
        }
        for (int i = 0; i < work->count; i++) {
            if (mode == ROUND_TRIP && work->is_written[i]) TRY(copy(work->data[i], memory[i], work->size[i]));
        }
        // A copy to ordinary memory has already waited.
        if (!ends_on_host) TRY(cudaStreamSynchronize(stream));
        times[repeat] = now_us() - start;
    }

    if (replay) TRY(cudaGraphExecDestroy(replay));
    for (int i = 0; i < work->count; i++) {
        if (!ends_on_host) TRY(cudaMemcpy(work->data[i], memory[i], work->size[i], cudaMemcpyDefault));
        TRY(on_host ? cudaFreeHost(memory[i]) : cudaFree(memory[i]));
    }
    return nullptr;
}
