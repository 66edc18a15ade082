//! `<emc/random.wgsl>`.

use std::f64::consts::TAU;

use crate::common::{assert_same, each_device};
use crate::{MAIN, floats, run, run_typed};

const HEADER: &str = "#include <emc/random.wgsl>\n";

/// The counters, keys and results for Philox4x32-10 in Random123's `kat_vectors`.
const KNOWN_ANSWERS: [([u32; 4], [u32; 2], [u32; 4]); 3] = [
    ([0; 4], [0; 2], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
    ([u32::MAX; 4], [u32::MAX; 2], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
    (
        [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
        [0xa4093822, 0x299f31d0],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ),
];

fn philox(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    (0..10u32).fold(counter, |[a, b, c, d], round| {
        let [first, second] = [0xd2511f53 * u64::from(a), 0xcd9e8d57 * u64::from(c)];
        let key =
            [(key[0], 0x9e3779b9), (key[1], 0xbb67ae85)].map(|(k, step)| k.wrapping_add(round.wrapping_mul(step)));
        [(second >> 32) as u32 ^ b ^ key[0], second as u32, (first >> 32) as u32 ^ d ^ key[1], first as u32]
    })
}

fn stream(seed: [u32; 2], [low, high]: [u32; 2]) -> impl FnMut() -> u32 {
    let mut words = (0..).flat_map(move |block| philox([block, 0, low, high], seed));
    move || words.next().unwrap()
}

#[test]
fn philox_gives_the_published_answers() {
    let source = format!("{HEADER}{MAIN} {{ data[2 * id.x] = philox(data[2 * id.x], data[2 * id.x + 1].xy); }}");
    each_device(|device| {
        let mut data = KNOWN_ANSWERS.map(|(counter, [low, high], _)| [counter, [low, high, 0, 0]]).concat();
        run(device, &source, "vec4u", 3, &mut data);
        for (found, (counter, key, expected)) in data.chunks(2).zip(KNOWN_ANSWERS) {
            assert_eq!([found[0], philox(counter, key)], [expected; 2]);
        }
    });
}

#[test]
fn words_and_bounded_integers_follow_their_streams() {
    // A quarter of all words are drawn again for the second.
    const ENDS: [u32; 6] = [6, 0xc000_0000, 1, 0x8000_0001, u32::MAX, 0];
    let source = format!(
        "{HEADER}{MAIN} {{
             var generator = random_seeded_wide(vec2(7, 8), vec2(id.x, 9));
             for (var n = 0u; n < 6; n++) {{
                 data[12 * id.x + 2 * n] = random_u32(&generator);
                 data[12 * id.x + 2 * n + 1] = random_below(&generator, array<u32, 6>({})[n]);
             }}
         }}",
        ENDS.map(|end| end.to_string()).join(", ")
    );
    let expected = Vec::from_iter((0..200).flat_map(|id| {
        let mut word = stream([7, 8], [id, 9]);
        ENDS.map(u64::from).into_iter().flat_map(move |end| {
            let first = word();
            let is_fair = |product: &u64| product & 0xffff_ffff >= (1 << 32) % end.max(1);
            let product = std::iter::repeat_with(|| u64::from(word()) * end).find(is_fair).unwrap();
            [first, (product >> 32) as u32]
        })
    }));
    each_device(|device| {
        let mut data = vec![0; expected.len()];
        run(device, &source, "u32", 200, &mut data);
        assert_same(&data, &expected, "words");
    });
}

#[test]
fn uniform_and_normal_numbers_follow_their_streams_and_distributions() {
    const COUNT: usize = 20_000;
    let source = format!(
        "{HEADER}{MAIN} {{
             var generator = random_seeded(42, id.x);
             data[4 * id.x] = random_uniform$(&generator);
             data[4 * id.x + 1] = random_normal$(&generator);
             let pair = random_normal_pair$(&generator);
             data[4 * id.x + 2] = pair.x;
             data[4 * id.x + 3] = pair.y;
         }}"
    );
    each_device(|device| {
        for (ty, epsilon) in floats(device) {
            let data = run_typed(device, ty, &source, COUNT, &vec![0.0; 4 * COUNT]);
            for (id, found) in (0..1000).zip(data.chunks(4)) {
                let mut word = stream([42, 0], [id, 0]);
                let mut uniform = || match ty {
                    "f32" => f64::from(word() >> 8) / 2f64.powi(24),
                    _ => (u64::from(word()) << 21 | u64::from(word() >> 11)) as f64 / 2f64.powi(53),
                };
                assert_eq!(found[0], uniform());
                let [first, second] = [(); 2].map(|()| {
                    let (radius, angle) = ((-2.0 * (1.0 - uniform()).ln()).sqrt(), (uniform() - 0.5) * TAU);
                    [radius * angle.cos(), radius * angle.sin()]
                });
                for (found, expected) in found[1..].iter().zip([first[0], second[0], second[1]]) {
                    assert!((found - expected).abs() < 32.0 * epsilon, "{ty} stream {id}: {found}, not {expected}");
                }
            }
            // Each moment is within five of its standard errors.
            for (column, power, expected, variance) in
                [(0, 1, 0.5, 1.0 / 12.0), (1, 1, 0.0, 1.0), (2, 2, 1.0, 2.0), (3, 4, 3.0, 96.0)]
            {
                let mean = data.chunks(4).map(|row| row[column].powi(power)).sum::<f64>() / COUNT as f64;
                assert!((mean - expected).abs() < 5.0 * (variance / COUNT as f64).sqrt(), "{ty}, {column}: {mean}");
            }
        }
    });
}
