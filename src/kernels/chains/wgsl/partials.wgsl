// Tiles of the totals of other tiles: the upper levels of a reduction or a scan.

@group(0) @binding(2) var<storage, read_write> emc_partials: array<emc_Partial>;
@group(0) @binding(5) var<storage, read> emc_earlier: array<emc_Partial>;

fn emc_load(run: ptr<function, emc_Run>, start: u32) {
    for (var k = 0u; k < EMC_RUN; k++) {
        let partial = emc_partials[emc_inside(start + k)];
        (*run)[k] = emc_partial(partial.value, select(0u, partial.count, start + k < emc_chunk.count));
    }
}

// Replaces each partial with all that comes before it, given that for each tile.
@compute @workgroup_size(EMC_LANES)
fn emc_spread(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) lane: u32) {
    let start = tile.x * EMC_TILE + lane * EMC_RUN;
    var run: emc_Run;
    emc_load(&run, start);
    var running = emc_join(emc_earlier[tile.x], emc_scan_lanes(&run, lane).before);
    for (var k = 0u; k < EMC_RUN; k++) {
        if start + k < emc_chunk.count {
            emc_partials[start + k] = running;
        }
        running = emc_join(running, run[k]);
    }
}
