// Tallies the digits of each tile, and adds them to the sums of its group.

@group(0) @binding(5) var<storage, read_write> tallies: array<atomic<u32>>;

var<workgroup> histogram: array<atomic<u32>, LANES>;

@compute @workgroup_size(LANES)
fn count_digits(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    // Going backwards leaves in the cache the keys that are moved first.
    let id = parameters.rows * parameters.tiles_per_row - 1u - group.x;
    let tile = find_tile(id);
    var own: array<Key, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        own[item] = load_key(tile.start + min(item * LANES + lane, tile.count - 1u));
    }
    atomicStore(&histogram[lane], 0u);
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        let is_real = item * LANES + lane < tile.count;
        atomicAdd(&histogram[digit_of(own[item], is_real)], 1u);
        @if MOVES_KEYS {
            if is_real {
                moved_keys[tile.start + item * LANES + lane] = own[item];
            }
        }
    }
    workgroupBarrier();
    let tally = atomicLoad(&histogram[lane]);
    let sum = sum_index(tile.row, tile.number / GROUP, lane);
    atomicStore(&tallies[id * LANES + lane], tally);
    atomicAdd(&tallies[parameters.sums + sum], tally);
    if tile.number % GROUP == 0u {
        atomicStore(&tallies[parameters.next_sums + sum], 0u);
    }
}
