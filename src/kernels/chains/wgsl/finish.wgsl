// Makes a reduction's result from its totals, in one workgroup. The tree is the one that the host makes of them.

@group(0) @binding(2) var<storage, read_write> emc_result: emc_Final;
@group(0) @binding(3) var<storage, read_write> emc_totals: array<emc_Partial>;
@group(0) @binding(5) var<storage, read> emc_initial: emc_Final;

@compute @workgroup_size(EMC_LANES)
fn emc_finish(@builtin(local_invocation_index) lane: u32) {
    for (var count = emc_chunk.count; count > 1u; count -= count / 2u) {
        let kept = count - count / 2u;
        for (var at = lane; at < count / 2u; at += EMC_LANES) {
            emc_totals[at] = emc_join(emc_totals[at], emc_totals[at + kept]);
        }
        storageBarrier();
    }
    if lane == 0u {
        emc_result = emc_final(emc_join(emc_partial(emc_first(emc_initial), emc_chunk.carried), emc_totals[0]));
    }
}
