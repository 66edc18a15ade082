// Writes a result for every element. A workgroup that needs no totals takes the tiles of its span one after
// another. Any other has one tile.

@group(0) @binding(3) var<storage, read> emc_totals: array<emc_Partial>;

// Gives all that comes before the next tile.
fn emc_scan_tile(tile: emc_Tile, earlier: emc_Partial) -> emc_Partial {
    var run: emc_Run;
    emc_load(&run, tile);
    let place = emc_scan_lanes(emc_run_total(&run), tile.lane);
    var running = emc_join(earlier, place.before);
    var results: array<emc_Result, EMC_RUN>;
    for (var k = 0u; k < EMC_RUN; k++) {
        let before = running;
        running = emc_join(running, run[k]);
        results[k] = emc_result(before, running);
    }
    emc_store(&results, tile);
    return emc_join(earlier, place.whole_tile);
}

@compute @workgroup_size(EMC_LANES)
fn emc_scan(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let first = emc_tile(group.x, lane, 0u);
    var earlier = emc_earlier(first);
    if EMC_EARLIER == EMC_SEED {
        for (var skipped = 0u; skipped < emc_span_steps(group.x); skipped += EMC_TILE >> emc_width_bits()) {
            earlier = emc_scan_tile(emc_tile(group.x, lane, skipped), earlier);
            workgroupBarrier();
        }
    } else {
        _ = emc_scan_tile(first, earlier);
    }
}
