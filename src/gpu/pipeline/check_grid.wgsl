// Drivers drop an indirect dispatch that is too large, or fault on it. This empties such a grid
// and reports it.

struct Rules {
    most: vec3u,
    report_at: u32,
    most_in_all: f32,
}

@group(0) @binding(0) var<uniform> rules: Rules;
@group(0) @binding(1) var<storage, read_write> grid: array<u32, 3>;
@group(0) @binding(2) var<storage, read_write> report: array<u32>;

@compute @workgroup_size(1)
fn main() {
    let groups = vec3u(grid[0], grid[1], grid[2]);
    let in_all = f32(groups.x) * f32(groups.y) * f32(groups.z);
    if in_all > 0.0 && (any(groups > rules.most) || in_all > rules.most_in_all) {
        report[rules.report_at] = groups.x;
        report[rules.report_at + 1u] = groups.y;
        report[rules.report_at + 2u] = groups.z;
    } else if in_all > 0.0 {
        return;
    }
    grid = array<u32, 3>();
}
