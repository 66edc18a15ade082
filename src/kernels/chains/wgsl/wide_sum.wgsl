// A 64-bit sum of 32-bit integers, as (low, high), which needs no 64-bit type of the device.

alias emc_Total = vec2u;
const EMC_HAS_IDENTITY = true;
const EMC_IDENTITY = vec2u(0u, 0u);

fn emc_combine(a: emc_Total, b: emc_Total) -> emc_Total {
    let low = a.x + b.x;
    return vec2u(low, a.y + b.y + u32(low < a.x));
}

fn emc_lift(value: emc_Value) -> emc_Total {
    return vec2u(u32(value), select(0u, 0xffffffffu, value < 0));
}
