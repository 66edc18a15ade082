// Multiplies an M x K matrix by a K x N one on the GPU, tile by tile, and checks the product on the CPU.
//
//   matmul [SIZE | M K N]
#include <emcompute.h>
#include <stdio.h>

// Up to this size, the sums of the small integers used here are exact in a float.
enum { TILE = 16, MAX_SIZE = 1000000 };

typedef struct {
    uint32_t m, k, n;
} Shape;

// A workgroup makes one tile of c. It loads each tile of a and b once, and uses each value 16 times.
static const char source[] =
    "struct Shape { m: u32, k: u32, n: u32 }\n"
    "@group(0) @binding(0) var<uniform> shape: Shape;\n"
    "@group(0) @binding(1) var<storage, read> a: array<f32>;\n"
    "@group(0) @binding(2) var<storage, read> b: array<f32>;\n"
    "@group(0) @binding(3) var<storage, read_write> c: array<f32>;\n"
    "const TILE = 16u;\n"
    "var<workgroup> a_tile: array<array<f32, TILE>, TILE>;\n"
    "var<workgroup> b_tile: array<array<f32, TILE>, TILE>;\n"
    "\n"
    "@compute @workgroup_size(TILE, TILE)\n"
    "fn multiply(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_id) at: vec3<u32>) {\n"
    "    var sum = 0.0;\n"
    "    for (var start = 0u; start < shape.k; start += TILE) {\n"
    "        var pair = vec2<f32>();\n"
    "        if id.y < shape.m && start + at.x < shape.k { pair.x = a[id.y * shape.k + start + at.x]; }\n"
    "        if id.x < shape.n && start + at.y < shape.k { pair.y = b[(start + at.y) * shape.n + id.x]; }\n"
    "        a_tile[at.y][at.x] = pair.x;\n"
    "        b_tile[at.y][at.x] = pair.y;\n"
    "        workgroupBarrier();\n"
    "        for (var i = 0u; i < TILE; i++) { sum += a_tile[at.y][i] * b_tile[i][at.x]; }\n"
    "        workgroupBarrier();\n"
    "    }\n"
    "    if id.y < shape.m && id.x < shape.n { c[id.y * shape.n + id.x] = sum; }\n"
    "}\n";

static uint32_t parse_size(const char *text) {
    char *end;
    long size = strtol(text, &end, 10);
    if (*end != '\0' || size < 1 || size > MAX_SIZE) {
        fprintf(stderr, "\"%s\" is not a size from 1 to %d\n", text, MAX_SIZE);
        exit(2);
    }
    return (uint32_t)size;
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) {
        fprintf(stderr, "there is no memory for %zu numbers\n", count);
        exit(1);
    }
    return memory;
}

// Refuses a matrix that the device cannot bind before any time goes into filling it.
static float *new_matrix(uint32_t rows, uint32_t columns) {
    emc_device_info info = {.struct_size = sizeof info};
    if (emc_device_get_info((emc_device){0}, &info) != EMC_STATUS_OK) {
        fprintf(stderr, "%s\n", emc_last_error());
        exit(1);
    }
    unsigned long long most = info.limits.storage_binding_bytes / sizeof(float);
    if ((uint64_t)rows * columns > most) {
        fprintf(stderr, "a %u x %u matrix is too large: %s takes %llu numbers\n", rows, columns, info.name, most);
        exit(1);
    }
    return allocate((size_t)rows * columns, sizeof(float));
}

static double dot(const float *row, const double *vector, uint32_t length) {
    double sum = 0;
    for (uint32_t i = 0; i < length; i++) sum += row[i] * vector[i];
    return sum;
}

// Freivalds' test: c v = a (b v) for a random v. It covers every element, exactly, in quadratic time.
static bool is_product(Shape shape, const float *a, const float *b, const float *c) {
    double *v = allocate(shape.n, sizeof *v), *bv = allocate(shape.k, sizeof *bv);
    for (size_t i = 0; i < shape.n; i++) v[i] = 1 + rand() % 32767;
    for (size_t i = 0; i < shape.k; i++) bv[i] = dot(b + i * shape.n, v, shape.n);
    bool equal = true;
    for (size_t i = 0; i < shape.m; i++) equal &= dot(c + i * shape.n, v, shape.n) == dot(a + i * shape.k, bv, shape.k);
    free(v);
    free(bv);
    return equal;
}

int main(int argc, char **argv) {
    Shape shape = {300, 250, 211};
    if (argc == 2) {
        shape.m = shape.k = shape.n = parse_size(argv[1]);
    } else if (argc == 4) {
        shape = (Shape){parse_size(argv[1]), parse_size(argv[2]), parse_size(argv[3])};
    } else if (argc != 1) {
        fprintf(stderr, "usage: %s [SIZE | M K N]\n", argv[0]);
        return 2;
    }

    size_t a_count = (size_t)shape.m * shape.k, b_count = (size_t)shape.k * shape.n;
    float *a = new_matrix(shape.m, shape.k), *b = new_matrix(shape.k, shape.n), *c = new_matrix(shape.m, shape.n);
    for (size_t i = 0; i < a_count; i++) a[i] = (float)(rand() % 9 - 4);
    for (size_t i = 0; i < b_count; i++) b[i] = (float)(rand() % 9 - 4);

    CKernel kernel = {.x = (shape.n + TILE - 1) / TILE, .y = (shape.m + TILE - 1) / TILE, .z = 1, .code = source};
    DataBinder binders[] = {
        {0, sizeof shape, (uint8_t *)&shape},
        {1, a_count * sizeof *a, (uint8_t *)a},
        {2, b_count * sizeof *b, (uint8_t *)b},
        {3, (size_t)shape.m * shape.n * sizeof *c, (uint8_t *)c},
    };
    GroupOfBinders group = {.group = 0, .datas = binders, .datas_len = 4};

    int result = 1;
    if (compute(kernel, &group, 1) != 0) {
        fprintf(stderr, "%s\n", emc_last_error());
    } else if (!is_product(shape, a, b, c)) {
        fprintf(stderr, "the GPU's product differs from the CPU's\n");
    } else {
        printf("multiplied %u x %u by %u x %u; the CPU agrees\n", shape.m, shape.k, shape.k, shape.n);
        result = 0;
    }
    free(a);
    free(b);
    free(c);
    return result;
}
