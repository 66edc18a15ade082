// The chain's own elements as those of a scan, with its steps applied as they are loaded.

alias emc_Result = emc_Value;

fn emc_load(run: ptr<function, emc_Run>, tile: emc_Tile) {
    let start = tile.start + tile.offset;
    // All the reads go first, so that they are in flight together.
    var quads: array<emc_Quad, EMC_RUN / 4u>;
    for (var row = 0u; row < EMC_RUN / 4u; row++) {
        quads[row] = emc_read(min(start + 4u * row, emc_chunk.count - 1u) / 4u);
    }
    for (var k = 0u; k < EMC_RUN; k++) {
        let element = emc_evaluate(quads[k / 4u], k % 4u, start + k);
        (*run)[k] = emc_partial(emc_lift(element.value), u32(element.is_kept));
    }
}
