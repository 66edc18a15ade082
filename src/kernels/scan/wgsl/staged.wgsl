// A tile's elements change hands here, so that neighbouring lanes read and write neighbouring memory.
var<workgroup> emc_staged: array<emc_Result, EMC_TILE + EMC_TILE / 32u>;

// The gaps keep the lanes' runs in different memory banks.
fn emc_slot(position: u32) -> u32 {
    return position + position / 32u;
}
