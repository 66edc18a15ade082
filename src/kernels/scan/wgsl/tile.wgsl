// Combines the elements of a tile in order. Each lane has a run of consecutive steps in one column, so the shape of
// the tree depends on nothing but the sizes.

const EMC_TILE = EMC_LANES * EMC_RUN;

// The values of `EMC_EARLIER`, which says what comes before a workgroup's elements.
const EMC_SEED = 1u;
const EMC_TOTALS = 2u;
const EMC_SCANNED_TOTALS = 3u;

alias emc_Run = array<emc_Partial, EMC_RUN>;

var<workgroup> emc_lanes: array<emc_Partial, 2u * EMC_LANES>;

// A lane's part in a tile.
struct emc_Tile {
    lane: u32,
    // The workgroup's place along the scan.
    span: u32,
    // The tile's first step, and how many steps there are from it to the end of the span.
    start: u32,
    steps: u32,
    // The lane's first step, counted from the tile's.
    offset: u32,
    // A lane past the last column reads that column, and writes nothing.
    column: u32,
    has_column: bool,
}

fn emc_width_bits() -> u32 {
    return select(0u, emc_chunk.width_bits, EMC_HAS_COLUMNS);
}

// Where the element at a step lies, in the lane's column.
fn emc_index(tile: emc_Tile, step: u32) -> u32 {
    return select(step, step * emc_chunk.columns + tile.column, EMC_HAS_COLUMNS);
}

// The step of the kth element in the lane's run, or the last step if it lies past that.
fn emc_step(tile: emc_Tile, k: u32) -> u32 {
    return tile.start + min(tile.offset + k, tile.steps - 1u);
}

fn emc_span(group: u32) -> u32 {
    return select(group, group / (((emc_chunk.columns - 1u) >> emc_width_bits()) + 1u), EMC_HAS_COLUMNS);
}

fn emc_span_steps(group: u32) -> u32 {
    return min(emc_chunk.span, emc_chunk.count - emc_span(group) * emc_chunk.span);
}

// The tile that starts `skipped` steps into a workgroup's span.
fn emc_tile(group: u32, lane: u32, skipped: u32) -> emc_Tile {
    let bits = emc_width_bits();
    var column = 0u;
    if EMC_HAS_COLUMNS {
        column = ((group % (((emc_chunk.columns - 1u) >> bits) + 1u)) << bits) + (lane & ((1u << bits) - 1u));
    }
    let span = emc_span(group);
    return emc_Tile(
        lane,
        span,
        span * emc_chunk.span + skipped,
        emc_span_steps(group) - skipped,
        (lane >> bits) * EMC_RUN,
        min(column, emc_chunk.columns - 1u),
        !EMC_HAS_COLUMNS || column < emc_chunk.columns,
    );
}

fn emc_run_total(run: ptr<function, emc_Run>) -> emc_Partial {
    var total = (*run)[0];
    for (var k = 1u; k < EMC_RUN; k++) {
        total = emc_join(total, (*run)[k]);
    }
    return total;
}

struct emc_Place {
    // All that the column's earlier lanes have.
    before: emc_Partial,
    whole_tile: emc_Partial,
}

// A barrier must come between two calls.
fn emc_scan_lanes(total: emc_Partial, lane: u32) -> emc_Place {
    let width = 1u << emc_width_bits();
    var own = total;
    // The two halves take turns, which saves a barrier in each round.
    var side = 0u;
    emc_lanes[lane] = own;
    workgroupBarrier();
    for (var round = emc_width_bits(); round < EMC_LANE_BITS; round++) {
        if lane >= 1u << round {
            own = emc_join(emc_lanes[side + lane - (1u << round)], own);
        }
        side ^= EMC_LANES;
        emc_lanes[side + lane] = own;
        workgroupBarrier();
    }
    var before = emc_nothing();
    if lane >= width {
        before = emc_lanes[side + lane - width];
    }
    return emc_Place(before, emc_lanes[side + (lane | (EMC_LANES - width))]);
}
