//! The functions of whole vectors and matrices, on small whole numbers, whose sums are exact in any order.

use crate::table::{Row, check};
use crate::types::FLOATS;

type Reference = fn([f64; 3]) -> Option<f64>;

const TABLE: [(&str, u64, Reference); 23] = [
    ("fma(a, b, c)", 0, |[a, b, c]| Some(a * b + c)),
    ("a * b - c", 0, |[a, b, c]| Some(a * b - c)),
    ("c - a * b", 0, |[a, b, c]| Some(c - a * b)),
    ("(c - vec2(a, b) * a).y", 0, |[a, b, c]| Some(c - b * a)),
    ("(a * b - vec2(a, c)).y", 0, |[a, b, c]| Some(a * b - c)),
    ("(a % vec2(b, c)).y", 0, |[a, _, c]| Some(a % c)),
    ("dot(vec3(a, b, c), vec3(b, c, a))", 0, |[a, b, c]| Some(a * b + b * c + c * a)),
    ("cross(vec3(a, b, c), vec3(b, c, a)).x", 0, |[a, b, c]| Some(b * a - c * c)),
    ("length(vec3(a, b, c))", 4, |[a, b, c]| Some(a.hypot(b).hypot(c))),
    ("length(a) + distance(b, c)", 4, |[a, b, c]| Some(a.abs() + (b - c).abs())),
    ("distance(vec2(a, b), vec2(b, c))", 4, |[a, b, c]| Some((a - b).hypot(b - c))),
    ("normalize(vec2(a, b)).y", 4, |[a, b, _]| (a != 0.0).then(|| b / a.hypot(b))),
    ("faceForward(vec2(a), vec2(b), vec2(c)).x", 0, |[a, b, c]| Some(if b * c < 0.0 { a } else { -a })),
    ("reflect(vec2(a, b), vec2(c, 1)).x", 0, |[a, b, c]| Some(a - 2.0 * (a * c + b) * c)),
    ("refract(vec2(a, b), vec2<T>(0, 1), c).x", 0, |[a, b, c]| {
        Some(if c * c * (1.0 - b * b) > 1.0 { 0.0 } else { c * a })
    }),
    ("mix(a, b, c / 4)", 0, |[a, b, c]| Some(a + (b - a) * c / 4.0)),
    ("mix(vec2(a), vec2(b), c).y", 0, |[a, b, c]| Some(a + (b - a) * c)),
    ("smoothstep(a, a + 4, b)", 4, |[a, b, _]| Some(((b - a) / 4.0).clamp(0.0, 1.0)).map(|t| t * t * (3.0 - 2.0 * t))),
    ("determinant(mat3x3(a, b, c, b, c, a, c, a, b))", 0, |[a, b, c]| {
        Some(3.0 * a * b * c - a * a * a - b * b * b - c * c * c)
    }),
    ("transpose(mat2x3(a, b, c, b, c, a))[2].x", 0, |[.., c]| Some(c)),
    ("(mat2x2(a, b, c, a) * vec2(b, c) + vec2(b, c) * mat2x2(a, b, c, a)).x", 0, |[a, b, c]| {
        Some(2.0 * a * b + c * c + b * c)
    }),
    ("(mat2x2(a, b, c, a) * mat2x2(b, c, a, b))[1].y", 0, |[a, b, _]| Some(2.0 * a * b)),
    ("(mat2x2(a, b, c, a) * c - mat2x2(b, c, a, b) + a * mat2x2(c, c, c, c))[0].y", 0, |[a, b, c]| {
        Some(b * c - c + a * c)
    }),
];

#[test]
fn vectors_and_matrices() {
    for ty in FLOATS {
        let inputs =
            (0..11 * 11 * 11).map(|n| [n, n / 11, n / 121].map(|digits| ty.of_float(f64::from(digits % 11 - 5))));
        // The sign of a zero depends on the order.
        let rows = TABLE.map(|(expression, ulps, reference)| {
            Row::close(&format!("({expression}) + 0"), [ty; 2], ulps, move |input| reference(input).map(|x| x + 0.0))
        });
        check(ty, &[1], &Vec::from_iter(inputs), &rows);
    }
}
