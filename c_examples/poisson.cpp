// The steady heat in a plate whose edges are held at zero, by conjugate gradients. One kernel applies the matrix, and
// tensors do the rest. The solver's scalars stay on the device, so it waits only to see whether it is done.
#include <cmath>
#include <cstdio>
#include <emcompute.hpp>
#include <vector>

namespace {

using grid = emc::tensor<float>;

constexpr int side = 48, most_steps = 500;

const char *const source = R"(
    override SIDE: i32;
    @group(0) @binding(0) var<storage, read> heat: array<f32>;
    @group(0) @binding(1) var<storage, read_write> loss: array<f32>;

    fn at(x: i32, y: i32) -> f32 {
        if min(x, y) < 0 || max(x, y) >= SIDE { return 0; }
        return heat[y * SIDE + x];
    }

    @compute @workgroup_size(8, 8)
    fn main(@builtin(global_invocation_id) id: vec3u) {
        let x = i32(id.x);
        let y = i32(id.y);
        if max(x, y) >= SIDE { return; }
        loss[y * SIDE + x] = 4 * at(x, y) - at(x - 1, y) - at(x + 1, y) - at(x, y - 1) - at(x, y + 1);
    })";

// Finds the heat at which each cell loses just what its source gives.
grid solve(const grid &sources) {
    const emc::kernel lose(source, {{"SIDE", side}});
    grid heat = emc::zeros<float>(sources.shape()), loss = emc::zeros<float>(sources.shape());
    grid residual = sources.copy(), direction = sources.copy();
    grid error = square(residual).sum();

    for (int step = 1; step <= most_steps; step++) {
        lose({side, side}, {{"heat", direction}, {"loss", loss}});
        const grid distance = error / (direction * loss).sum();
        heat += distance * direction;
        residual -= distance * loss;
        grid new_error = square(residual).sum();
        direction = residual + new_error / error * direction;
        error = std::move(new_error);
        if (step % 10 == 0 && error.item() < 1e-9f) break;
    }
    return heat;
}

// The most by which a cell's loss differs from its source.
double imbalance_on_cpu(const std::vector<float> &heat, const std::vector<float> &sources) {
    const auto at = [&](int x, int y) { return x < 0 || y < 0 || x >= side || y >= side ? 0.0 : heat[y * side + x]; };
    double worst = 0;
    for (int y = 0; y < side; y++) {
        for (int x = 0; x < side; x++) {
            const double loss = 4 * at(x, y) - at(x - 1, y) - at(x + 1, y) - at(x, y - 1) - at(x, y + 1);
            const double imbalance = std::abs(loss - sources[y * side + x]);
            if (imbalance > worst || std::isnan(imbalance)) worst = imbalance;
        }
    }
    return worst;
}

}  // namespace

int main() try {
    // A round heater, and a strip that cools.
    const grid x = emc::arange<float>(side), y = x(emc::whole, emc::newaxis);
    grid sources = where(hypot(x - 16, y - 20) < 6, 1.0f, 0.0f);
    sources.at(emc::slice(8, -8), 36) = -2;

    const grid heat = solve(sources);
    const double imbalance = imbalance_on_cpu(heat.to_vector(), sources.to_vector());
    if (!(imbalance < 1e-3)) {
        std::fprintf(stderr, "poisson: the CPU finds a cell out of balance by %g\n", imbalance);
        return 1;
    }
    std::printf("the heat runs from %.1f to %.1f, and the CPU finds it steady\n", heat.min().item(), heat.max().item());
    return 0;
} catch (const emc::error &error) {
    std::fprintf(stderr, "poisson: %s\n", error.what());
    return 1;
}
