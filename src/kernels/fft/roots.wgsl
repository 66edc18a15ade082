alias Complex = vec2<Real>;

fn times(a: Complex, b: Complex) -> Complex {
    return Complex(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

fn conjugate(a: Complex) -> Complex {
    return Complex(a.x, -a.y);
}

fn over_i(a: Complex) -> Complex {
    return Complex(a.y, -a.x);
}

// A whole turn in equal steps. `angle` is a quarter of one step.
struct Circle {
    steps: u32,
    angle: Real,
}

// exp(-2πi * step / steps). Whole quarter turns are taken off in integers, so the error does not grow with the angle.
fn root(step: u32, circle: Circle) -> Complex {
    let quarters = u32(f32(step) * (f32(circle.angle) * 2.546479) + 0.5);
    let angle = Real(bitcast<i32>(4u * step - quarters * circle.steps)) * circle.angle;
    let near = Complex(cosine_series(angle * angle), -angle * sine_series(angle * angle));
    let turned = select(near, over_i(near), (quarters & 1u) != 0u);
    return select(turned, -turned, (quarters & 2u) != 0u);
}

// Twice the elements `k` and `n / 2 - k` of the spectrum of `n` real numbers, from the same elements of the transform
// of their pairs. `turn` is the root at `k` of `n`.
fn unfold(near: Complex, far: Complex, turn: Complex) -> array<Complex, 2> {
    let even = near + conjugate(far);
    let odd = over_i(times(near - conjugate(far), turn));
    return array(even + odd, conjugate(even - odd));
}

// The same for every kernel of a transform. Arrays have the shape [outer, extent, inner].
struct Parameters {
    // Multiplies the parts of the output. Its second is negative to conjugate them.
    scale: Complex,
    // Multiplies the imaginary parts of the input.
    sign: Real,
    // Of the circle with as many steps as this pass and those before it have transformed.
    pass_angle: Real,
    // Of the circle with `2 * length` steps.
    half_angle: Real,
    unused: Real,
    // The lines of all signals together.
    lines: u32,
    inner: u32,
    // The lines in one signal.
    parts: u32,
    done: u32,
    input_extent: u32,
    output_extent: u32,
    // Of the complex transform, before Bluestein's method pads it.
    length: u32,
    padded: u32,
}

@group(0) @binding(0) var<uniform> parameters: Parameters;

fn half_steps() -> Circle {
    return Circle(2u * parameters.length, parameters.half_angle);
}
