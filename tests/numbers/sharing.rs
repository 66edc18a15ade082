//! The functions by which invocations share numbers: atomics and subgroup operations.

use crate::table::{Row, check, inputs};
use crate::types::{FLOATS, INTEGERS, Signed, Unsigned};

#[test]
fn an_atomic_returns_the_old_value_and_leaves_the_new() {
    type Reference = fn([i128; 3]) -> i128;
    let table: [(&str, Reference); 9] = [
        ("let old = atomicAdd(cell, b);", |[a, b, _]| a + b),
        ("let old = atomicSub(cell, b);", |[a, b, _]| a - b),
        ("let old = atomicMin(cell, b);", |[a, b, _]| a.min(b)),
        ("let old = atomicMax(cell, b);", |[a, b, _]| a.max(b)),
        ("let old = atomicAnd(cell, b);", |[a, b, _]| a & b),
        ("let old = atomicOr(cell, b);", |[a, b, _]| a | b),
        ("let old = atomicXor(cell, b);", |[a, b, _]| a ^ b),
        ("let old = atomicExchange(cell, b);", |[_, b, _]| b),
        (
            "let outcome = atomicCompareExchangeWeak(cell, b, c); let old = outcome.old_value;
             if old == b && !outcome.exchanged { atomicStore(cell, c); }",
            |[a, b, c]| if a == b { c } else { a },
        ),
    ];
    for ty in [Signed(32), Unsigned(32)] {
        let mut rows = Vec::new();
        for (n, (statement, reference)) in table.into_iter().enumerate() {
            let helpers = format!(
                "var<workgroup> cells{n}: array<atomic<T>, 64>;
                 fn update{n}(a: T, b: T, c: T) -> vec2<T> {{
                     let cell = &cells{n}[lane];
                     atomicStore(cell, a);
                     {statement}
                     return vec2(old, atomicLoad(cell));
                 }}"
            );
            let new = move |input: [u64; 3]| Some(ty.of_integer(reference(input.map(|bits| ty.integer(bits)))));
            rows.push(Row::exact(&format!("update{n}(a, b, c).x"), ty, |[a, ..]| Some(a)).with_helpers(helpers));
            rows.push(Row::exact(&format!("update{n}(a, b, c).y"), ty, new));
        }
        check(ty, &[1], &inputs(ty), &rows);
    }
}

/// A whole workgroup has one value, so the size of a subgroup does not matter.
#[test]
fn a_subgroup_operation_keeps_a_value_that_all_share() {
    let calls = [
        "subgroupMin(a)",
        "subgroupMax(a)",
        "subgroupBroadcastFirst(a)",
        "subgroupBroadcast(a, 1u)",
        "subgroupShuffle(a, 0u)",
        "subgroupShuffleXor(a, 1u)",
        "subgroupAdd(select(T(0), a, subgroupExclusiveAdd(1u) == 0))",
        "subgroupMul(select(T(1), a, subgroupExclusiveAdd(1u) == 0))",
        "subgroupInclusiveAdd(select(T(0), a, subgroupExclusiveAdd(1u) == 0))",
        "subgroupInclusiveMul(select(T(1), a, subgroupExclusiveAdd(1u) == 0))",
    ];
    let bitwise = ["subgroupAnd(a)", "subgroupOr(a)", "subgroupXor(select(T(0), a, subgroupExclusiveAdd(1u) == 0))"];
    for ty in FLOATS.into_iter().chain(INTEGERS) {
        let rows = if FLOATS.contains(&ty) {
            let same = |[a, ..]: [f64; 3]| (!a.is_nan() && a != 0.0).then_some(a);
            Vec::from_iter(calls.map(|call| Row::close(call, [ty; 2], 0, same)))
        } else {
            // naga refuses these on 16 bits.
            let bitwise = bitwise.iter().filter(|_| ty.width() > 16);
            Vec::from_iter(calls.iter().chain(bitwise).map(|call| Row::exact(call, ty, |[a, ..]| Some(a))))
        };
        let rows = Vec::from_iter(rows.into_iter().map(|row| row.needing(|features| features.subgroups)));
        check(ty, &[1, 2], &Vec::from_iter(ty.edges().into_iter().flat_map(|edge| [[edge; 3]; 128])), &rows);
    }
}
