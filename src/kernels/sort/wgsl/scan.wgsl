// Turns tallies into running totals, so that the kernel that moves the keys need not add them up.

@group(0) @binding(5) var<storage, read_write> tallies: array<u32>;

// Gives each tile of a group what the group's earlier tiles have.
fn scan_tiles(row: u32, group: u32, digit: u32) {
    let first = (row * parameters.tiles_per_row + group * GROUP) * LANES + digit;
    let count = min(parameters.tiles_per_row - group * GROUP, GROUP);
    var counts: array<u32, GROUP>;
    @unroll for (var tile = 0u; tile < GROUP; tile++) {
        if tile < count {
            counts[tile] = tallies[first + tile * LANES];
        }
    }
    var sum = 0u;
    @unroll for (var tile = 0u; tile < GROUP; tile++) {
        if tile < count {
            tallies[first + tile * LANES] = sum;
        }
        sum += counts[tile];
    }
}

// Adds to each group of a row what the earlier groups have.
fn scan_groups(row: u32, digit: u32, lane: u32) {
    let share = (parameters.groups_per_row + LANES - 1u) / LANES;
    let end = min((lane + 1u) * share, parameters.groups_per_row);
    let first = parameters.sums + sum_index(row, 0u, digit);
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

// If the groups are scanned, the first workgroups take one digit of one row each. The others take one group each.
@compute @workgroup_size(LANES)
fn scan_tallies(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let for_digits = parameters.scans_groups * parameters.rows * LANES;
    if id.x < for_digits {
        scan_groups(id.x / LANES, id.x % LANES, lane);
    } else {
        let group = id.x - for_digits;
        scan_tiles(group / parameters.groups_per_row, group % parameters.groups_per_row, lane);
    }
}
