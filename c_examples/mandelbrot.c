// Computes the Mandelbrot set on the GPU, checks it on the CPU and saves it as a picture.
//
//   mandelbrot [OUTPUT.bmp]
#include <emcompute.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { WIDTH = 960, HEIGHT = 720, PIXELS = WIDTH * HEIGHT };

typedef struct {
    float left, bottom, pixel_size;
    uint32_t width, max_steps;
} View;

// Gives each pixel the step at which its orbit escapes, with a fraction for smooth colours, or 0 if it stays.
static const char source[] =
    "struct View { left: f32, bottom: f32, pixel_size: f32, width: u32, max_steps: u32 }\n"
    "@group(0) @binding(0) var<uniform> view: View;\n"
    "@group(0) @binding(1) var<storage, read_write> steps: array<f32>;\n"
    "\n"
    "fn escape(c: vec2<f32>) -> f32 {\n"
    "    var z = c;\n"
    "    for (var n = 1u; n < view.max_steps; n++) {\n"
    "        if dot(z, z) > 256.0 { return f32(n) + 4.0 - log2(log2(dot(z, z))); }\n"
    "        z = vec2(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;\n"
    "    }\n"
    "    return 0.0;\n"
    "}\n"
    "\n"
    "@compute @workgroup_size(8, 8)\n"
    "fn draw(@builtin(global_invocation_id) id: vec3<u32>) {\n"
    "    let i = id.y * view.width + id.x;\n"
    "    if id.x < view.width && i < arrayLength(&steps) {\n"
    "        steps[i] = escape(vec2(view.left, view.bottom) + vec2<f32>(id.xy) * view.pixel_size);\n"
    "    }\n"
    "}\n";

static double escape_on_cpu(View view, int column, int row) {
    double cx = view.left + column * view.pixel_size, cy = view.bottom + row * view.pixel_size, x = cx, y = cy;
    for (uint32_t n = 1; n < view.max_steps; n++) {
        if (x * x + y * y > 256) return n + 4 - log2(log2(x * x + y * y));
        double next_x = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next_x;
    }
    return 0;
}

static void put_word(uint32_t word, FILE *file) {
    for (int shift = 0; shift < 32; shift += 8) fputc((word >> shift) & 255, file);
}

static uint32_t colour(float steps) {
    if (steps == 0) return 0;
    double t = pow(fmin(steps / 128, 1), 0.6);
    uint32_t red = (uint32_t)(255 * fmin(2.2 * t * t, 1)), green = (uint32_t)(255 * t * sqrt(t));
    uint32_t blue = (uint32_t)(255 * (0.6 * sin(3.14 * sqrt(t)) * (1 - t) + t * t * t));
    return red << 16 | green << 8 | blue;
}

// A BMP file with 32 bits a pixel, whose rows run upwards.
static bool save(const char *path, const float *steps) {
    FILE *file = fopen(path, "wb");
    if (!file) return false;
    const uint32_t header[13] = {54 + 4 * PIXELS, 0, 54, 40, WIDTH, HEIGHT, 32 << 16 | 1};
    fputs("BM", file);
    for (int i = 0; i < 13; i++) put_word(header[i], file);
    for (int i = 0; i < PIXELS; i++) put_word(colour(steps[i]), file);
    bool written = !ferror(file);
    return fclose(file) == 0 && written;
}

int main(int argc, char **argv) {
    if (argc > 2) {
        fprintf(stderr, "usage: %s [OUTPUT.bmp]\n", argv[0]);
        return 2;
    }
    const char *path = argc == 2 ? argv[1] : "mandelbrot.bmp";
    static float steps[PIXELS];
    View view = {.left = -2.3f, .bottom = -1.2f, .pixel_size = 2.4f / HEIGHT, .width = WIDTH, .max_steps = 256};

    CKernel kernel = {.x = (WIDTH + 7) / 8, .y = (HEIGHT + 7) / 8, .z = 1, .code = source};
    DataBinder binders[] = {{0, sizeof view, (uint8_t *)&view}, {1, sizeof steps, (uint8_t *)steps}};
    GroupOfBinders group = {.group = 0, .datas = binders, .datas_len = 2};
    if (compute(kernel, &group, 1) != 0) {
        fprintf(stderr, "%s\n", emc_last_error());
        return 1;
    }

    // On the set's edge the orbits are chaotic, so a few pixels depend on how each step is rounded.
    int agreeing = 0;
    for (int i = 0; i < PIXELS; i++) agreeing += fabs(steps[i] - escape_on_cpu(view, i % WIDTH, i / WIDTH)) < 0.5;
    double percent = 100.0 * agreeing / PIXELS;
    if (percent < 99.5) {
        fprintf(stderr, "only %.2f%% of the pixels agree with the CPU\n", percent);
        return 1;
    }
    if (!save(path, steps)) {
        fprintf(stderr, "cannot write %s: %s\n", path, strerror(errno));
        return 1;
    }
    printf("wrote %s, %d x %d; the CPU agrees on %.2f%% of the pixels\n", path, WIDTH, HEIGHT, percent);
    return 0;
}
