// Loads a tile of several columns. Neighbouring lanes have neighbouring columns, so each reads its own run.
fn emc_load(run: ptr<function, emc_Run>, tile: emc_Tile) {
    for (var k = 0u; k < EMC_RUN; k++) {
        (*run)[k].value = emc_element(tile, emc_step(tile, k));
    }
    emc_mark(run, tile);
}
