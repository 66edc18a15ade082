// Merges each `OTHERS + 1` sorted runs of a row into one. An invocation takes one key, and counts by binary searches
// the keys of the other runs that go before it. That is much work for each key, but it needs few launches.

@compute @workgroup_size(LANES)
fn merge_runs(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= parameters.rows * parameters.length {
        return;
    }
    let column = id.x % parameters.length;
    let row_start = id.x - column;
    let run = 1u << parameters.shift;
    let own_start = column & ~(run - 1u);
    let first = column - column % (run * (OTHERS + 1u));
    let bits = keys[id.x];
    let key = ordered(bits);

    // The searches go side by side, so that their loads overlap.
    var counts: array<u32, OTHERS>;
    for (var step = run; step > 0u; step /= 2u) {
        @unroll for (var other = 0u; other < OTHERS; other++) {
            let is_earlier = first + other * run < own_start;
            let count = counts[other] + step;
            let probe = first + (other + u32(!is_earlier)) * run + count - 1u;
            let is_inside = (count <= run) & (probe < parameters.length);
            let found = ordered(keys[row_start + select(column, probe, is_inside)]);
            let goes_before = select(less(found, key), !less(key, found), is_earlier);
            counts[other] = select(counts[other], count, is_inside & goes_before);
        }
    }
    var destination = row_start + first + column - own_start;
    @unroll for (var other = 0u; other < OTHERS; other++) {
        destination += counts[other];
    }
    if parameters.writes_keys != 0u {
        moved_keys[destination] = bits;
    }
    @if MOVES_VALUES {
        moved_values[destination] = values[id.x];
    }
}
