// Writes a tile of one column, whose steps are neighbours in memory.

@group(0) @binding(2) var<storage, read_write> emc_results: array<emc_Result>;

fn emc_store(results: ptr<function, array<emc_Result, EMC_RUN>>, tile: emc_Tile) {
    for (var k = 0u; k < EMC_RUN; k++) {
        emc_staged[emc_slot(tile.offset + k)] = (*results)[k];
    }
    workgroupBarrier();
    for (var k = 0u; k < EMC_RUN; k++) {
        let position = k * EMC_LANES + tile.lane;
        if position < tile.steps {
            emc_results[tile.start + position] = emc_staged[emc_slot(position)];
        }
    }
}
