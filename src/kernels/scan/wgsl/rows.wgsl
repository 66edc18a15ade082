// Loads a tile of one column, whose steps are neighbours in memory.
fn emc_load(run: ptr<function, emc_Run>, tile: emc_Tile) {
    for (var k = 0u; k < EMC_RUN; k++) {
        let position = k * EMC_LANES + tile.lane;
        emc_staged[emc_slot(position)] = emc_element(tile, tile.start + min(position, tile.steps - 1u));
    }
    workgroupBarrier();
    for (var k = 0u; k < EMC_RUN; k++) {
        (*run)[k].value = emc_staged[emc_slot(tile.offset + k)];
    }
    emc_mark(run, tile);
}
