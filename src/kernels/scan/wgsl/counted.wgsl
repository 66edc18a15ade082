// Partials for a scan of one row, from which elements may be dropped.

// The combination of `count` elements. With none its value is the identity, if one is known.
struct emc_Partial {
    value: emc_Total,
    count: u32,
}

fn emc_nothing() -> emc_Partial {
    return emc_Partial(EMC_IDENTITY, 0u);
}

fn emc_partial(value: emc_Total, count: u32) -> emc_Partial {
    var partial = emc_Partial(EMC_IDENTITY, count);
    if count != 0u {
        partial.value = value;
    }
    return partial;
}

fn emc_join(a: emc_Partial, b: emc_Partial) -> emc_Partial {
    if EMC_HAS_IDENTITY {
        return emc_Partial(emc_combine(a.value, b.value), a.count + b.count);
    }
    // The user's operation never sees a made-up operand. A count wraps to zero only once it covers
    // a seed and 2^32 - 1 elements; nothing follows those, and then `a` is kept.
    var value = a.value;
    if b.count != 0u {
        value = b.value;
        if a.count != 0u {
            value = emc_combine(a.value, b.value);
        }
    }
    return emc_Partial(value, a.count + b.count);
}
