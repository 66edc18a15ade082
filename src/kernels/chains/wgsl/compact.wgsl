// A scan of the elements that filters keep, whose results close up.

@group(0) @binding(2) var<storage, read_write> emc_results: array<emc_Value>;

// Results wait here in their final order, so that neighbouring lanes write neighbouring memory.
var<workgroup> emc_staged: array<emc_Value, EMC_TILE + EMC_TILE / 32u>;

// The gaps keep the lanes' runs in different memory banks.
fn emc_slot(position: u32) -> u32 {
    return position + position / 32u;
}

// Runs twice: to make the totals, and to write the results once `emc_totals` holds all that comes
// before each tile. Two kernels could round a filter's arithmetic differently and disagree on it.
@compute @workgroup_size(EMC_LANES)
fn emc_compact(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) lane: u32) {
    let start = tile.x * EMC_TILE + lane * EMC_RUN;
    let earlier = emc_totals[tile.x];
    var run: emc_Run;
    emc_load(&run, start);
    let place = emc_scan_lanes(&run, lane);
    if emc_chunk.writes == 0u {
        if lane == 0u {
            emc_totals[tile.x] = place.whole_tile;
        }
        return;
    }
    var running = emc_join(earlier, place.before);
    for (var k = 0u; k < EMC_RUN; k++) {
        let count = running.count;
        let result = emc_advance(&running, run[k]);
        if run[k].count != 0u {
            emc_staged[emc_slot(count - earlier.count)] = result;
            emc_copy_payload(count - emc_chunk.carried, start + k);
        }
    }
    workgroupBarrier();
    for (var k = 0u; k < EMC_RUN; k++) {
        let position = k * EMC_LANES + lane;
        if position < place.whole_tile.count {
            emc_results[earlier.count - emc_chunk.carried + position] = emc_staged[emc_slot(position)];
        }
    }
}
