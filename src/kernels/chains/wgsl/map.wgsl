// Maps four elements per invocation. Each touches only its own vector, so the launch can stream
// host memory through the kernel in both directions at once.

@group(0) @binding(2) var<storage, read_write> emc_results: array<emc_Packed>;

@compute @workgroup_size(EMC_LANES)
fn emc_map(@builtin(global_invocation_id) id: vec3u) {
    let at = id.x * 4u;
    if at < emc_chunk.count {
        let quad = emc_read(id.x);
        emc_results[id.x] = emc_pack(vec4<emc_Value>(
            emc_evaluate(quad, 0u, at).value,
            emc_evaluate(quad, 1u, at + 1u).value,
            emc_evaluate(quad, 2u, at + 2u).value,
            emc_evaluate(quad, 3u, at + 3u).value,
        ));
    }
}
