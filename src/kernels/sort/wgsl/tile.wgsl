// A stable merge sort in workgroup memory. A tile holds several short rows, each padded to a power of two, or one
// piece of a long row.

const TILE = LANES * ITEMS;

var<workgroup> tile_keys: array<Key, TILE>;
var<workgroup> tile_places: array<u32, TILE>;

// A lane's neighbouring keys, as ordered numbers, and the place in the tile that each came from.
var<private> own_keys: array<Key, ITEMS>;
var<private> own_places: array<u32, ITEMS>;

// Where a place is stored. This spreads the lanes over the banks when each takes a run of places.
fn slot(place: u32) -> u32 {
    return (place ^ (place / 32u % ITEMS)) % TILE;
}

// Swaps only neighbours that are out of order, so equal keys keep theirs.
fn sort_own(span: u32) {
    for (var round = 0u; round < min(span, ITEMS); round += 2u) {
        @unroll for (var step = 0u; step < NEIGHBOURS; step++) {
            // The pairs that start at an even item, and then the others.
            const a = 2u * step % NEIGHBOURS;
            let pair = array(own_keys[a], own_keys[a + 1u]);
            let places = vec2(own_places[a], own_places[a + 1u]);
            let swaps = less(pair[1], pair[0]) & (((a + 1u) & (span - 1u)) != 0u);
            own_keys[a] = select(pair[0], pair[1], swaps);
            own_keys[a + 1u] = select(pair[1], pair[0], swaps);
            own_places[a] = select(places.x, places.y, swaps);
            own_places[a + 1u] = select(places.y, places.x, swaps);
        }
    }
}

fn share_own(first: u32) {
    workgroupBarrier();
    @unroll for (var item = 0u; item < ITEMS; item++) {
        tile_keys[slot(first + item)] = own_keys[item];
        tile_places[slot(first + item)] = own_places[item];
    }
    workgroupBarrier();
}

// Takes the keys that belong at `first` and after it once two runs are merged.
fn merge(first: u32, run: u32) {
    let start = first & ~(2u * run - 1u);
    let middle = start + run;
    // A search for where the left run's share of the earlier keys ends. The right run's ends at `both` less that.
    let both = first + middle;
    var left = max(first, middle) - run;
    var high = min(first, middle);
    while left < high {
        let probe = (left + high) / 2u;
        let is_past = less(tile_keys[slot(both - 1u - probe)], tile_keys[slot(probe)]);
        left = select(probe + 1u, left, is_past);
        high = select(high, probe, is_past);
    }
    var right = both - left;
    var left_key = tile_keys[slot(left)];
    var right_key = tile_keys[slot(right)];
    @unroll for (var item = 0u; item < ITEMS; item++) {
        let takes_right = (right < middle + run) & ((left >= middle) | less(right_key, left_key));
        let taken = select(left, right, takes_right);
        own_keys[item] = select(left_key, right_key, takes_right);
        own_places[item] = tile_places[slot(taken)];
        let next = tile_keys[slot(taken + 1u)];
        left_key = select(next, left_key, takes_right);
        right_key = select(right_key, next, takes_right);
        left += u32(!takes_right);
        right += u32(takes_right);
    }
}

struct Position {
    row_start: u32,
    column: u32,
    is_real: bool,
}

// `corner` is the tile's first row and column.
fn position(corner: vec2u, place: u32) -> Position {
    let offset = vec2(place >> parameters.shift, place & ((1u << parameters.shift) - 1u));
    let is_real = all(offset < vec2(parameters.rows, parameters.length) - corner);
    return Position((corner.x + offset.x) * parameters.length, corner.y + offset.y, is_real);
}

@compute @workgroup_size(LANES)
fn sort_tiles(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) lane: u32) {
    let tiles = parameters.tiles_per_row;
    let corner = vec2(tile.x / tiles * (TILE >> parameters.shift), tile.x % tiles * TILE);
    for (var item = 0u; item < ITEMS; item++) {
        let at = position(corner, item * LANES + lane);
        tile_keys[slot(item * LANES + lane)] = load_key(select(0u, at.row_start + at.column, at.is_real));
    }
    workgroupBarrier();

    let first = lane * ITEMS;
    var originals: array<Key, ITEMS>;
    @unroll for (var item = 0u; item < ITEMS; item++) {
        originals[item] = tile_keys[slot(first + item)];
        // The padding starts after its row's keys, and so stays there.
        own_keys[item] = select(Key(LAST), ordered(originals[item]), position(corner, first + item).is_real);
        own_places[item] = first + item;
    }
    sort_own(1u << parameters.shift);
    for (var run = ITEMS; run < 1u << parameters.shift; run *= 2u) {
        share_own(first);
        merge(first, run);
    }
    own_keys = originals;
    share_own(first);

    for (var item = 0u; item < ITEMS; item++) {
        let at = position(corner, item * LANES + lane);
        let origin = tile_places[slot(item * LANES + lane)];
        if at.is_real && parameters.writes_keys != 0u {
            moved_keys[at.row_start + at.column] = tile_keys[slot(origin)];
        }
        @if MOVES_VALUES {
            if at.is_real {
                moved_values[at.row_start + at.column] = load_value(at.row_start, position(corner, origin).column);
            }
        }
    }
}
