//! `<emc/complex.wgsl>`.

use crate::common::{Random, each_device, seeds};
use crate::{MAIN, floats, run_typed};

type Complex = [f64; 2];

fn product([a, b]: Complex, [c, d]: Complex) -> Complex {
    [a * c - b * d, a * d + b * c]
}

fn polar(magnitude: f64, angle: f64) -> Complex {
    [magnitude * angle.cos(), magnitude * angle.sin()]
}

fn magnitude([x, y]: Complex) -> f64 {
    x.hypot(y)
}

fn angle([x, y]: Complex) -> f64 {
    y.atan2(x)
}

fn log(z: Complex) -> Complex {
    [magnitude(z).ln(), angle(z)]
}

fn exp([x, y]: Complex) -> Complex {
    polar(x.exp(), y)
}

type Function = (&'static str, fn(Complex, Complex) -> Complex);

/// Each result must be within `tolerance` units of its magnitude's last place. `scale` gives a factor for the inputs.
fn check(functions: &[Function], tolerance: f64, inputs: impl Fn(&str) -> Vec<[Complex; 2]>) {
    let stride = 2 * (2 + functions.len());
    let stores = functions.iter().enumerate().map(|(n, (call, _))| format!("put(at + {}, {call});", 4 + 2 * n));
    let source = format!(
        "#include <emc/complex.wgsl>
         fn put(at: u32, z: Complex$) {{ data[at] = z.x; data[at + 1] = z.y; }}
         {MAIN} {{
             let at = id.x * {stride};
             let a = Complex$(data[at], data[at + 1]);
             let b = Complex$(data[at + 2], data[at + 3]);
             {}
         }}",
        String::from_iter(stores)
    );
    each_device(|device| {
        for (ty, epsilon) in floats(device) {
            let inputs = inputs(ty);
            let rows = inputs.iter().flat_map(|input| input.concat().into_iter().chain([0.0; 32]).take(stride));
            for row in run_typed(device, ty, &source, inputs.len(), &Vec::from_iter(rows)).chunks(stride) {
                let ([a, b, results @ ..], _) = row.as_chunks() else { panic!("a row starts with its inputs") };
                for ((call, reference), found) in functions.iter().zip(results) {
                    let expected = reference(*a, *b);
                    let error = magnitude([found[0] - expected[0], found[1] - expected[1]]);
                    let is_close = error <= tolerance * epsilon * magnitude(expected);
                    assert!(is_close, "{call} of {ty} {a:?} and {b:?} is {found:?}, not {expected:?}");
                }
            }
        }
    });
}

fn seeded(scale: f64) -> Vec<[Complex; 2]> {
    let number = |random: &mut Random| f64::from(random.word() as i32) / f64::from(1 << 30) * scale;
    seeds(300).map(Random).map(|mut random| [[(); 2]; 2].map(|z| z.map(|()| number(&mut random)))).collect()
}

const SCALED: [Function; 5] = [
    ("complex_div$(a, b)", |a, b| polar(magnitude(a) / magnitude(b), angle(a) - angle(b))),
    ("complex_sqrt$(a)", |a, _| polar(magnitude(a).sqrt(), 0.5 * angle(a))),
    ("vec2(complex_abs$(a), 0)", |a, _| [magnitude(a), 0.0]),
    ("vec2(complex_arg$(a), 0)", |a, _| [angle(a), 0.0]),
    ("complex_log$(a)", |a, _| log(a)),
];

#[test]
fn functions_agree_with_the_cpu() {
    let others: [Function; 5] = [
        ("complex_mul$(a, b)", product),
        ("complex_conj$(a)", |[x, y], _| [x, -y]),
        ("complex_polar$(a.x, a.y)", |[x, y], _| polar(x, y)),
        ("complex_exp$(a)", |a, _| exp(a)),
        ("complex_pow$(a, b)", |a, b| exp(product(b, log(a)))),
    ];
    check(&[SCALED, others].concat(), 24.0, |_| seeded(1.0));
}

#[test]
fn nothing_overflows_or_underflows_on_the_way() {
    let scales = |ty: &str| if ty == "f32" { [1e30, 1e-30] } else { [1e300, 1e-300] };
    check(&SCALED, 12.0, |ty| scales(ty).into_iter().flat_map(seeded).collect());
}

#[test]
fn zeros_and_the_branch_cut_are_as_in_c() {
    let functions: [Function; 2] = [
        ("complex_sqrt$(a)", |[x, y], _| [0.0, (-x).sqrt().copysign(y)]),
        ("complex_pow$(vec2(0), b)", |_, b| [f64::from(b == [0.0; 2]), 0.0]),
    ];
    check(&functions, 2.0, |_| vec![[[-4.0, 0.0], [0.0; 2]], [[-4.0, -0.0], [2.0, 0.0]], [[0.0; 2], [0.5, 1.0]]]);
}

#[test]
fn a_magnitude_may_pass_the_largest_float() {
    let power: Function = ("complex_exp$(a) / 4", |[x, y], _| exp([x - 1.0, y]).map(|part| part * (1f64.exp() / 4.0)));
    let log_of_half = |[x, y]: Complex, _| [log([x / 2.0, y / 2.0])[0] + 2f64.ln(), angle([x, y])];
    check(&[("complex_log$(a)", log_of_half)], 12.0, |ty| vec![[[if ty == "f32" { 3e38 } else { 1.5e308 }; 2]; 2]]);
    check(&[power], 12.0, |ty| vec![[[if ty == "f32" { 88.875 } else { 709.875 }, 0.75]; 2]]);
}
