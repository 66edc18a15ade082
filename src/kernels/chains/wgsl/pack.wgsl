// Packs results of a narrow type, four to an invocation.

@group(0) @binding(0) var<storage, read> emc_wide: array<emc_Quad>;
@group(0) @binding(1) var<storage, read_write> emc_packed: array<emc_Packed>;

@compute @workgroup_size(EMC_LANES)
fn emc_narrow(@builtin(global_invocation_id) id: vec3u) {
    emc_packed[id.x] = emc_pack(emc_wide[id.x]);
}
