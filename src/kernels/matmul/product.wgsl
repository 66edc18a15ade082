// What every kernel for a product shares. RANK, BLOCK_ROWS, BLOCK_COLUMNS and BAND are declared before this.

// The offset and the strides count loads. `last` is the last index of the outer axis.
struct Operand { offset: u32, outer_stride: u32, inner_stride: u32, last: u32 }

struct Product {
    @align(16) a: Operand,
    @align(16) b: Operand,
    @align(16) m: u32,
    n: u32,
    k: u32,
    part_length: u32,
    row_blocks: u32,
    column_blocks: u32,
    batches: u32,
    // In all batches and parts.
    blocks: u32,
    // The direct kernel's bits of an invocation's index that give its lane and its block, and where each start.
    lane_bits: u32,
    block_bits: u32,
    lane_shift: u32,
    block_shift: u32,
    // Each axis has its extent, and its strides in `a` and in `b`.
    batch: array<vec4u, RANK>,
}
var<uniform> product: Product;

// A block of results, over one part of the inner axis. `a`, `b` and `output` are where its matrices start.
struct Block { a: u32, b: u32, output: u32, row: u32, column: u32, start: u32, length: u32 }

fn locate(number: u32) -> Block {
    let per_matrix = product.row_blocks * product.column_blocks;
    let matrix = number / per_matrix;
    var rest = matrix % product.batches;
    var starts = vec2(product.a.offset, product.b.offset);
    for (var axis = RANK - 1u; axis > 0u; axis--) {
        starts += rest % product.batch[axis].x * product.batch[axis].yz;
        rest /= product.batch[axis].x;
    }
    starts += rest * product.batch[0].yz;

    // Blocks go down a band of rows before they go along it, so those that run together share more in the cache.
    let per_band = min(BAND, product.row_blocks) * product.column_blocks;
    let top = number % per_matrix / per_band * BAND;
    let within = number % per_matrix % per_band;
    let height = min(BAND, product.row_blocks - top);
    let row = (top + within % height) * BLOCK_ROWS;
    let column = within / height * BLOCK_COLUMNS;

    let start = matrix / product.batches * product.part_length;
    let length = min(product.part_length, product.k - start);
    return Block(starts.x, starts.y, matrix * product.m * product.n, row, column, start, length);
}
