// Turns the sums of a long row's groups into running totals. A workgroup takes one digit of one row.

@group(0) @binding(5) var<storage, read_write> tallies: array<u32>;

@compute @workgroup_size(LANES)
fn scan_groups(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let share = (parameters.groups_per_row + LANES - 1u) / LANES;
    let end = min((lane + 1u) * share, parameters.groups_per_row);
    let first = parameters.sums + sum_index(id.x / LANES, 0u, id.x % LANES);
    var sum = 0u;
    for (var group = lane * share; group < end; group++) {
        sum += tallies[first + group * LANES];
    }
    sum = sum_before(vec2(sum), lane).x;
    for (var group = lane * share; group < end; group++) {
        sum += tallies[first + group * LANES];
        tallies[first + group * LANES] = sum;
    }
}
