// Counts the bytes of a file on the GPU, and checks the counts on the CPU.
//
//   histogram [FILE]     "-" is standard input; the default is this program's own file
#include <emcompute.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

// Reading in pieces serves pipes and files of any size, and no 32-bit count can overflow.
enum { PIECE_BYTES = 32 << 20, WORKGROUP_BYTES = 256 * 64 * 4 };

// A workgroup counts its share in its own memory, so few atomics reach the device's. Short loops
// also suit Mesa 22's software device, which allows an invocation 65,535 iterations.
static const char source[] =
    "@group(0) @binding(0) var<storage, read> words: array<u32>;\n"
    "@group(0) @binding(1) var<uniform> byte_count: u32;\n"
    "@group(0) @binding(2) var<storage, read_write> counts: array<atomic<u32>, 256>;\n"
    "var<workgroup> share: array<atomic<u32>, 256>;\n"
    "\n"
    "@compute @workgroup_size(256)\n"
    "fn count(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {\n"
    "    let end = min((group.x + 1u) * 256u * 64u, arrayLength(&words));\n"
    "    for (var i = group.x * 256u * 64u + lane; i < end; i += 256u) {\n"
    "        let word = words[i];\n"
    "        for (var byte = 0u; byte < min(4u, byte_count - 4u * i); byte++) {\n"
    "            atomicAdd(&share[extractBits(word, 8u * byte, 8u)], 1u);\n"
    "        }\n"
    "    }\n"
    "    workgroupBarrier();\n"
    "    atomicAdd(&counts[lane], atomicLoad(&share[lane]));\n"
    "}\n";

static bool count_piece(uint8_t *bytes, uint32_t size, uint64_t totals[256]) {
    uint32_t counts[256] = {0}, expected[256] = {0};
    CKernel kernel = {.x = (size + WORKGROUP_BYTES - 1) / WORKGROUP_BYTES, .y = 1, .z = 1, .code = source};
    DataBinder binders[] = {
        {0, size, bytes},
        {1, sizeof size, (uint8_t *)&size},
        {2, sizeof counts, (uint8_t *)counts},
    };
    GroupOfBinders group = {.group = 0, .datas = binders, .datas_len = 3};
    if (compute(kernel, &group, 1) != 0) {
        fprintf(stderr, "%s\n", emc_last_error());
        return false;
    }

    for (uint32_t i = 0; i < size; i++) expected[bytes[i]]++;
    if (memcmp(counts, expected, sizeof counts) != 0) {
        fprintf(stderr, "the GPU's counts differ from the CPU's\n");
        return false;
    }
    for (int value = 0; value < 256; value++) totals[value] += counts[value];
    return true;
}

static bool count_file(const char *path, uint64_t totals[256]) {
    static uint8_t piece[PIECE_BYTES];
#ifdef _WIN32
    // As text, standard input would lose its carriage returns and end at the first Ctrl-Z.
    _setmode(_fileno(stdin), _O_BINARY);
#endif
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    while (file && !feof(file)) {
        size_t size = fread(piece, 1, sizeof piece, file);
        if (ferror(file)) break;
        if (size > 0 && !count_piece(piece, (uint32_t)size, totals)) return false;
    }
    if (!file || ferror(file)) {
        fprintf(stderr, "cannot read %s: %s\n", path, strerror(errno));
        return false;
    }
    fclose(file);
    return true;
}

int main(int argc, char **argv) {
    if (argc > 2) {
        fprintf(stderr, "usage: %s [FILE]\n", argv[0]);
        return 2;
    }
    const char *path = argv[argc - 1];
    uint64_t totals[256] = {0}, size = 0;
    if (!count_file(path, totals)) return 1;

    int shown = 0;
    for (int value = 0; value < 256; value++) {
        if (totals[value] == 0) continue;
        printf("%s%02x:%-10" PRIu64, shown == 0 ? "" : shown % 8 == 0 ? "\n" : " ", value, totals[value]);
        shown++;
        size += totals[value];
    }
    printf("%s%s: %" PRIu64 " bytes, %d distinct values; the CPU agrees\n", shown ? "\n" : "", path, size, shown);
    return 0;
}
