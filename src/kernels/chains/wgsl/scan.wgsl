// Writes the results of a scan with no filter, once `emc_totals` holds all that comes before each tile.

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

@compute @workgroup_size(EMC_LANES)
fn emc_scan(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) lane: u32) {
    let earlier = emc_totals[tile.x];
    var run: emc_Run;
    emc_load(&run, tile.x * EMC_TILE + lane * EMC_RUN);
    var rows: array<vec4<emc_Value>, EMC_ROWS>;
    var running = emc_join(earlier, emc_scan_lanes(&run, lane).before);
    for (var row = 0u; row < EMC_ROWS; row++) {
        let first = emc_advance(&running, run[4u * row]);
        let second = emc_advance(&running, run[4u * row + 1u]);
        let third = emc_advance(&running, run[4u * row + 2u]);
        let fourth = emc_advance(&running, run[4u * row + 3u]);
        rows[row] = vec4<emc_Value>(first, second, third, fourth);
    }
    for (var part = 0u; part < 2u; part++) {
        if part > 0u {
            workgroupBarrier();
        }
        if lane / EMC_HALF_LANES == part {
            for (var row = 0u; row < EMC_ROWS; row++) {
                emc_staged[emc_slot(lane % EMC_HALF_LANES * EMC_ROWS + row)] = rows[row];
            }
        }
        workgroupBarrier();
        for (var row = 0u; row < EMC_ROWS / 2u; row++) {
            let quad = tile.x * (EMC_TILE / 4u) + part * EMC_HALF_QUADS + row * EMC_LANES + lane;
            if 4u * quad < emc_chunk.count {
                emc_results[quad] = emc_staged[emc_slot(row * EMC_LANES + lane)];
            }
        }
    }
}
