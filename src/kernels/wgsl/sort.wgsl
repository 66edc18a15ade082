// One pass of a stable radix sort. There are as many digits as lanes.
//
// `count` tallies the digits of each tile. An exclusive sum of the tallies, digit by digit, gives
// where each tile's keys of each digit go, and one of the `move_` kernels takes them there.
//
// Keys and values are only bits here, as (low, high), and narrow types fill the top. Drivers may
// fold away tests for NaN and flush tiny floats to zero, so no float is ever compared.
//
// sort.rs writes out each loop that is marked `@unroll`.

struct Pass {
    count: u32,
    tiles: u32,
    // Where the digit starts in a key's ordered bits. It does not cross from one word to the next.
    shift: u32,
}

@group(0) @binding(0) var<uniform> parameters: Pass;
@group(0) @binding(1) var<storage, read_write> tallies: array<u32>;
@group(0) @binding(2) var<storage, read> starts: array<u32>;
@group(0) @binding(3) var<storage, read> keys: array<Key>;
@group(0) @binding(4) var<storage, read_write> moved_keys: array<Key>;
@group(0) @binding(5) var<storage, read> values: array<Value>;
@group(0) @binding(6) var<storage, read_write> moved_values: array<Value>;

const LANES = EMC_LANES;
const TILE = LANES * ROWS;
// A team of lanes ranks its own part of the tile, a row of keys at a time.
const TEAM = 16u;
const TEAMS = LANES / TEAM;
const ONE_KEY = 1u << TEAM;
const SIGN = 0x80000000u;

// First a cell for each team and digit: in its high half how many such keys the team has seen, and
// in its low half which members hold one now. Later a word of each key or value, in sorted order.
var<workgroup> cells: array<atomic<u32>, TILE>;
var<workgroup> histogram: array<atomic<u32>, LANES>;
var<workgroup> sums: array<u32, 2u * LANES>;

alias Words = array<u32, ROWS>;

// A lane's keys or values, one for each row.
var<private> low: Words;
var<private> high: Words;
// Where in the sorted tile those that it loads belong.
var<private> ranks: Words;
// Where in the whole array those that it holds afterwards do.
var<private> destinations: Words;

// Bits that order as unsigned integers the way NumPy orders the keys: both zeros are equal, and
// every NaN is last.
fn ordered(bits: vec2u) -> vec2u {
    if INFINITY == 0u {
        return vec2u(bits.x, bits.y ^ select(0u, SIGN, IS_SIGNED));
    }
    let high = bits.y & ~SIGN;
    let borrow = u32(bits.x != 0u);
    let number = select(vec2u(bits.x, high | SIGN), vec2u(0u - bits.x, SIGN - high - borrow), bits.y >= SIGN);
    return select(number, vec2u(0u, 0xffffffffu), high + borrow > INFINITY);
}

fn inside(at: u32) -> u32 {
    return min(at, parameters.count - 1u);
}

// Places past the end have the last digit, and so stay at the end.
fn digit(bits: vec2u, at: u32) -> u32 {
    let words = ordered(bits);
    let word = select(words.y, words.x, KEY_IS_WIDE && parameters.shift < 32u);
    return select(LANES - 1u, (word >> (parameters.shift % 32u)) % LANES, at < parameters.count);
}

@compute @workgroup_size(LANES)
fn count(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) lane: u32) {
    var digits: Words;
    @unroll for (var row = 0u; row < ROWS; row++) {
        let at = held(tile.x, lane, row);
        digits[row] = digit(key_bits(keys[inside(at)]), at);
    }
    @unroll for (var row = 0u; row < ROWS; row++) {
        atomicAdd(&histogram[digits[row]], 1u);
    }
    workgroupBarrier();
    tallies[lane * parameters.tiles + tile.x] = atomicLoad(&histogram[lane]);
}

// The sum of what the earlier lanes give.
fn sum_before(given: u32, lane: u32) -> u32 {
    var sum = given;
    var side = 0u;
    for (var round = 0u; round < EMC_LANE_BITS; round++) {
        sums[side + lane] = sum;
        workgroupBarrier();
        if lane >= 1u << round {
            sum += sums[side + lane - (1u << round)];
        }
        side ^= LANES;
    }
    return sum - given;
}

// Which key a lane loads for a row, and which of the sorted tile it holds afterwards.
fn loaded(tile: u32, lane: u32, row: u32) -> u32 {
    return tile * TILE + lane / TEAM * TEAM * ROWS + row * TEAM + lane % TEAM;
}

fn held(tile: u32, lane: u32, row: u32) -> u32 {
    return tile * TILE + row * LANES + lane;
}

// Turns the teams' tallies into where their keys of each digit start in the sorted tile. Leaves in
// `histogram` how far each digit's keys move from there. Each lane looks after one digit.
fn place_digits(start: u32, lane: u32) {
    var earlier_teams: array<u32, TEAMS>;
    var tally = 0u;
    for (var team = 0u; team < TEAMS; team++) {
        earlier_teams[team] = tally;
        tally += atomicLoad(&cells[team * LANES + lane]) / ONE_KEY;
    }
    let earlier_digits = sum_before(tally, lane);
    for (var team = 0u; team < TEAMS; team++) {
        atomicStore(&cells[team * LANES + lane], earlier_digits + earlier_teams[team]);
    }
    atomicStore(&histogram[lane], start - earlier_digits);
}

fn trade_words(words: ptr<private, Words>, lane: u32) {
    workgroupBarrier();
    @unroll for (var row = 0u; row < ROWS; row++) {
        atomicStore(&cells[ranks[row]], (*words)[row]);
    }
    workgroupBarrier();
    @unroll for (var row = 0u; row < ROWS; row++) {
        (*words)[row] = atomicLoad(&cells[row * LANES + lane]);
    }
}

// Trades what a lane loaded for what it holds.
fn trade(is_wide: bool, lane: u32) {
    trade_words(&high, lane);
    if is_wide {
        trade_words(&low, lane);
    }
}

// Sorts the tile's keys among the lanes.
fn arrange(tile: u32, lane: u32) {
    let start = starts[lane * parameters.tiles + tile];
    let member = lane % TEAM;
    var own_cells: Words;
    @unroll for (var row = 0u; row < ROWS; row++) {
        let bits = key_bits(keys[inside(loaded(tile, lane, row))]);
        low[row] = bits.x;
        high[row] = bits.y;
        own_cells[row] = lane / TEAM * LANES + digit(bits, loaded(tile, lane, row));
    }
    @unroll for (var row = 0u; row < ROWS; row++) {
        atomicAdd(&cells[own_cells[row]], ONE_KEY + (1u << member));
        workgroupBarrier();
        let cell = atomicLoad(&cells[own_cells[row]]);
        ranks[row] = cell / ONE_KEY - countOneBits((cell % ONE_KEY) >> member);
        workgroupBarrier();
        atomicSub(&cells[own_cells[row]], 1u << member);
    }
    workgroupBarrier();
    place_digits(start, lane);
    workgroupBarrier();
    @unroll for (var row = 0u; row < ROWS; row++) {
        ranks[row] += atomicLoad(&cells[own_cells[row]]);
    }
    trade(KEY_IS_WIDE, lane);
    @unroll for (var row = 0u; row < ROWS; row++) {
        let distance = atomicLoad(&histogram[digit(vec2u(low[row], high[row]), held(tile, lane, row))]);
        destinations[row] = distance + row * LANES + lane;
    }
}

fn store_keys(tile: u32, lane: u32) {
    @unroll for (var row = 0u; row < ROWS; row++) {
        if held(tile, lane, row) < parameters.count {
            moved_keys[destinations[row]] = key_of(vec2u(low[row], high[row]));
        }
    }
}

fn store_values(tile: u32, lane: u32) {
    @unroll for (var row = 0u; row < ROWS; row++) {
        let bits = value_bits(values[inside(loaded(tile, lane, row))]);
        low[row] = bits.x;
        high[row] = bits.y;
    }
    trade(VALUE_IS_WIDE, lane);
    @unroll for (var row = 0u; row < ROWS; row++) {
        if held(tile, lane, row) < parameters.count {
            moved_values[destinations[row]] = value_of(vec2u(low[row], high[row]));
        }
    }
}

@compute @workgroup_size(LANES)
fn move_keys(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) lane: u32) {
    arrange(tile.x, lane);
    store_keys(tile.x, lane);
}

@compute @workgroup_size(LANES)
fn move_values(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) lane: u32) {
    arrange(tile.x, lane);
    store_values(tile.x, lane);
}

@compute @workgroup_size(LANES)
fn move_both(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) lane: u32) {
    arrange(tile.x, lane);
    store_keys(tile.x, lane);
    store_values(tile.x, lane);
}
