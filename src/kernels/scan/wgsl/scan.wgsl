// Writes a result for every element. A workgroup takes the tiles of its span one after another.

@group(0) @binding(3) var<storage, read> emc_totals: array<emc_Partial>;

@compute @workgroup_size(EMC_LANES)
fn emc_scan(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    var earlier = emc_earlier(emc_tile(group.x, lane, 0u));
    for (var skipped = 0u; skipped < emc_span_steps(group.x); skipped += EMC_TILE >> emc_width_bits()) {
        if skipped > 0u {
            workgroupBarrier();
        }
        let tile = emc_tile(group.x, lane, skipped);
        var run: emc_Run;
        emc_load(&run, tile);
        let place = emc_scan_lanes(emc_run_total(&run), lane);
        var running = emc_join(earlier, place.before);
        var results: array<emc_Result, EMC_RUN>;
        for (var k = 0u; k < EMC_RUN; k++) {
            let before = running;
            running = emc_join(running, run[k]);
            results[k] = emc_result(before, running);
        }
        emc_store(&results, tile);
        earlier = emc_join(earlier, place.whole_tile);
    }
}
