// Finds where each key belongs in a sorted table.

struct Parameters {
    count: u32,
    length: u32,
    flip: u32,
    is_right: u32,
}

@group(0) @binding(0) var<uniform> parameters: Parameters;
@group(0) @binding(1) var<storage, read> table: array<Key>;
@group(0) @binding(2) var<storage, read_write> places: array<u32>;

@compute @workgroup_size(LANES)
fn search(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= parameters.count {
        return;
    }
    let key = ordered(load_key(id.x));
    var low = 0u;
    var high = parameters.length;
    while low < high {
        let probe = low + (high - low) / 2u;
        let found = ordered(table[probe]);
        let goes_before = select(less(found, key), !less(key, found), parameters.is_right != 0u);
        low = select(low, probe + 1u, goes_before);
        high = select(probe, high, goes_before);
    }
    places[id.x] = low;
}
