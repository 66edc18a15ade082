//! Refuses the layouts of matrices that naga would read wrongly.
//!
//! HLSL's default layout is what SPIR-V calls row-major. naga transposes such a matrix where an access chain
//! reads it, and nowhere else.

use foldhash::{HashMap, HashSet};

use super::binary::Instruction;
use super::builder::Builder;
use super::codes::op;
use crate::error::{Result, ensure};

#[derive(Default)]
pub(super) struct RowMajor {
    /// Each is a struct and a position in it.
    pub members: HashSet<(u32, u32)>,
    /// The structs and arrays that hold such a member.
    holders: HashSet<u32>,
    /// The pointers to or into such a member.
    pointers: HashSet<u32>,
}

const ADVICE: &str = "use `column_major` in GLSL, or `row_major` in HLSL and Slang";

impl RowMajor {
    pub fn declare_type(&mut self, builder: &Builder, ty: &Instruction) -> Result<()> {
        let parts = match ty.op {
            op::TYPE_STRUCT => ty.rest(1),
            op::TYPE_ARRAY | op::TYPE_RUNTIME_ARRAY => &[ty[1]],
            _ => &[],
        };
        for (position, &part) in (0..).zip(parts) {
            let is_row_major = self.members.contains(&(ty[0], position));
            if is_row_major {
                let mut matrix = builder.declaration(part);
                if matches!(matrix.op, op::TYPE_ARRAY | op::TYPE_RUNTIME_ARRAY) {
                    matrix = builder.declaration(matrix[1]);
                }
                ensure!(
                    matrix.op == op::TYPE_MATRIX && matrix[2] == builder.declaration(matrix[1])[2],
                    Unsupported,
                    "a matrix with SPIR-V's RowMajor layout must be square, and in at most one array; {ADVICE}"
                );
            }
            if is_row_major || self.holders.contains(&part) {
                self.holders.insert(ty[0]);
            }
        }
        Ok(())
    }

    /// naga merges structs with the same name and members, whatever their layouts. These names keep them apart.
    pub fn distinct_names<'a>(
        &self,
        structs: impl Iterator<Item = &'a Instruction>,
        names: &HashMap<u32, String>,
    ) -> Vec<Instruction> {
        let mut namesakes = HashMap::<_, Vec<u32>>::default();
        structs.for_each(|each| namesakes.entry((names.get(&each[0]), each.operands.len())).or_default().push(each[0]));
        let shared = namesakes.into_values().filter(|ids| ids.len() > 1).flatten();
        let rename = |id| {
            let name = names.get(&id).map_or("", |name| &name[..name.floor_char_boundary(64)]);
            let mut bytes = format!("{name}_{id}").into_bytes();
            bytes.resize(bytes.len() / 4 * 4 + 4, 0);
            let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
            Instruction::new(op::NAME, &Vec::from_iter([id].into_iter().chain(words)))
        };
        shared.filter(|id| self.holders.contains(id)).map(rename).collect()
    }

    pub fn follow(&mut self, builder: &Builder, instruction: &Instruction) -> Result<()> {
        let target = |pointer| builder.pointee(builder.type_of(pointer));
        let touches = |pointer| self.pointers.contains(&pointer) || self.holders.contains(&target(pointer));
        let is_wrong = match instruction.op {
            op::ACCESS_CHAIN | op::IN_BOUNDS_ACCESS_CHAIN if !self.members.is_empty() => {
                let (mut ty, mut is_inside) = (target(instruction[2]), self.pointers.contains(&instruction[2]));
                for index in instruction.rest(3) {
                    let index = builder.words.get(index).copied();
                    ensure!(
                        index.is_some() || !is_inside || builder.declaration(ty).op != op::TYPE_MATRIX,
                        Unsupported,
                        "a matrix with SPIR-V's RowMajor layout takes only a constant as its first index; copy it to \
                         a variable, or {ADVICE}"
                    );
                    let index = index.unwrap_or(0);
                    is_inside |= self.members.contains(&(ty, index));
                    ty = builder.part(ty, index);
                }
                self.pointers.extend(is_inside.then_some(instruction[1]));
                false
            }
            op::LOAD => touches(instruction[2]) && builder.length(instruction[0]).is_some(),
            op::STORE => touches(instruction[0]),
            op::COPY_MEMORY => touches(instruction[0]) || touches(instruction[1]),
            op::COPY_OBJECT => self.pointers.contains(&instruction[2]),
            _ => false,
        };
        ensure!(
            !is_wrong,
            Unsupported,
            "a matrix with SPIR-V's RowMajor layout can only be read, and not as part of a struct or an array; {ADVICE}"
        );
        Ok(())
    }
}
