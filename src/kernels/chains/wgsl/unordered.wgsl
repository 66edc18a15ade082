// Totals for an operation that may take its operands in any order. Neighbouring lanes read
// neighbouring memory, and a workgroup has several tiles, so that it seldom stops at a barrier.

@group(0) @binding(2) var<uniform> emc_tiles: u32;
@group(0) @binding(3) var<storage, read_write> emc_totals: array<emc_Partial>;

var<workgroup> emc_lanes: array<emc_Partial, EMC_LANES>;

fn emc_take(quad: emc_Quad, member: u32, at: u32) -> emc_Partial {
    let element = emc_evaluate(quad, member, at + member);
    return emc_partial(emc_lift(element.value), u32(element.is_kept));
}

@compute @workgroup_size(EMC_LANES)
fn emc_total(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    var own = emc_Partial(EMC_IDENTITY, 0u);
    for (var tile = 0u; tile < emc_tiles; tile++) {
        let start = (group.x * emc_tiles + tile) * (EMC_LANES * EMC_RUN) + 4u * lane;
        // All the reads go first, so that they are in flight together.
        var quads: array<emc_Quad, EMC_RUN / 4u>;
        for (var row = 0u; row < EMC_RUN / 4u; row++) {
            quads[row] = emc_read(min(start + row * 4u * EMC_LANES, emc_chunk.count - 1u) / 4u);
        }
        var run = emc_Partial(EMC_IDENTITY, 0u);
        for (var row = 0u; row < EMC_RUN / 4u; row++) {
            let at = start + row * 4u * EMC_LANES;
            let front = emc_join(emc_take(quads[row], 0u, at), emc_take(quads[row], 1u, at));
            let back = emc_join(emc_take(quads[row], 2u, at), emc_take(quads[row], 3u, at));
            run = emc_join(run, emc_join(front, back));
        }
        own = emc_join(own, run);
    }
    for (var round = 1u; round <= EMC_LANE_BITS; round++) {
        let width = EMC_LANES >> round;
        if lane >= width && lane < 2u * width {
            emc_lanes[lane] = own;
        }
        workgroupBarrier();
        if lane < width {
            own = emc_join(own, emc_lanes[lane + width]);
        }
    }
    if lane == 0u {
        emc_totals[group.x] = own;
    }
}
