// Tiles of the chain's own elements, with its steps applied as they are loaded.

fn emc_load(run: ptr<function, emc_Run>, start: u32) {
    // All the reads go first, so that they are in flight together.
    var quads: array<emc_Quad, EMC_RUN / 4u>;
    for (var row = 0u; row < EMC_RUN / 4u; row++) {
        quads[row] = emc_read(emc_inside(start + 4u * row) / 4u);
    }
    for (var k = 0u; k < EMC_RUN; k++) {
        let element = emc_evaluate(quads[k / 4u], k % 4u, start + k);
        (*run)[k] = emc_partial(emc_lift(element.value), u32(element.is_kept));
    }
}

// Adds an element to a running total, and gives its result in a scan.
fn emc_advance(running: ptr<function, emc_Partial>, element: emc_Partial) -> emc_Value {
    let before = (*running).value;
    *running = emc_join(*running, element);
    return emc_lower(select((*running).value, before, EMC_IS_EXCLUSIVE));
}
