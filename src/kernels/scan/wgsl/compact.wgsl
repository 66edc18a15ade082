// A scan of the elements that are kept, whose results close up. A partial counts those that it combines.

@group(0) @binding(2) var<storage, read_write> emc_results: array<emc_Result>;
@group(0) @binding(3) var<storage, read_write> emc_totals: array<emc_Partial>;

// Runs twice: to make the totals, and to write the results. Two kernels could round a filter's arithmetic
// differently and disagree on it.
@compute @workgroup_size(EMC_LANES)
fn emc_compact(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let tile = emc_tile(group.x, lane, 0u);
    var earlier = emc_nothing();
    if EMC_EARLIER == EMC_SCANNED_TOTALS || emc_chunk.writes != 0u {
        earlier = emc_earlier(tile);
    }
    var run: emc_Run;
    emc_load(&run, tile);
    let place = emc_scan_lanes(emc_run_total(&run), lane);
    if emc_chunk.writes == 0u {
        if lane == 0u {
            emc_totals[group.x] = place.whole_tile;
        }
        return;
    }
    var running = emc_join(earlier, place.before);
    for (var k = 0u; k < EMC_RUN; k++) {
        let before = running;
        running = emc_join(running, run[k]);
        if run[k].count != 0u {
            emc_staged[emc_slot(before.count - earlier.count)] = emc_result(before, running);
            emc_copy_payload(before.count - emc_chunk.carried, tile.start + tile.offset + k);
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
