// What every pass of a sort reads and writes. The rows lie one after another.

struct Parameters {
    rows: u32,
    length: u32,
    flip: u32,
    // A sort that gives only values skips the keys in its last pass.
    writes_keys: u32,
    // Each key's value is its place in its row, and `values` is not read.
    makes_indices: u32,
    tiles_per_row: u32,
    // The base-2 logarithm of the length of a sorted run, or the bit where the digit starts.
    shift: u32,
    // These are for the radix sort. The sums are places in its `tallies`.
    groups_per_row: u32,
    sums: u32,
    next_sums: u32,
    scans_groups: u32,
}

@group(0) @binding(0) var<uniform> parameters: Parameters;
@group(0) @binding(1) var<storage, read> keys: array<Key>;
@group(0) @binding(2) var<storage, read_write> moved_keys: array<Key>;
@group(0) @binding(3) var<storage, read> values: array<Value>;
@group(0) @binding(4) var<storage, read_write> moved_values: array<Value>;

fn load_value(row_start: u32, column: u32) -> Value {
    if parameters.makes_indices != 0u {
        return Value(column);
    }
    return values[row_start + column];
}
