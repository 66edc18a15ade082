// Writes a scan's results in whole vectors.

const EMC_ROWS = EMC_RUN / 4u;
const EMC_HALF_LANES = EMC_LANES / 2u;
const EMC_HALF_QUADS = EMC_HALF_LANES * EMC_ROWS;

@group(0) @binding(2) var<storage, read_write> emc_results: array<vec4<emc_Value>>;

// Results change hands here, so that neighbouring lanes write neighbouring memory. Half the lanes
// hand theirs over at a time, which leaves room for more workgroups.
var<workgroup> emc_staged: array<vec4<emc_Value>, EMC_HALF_QUADS + EMC_HALF_QUADS / 8u>;

// The gaps keep the lanes' runs in different memory banks.
fn emc_slot(quad: u32) -> u32 {
    return quad + quad / 8u;
}

fn emc_store(results: ptr<function, array<emc_Value, EMC_RUN>>, tile: emc_Tile) {
    for (var part = 0u; part < 2u; part++) {
        if part > 0u {
            workgroupBarrier();
        }
        if tile.lane / EMC_HALF_LANES == part {
            for (var row = 0u; row < EMC_ROWS; row++) {
                let k = 4u * row;
                emc_staged[emc_slot(tile.lane % EMC_HALF_LANES * EMC_ROWS + row)] =
                    vec4<emc_Value>((*results)[k], (*results)[k + 1u], (*results)[k + 2u], (*results)[k + 3u]);
            }
        }
        workgroupBarrier();
        for (var row = 0u; row < EMC_ROWS / 2u; row++) {
            let quad = tile.start / 4u + part * EMC_HALF_QUADS + row * EMC_LANES + tile.lane;
            if 4u * quad < emc_chunk.count {
                emc_results[quad] = emc_staged[emc_slot(row * EMC_LANES + tile.lane)];
            }
        }
    }
}
