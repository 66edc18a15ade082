//! Runs a table of expressions in one kernel, and compares each with its reference.

use std::fmt::Write;

use emcompute::{Arg, Device, Features, Kernel};

use crate::common::{Random, each_device, seeds};
use crate::types::{Bool, Float, Signed, Type, Unsigned};

/// The bits of `a`, `b` and `c`.
pub type Input = [u64; 3];
/// Given an input and a result, what the result should be if it is wrong.
type Judge = Box<dyn Fn(Input, u64) -> Option<u64>>;

/// An expression in `a`, `b` and `c`. In it `T` is their type, and `V<i32>` is a type of the same shape.
/// `lane` is the invocation's place among the 64 of its workgroup.
pub struct Row {
    expression: String,
    /// Declarations that the expression needs.
    helpers: String,
    needs: fn(Features) -> bool,
    result: Type,
    judge: Judge,
}

impl Row {
    pub fn with_helpers(self, helpers: String) -> Self {
        Self { helpers, ..self }
    }

    /// Leaves the row out on devices that lack a feature.
    pub fn needing(self, needs: fn(Features) -> bool) -> Self {
        Self { needs, ..self }
    }

    /// The reference gives `None` where any result will do.
    pub fn exact(expression: &str, result: Type, reference: impl Fn(Input) -> Option<u64> + 'static) -> Self {
        let judge = move |input, found| reference(input).filter(|&expected| expected != found);
        Self { expression: expression.into(), helpers: String::new(), needs: |_| true, result, judge: Box::new(judge) }
    }

    /// A function of floats, right to so many units in the last place. Any denormal may be taken for zero.
    pub fn close(
        expression: &str,
        [ty, result]: [Type; 2],
        ulps: u64,
        reference: impl Fn([f64; 3]) -> Option<f64> + 'static,
    ) -> Self {
        let is_close = move |expected: f64, found: u64| match result {
            Float(_) if expected.is_nan() || result.float(found).is_nan() => {
                expected.is_nan() && result.float(found).is_nan()
            }
            Float(_) => {
                let is_flushed =
                    expected != 0.0 && expected.abs() <= result.least_normal() && result.float(found) == 0.0;
                is_flushed || result.of_float(expected).abs_diff(found) <= if expected == 0.0 { 0 } else { ulps }
            }
            _ => result.integer(found) == expected as i128,
        };
        let judge = move |input: Input, found| {
            let reference = |flushed: u32| {
                reference(std::array::from_fn(|position| {
                    let x = ty.float(input[position]);
                    if flushed >> position & 1 == 1 && x.abs() < ty.least_normal() { 0f64.copysign(x) } else { x }
                }))
            };
            let is_right = (0..8).any(|flushed| reference(flushed).is_none_or(|expected| is_close(expected, found)));
            let bits = |x| if matches!(result, Float(_)) { result.of_float(x) } else { result.of_integer(x as i128) };
            (!is_right).then(|| reference(0).map(bits)).flatten()
        };
        Self { expression: expression.into(), helpers: String::new(), needs: |_| true, result, judge: Box::new(judge) }
    }
}

/// Every pair of edge values, and then seeded ones: any bits, and numbers of everyday size.
pub fn inputs(ty: Type) -> Vec<Input> {
    let (edges, mut random) = (ty.edges(), Random(0));
    let pairs = edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b)));
    let mut inputs = Vec::from_iter(pairs.map(|(a, b)| [a, b, random.pick(&edges)]));
    for mut random in seeds(1000).map(Random) {
        inputs.push([(); 3].map(|()| ty.random(&mut random)));
        inputs.push([(); 3].map(|()| match ty {
            Float(_) => ty.of_float(f64::from(random.word() as i32) / f64::from(1 << (24 + random.below(7)))),
            _ => ty.of_integer(random.below(80) as i128 - 8),
        }));
    }
    inputs
}

/// Checks on each device the rows that it has the types for, with `lanes` inputs to an invocation.
pub fn check(ty: Type, lanes: &[usize], inputs: &[Input], rows: &[Row]) {
    let mut faults = String::new();
    each_device(|device| {
        let rows =
            Vec::from_iter(rows.iter().filter(|row| row.result.is_on(device) && (row.needs)(device.info().features)));
        for &lanes in lanes.iter().filter(|_| ty.is_on(device) && !rows.is_empty()) {
            let results = evaluate(device, ty, lanes, inputs, &rows);
            for (position, row) in rows.iter().enumerate() {
                let mut wrong = inputs.iter().zip(results.chunks(rows.len())).filter_map(|(&input, results)| {
                    let found = row.result.of_integer(results[position].into());
                    (row.judge)(input, found).map(|expected| (input, [found, expected]))
                });
                let Some((input, outcome)) = wrong.next() else { continue };
                let (input, [found, expected]) = (input.map(|x| ty.show(x)), outcome.map(|x| row.result.show(x)));
                let (expression, name, others, device) = (&row.expression, ty.name(), wrong.count(), device.info());
                writeln!(
                    faults,
                    "`{expression}` of {lanes} {name} {input:?} is {found}, not {expected}, and {others} more \
                     on {device}"
                )
                .unwrap();
            }
        }
    });
    assert!(faults.is_empty(), "{faults}");
}

/// For each input, the bits of each row's result.
pub fn evaluate(device: &Device, ty: Type, lanes: usize, inputs: &[Input], rows: &[&Row]) -> Vec<u64> {
    let shaped = |scalar: &str| if lanes == 1 { scalar.into() } else { format!("vec{lanes}<{scalar}>") };
    let mut body = String::new();
    for (position, name) in ["a", "b", "c"].into_iter().enumerate() {
        let loads = Vec::from_iter((0..lanes).map(|lane| format!("inputs[3 * (first + {lane}) + {position}]")));
        writeln!(body, "let {name} = T({});", loads.join(", ")).unwrap();
    }
    for (position, row) in rows.iter().enumerate() {
        let mut expression = row.expression.clone();
        while let Some((before, rest)) = expression.split_once("V<") {
            let (scalar, after) = rest.split_once('>').unwrap();
            expression = format!("{before}{}{after}", shaped(scalar));
        }
        writeln!(body, "let r{position}: {} = {expression};", shaped(&row.result.name())).unwrap();
        for lane in 0..lanes {
            let value = if lanes == 1 { format!("r{position}") } else { format!("r{position}[{lane}]") };
            let words = match row.result {
                Float(16) => format!("vec2(bitcast<u32>(vec2({value})))"),
                Bool | Signed(16) | Unsigned(16) => format!("vec2(u32({value}))"),
                wide if wide.width() == 64 => format!("vec2u(vec2(bitcast<u64>({value})) >> vec2(0, 32))"),
                _ => format!("vec2(bitcast<u32>({value}))"),
            };
            writeln!(body, "results[(first + {lane}) * {} + {position}] = {words};", rows.len()).unwrap();
        }
    }
    let helpers = String::from_iter(rows.iter().map(|row| row.helpers.as_str()));
    let source = format!(
        "{}
         {helpers}
         alias T = {};
         @group(0) @binding(0) var<storage> inputs: array<{}>;
         @group(0) @binding(1) var<storage, read_write> results: array<vec2u>;
         var<private> lane: u32;
         fn difference(x: T, y: T) -> T {{ return x - y; }}
         @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
             lane = id.x % 64;
             let first = id.x * {lanes};
             {body}
         }}",
        if device.info().features.f16 { "enable f16;" } else { "" },
        shaped(&ty.name()),
        ty.name()
    );
    let count = inputs.len().next_multiple_of(64 * lanes);
    let numbers = inputs.iter().cycle().take(count).flatten();
    let bytes = Vec::from_iter(numbers.flat_map(|bits| bits.to_le_bytes().into_iter().take(ty.width() as usize / 8)));
    let mut results = vec![0u64; count * rows.len()];
    let kernel = Kernel::new(device, source.as_str()).unwrap_or_else(|error| panic!("{error}"));
    let arguments = [
        Arg::input("inputs", &bytes).scalar(None).element_size(ty.width() / 8),
        Arg::in_out("results", &mut results).scalar(None),
    ];
    kernel.launch((count / lanes) as u32, &arguments).unwrap_or_else(|error| panic!("{error}"));
    results
}
