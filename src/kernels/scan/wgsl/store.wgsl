// Each lane writes its own results.

@group(0) @binding(2) var<storage, read_write> emc_results: array<emc_Result>;

fn emc_store(results: ptr<function, array<emc_Result, EMC_RUN>>, tile: emc_Tile) {
    for (var k = 0u; k < EMC_RUN; k++) {
        if tile.has_column && tile.offset + k < tile.steps {
            emc_results[emc_index(tile, tile.start + tile.offset + k)] = (*results)[k];
        }
    }
}
