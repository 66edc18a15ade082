// A convolution by its definition. Each invocation has four neighbouring outputs of a row, which share their loads.
// Terms from outside the signal are left out, as a zero there would turn an infinite tap into NaN.

// Pairs are a column and then a row.
struct Parameters {
    signal_size: vec2i,
    // This launch's block of the taps.
    first_tap: vec2i,
    end_tap: vec2i,
    // Where the output starts in the full convolution.
    start: vec2i,
    tap_columns: u32,
    output_columns: u32,
    first_quad: u32,
    quads: u32,
}

@group(0) @binding(0) var<uniform> parameters: Parameters;
@group(0) @binding(1) var<storage, read> signal: array<Value>;
@group(0) @binding(2) var<storage, read> taps: array<Value>;
@group(0) @binding(3) var<storage, read_write> output: array<Value>;
@group(0) @binding(4) var<storage, read> known: array<u32>;

// Short runs are summed on their own, which keeps the rounding error of a long sum small.
const RUN = 128;

var<private> sums: array<Value, 4>;

fn term(signal_row: u32, column: i32, tap: Value) -> Value {
    let inside = clamp(column, 0, parameters.signal_size.x - 1);
    return select(Value(), times(signal[signal_row + u32(inside)], tap), column == inside);
}

// Adds taps that only some of the four outputs may have.
fn add_edge(signal_row: u32, tap_row: u32, x: i32, first: i32, end: i32) {
    for (var j = first; j < end; j++) {
        let tap = taps[tap_row + u32(j)];
        sums[0] += term(signal_row, x - j, tap);
        sums[1] += term(signal_row, x + 1 - j, tap);
        sums[2] += term(signal_row, x + 2 - j, tap);
        sums[3] += term(signal_row, x + 3 - j, tap);
    }
}

// Adds at least one tap, and only those that all four have.
fn add_run(signal_row: u32, tap_row: u32, x: i32, first: i32, end: i32) {
    let at = signal_row + u32(x - first);
    var window = array(Value(), signal[at + 1u], signal[at + 2u], signal[at + 3u]);
    var run = array<Value, 4>();
    for (var j = first; j < end; j++) {
        let tap = taps[tap_row + u32(j)];
        window[0] = signal[signal_row + u32(x - j)];
        run[0] += times(window[0], tap);
        run[1] += times(window[1], tap);
        run[2] += times(window[2], tap);
        run[3] += times(window[3], tap);
        window = array(Value(), window[0], window[1], window[2]);
    }
    sums = array(sums[0] + run[0], sums[1] + run[1], sums[2] + run[2], sums[3] + run[3]);
}

fn store(index: u32, sum: Value) {
    if all(parameters.first_tap == vec2i()) {
        output[index] = sum;
    } else {
        output[index] += sum;
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= parameters.quads {
        return;
    }
    let quads_in_row = (parameters.output_columns + 3u) / 4u;
    let row = (parameters.first_quad + id.x) / quads_in_row;
    let column = (parameters.first_quad + id.x - row * quads_in_row) * 4u;
    let index = row * parameters.output_columns + column;
    let last = min(3u, parameters.output_columns - 1u - column);
    if is_known(index) && is_known(index + min(1u, last)) && is_known(index + min(2u, last)) && is_known(index + last) {
        return;
    }

    let at = parameters.start + vec2i(vec2u(column, row));
    let first = max(parameters.first_tap, at + 1 - parameters.signal_size);
    let end = min(parameters.end_tap, at + vec2i(4, 1));
    let first_shared = max(first.x, at.x + 4 - parameters.signal_size.x);
    let end_shared = max(min(end.x, at.x + 1), first_shared);
    for (var i = first.y; i < end.y; i++) {
        let signal_row = u32(at.y - i) * u32(parameters.signal_size.x);
        let tap_row = u32(i) * parameters.tap_columns;
        add_edge(signal_row, tap_row, at.x, first.x, min(first_shared, end.x));
        for (var j = first_shared; j < end_shared; j += RUN) {
            add_run(signal_row, tap_row, at.x, j, min(j + RUN, end_shared));
        }
        add_edge(signal_row, tap_row, at.x, end_shared, end.x);
    }

    store(index, sums[0]);
    if last >= 1u { store(index + 1u, sums[1]); }
    if last >= 2u { store(index + 2u, sums[2]); }
    if last >= 3u { store(index + 3u, sums[3]); }
}
