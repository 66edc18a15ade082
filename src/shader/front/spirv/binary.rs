//! A module's bytes as a list of instructions, and back.

use std::io::Read;
use std::ops::Index;
use std::path::Path;

use super::codes::{HEADER_WORDS, MAGIC, op};
use crate::error::{Result, ensure, error};

/// The longest module, in bytes.
const MAX_LENGTH: usize = 4 << 20;
/// SPIR-V's own limit.
const MAX_ID: u32 = 0x3f_ffff;

/// The id of a file's name, and a line in that file.
pub(super) type Line = (u32, u32);

#[derive(Clone)]
pub(super) struct Instruction {
    pub op: u32,
    pub operands: Vec<u32>,
    pub line: Option<Line>,
}

/// A missing operand reads as 0, which is no id, so naga refuses a short instruction later.
impl Index<usize> for Instruction {
    type Output = u32;

    fn index(&self, position: usize) -> &u32 {
        self.operands.get(position).unwrap_or(&0)
    }
}

impl Instruction {
    pub fn new(op: u32, operands: &[u32]) -> Self {
        Self { op, operands: operands.to_vec(), line: None }
    }

    /// The operands from `first` on.
    pub fn rest(&self, first: usize) -> &[u32] {
        self.operands.get(first..).unwrap_or_default()
    }

    /// The string that starts at an operand.
    pub fn string(&self, first: usize) -> String {
        let bytes = self.rest(first).iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
        String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned()
    }

    pub fn words(&self) -> impl Iterator<Item = u32> {
        [(self.operands.len() as u32 + 1) << 16 | self.op].into_iter().chain(self.operands.iter().copied())
    }
}

/// Whether the bytes start as SPIR-V does, in either byte order.
fn is_spirv(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC.to_le_bytes()) || bytes.starts_with(&MAGIC.to_be_bytes())
}

pub(crate) fn check_length(length: usize) -> Result<()> {
    ensure!(length <= MAX_LENGTH, Unsupported, "the SPIR-V is longer than the limit of {MAX_LENGTH} bytes");
    Ok(())
}

/// Stops once it is past the limit.
pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let outcome = std::fs::File::open(path).and_then(|file| file.take(MAX_LENGTH as u64 + 1).read_to_end(&mut bytes));
    outcome.map_err(|cause| error!(InvalidArgument, "cannot read the kernel's file {}: {cause}", path.display()))?;
    Ok(bytes)
}

/// The first id that the module does not use, and its instructions. Each `OpLine` is folded into those that it covers.
pub(super) fn decode(bytes: &[u8]) -> Result<(u32, Vec<Instruction>)> {
    if !is_spirv(bytes) {
        super::languages::check(&String::from_utf8_lossy(bytes))?;
    }
    ensure!(is_spirv(bytes), Shader, "this is not SPIR-V, which starts with the word {MAGIC:#010x}; give WGSL as text");
    let (words, rest) = bytes.as_chunks();
    let length = bytes.len();
    ensure!(rest.is_empty() && words.len() > HEADER_WORDS, Shader, "the SPIR-V is cut short, at {length} bytes");
    let word = if words[0] == MAGIC.to_le_bytes() { u32::from_le_bytes } else { u32::from_be_bytes };
    let words = Vec::from_iter(words.iter().copied().map(word));
    let bound = words[3];
    ensure!(bound <= MAX_ID, Unsupported, "the SPIR-V has ids up to {bound}; the limit is {MAX_ID}");
    let (mut instructions, mut line, mut at) = (Vec::new(), None, HEADER_WORDS);
    while at < words.len() {
        let (count, op) = ((words[at] >> 16) as usize, words[at] & 0xffff);
        ensure!(
            (1..=words.len() - at).contains(&count),
            Shader,
            "the SPIR-V is damaged or cut short: the instruction at byte {} of {length} claims {count} words",
            4 * at
        );
        let instruction = Instruction { line, ..Instruction::new(op, &words[at + 1..at + count]) };
        match op {
            op::LINE => line = Some((instruction[0], instruction[1])),
            op::NO_LINE => line = None,
            _ => instructions.push(instruction),
        }
        at += count;
    }
    Ok((bound, instructions))
}

pub(super) fn encode(instructions: &[Instruction]) -> impl Iterator<Item = u32> {
    [MAGIC, 0x1_0000, 0, 0, 0].into_iter().chain(instructions.iter().flat_map(Instruction::words))
}
