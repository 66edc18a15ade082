// The elementwise operations of tensors on complex numbers. `Scalar` stands for f32 and for f64.

/// The product. It is never fused with a later sum.
fn emc_op_complex_multiply_Scalar(a: vec2<Scalar>, b: vec2<Scalar>) -> vec2<Scalar> {
    return complex_mul_Scalar(a, b);
}
