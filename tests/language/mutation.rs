//! Mutated WGSL compiles or is refused. It never gives an internal error, and never ends the process.
//! Its message has no debug output.

use emcompute::{
    Arg, Array, BindingKind, Channel, Device, Format, Kernel, Result, SampleType, Sampler, Source, Status,
};

use crate::common::{Random, devices, seeds};

const ORIGINALS: [&str; 7] = [
    include_str!("originals/flow.wgsl"),
    include_str!("originals/numbers.wgsl"),
    include_str!("originals/pointers.wgsl"),
    include_str!("originals/textures.wgsl"),
    include_str!("originals/types.wgsl"),
    include_str!("../../benches/wgsl/histogram.wgsl"),
    include_str!("../../benches/wgsl/particles.wgsl"),
];

/// Tokens that can stand for each other.
const FAMILIES: [&str; 9] = [
    "0 1 2 3 4 31 32 64 0u 1u 1i 65536 200000000 2147483647 4294967295u 1.0 0.0 1e38 0.5f 1h 1lf 1lu 1li true",
    "u32 i32 f32 f16 f64 i64 u64 u16 i16 bool vec2u vec3u vec4u vec2i vec2f vec3f vec4f mat2x2f mat3x2f",
    "vec2 vec3 vec4 mat2x2 mat4x3 array atomic bitcast",
    "+ - * / % & | ^ << >> && || == != <= >=",
    "let var const override",
    "storage uniform workgroup private function immediate",
    "break continue return discard workgroupBarrier() storageBarrier()",
    "abs sign sqrt length normalize floor fract modf frexp transpose determinant all any countOneBits firstLeadingBit
     reverseBits pack4x8unorm unpack2x16float pack4xI8 quantizeToF16 subgroupAdd subgroupBallot arrayLength dpdx",
    "min max pow dot cross step ldexp distance reflect atan2 clamp mix select fma smoothstep extractBits insertBits",
];

/// Ways to wrap or replace an operand.
const WRAPPERS: [&str; 14] = [
    "vec2(@)",
    "vec4(@)",
    "array(@, @)",
    "array(@)[0]",
    "(-@)",
    "(!@)",
    "(~@)",
    "(&@)",
    "(*@)",
    "@.x",
    "@[1]",
    "u32(@)",
    "vec2u()",
    "array<f32, 2>()",
];

fn split(text: &str) -> Vec<String> {
    let is_word = |symbol: char| symbol.is_alphanumeric() || symbol == '_';
    let mut tokens: Vec<String> = Vec::new();
    for symbol in text.chars() {
        let joins = |last: &str| match last.starts_with(|first: char| first.is_ascii_digit()) {
            true => is_word(symbol) || symbol == '.',
            false => last.starts_with(is_word) && is_word(symbol),
        };
        match tokens.last_mut().filter(|last| joins(last)) {
            Some(last) => last.push(symbol),
            None => tokens.push(symbol.into()),
        }
    }
    tokens
}

fn mutate(random: &mut Random, tokens: &mut Vec<String>) {
    let family =
        |token: &str| FAMILIES.into_iter().find(|family| family.split_whitespace().any(|member| member == token));
    let somewhere = |random: &mut Random, fits: &dyn Fn(&str) -> bool| {
        random.pick(&Vec::from_iter((0..tokens.len()).filter(|&at| fits(&tokens[at]))))
    };
    // The names in the originals are short, and the language's own words are not.
    let is_operand =
        |token: &str| token.starts_with(char::is_numeric) || token.len() == 1 && token.starts_with(char::is_alphabetic);
    match random.below(8) {
        0..3 => {
            let at = somewhere(random, &|token| family(token).is_some());
            tokens[at] = random.pick(&Vec::from_iter(family(&tokens[at]).unwrap().split_whitespace())).into();
        }
        3 | 4 => {
            let at = somewhere(random, &is_operand);
            tokens[at] = random.pick(&WRAPPERS).replace('@', &tokens[at]);
        }
        5 => {
            let [to, from] = [(); 2].map(|()| somewhere(random, &is_operand));
            tokens[to] = tokens[from].clone();
        }
        6 => {
            let [to, from] = [(); 2].map(|()| somewhere(random, &|token| token == "\n"));
            let line: String = tokens[from + 1..].iter().take_while(|token| *token != "\n").cloned().collect();
            tokens.insert(to, line);
        }
        _ => _ = tokens.remove(somewhere(random, &|token| !token.trim().is_empty())),
    }
}

/// Some drivers compile a kernel only when it runs.
fn launch(device: &Device, kernel: &Kernel) -> Result<()> {
    let mut memory = Vec::new();
    let mut arguments = Vec::new();
    for binding in kernel.reflection().bindings.iter().filter(|binding| binding.min_size < 1 << 16) {
        let name = &*binding.name;
        if let Some(texture) = binding.texture {
            let format = match texture.sample_type {
                SampleType::U32 => Format::new(Channel::U8, 4),
                SampleType::I32 => Format::new(Channel::I8, 4),
                _ => Format::normalized(Channel::U8, 4),
            };
            arguments.push(Arg::array(name, &Array::new(device, texture.shape, [2, 2, 1], format)?));
        } else if binding.kind == BindingKind::Sampler {
            arguments.push(Arg::sampler(name, Sampler::default()));
        } else {
            let size =
                binding.min_size as usize + binding.tail.map_or(0, |tail| 15 * tail.stride.min(1 << 16) as usize);
            memory.push((binding, vec![0_u8; size]));
        }
    }
    arguments.extend(memory.iter_mut().map(|(binding, bytes)| match binding.written {
        true => Arg::in_out(&*binding.name, bytes).element_size(0),
        false => Arg::input(&*binding.name, bytes).element_size(0),
    }));
    kernel.launch(8, &arguments)
}

/// Returns whether it compiled.
fn try_out(seed: u64, text: &str) -> bool {
    let device = &devices()[seed as usize / ORIGINALS.len() % devices().len()];
    let judge = |error: emcompute::Error| {
        let is_ours = matches!(error.status(), Status::Internal | Status::DeviceLost | Status::OutOfMemory);
        crate::messages::assert_plain(error.message(), seed);
        assert!(!is_ours, "seed {seed} on {}: {error}\n{text}", device.info());
    };
    let Ok(kernel) =
        Kernel::new(device, Source { checked: seed.is_multiple_of(5), ..Source::new(text) }).map_err(judge)
    else {
        return false;
    };
    // A mutated loop may never end.
    if !split(text).iter().any(|token| ["loop", "for", "while"].contains(&token.as_str())) {
        launch(device, &kernel).unwrap_or_else(judge);
    }
    true
}

#[test]
fn mutated_source_is_compiled_or_refused() {
    let features = devices()[0].info().features;
    let has_all = features.f16 && features.f64 && features.i64 && features.subgroups;
    for text in ORIGINALS.iter().filter(|text| has_all || !(text.contains("f16") || text.contains("u64"))) {
        Kernel::new(&devices()[0], text).unwrap();
    }
    let compiled = seeds(400).filter(|&seed| {
        let (random, mut tokens) = (&mut Random(seed), split(ORIGINALS[seed as usize % ORIGINALS.len()]));
        (0..1 + random.below(2)).for_each(|_| mutate(random, &mut tokens));
        try_out(seed, &tokens.concat())
    });
    assert!(compiled.count() > 0);
}

/// An expression that heeds no types, mostly of constants, which naga works out before it checks them.
fn expression(random: &mut Random, depth: u32) -> String {
    let word = |random: &mut Random, family: usize| random.pick(&Vec::from_iter(FAMILIES[family].split_whitespace()));
    let choice = if depth == 0 { 0 } else { random.below(8) };
    let count = [0, 0, 1, 2, random.below(5), random.below(5), 1, 2 + random.below(2)][choice];
    // Operands that are alike get past the first checks.
    let first = if count > 0 { expression(random, depth - 1) } else { String::new() };
    let operands = (0..count).map(|_| if random.one_in(3) { expression(random, depth - 1) } else { first.clone() });
    let operands = Vec::from_iter(operands);
    match choice {
        0 | 1 if random.one_in(6) => random.pick(&["lane", "id", "x[0]", "O"]).into(),
        0 | 1 => word(random, 0).into(),
        2 => random.pick(&WRAPPERS).replace('@', &format!("({first})")),
        3 => format!("({} {} {})", operands[0], word(random, 3), operands[1]),
        _ => format!("{}({})", word(random, [1, 2, 7, 8][choice - 4]), operands.join(", ")),
    }
}

#[test]
fn untyped_expressions_are_compiled_or_refused() {
    let compiled = seeds(400).filter(|&seed| {
        let body = format!("var v = {}; x[1] = 1u;", expression(&mut Random(seed), 2 + seed as u32 % 2));
        try_out(seed, &format!("enable f16; {}", crate::source("override O = 2u;", &body)))
    });
    assert!(compiled.count() > 0);
}
