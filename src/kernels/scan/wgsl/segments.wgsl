// Partials for scans that start again at the head of each period. They need no identity.

const EMC_HAS_ELEMENTS = 1u;
const EMC_HAS_HEAD = 2u;

// The combination of some elements, from the last head among them on.
struct emc_Partial {
    value: emc_Total,
    flags: u32,
}

fn emc_nothing() -> emc_Partial {
    return emc_Partial();
}

fn emc_join(a: emc_Partial, b: emc_Partial) -> emc_Partial {
    var value = select(a.value, emc_combine(a.value, b.value), b.flags != 0u);
    if b.flags >= EMC_HAS_HEAD || a.flags == 0u {
        value = b.value;
    }
    return emc_Partial(value, a.flags | b.flags);
}

// Completes a run that has its values. An initial value is a period of its own, so that it changes no other result.
fn emc_mark(run: ptr<function, emc_Run>, tile: emc_Tile) {
    var position = emc_step(tile, 0u) % emc_chunk.period;
    for (var k = 0u; k < EMC_RUN; k++) {
        (*run)[k].flags = EMC_HAS_ELEMENTS | select(0u, EMC_HAS_HEAD, position <= u32(EMC_HAS_INITIAL));
        position = select(position + 1u, 0u, position + 1u == emc_chunk.period);
    }
}
