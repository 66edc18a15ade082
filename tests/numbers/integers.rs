//! The operators and the functions of integers and booleans.

use crate::table::{Row, check, inputs};
use crate::types::{Bool, INTEGERS, Signed, Type, Unsigned};

type Reference = fn(Type, [i128; 3]) -> i128;

fn rows(ty: Type, result: Type, table: &[(&str, Reference)]) -> Vec<Row> {
    let row = |&(expression, reference): &(_, Reference)| {
        Row::exact(expression, result, move |input| {
            Some(result.of_integer(reference(ty, input.map(|x| ty.integer(x)))))
        })
    };
    table.iter().map(row).collect()
}

/// The bits at the top of a `u64`.
fn at_top(ty: Type, number: i128) -> u64 {
    ty.of_integer(number) << (64 - ty.width())
}

/// The offset and the length of the field that `b` and `c` ask for.
fn field(ty: Type, [_, b, c]: [i128; 3]) -> (u32, u32) {
    let offset = (b as u32).min(ty.width());
    (offset, (c as u32).min(ty.width() - offset))
}

const ARITHMETIC: [(&str, Reference); 22] = [
    ("a + b", |_, [a, b, _]| a + b),
    ("a - b", |_, [a, b, _]| a - b),
    ("a * b", |_, [a, b, _]| a.wrapping_mul(b)),
    ("a / b", |_, [a, b, _]| a.checked_div(b).unwrap_or(a)),
    ("a % b", |_, [a, b, _]| a.checked_rem(b).unwrap_or(0)),
    ("a / T(7) + a % T(8)", |_, [a, ..]| a / 7 + a % 8),
    ("a & b", |_, [a, b, _]| a & b),
    ("a | b", |_, [a, b, _]| a | b),
    ("a ^ b", |_, [a, b, _]| a ^ b),
    ("~a", |_, [a, ..]| !a),
    ("a << V<u32>(b)", |ty, [a, b, _]| a << (b as u32 % ty.width())),
    ("a >> V<u32>(b)", |ty, [a, b, _]| a >> (b as u32 % ty.width())),
    ("abs(a)", |_, [a, ..]| a.abs()),
    ("min(a, b)", |_, [a, b, _]| a.min(b)),
    ("max(a, b)", |_, [a, b, _]| a.max(b)),
    ("clamp(a, b, c)", |_, [a, b, c]| a.max(b).min(c)),
    ("countOneBits(a)", |ty, [a, ..]| ty.of_integer(a).count_ones().into()),
    ("countLeadingZeros(a)", |ty, [a, ..]| at_top(ty, a).leading_zeros().min(ty.width()).into()),
    ("countTrailingZeros(a)", |ty, [a, ..]| a.trailing_zeros().min(ty.width()).into()),
    ("firstLeadingBit(a)", |_, [a, ..]| 127 - i128::from(a.max(!a).leading_zeros())),
    ("firstTrailingBit(a)", |_, [a, ..]| if a == 0 { -1 } else { a.trailing_zeros().into() }),
    ("reverseBits(a)", |ty, [a, ..]| at_top(ty, a).reverse_bits().into()),
];

const SIGNED: [(&str, Reference); 2] = [("-a", |_, [a, ..]| -a), ("sign(a)", |_, [a, ..]| a.signum())];

const COMPARISONS: [(&str, Reference); 9] = [
    ("a == b", |_, [a, b, _]| (a == b).into()),
    ("a != b", |_, [a, b, _]| (a != b).into()),
    ("a < b", |_, [a, b, _]| (a < b).into()),
    ("a <= b", |_, [a, b, _]| (a <= b).into()),
    ("a > b", |_, [a, b, _]| (a > b).into()),
    ("a >= b", |_, [a, b, _]| (a >= b).into()),
    ("((a < b) & (b < c)) | !(a < c)", |_, [a, b, c]| (a < b && b < c || a >= c).into()),
    ("((a < b) == (b < c)) != (a < c)", |_, [a, b, c]| (((a < b) == (b < c)) != (a < c)).into()),
    ("select(a == c, b < c, a < b)", |_, [a, b, c]| (if a < b { b < c } else { a == c }).into()),
];

#[test]
fn operations_on_each_component_wrap_round_and_are_defined_everywhere() {
    for ty in INTEGERS {
        let mut table = rows(ty, ty, &ARITHMETIC);
        table.extend(rows(ty, ty, if matches!(ty, Signed(_)) { &SIGNED } else { &[] }));
        table.extend(rows(ty, Bool, &COMPARISONS));
        check(ty, &[1, 3], &inputs(ty), &table);
    }
}

#[test]
fn fields_and_whole_vectors() {
    let extract: Reference = |ty, input| match field(ty, input) {
        (_, 0) => 0,
        (offset, count) => {
            let narrow = if matches!(ty, Signed(_)) { Signed(count) } else { Unsigned(count) };
            narrow.integer(narrow.of_integer(input[0] >> offset))
        }
    };
    let table: [(&str, Reference); 6] = [
        ("extractBits(a, u32(b), u32(c))", extract),
        ("extractBits(vec2(c, a), u32(b), u32(c)).y", extract),
        ("insertBits(a, ~a ^ c, u32(b), u32(c))", |ty, input @ [a, _, c]| {
            let (offset, count) = field(ty, input);
            let mask = ((1 << count) - 1) << offset;
            a & !mask | (!a ^ c) << offset & mask
        }),
        ("dot(vec2(a, b), vec2(b, c))", |_, [a, b, c]| b.wrapping_mul(a + c)),
        ("T(all(vec2(a, b) < vec2(b, c)) || (a == c && b != c))", |_, [a, b, c]| {
            (a < b && b < c || a == c && b != c).into()
        }),
        ("T(any(vec2(a, b) < vec2(b, c)))", |_, [a, b, c]| (a < b || b < c).into()),
    ];
    for ty in INTEGERS {
        check(ty, &[1], &inputs(ty), &rows(ty, ty, &table));
    }
}

#[test]
fn bytes_are_packed_and_unpacked() {
    fn pack([a, b, c]: [i128; 3], byte: fn(i128) -> i128) -> i128 {
        [a, b, c, a].iter().rev().fold(0, |word, &number| word << 8 | byte(number) & 255)
    }
    fn dot([a, b, _]: [i128; 3], byte: fn(i128) -> i128) -> i128 {
        (0..4).map(|position| byte(a >> (8 * position)) * byte(b >> (8 * position))).sum()
    }
    let table: [(&str, Reference); 8] = [
        ("pack4xU8(vec4(a, b, c, a))", |_, input| pack(input, |x| x)),
        ("pack4xI8(vec4i(vec4(a, b, c, a)))", |_, input| pack(input, |x| x)),
        ("~pack4xU8Clamp(vec4(a, b, c, a)) * 3", |_, input| !pack(input, |x| x.min(255)) * 3),
        ("pack4xI8Clamp(vec4i(vec4(a, b, c, a)))", |_, input| pack(input, |x| (x as i32).clamp(-128, 127).into())),
        ("unpack4xU8(a)[b % 4]", |_, [a, b, _]| a >> (b % 4 * 8) & 255),
        ("u32(unpack4xI8(a)[b % 4])", |_, [a, b, _]| ((a >> (b % 4 * 8)) as i8).into()),
        ("dot4U8Packed(a, b)", |_, input| dot(input, |x| x & 255)),
        ("u32(dot4I8Packed(a, b))", |_, input| dot(input, |x| (x as i8).into())),
    ];
    let ty = Unsigned(32);
    check(ty, &[1], &inputs(ty), &rows(ty, ty, &table));
}
