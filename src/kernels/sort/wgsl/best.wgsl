// Finds the key that would be sorted first in each whole chunk of each row. A team of lanes takes a chunk.

var<workgroup> bests: array<Key, LANES>;

fn better(a: Key, b: Key) -> Key {
    return select(a, b, less(ordered(b), ordered(a)));
}

@compute @workgroup_size(LANES)
fn find_best(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let size = 1u << parameters.shift;
    let team = min(size / ITEMS, TEAM);
    let chunk = id.x * (LANES / team) + lane / team;
    let per_row = parameters.length >> parameters.shift;
    let is_real = chunk < parameters.rows * per_row;
    let start = select(0u, chunk / per_row * parameters.length + chunk % per_row * size, is_real);
    var best = last_key();
    for (var place = lane % team; place < size; place += ITEMS * team) {
        @unroll for (var item = 0u; item < ITEMS; item++) {
            best = better(load_key(start + place + item * team), best);
        }
    }
    for (var reach = team / 2u; reach > 0u; reach /= 2u) {
        if lane % team < 2u * reach && lane % team >= reach {
            bests[lane] = best;
        }
        workgroupBarrier();
        if lane % team < reach {
            best = better(best, bests[lane + reach]);
        }
    }
    if is_real && lane % team == 0u {
        moved_keys[chunk] = best;
    }
}
