/* Runs a job through emcompute's C ABI. */
#include <emcompute.h>
#include <stdio.h>
#include <string.h>

#include "job.h"

#define TRY(call) \
    if (call) return emc_last_error()

static const emc_device default_device = {0};

const char *device_name(void) {
    static char name[600];
    emc_device_info info = {.struct_size = sizeof info};
    TRY(emc_device_get_info(default_device, &info));
    snprintf(name, sizeof name, "%s, %s", info.name, info.driver);
    return name;
}

int has_f64(void) {
    emc_device_info info = {.struct_size = sizeof info};
    return emc_device_get_info(default_device, &info) == EMC_STATUS_OK && info.features.f64;
}

static const char *run_on_host(const job *work, run_mode mode, int repeats, double *times) {
    DataBinder binders[MAX_ARRAYS];
    for (int i = 0; i < work->count; i++) {
        void *data = work->data[i];
        if (mode == PINNED) {
            TRY(emc_host_alloc(work->size[i], &data));
            memcpy(data, work->data[i], work->size[i]);
        } else if (mode == REGISTERED) {
            TRY(emc_host_register(data, work->size[i]));
        }
        binders[i] = (DataBinder){(uint32_t)i, work->size[i], data};
    }
    GroupOfBinders group = {0, binders, (size_t)work->count};
    CKernel kernel = {.x = work->groups[0], .y = work->groups[1], .z = 1, .code = work->wgsl};
    set_kernel_default_config(&kernel);
    for (int repeat = 0; repeat < repeats; repeat++) {
        double start = now_us();
        TRY(compute(kernel, &group, 1));
        times[repeat] = now_us() - start;
    }
    for (int i = 0; i < work->count; i++) {
        if (mode == PINNED) {
            memcpy(work->data[i], binders[i].data, work->size[i]);
            TRY(emc_host_free(binders[i].data));
        } else if (mode == REGISTERED) {
            TRY(emc_host_unregister(work->data[i]));
        }
    }
    return NULL;
}

static const char *run_kernel(const job *work, run_mode mode, int launches, int repeats, double *times) {
    emc_arg args[MAX_ARRAYS];
    for (int i = 0; i < work->count; i++) {
        args[i] = (emc_arg){.binding = (uint32_t)i};
        if (mode == HANDLE) {
            args[i].data = work->data[i];
            args[i].size = work->size[i];
        } else {
            TRY(emc_buffer_create(default_device, work->data[i], work->size[i], &args[i].buffer));
        }
    }
    emc_kernel kernel;
    emc_kernel_desc source = {.struct_size = sizeof source, .source = work->wgsl};
    TRY(emc_kernel_create(default_device, &source, &kernel));
    emc_launch_desc launch = {.struct_size = sizeof launch, .grid = EMC_GRID_GROUPS, .x = work->groups[0],
                              .y = work->groups[1], .args = args, .arg_count = (size_t)work->count};
    if (mode == HANDLE) {
        launch.grid = EMC_GRID_THREADS;
        launch.x = (uint32_t)(work->size[0] / 4);
    }
    emc_sequence sequence;
    TRY(emc_sequence_create(default_device, &sequence));
    if (mode == REPLAYED) TRY(emc_sequence_add_launch(sequence, kernel, &launch));
    for (int repeat = 0; repeat < repeats; repeat++) {
        double start = now_us();
        if (mode == REPLAYED) {
            TRY(emc_sequence_run(sequence, (uint64_t)launches));
        } else {
            for (int i = 0; i < launches; i++) TRY(emc_kernel_launch(kernel, &launch));
        }
        if (mode != HANDLE) TRY(emc_device_wait(default_device));
        times[repeat] = now_us() - start;
    }
    for (int i = 0; mode != HANDLE && i < work->count; i++) {
        TRY(emc_buffer_read(args[i].buffer, 0, work->data[i], work->size[i]));
        TRY(emc_buffer_destroy(args[i].buffer));
    }
    TRY(emc_sequence_destroy(sequence));
    TRY(emc_kernel_destroy(kernel));
    return NULL;
}

static const char *run_on_buffer(const job *work, run_mode mode, int repeats, double *times) {
    const size_t size = work->size[0];
    emc_buffer source, target;
    TRY(emc_buffer_create(default_device, work->data[0], size, &source));
    TRY(emc_buffer_create(default_device, NULL, size, &target));
    const emc_chain_step step = {.map = "x * 3u + 1u"};
    const emc_chain_desc chain = {.struct_size = sizeof chain,
                                  .source = {.type = EMC_SCALAR_U32, .buffer = source, .count = size / 4},
                                  .steps = &step, .step_count = mode == MAP,
                                  .ending = mode == MAP ? EMC_CHAIN_ENDING_ELEMENTS : EMC_CHAIN_ENDING_REDUCE};
    const bool ends_on_device = mode == WRITE || mode == MAP;
    for (int repeat = 0; repeat < repeats; repeat++) {
        double start = now_us();
        emc_chain_output output = {.struct_size = sizeof output, .type = EMC_SCALAR_U32};
        if (mode == WRITE) {
            TRY(emc_buffer_write(target, 0, work->data[0], size));
        } else if (mode == READ) {
            TRY(emc_buffer_read(source, 0, work->data[1], size));
        } else if (mode == SUM) {
            output.data = work->data[1];
            output.capacity = 1;
            TRY(emc_chain_run(&chain, &output, NULL));
        } else {
            output.to_buffer = true;
            TRY(emc_chain_run(&chain, &output, NULL));
            TRY(emc_buffer_destroy(target));
            target = output.buffer;
        }
        if (ends_on_device) TRY(emc_device_wait(default_device));
        times[repeat] = now_us() - start;
    }
    if (ends_on_device) TRY(emc_buffer_read(target, 0, work->data[1], size));
    TRY(emc_buffer_destroy(source));
    TRY(emc_buffer_destroy(target));
    return NULL;
}

const char *run_job(const job *work, run_mode mode, int launches, int repeats, double *times) {
    if (mode < HANDLE) return run_on_host(work, mode, repeats, times);
    if (mode < WRITE) return run_kernel(work, mode, launches, repeats, times);
    return run_on_buffer(work, mode, repeats, times);
}
