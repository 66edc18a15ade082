// The totals of tiles as elements: the upper levels of the tree. A result is all that comes before a total.

alias emc_Result = emc_Partial;

@group(0) @binding(5) var<storage, read> emc_partials: array<emc_Partial>;

fn emc_load(run: ptr<function, emc_Run>, tile: emc_Tile) {
    for (var k = 0u; k < EMC_RUN; k++) {
        (*run)[k] = emc_partials[emc_index(tile, emc_step(tile, k))];
        if tile.offset + k >= tile.steps {
            (*run)[k] = emc_nothing();
        }
    }
}

fn emc_result(before: emc_Partial, after: emc_Partial) -> emc_Result {
    return before;
}
