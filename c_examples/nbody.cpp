// Bodies that attract each other. They stay on the device for all steps, and each workgroup
// shares a tile of them at a time.
#include <cmath>
#include <cstdio>
#include <emcompute.hpp>
#include <random>
#include <vector>

namespace {

constexpr int body_count = 1000, step_count = 20;
constexpr float time_step = 0.01f, softening = 0.05f;

// Laid out as the WGSL struct, where a vec3f starts on a multiple of 16 bytes.
struct alignas(16) Body {
    float position[3], mass, velocity[3];
};

const char *const source = R"(
    struct Body { position: vec3f, mass: f32, velocity: vec3f }
    override TILE: u32;
    override SOFTENING: f32;
    @group(0) @binding(0) var<uniform> dt: f32;
    @group(0) @binding(1) var<storage, read> before: array<Body>;
    @group(0) @binding(2) var<storage, read_write> after: array<Body>;
    var<workgroup> tile: array<vec4f, TILE>;

    @compute @workgroup_size(TILE)
    fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
        // Invocations past the last body still load their share of each tile, with no mass.
        let count = arrayLength(&before);
        var body = before[min(id.x, count - 1)];
        var pull = vec3f();
        for (var first = 0u; first < count; first += TILE) {
            let other = before[min(first + lane, count - 1)];
            tile[lane] = vec4f(other.position, select(0, other.mass, first + lane < count));
            workgroupBarrier();
            for (var i = 0u; i < TILE; i++) {
                let offset = tile[i].xyz - body.position;
                let nearness = inverseSqrt(dot(offset, offset) + SOFTENING);
                pull += offset * (tile[i].w * nearness * nearness * nearness);
            }
            workgroupBarrier();
        }
        body.velocity += pull * dt;
        body.position += body.velocity * dt;
        if id.x < count { after[id.x] = body; }
    })";

std::vector<Body> simulate_on_device(const std::vector<Body> &bodies) {
    const emc::kernel step(source, {{"TILE", 128}, {"SOFTENING", softening}});
    emc::buffer before(bodies);
    emc::buffer<Body> after(bodies.size());
    for (int i = 0; i < step_count; i++) {
        step(bodies.size(), {{"dt", time_step}, {"before", before}, {"after", after}});
        std::swap(before, after);
    }
    return before.read();
}

std::vector<Body> simulate_on_cpu(std::vector<Body> bodies) {
    for (int i = 0; i < step_count; i++) {
        const std::vector<Body> before = bodies;
        for (Body &body : bodies) {
            double pull[3] = {};
            for (const Body &other : before) {
                double offset[3], squared = softening;
                for (int axis = 0; axis < 3; axis++) {
                    offset[axis] = other.position[axis] - body.position[axis];
                    squared += offset[axis] * offset[axis];
                }
                const double strength = other.mass / (squared * std::sqrt(squared));
                for (int axis = 0; axis < 3; axis++) pull[axis] += offset[axis] * strength;
            }
            for (int axis = 0; axis < 3; axis++) {
                body.velocity[axis] += static_cast<float>(pull[axis]) * time_step;
                body.position[axis] += body.velocity[axis] * time_step;
            }
        }
    }
    return bodies;
}

float distance(const float *a, const float *b) { return std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]); }

}  // namespace

int main() try {
    std::mt19937 random(1);
    std::uniform_real_distribution<float> between(-1, 1);
    std::vector<Body> bodies(body_count);
    for (Body &body : bodies) {
        const float x = between(random), y = between(random), z = between(random);
        body = {{x, y, z / 4}, (2 + between(random)) / body_count, {-y, x, 0}};
    }

    const std::vector<Body> got = simulate_on_device(bodies), expected = simulate_on_cpu(bodies);
    for (int i = 0; i < body_count; i++) {
        const float error =
            distance(got[i].position, expected[i].position) + distance(got[i].velocity, expected[i].velocity);
        if (!(error < 1e-4f)) {
            std::fprintf(stderr, "nbody: body %d is %g away from the CPU's result\n", i, error);
            return 1;
        }
    }
    std::printf("%d steps of %d bodies on %s match the CPU\n", step_count, body_count, emc::device().info().name);
    return 0;
} catch (const emc::error &error) {
    std::fprintf(stderr, "nbody: %s\n", error.what());
    return 1;
}
