/*
 * Heat spreading through a plate. The temperatures stay on the device, and a sequence that is
 * recorded once replays the steps. Halfway through, the heater is switched off.
 */
#include <emcompute.h>
#include <math.h>
#include <stdio.h>

enum { WIDTH = 300, HEIGHT = 200, CELLS = WIDTH * HEIGHT, STEPS = 400 };

/* Laid out as the WGSL struct of the same name. */
typedef struct Plate {
    uint32_t width, height;
    float diffusion, heating;
} Plate;

static const char source[] =
    "struct Plate { width: u32, height: u32, diffusion: f32, heating: f32 }\n"
    "@group(0) @binding(0) var<uniform> plate: Plate;\n"
    "@group(0) @binding(1) var<storage, read> before: array<f32>;\n"
    "@group(0) @binding(2) var<storage, read_write> after: array<f32>;\n"
    "\n"
    "@compute @workgroup_size(32, 8)\n"
    "fn main(@builtin(global_invocation_id) id: vec3u) {\n"
    "    let w = plate.width;\n"
    "    let i = id.y * w + id.x;\n"
    "    if id.x == 0 || id.y == 0 || id.x == w - 1 || id.y == plate.height - 1 { return; }\n"
    "    let around = before[i - 1] + before[i + 1] + before[i - w] + before[i + w];\n"
    "    let is_heated = id.x / 20 == 5 && id.y / 20 == 4;\n"
    "    after[i] = before[i] + plate.diffusion * (around - 4 * before[i]) + select(0, plate.heating, is_heated);\n"
    "}\n";

static void check(emc_status status) {
    if (status != EMC_STATUS_OK) {
        fprintf(stderr, "heat: %s\n", emc_last_error());
        exit(1);
    }
}

static void solve_on_device(Plate plate, float *cells) {
    const emc_device device = {0}; /* the default one */
    emc_kernel kernel;
    check(emc_kernel_create(device, &(emc_kernel_desc){.struct_size = sizeof(emc_kernel_desc), .source = source},
                            &kernel));
    emc_buffer buffers[2];
    check(emc_buffer_create(device, cells, CELLS * sizeof *cells, &buffers[0]));
    check(emc_buffer_clone(buffers[0], &buffers[1]));

    /* One run is two steps: to the second buffer and back. */
    const emc_arg parameter = {.name = "plate", .const_data = &plate, .size = sizeof plate};
    emc_sequence two_steps;
    check(emc_sequence_create(device, &two_steps));
    for (int from = 0; from < 2; from++) {
        const emc_arg args[] = {
            parameter,
            {.name = "before", .buffer = buffers[from]},
            {.name = "after", .buffer = buffers[1 - from]},
        };
        const emc_launch_desc launch = {
            .struct_size = sizeof launch, .x = WIDTH, .y = HEIGHT, .args = args, .arg_count = 3};
        check(emc_sequence_add_launch(two_steps, kernel, &launch));
    }

    check(emc_sequence_run(two_steps, STEPS / 4));
    plate.heating = 0;
    check(emc_sequence_set_parameter(two_steps, EMC_EVERY_STEP, &parameter));
    check(emc_sequence_run(two_steps, STEPS / 4));
    check(emc_buffer_read(buffers[0], 0, cells, CELLS * sizeof *cells));

    check(emc_sequence_destroy(two_steps));
    check(emc_buffer_destroy(buffers[0]));
    check(emc_buffer_destroy(buffers[1]));
    check(emc_kernel_destroy(kernel));
}

static void step_on_cpu(Plate plate, const float *before, float *after) {
    for (int y = 1; y < HEIGHT - 1; y++) {
        for (int x = 1; x < WIDTH - 1; x++) {
            const int i = y * WIDTH + x;
            const float around = before[i - 1] + before[i + 1] + before[i - WIDTH] + before[i + WIDTH];
            const float heating = x / 20 == 5 && y / 20 == 4 ? plate.heating : 0;
            after[i] = before[i] + plate.diffusion * (around - 4 * before[i]) + heating;
        }
    }
}

int main(void) {
    /* The edges keep their temperature: the left one is hot, and the rest starts at 20 degrees. */
    static float cells[CELLS], expected[2][CELLS];
    for (int i = 0; i < CELLS; i++) cells[i] = expected[0][i] = expected[1][i] = i % WIDTH == 0 ? 100 : 20;
    Plate plate = {WIDTH, HEIGHT, .diffusion = 0.2f, .heating = 0.5f};

    solve_on_device(plate, cells);

    for (int step = 0; step < STEPS; step++) {
        if (step == STEPS / 2) plate.heating = 0;
        step_on_cpu(plate, expected[step % 2], expected[1 - step % 2]);
    }
    for (int i = 0; i < CELLS; i++) {
        if (!(fabsf(cells[i] - expected[0][i]) < 0.01f)) {
            fprintf(stderr, "heat: cell %d is %g on the device and %g on the CPU\n", i, cells[i], expected[0][i]);
            return 1;
        }
    }
    printf("%d steps on a %d x %d plate match the CPU; the heater has cooled to %.1f degrees\n", STEPS, WIDTH, HEIGHT,
           cells[90 * WIDTH + 110]);
    return 0;
}
