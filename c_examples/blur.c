// Blurs an image file with the texture units, checks the result on the CPU and saves it as a PNG.
//
//   blur [INPUT [OUTPUT.png [RADIUS]]]
//
// INPUT is a PNG, JPEG, BMP, GIF, TGA or PNM file. Without one it blurs a test card.
// It needs the stb headers (on Debian or Ubuntu: libstb-dev).
#include <emcompute.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_FAILURE_USERMSG
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

enum { MAX_RADIUS = 100 };

typedef struct {
    int width, height;
    uint8_t *rgba;
} Picture;

// One pass along x and one along y. Colours are weighted by alpha, so that hidden ones do not bleed.
static const char source[] =
    "@group(0) @binding(0) var image: texture_2d<f32>;\n"
    "@group(0) @binding(1) var edges: sampler;\n"
    "@group(0) @binding(2) var<uniform> radius: i32;\n"
    "@group(0) @binding(3) var halfway: texture_storage_2d<rgba32float, write>;\n"
    "@group(0) @binding(4) var result: texture_storage_2d<rgba8unorm, write>;\n"
    "\n"
    "fn blur(at: vec2u, step: vec2f, weigh_by_alpha: bool) -> vec4f {\n"
    "    var sum = vec4f();\n"
    "    var weights = 0.0;\n"
    "    for (var i = -radius; i <= radius; i++) {\n"
    "        let place = (vec2f(at) + 0.5 + f32(i) * step) / vec2f(textureDimensions(image));\n"
    "        let pixel = textureSampleLevel(image, edges, place, 0.0);\n"
    "        let weight = exp(-4.5 * f32(i * i) / f32(radius * radius));\n"
    "        sum += weight * vec4(pixel.rgb * select(1.0, pixel.a, weigh_by_alpha), pixel.a);\n"
    "        weights += weight;\n"
    "    }\n"
    "    return sum / weights;\n"
    "}\n"
    "\n"
    "@compute @workgroup_size(8, 8)\n"
    "fn across(@builtin(global_invocation_id) id: vec3u) {\n"
    "    textureStore(halfway, id.xy, blur(id.xy, vec2(1, 0), true));\n"
    "}\n"
    "\n"
    "@compute @workgroup_size(8, 8)\n"
    "fn down(@builtin(global_invocation_id) id: vec3u) {\n"
    "    let sum = blur(id.xy, vec2(0, 1), false);\n"
    "    textureStore(result, id.xy, vec4(sum.rgb / max(sum.a, 1e-20), sum.a));\n"
    "}\n";

static void check(emc_status status) {
    if (status == EMC_STATUS_OK) return;
    fprintf(stderr, "%s\n", emc_last_error());
    exit(1);
}

static Picture new_picture(int width, int height) {
    Picture picture = {width, height, calloc((size_t)width * height, 4)};
    if (picture.rgba) return picture;
    fprintf(stderr, "out of memory\n");
    exit(1);
}

static uint8_t *pixel(Picture picture, int x, int y) { return picture.rgba + 4 * ((size_t)y * picture.width + x); }

static Picture test_card(void) {
    const Picture card = new_picture(641, 401);
    for (int y = 0; y < card.height; y++) {
        for (int x = 0; x < card.width; x++) {
            const bool is_ring = (int)(hypot(x - 320, y - 200) / 30) == 4, is_lit = (x / 40 + y / 40) % 2;
            const uint8_t square[4] = {is_lit * x * 255 / 640, is_lit * y * 255 / 400, 160 - is_lit * 100, 255};
            memcpy(pixel(card, x, y), is_ring ? (const uint8_t[]){255, 255, 255, 255} : square, 4);
        }
    }
    return card;
}

static uint32_t number(const uint8_t *bytes, int count, bool is_little_endian) {
    uint32_t value = 0;
    for (int i = 0; i < count; i++) value = value << 8 | bytes[is_little_endian ? count - 1 - i : i];
    return value;
}

// Cameras leave a JPEG's pixels as the sensor lay, and note how to turn them in an Exif tag that stb ignores.
static uint32_t exif_orientation(FILE *file) {
    static uint8_t segment[1 << 16];
    uint8_t head[4];
    if (fseek(file, 0, SEEK_SET) != 0 || fgetc(file) != 0xFF || fgetc(file) != 0xD8) return 1;
    while (fread(head, 4, 1, file) == 1 && head[0] == 0xFF && head[1] >= 0xE0) {
        const size_t size = fread(segment, 1, (uint16_t)(number(head + 2, 2, false) - 2), file);
        if (size < 14 || memcmp(segment, "Exif", 5) != 0) continue;
        const bool little = segment[6] == 'I';
        const uint64_t table = 6 + (uint64_t)number(segment + 10, 4, little);
        for (uint64_t i = 0; table + 14 + 12 * i <= size && i < number(segment + table, 2, little); i++) {
            const uint8_t *entry = segment + table + 2 + 12 * i;
            if (number(entry, 2, little) == 0x112) return number(entry + 8, 2, little);
        }
    }
    return 1;
}

static Picture load(const char *path) {
    Picture stored = {0};
    FILE *file = fopen(path, "rb");
    if (!file || !(stored.rgba = stbi_load_from_file(file, &stored.width, &stored.height, NULL, 4))) {
        fprintf(stderr, "cannot read %s: %s\n", path, file ? stbi_failure_reason() : strerror(errno));
        exit(1);
    }
    const uint32_t turn = exif_orientation(file);
    fclose(file);
    if (turn < 2 || turn > 8) return stored;
    const bool swaps = turn > 4, flips_x = turn % 4 >= 2, flips_y = turn % 4 == 3 || turn % 4 == 0;
    const Picture upright = new_picture(swaps ? stored.height : stored.width, swaps ? stored.width : stored.height);
    for (int y = 0; y < upright.height; y++) {
        for (int x = 0; x < upright.width; x++) {
            const int u = flips_x ? upright.width - 1 - x : x, v = flips_y ? upright.height - 1 - y : y;
            memcpy(pixel(upright, x, y), swaps ? pixel(stored, v, u) : pixel(stored, u, v), 4);
        }
    }
    free(stored.rgba);
    return upright;
}

static void run_pass(const char *entry_point, Picture size, int32_t radius, emc_array from, emc_arg to) {
    const emc_kernel_desc desc = {.struct_size = sizeof desc, .source = source, .entry_point = entry_point};
    emc_kernel kernel;
    check(emc_kernel_create((emc_device){0}, &desc, &kernel));
    const emc_sampler edges = {.address_x = EMC_ADDRESS_CLAMP, .address_y = EMC_ADDRESS_CLAMP};
    const emc_arg args[] = {
        {.name = "image", .array = from},
        {.name = "edges", .sampler = &edges},
        {.name = "radius", .const_data = &radius, .size = sizeof radius},
        to,
    };
    const emc_launch_desc launch = {
        .struct_size = sizeof launch, .x = size.width, .y = size.height, .args = args, .arg_count = 4};
    check(emc_kernel_launch(kernel, &launch));
    emc_kernel_destroy(kernel);
}

static emc_array new_array(Picture size, emc_channel channel) {
    const emc_array_desc desc = {.struct_size = sizeof desc,
                                 .width = size.width,
                                 .height = size.height,
                                 .channel = channel,
                                 .channels = 4,
                                 .normalized = channel == EMC_CHANNEL_U8};
    emc_array array;
    check(emc_array_create((emc_device){0}, &desc, &array));
    return array;
}

static Picture blur(Picture sharp, int radius) {
    const Picture blurred = new_picture(sharp.width, sharp.height);
    const size_t bytes = (size_t)sharp.width * sharp.height * 4;
    const emc_array image = new_array(sharp, EMC_CHANNEL_U8), halfway = new_array(sharp, EMC_CHANNEL_F32);
    check(emc_array_write(image, NULL, sharp.rgba, bytes, 0));
    run_pass("across", sharp, radius, image, (emc_arg){.name = "halfway", .array = halfway});
    run_pass("down", sharp, radius, halfway, (emc_arg){.name = "result", .array = image});
    check(emc_array_read(image, NULL, blurred.rgba, bytes, 0));
    emc_array_destroy(image);
    emc_array_destroy(halfway);
    return blurred;
}

static int clamp(int index, int size) { return index < 0 ? 0 : index < size ? index : size - 1; }

static bool agrees_with_cpu(Picture sharp, Picture blurred, int radius, int x, int y) {
    double sums[4] = {0}, weights = 0;
    for (int dy = -radius; dy <= radius; dy++) {
        for (int dx = -radius; dx <= radius; dx++) {
            const uint8_t *near = pixel(sharp, clamp(x + dx, sharp.width), clamp(y + dy, sharp.height));
            const double weight = exp(-4.5 * (dx * dx + dy * dy) / (radius * radius));
            for (int c = 0; c < 4; c++) sums[c] += weight * near[3] * (c < 3 ? near[c] : 1);
            weights += weight;
        }
    }
    for (int c = 0; c < 4; c++) {
        if (fabs(pixel(blurred, x, y)[c] - sums[c] / (c < 3 ? fmax(sums[3], 1e-20) : weights)) > 1) return false;
    }
    return true;
}

static void append(void *file, void *data, int size) { fwrite(data, 1, size, file); }

// stb's own file writer would not notice a full disk.
static bool save(const char *path, Picture picture) {
    FILE *file = fopen(path, "wb");
    if (!file) return false;
    const bool written = stbi_write_png_to_func(append, file, picture.width, picture.height, 4, picture.rgba, 0);
    const bool is_whole = written && !ferror(file);
    return fclose(file) == 0 && is_whole;
}

int main(int argc, char **argv) {
    char *rest = "";
    const long radius = argc > 3 ? strtol(argv[3], &rest, 10) : 12;
    if (argc > 4 || *rest || radius < 1 || radius > MAX_RADIUS) {
        fprintf(stderr, "usage: %s [INPUT [OUTPUT.png [RADIUS from 1 to %d]]]\n", argv[0], MAX_RADIUS);
        return 2;
    }
    const char *path = argc > 2 ? argv[2] : "blurred.png";
    const Picture sharp = argc > 1 ? load(argv[1]) : test_card();
    const Picture blurred = blur(sharp, (int)radius);

    // A grid of pixels that takes in the corners and edges.
    for (int i = 0; i < 32 * 32; i++) {
        const int x = i % 32 * (sharp.width - 1) / 31, y = i / 32 * (sharp.height - 1) / 31;
        if (agrees_with_cpu(sharp, blurred, (int)radius, x, y)) continue;
        fprintf(stderr, "the CPU disagrees at pixel %d, %d\n", x, y);
        return 1;
    }
    if (!save(path, blurred)) {
        fprintf(stderr, "cannot write %s: %s\n", path, strerror(errno));
        return 1;
    }
    printf("wrote %s, %d x %d, blurred with radius %ld; the CPU agrees\n", path, sharp.width, sharp.height, radius);
    free(sharp.rgba);
    free(blurred.rgba);
    return 0;
}
