// The functions of C's <math.h> that WGSL lacks.

/// Whether x is a NaN.
fn isnan(x: f32) -> bool {
    return is_nan(x);
}
