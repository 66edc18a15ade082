// The part of a chain's elements that one launch covers.
struct emc_Chunk {
    // The index, in the whole source, of its first element.
    first: u32,
    count: u32,
    // Where in `emc_totals` its first tile goes.
    first_tile: u32,
    // How many elements the carry into a scan stands for.
    carried: u32,
    // Zero in the first pass of a filter, which only makes the totals.
    writes: u32,
}

@group(0) @binding(0) var<uniform> emc_chunk: emc_Chunk;

// The nearest place that can be read. What is read for a place past the end is never used.
fn emc_inside(at: u32) -> u32 {
    return min(at, emc_chunk.count - 1u);
}
