// Takes the keys and values of each tile to their places in the order of one digit.
//
// A team of lanes ranks its own part of the tile, an item at a time. The lanes then trade what they loaded through
// workgroup memory, so that neighbours store to neighbouring places.

@group(0) @binding(5) var<storage, read> tallies: array<u32>;

const TEAMS = LANES / TEAM;
const HALF = 1u << 16u;

// First a cell for each team and digit, whose high half counts the team's keys with that digit. Later a word of each
// key or value, in sorted order.
var<workgroup> cells: array<atomic<u32>, TILE>;
// How far the keys of each digit move from their places in the sorted tile.
var<workgroup> distances: array<u32, LANES>;

// A lane's keys, and then its values.
var<private> own: array<vec4u, ITEMS>;
// Where in the sorted tile those that it loads belong.
var<private> ranks: array<u32, ITEMS>;
// Where in the whole array those that it holds after the trade belong.
var<private> destinations: array<u32, ITEMS>;

fn loaded(lane: u32, item: u32) -> u32 {
    return lane / TEAM * TEAM * ITEMS + item * TEAM + lane % TEAM;
}

fn held(lane: u32, item: u32) -> u32 {
    return item * LANES + lane;
}

// How many keys with the digit are in earlier tiles of the row, and in the whole row.
fn count_elsewhere(id: u32, tile: Tile, digit: u32) -> vec2u {
    var counts = vec2(0u);
    @if SCANS_TILES {
        counts.x = tallies[id * LANES + digit];
    }
    @unroll for (var back = 0u; back < ADDED_TILES; back++) {
        if back < tile.number % GROUP {
            counts.x += tallies[(id - 1u - back) * LANES + digit];
        }
    }
    let own_group = tile.number / GROUP;
    let sums = parameters.sums + sum_index(tile.row, 0u, digit);
    if parameters.scans_groups != 0u {
        let earlier = select(0u, tallies[sums + (max(own_group, 1u) - 1u) * LANES], own_group > 0u);
        return counts + vec2(earlier, tallies[sums + (parameters.groups_per_row - 1u) * LANES]);
    }
    for (var group = 0u; group < parameters.groups_per_row; group++) {
        let sum = tallies[sums + group * LANES];
        counts += vec2(select(0u, sum, group < own_group), sum);
    }
    return counts;
}

// Counts a key in its cell, and gives how many of the team's keys were there before it.
fn rank_in_team(cell: u32, member: u32) -> u32 {
    var rank = 0u;
    @if BY_BARRIERS {
        // The low half of the cell says which members have such a key now.
        atomicAdd(&cells[cell], HALF + (1u << member));
        workgroupBarrier();
        let seen = atomicLoad(&cells[cell]);
        rank = seen / HALF - countOneBits((seen % HALF) >> member);
        workgroupBarrier();
        atomicSub(&cells[cell], 1u << member);
    }
    @if BY_BALLOTS {
        // The team is a subgroup. This takes as long for equal digits as for different ones, which atomics do not.
        var peers = LAST >> (32u - TEAM);
        @unroll for (var bit = 0u; bit < DIGIT_BITS; bit++) {
            let is_set = (cell & (1u << bit)) != 0u;
            peers &= subgroupBallot(is_set).x ^ select(LAST, 0u, is_set);
        }
        rank = atomicLoad(&cells[cell]) / HALF + countOneBits(peers & ((1u << member) - 1u));
        subgroupBarrier();
        if peers >> member == 1u {
            atomicStore(&cells[cell], (rank + 1u) * HALF);
        }
        subgroupBarrier();
    }
    return rank;
}

// Turns the teams' counts into where their keys of each digit start in the sorted tile.
fn place_digits(row_start: u32, elsewhere: vec2u, lane: u32) {
    var earlier_teams: array<u32, TEAMS>;
    var tally = 0u;
    for (var team = 0u; team < TEAMS; team++) {
        earlier_teams[team] = tally;
        tally += atomicLoad(&cells[team * LANES + lane]) / HALF;
    }
    let earlier_digits = sum_before(vec2(tally, elsewhere.y), lane);
    for (var team = 0u; team < TEAMS; team++) {
        atomicStore(&cells[team * LANES + lane], earlier_digits.x + earlier_teams[team]);
    }
    distances[lane] = row_start + earlier_digits.y + elsewhere.x - earlier_digits.x;
}

fn trade(word: u32, lane: u32) {
    workgroupBarrier();
    @unroll for (var item = 0u; item < ITEMS; item++) {
        atomicStore(&cells[ranks[item]], own[item][word]);
    }
    workgroupBarrier();
    @unroll for (var item = 0u; item < ITEMS; item++) {
        own[item][word] = atomicLoad(&cells[held(lane, item)]);
    }
}

// Sorts the tile's keys among the lanes.
fn arrange(id: u32, tile: Tile, lane: u32) {
    @unroll for (var item = 0u; item < ITEMS; item++) {
        own[item] = key_words(keys[tile.start + min(loaded(lane, item), tile.count - 1u)]);
    }
    let elsewhere = count_elsewhere(id, tile, lane);
    for (var team = 0u; team < TEAMS; team++) {
        atomicStore(&cells[team * LANES + lane], 0u);
    }
    var own_cells: array<u32, ITEMS>;
    @unroll for (var item = 0u; item < ITEMS; item++) {
        own_cells[item] = lane / TEAM * LANES + digit_of(key_of(own[item]), loaded(lane, item) < tile.count);
    }
    workgroupBarrier();
    @unroll for (var item = 0u; item < ITEMS; item++) {
        ranks[item] = rank_in_team(own_cells[item], lane % TEAM);
    }
    workgroupBarrier();
    place_digits(tile.row * parameters.length, elsewhere, lane);
    workgroupBarrier();
    @unroll for (var item = 0u; item < ITEMS; item++) {
        ranks[item] += atomicLoad(&cells[own_cells[item]]);
    }
    @unroll for (var word = 0u; word < KEY_WORDS; word++) {
        trade(word, lane);
    }
}

fn move_tile(id: u32, lane: u32) {
    let tile = find_tile(id);
    arrange(id, tile, lane);
    @unroll for (var item = 0u; item < ITEMS; item++) {
        destinations[item] = distances[digit_of(key_of(own[item]), true)] + held(lane, item);
        @if MOVES_KEYS {
            if held(lane, item) < tile.count * parameters.writes_keys {
                moved_keys[destinations[item]] = key_of(own[item]);
            }
        }
    }
    @if MOVES_VALUES {
        @unroll for (var item = 0u; item < ITEMS; item++) {
            let column = tile.number * TILE + min(loaded(lane, item), tile.count - 1u);
            own[item] = value_words(load_value(tile.row * parameters.length, column));
        }
        @unroll for (var word = 0u; word < VALUE_WORDS; word++) {
            trade(word, lane);
        }
        @unroll for (var item = 0u; item < ITEMS; item++) {
            if held(lane, item) < tile.count {
                moved_values[destinations[item]] = value_of(own[item]);
            }
        }
    }
}
