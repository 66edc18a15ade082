// What the kernels of a radix pass share. There are as many digits as lanes, and each lane looks after one.
//
// `tallies` holds a count of each digit for each tile, and from `parameters.sums` on for each group of tiles.

const TILE = LANES * ITEMS;

struct Tile {
    row: u32,
    // Its number within the row.
    number: u32,
    // The index of its first key, and how many it has.
    start: u32,
    count: u32,
}

fn find_tile(id: u32) -> Tile {
    let row = id / parameters.tiles_per_row;
    let number = id % parameters.tiles_per_row;
    return Tile(row, number, row * parameters.length + number * TILE, min(parameters.length - number * TILE, TILE));
}

fn sum_index(row: u32, group: u32, digit: u32) -> u32 {
    return (row * parameters.groups_per_row + group) * LANES + digit;
}

// Places past the end of a row have the last digit, and so stay at the end. No digit crosses from one word to the next.
fn digit_of(key: Key, is_real: bool) -> u32 {
    let words = key_words(ordered(key));
    var word = words.x;
    @unroll for (var number = 0u; number < KEY_WORDS; number++) {
        word = select(word, words[number], parameters.shift / 32u == number);
    }
    return select(LANES - 1u, (word >> (parameters.shift % 32u)) % LANES, is_real);
}

var<workgroup> partial_sums: array<vec2u, 2u * LANES>;

// The sum of what the earlier lanes give.
fn sum_before(given: vec2u, lane: u32) -> vec2u {
    var sum = given;
    var side = 0u;
    for (var reach = 1u; reach < LANES; reach *= 4u) {
        partial_sums[side + lane] = sum;
        workgroupBarrier();
        for (var back = 1u; back < 4u; back++) {
            if lane >= back * reach {
                sum += partial_sums[side + lane - back * reach];
            }
        }
        side ^= LANES;
    }
    return sum - given;
}
