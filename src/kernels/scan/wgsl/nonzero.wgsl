// The indices of a program's true elements, as the elements that a compaction keeps.

alias emc_Result = u32;

fn emc_element(tile: emc_Tile, step: u32) -> u32 {
    return u32(emc_value0(step));
}

fn emc_mark(run: ptr<function, emc_Run>, tile: emc_Tile) {
    for (var k = 0u; k < EMC_RUN; k++) {
        (*run)[k] = emc_Partial(emc_step(tile, k), select(0u, (*run)[k].value, tile.offset + k < tile.steps));
    }
}

fn emc_copy_payload(position: u32, at: u32) {}
