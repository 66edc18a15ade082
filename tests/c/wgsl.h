/* The kernels that the C and C++ tests share. */
#pragma once

#include <stdint.h>

#define MAIN "@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u)"
#define DATA "@group(0) @binding(0) var<storage, read_write> data: array<u32>;\n"

#define PRINTING DATA MAIN " { data[id.x] += 1u; if id.x == 0u { debugPrintf(\"line\"); } }"
#define TRIPLE DATA MAIN " { if id.x < arrayLength(&data) { data[id.x] = data[id.x] * 3u + 1u; } }"

#define ADD                                                                    \
    "@group(0) @binding(0) var<storage, read> left: array<u32>;\n"             \
    "@group(0) @binding(1) var<storage, read> right: array<u32>;\n"            \
    "@group(0) @binding(2) var<storage, read_write> total: array<u32>;\n" MAIN \
    " { if id.x < arrayLength(&total) { total[id.x] = left[id.x] + right[id.x]; } }"

#define SHIFT DATA "@group(0) @binding(1) var<uniform> amount: u32;\n" MAIN " { data[id.x] += amount; }"

/* Adds 1 to `counter` for each invocation. */
#define TALLY \
    "@group(0) @binding(0) var<storage, read_write> counter: atomic<u32>;\n" MAIN " { atomicAdd(&counter, 1u); }"

/* An indirect grid of this many workgroups along y is past every device's limit. */
#define TOO_MANY_GROUPS (1u << 20)

/* Takes time in proportion to its grid. Its loop is short enough for drivers that cut loops off. */
#define BUSY_ROUNDS 2000
#define BUSY                                                                                \
    "struct Work { rounds: u32, sum: atomic<u32> }\n"                                       \
    "@group(0) @binding(0) var<storage, read_write> work: Work;\n" MAIN                     \
    " { var x = id.x % 64u;\n"                                                              \
    "  for (var i = 0u; i < work.rounds; i++) { x = (x ^ (x >> 7u)) * 2654435761u + i; }\n" \
    "  atomicAdd(&work.sum, x); }"

static inline uint32_t busy_sum(uint32_t groups) {
    uint32_t sum = 0;
    for (uint32_t lane = 0; lane < 64; lane++) {
        uint32_t x = lane;
        for (uint32_t i = 0; i < BUSY_ROUNDS; i++) x = (x ^ (x >> 7)) * 2654435761u + i;
        sum += x;
    }
    return sum * groups;
}
