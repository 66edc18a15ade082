// Combines the elements of a tile in order. A workgroup has one tile and each lane has a run of
// consecutive elements, so the shape of the tree depends on nothing but their number.

alias emc_Run = array<emc_Partial, EMC_RUN>;

@group(0) @binding(3) var<storage, read_write> emc_totals: array<emc_Partial>;
@group(0) @binding(4) var<uniform> emc_seed: emc_Partial;

var<workgroup> emc_lanes: array<emc_Partial, 2u * EMC_LANES>;

struct emc_Place {
    // All that the earlier lanes have.
    before: emc_Partial,
    whole_tile: emc_Partial,
}

fn emc_scan_lanes(run: ptr<function, emc_Run>, lane: u32) -> emc_Place {
    var own = (*run)[0];
    for (var k = 1u; k < EMC_RUN; k++) {
        own = emc_join(own, (*run)[k]);
    }
    // The two halves take turns, which saves a barrier in each round.
    var side = 0u;
    emc_lanes[lane] = own;
    workgroupBarrier();
    for (var round = 0u; round < EMC_LANE_BITS; round++) {
        if lane >= 1u << round {
            own = emc_join(emc_lanes[side + lane - (1u << round)], own);
        }
        side ^= EMC_LANES;
        emc_lanes[side + lane] = own;
        workgroupBarrier();
    }
    var before = emc_Partial(EMC_IDENTITY, 0u);
    if lane > 0u {
        before = emc_lanes[side + lane - 1u];
    }
    return emc_Place(before, emc_lanes[side + EMC_LANES - 1u]);
}

// Makes each tile's total, after the seed.
@compute @workgroup_size(EMC_LANES)
fn emc_fold(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) lane: u32) {
    var run: emc_Run;
    emc_load(&run, tile.x * EMC_TILE + lane * EMC_RUN);
    let place = emc_scan_lanes(&run, lane);
    if lane == 0u {
        emc_totals[emc_chunk.first_tile + tile.x] = emc_join(emc_seed, place.whole_tile);
    }
}
