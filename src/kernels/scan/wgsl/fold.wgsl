// Makes each tile's total.

@group(0) @binding(3) var<storage, read_write> emc_totals: array<emc_Partial>;

@compute @workgroup_size(EMC_LANES)
fn emc_fold(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let tile = emc_tile(group.x, lane, 0u);
    var run: emc_Run;
    emc_load(&run, tile);
    var total = emc_scan_lanes(emc_run_total(&run), lane).whole_tile;
    if tile.offset == 0u && tile.has_column {
        if EMC_EARLIER == EMC_SEED {
            total = emc_join(emc_seed(), total);
        }
        emc_totals[emc_index(tile, emc_chunk.first_tile + tile.span)] = total;
    }
}
