// The elements that one launch covers. They lie in `count` steps along the scan, each of `columns` neighbours.
struct emc_Chunk {
    // The index, in the whole source, of its first element.
    first: u32,
    count: u32,
    columns: u32,
    // A workgroup covers 2 ^ `width_bits` columns and `span` steps.
    width_bits: u32,
    span: u32,
    // A scan starts again after this many steps.
    period: u32,
    // Where in `emc_totals` its first tile goes.
    first_tile: u32,
    // How many elements the seed stands for.
    carried: u32,
    // Zero in the first pass of a compaction, which only makes the totals.
    writes: u32,
}

@group(0) @binding(0) var<uniform> emc_chunk: emc_Chunk;
