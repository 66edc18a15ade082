// The kernels of a transform that are no passes. Each invocation does the element at its own index.

@group(0) @binding(1) var<storage, read> input: array<Complex>;
@group(0) @binding(2) var<storage, read_write> output: array<Complex>;

// Makes the first half of the spectra of real numbers from the transforms of their pairs.
fn unfold_pair(index: u32) {
    let length = parameters.length;
    let inner = parameters.inner;
    let row = index / inner;
    let signal = row / (length / 2u + 1u);
    let k = row - signal * (length / 2u + 1u);
    let source = signal * length * inner + index - row * inner;
    let far = select(length - k, 0u, k == 0u);
    let both = unfold(input[source + k * inner], input[source + far * inner], root(k, half_steps()));
    let first = source + signal * inner;
    output[first + k * inner] = both[0] * parameters.scale;
    output[first + (length - k) * inner] = both[1] * parameters.scale;
}

// exp(-πi * k² / length). The square would overflow, so it is summed bit by bit, modulo a whole turn.
fn chirp_at(k: u32) -> Complex {
    let circle = half_steps();
    var square = 0u;
    for (var bit = 1u << 30u; bit != 0u; bit >>= 1u) {
        square = (2u * square) % circle.steps;
        square = (square + select(0u, k, (k & bit) != 0u)) % circle.steps;
    }
    return root(square, circle);
}

fn write_chirp(index: u32) {
    output[index] = chirp_at(index);
}

// What Bluestein's method convolves with: the chirp's conjugate on both sides of zero, round the padded length.
fn write_filter(index: u32) {
    let k = min(index, parameters.padded - index);
    output[index] = select(Complex(), conjugate(input[min(k, parameters.length - 1u)]), k < parameters.length);
}
