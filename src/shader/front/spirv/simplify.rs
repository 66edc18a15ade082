//! Cuts a module down to one entry point, in the part of SPIR-V that naga reads rightly.

use foldhash::{HashMap, HashSet};

use super::atomics::Components;
use super::binary::Instruction;
use super::builder::Builder;
use super::codes::{
    BUILT_IN_WORKGROUP_SIZE, COMPUTE_MODEL, LOCAL_SIZE, LOCAL_SIZE_ID, STORAGE_BUFFER_CLASS, decoration, op,
};
use super::constants::{Constants, Declared};
use super::flow::Flow;
use super::listing::Files;
use super::matrices::RowMajor;
use crate::error::{Error, Result, ensure, error};
use crate::shader::front::definition::Source;
use crate::shader::ir::choose_entry_point;

/// `bound` is the first id that the module does not use.
pub(super) fn simplify(
    bound: u32,
    module: &[Instruction],
    files: &Files,
    given: Source<'_>,
) -> Result<Vec<Instruction>> {
    let is_cut = module.last().is_none_or(|last| !matches!(last.op, op::FUNCTION_END | op::EXT_INST));
    ensure!(!is_cut, Shader, "the SPIR-V is cut short: it does not end with a whole function");
    let (head, code) = module.split_at(module.iter().position(|each| each.op == op::FUNCTION).unwrap_or(module.len()));
    let all = |op| head.iter().filter(move |instruction| instruction.op == op);
    let entries = Vec::from_iter(all(op::ENTRY_POINT).filter(|entry| entry[0] == COMPUTE_MODEL));
    let names = Vec::from_iter(entries.iter().map(|entry| entry.string(2)));
    let entry = entries[choose_entry_point("SPIR-V", &names, given.entry_point)?];

    let names = HashMap::from_iter(all(op::NAME).map(|name| (name[0], name.string(1))));
    let specialised = all(op::DECORATE).filter(|each| each[1] == decoration::SPEC_ID).map(|each| Declared {
        id: each[0],
        number: each[2],
        name: names.get(&each[0]).map(String::as_str),
    });
    let mut this = Simplifier {
        builder: Builder::new(bound),
        constants: Constants::new(&Vec::from_iter(specialised), given.constants)?,
        row_major: RowMajor::default(),
        imports: Vec::new(),
        glsl_set: 0,
        ignored_sets: HashSet::default(),
        decorations: Vec::new(),
        buffer_blocks: HashSet::default(),
        shared_blocks: HashSet::default(),
    };
    head.iter().try_for_each(|instruction| this.declare(instruction).map_err(|error| files.locate(error, None)))?;
    let globals = head.iter().filter(|each| each.op >= op::CONSTANT_TRUE && each.op <= op::VARIABLE).map(|each| {
        // Code for a deferred constant grows with its operands.
        if this.constants.is_deferred(each[1]) { each.operands.len() } else { 1 }
    });
    let globals: usize = globals.sum();
    for (earlier, function) in code.chunk_by(|_, next| next.op != op::FUNCTION).enumerate() {
        // naga gives each function an expression for each global, and searches the list of functions for it.
        this.builder.spend((globals + this.builder.added() + earlier / 16) as u64)?;
        this.function(function).map_err(|error| files.locate(error, this.builder.line))?;
    }

    let size = this.workgroup_size(head, entry[1]).ok_or_else(|| {
        error!(Shader, "the SPIR-V gives `{}` no workgroup size that is a whole number", entry.string(2))
    })?;
    let mode = Instruction::new(op::EXECUTION_MODE, &[entry[1], LOCAL_SIZE, size[0], size[1], size[2]]);
    let debug = all(op::STRING).chain(head.iter().filter(|each| matches!(each.op, op::NAME | op::MEMBER_NAME)));
    let Simplifier { imports, decorations, builder, row_major, .. } = this;
    let debug = debug.cloned().chain(row_major.distinct_names(all(op::TYPE_STRUCT), &names));
    let head = imports.into_iter().chain([entry.clone(), mode]).chain(debug).chain(decorations);
    Ok(head.chain(builder.declarations).chain(builder.code).collect())
}

struct Simplifier {
    builder: Builder,
    constants: Constants,
    row_major: RowMajor,
    imports: Vec<Instruction>,
    glsl_set: u32,
    /// The instruction sets that only describe the source.
    ignored_sets: HashSet<u32>,
    decorations: Vec<Instruction>,
    /// The blocks that SPIR-V before 1.3 marks as storage. naga would take each struct like them for storage too.
    buffer_blocks: HashSet<u32>,
    /// The blocks with a coherent or volatile member.
    shared_blocks: HashSet<u32>,
}

impl Simplifier {
    fn declare(&mut self, instruction: &Instruction) -> Result<()> {
        use decoration as d;
        match instruction.op {
            op::EXT_INST_IMPORT => match instruction.string(1).as_str() {
                name if name.starts_with("NonSemantic.") && name != "NonSemantic.DebugPrintf" => {
                    self.ignored_sets.insert(instruction[0]);
                }
                name => {
                    self.glsl_set = if name == "GLSL.std.450" { instruction[0] } else { self.glsl_set };
                    self.imports.push(instruction.clone());
                }
            },
            op::DECORATE => match instruction[1] {
                d::BUFFER_BLOCK => drop(self.buffer_blocks.insert(instruction[0])),
                d::ARRAY_STRIDE | d::BUILT_IN | d::BINDING | d::DESCRIPTOR_SET => {
                    self.decorations.push(instruction.clone());
                }
                d::NON_WRITABLE | d::NON_READABLE | d::COHERENT | d::VOLATILE => {
                    self.decorations.push(instruction.clone());
                }
                _ => {}
            },
            // The access analysis finds which blocks are written, so their `readonly` is left out.
            op::MEMBER_DECORATE => match instruction[2] {
                d::OFFSET | d::MATRIX_STRIDE => self.decorations.push(instruction.clone()),
                d::ROW_MAJOR => {
                    self.row_major.members.insert((instruction[0], instruction[1]));
                    self.decorations.push(instruction.clone());
                }
                d::COHERENT | d::VOLATILE => drop(self.shared_blocks.insert(instruction[0])),
                _ => {}
            },
            op::TYPE_INT if instruction[1] == 8 => return Err(refusal("8-bit integers", "pack four into a `uint`")),
            op::TYPE_FORWARD_POINTER => return Err(refusal("buffer references", "bind the buffers instead")),
            op::TYPE_POINTER if self.builder.declaration(instruction[2]).op == op::TYPE_RUNTIME_ARRAY => {
                let operands = [instruction[0], STORAGE_BUFFER_CLASS, instruction[2]];
                self.builder.declare_type(Instruction::new(op::TYPE_POINTER, &operands))?;
            }
            op::TYPE_VOID..=op::TYPE_FUNCTION => {
                self.row_major.declare_type(&self.builder, instruction)?;
                self.builder.declare_type(instruction.clone())?;
            }
            op::UNDEF | op::CONSTANT_TRUE..=op::CONSTANT_NULL | op::SPEC_CONSTANT_TRUE..=op::SPEC_CONSTANT_OP => {
                self.constants.declare(&mut self.builder, instruction)?;
            }
            op::VARIABLE => self.global_variable(instruction.clone())?,
            op::EXT_INST if self.ignored_sets.contains(&instruction[2]) => {}
            // naga refuses what a module uses, so what it only declares does not matter.
            op::CAPABILITY | op::EXTENSION | op::MEMORY_MODEL | op::NOP => {}
            op::ENTRY_POINT | op::EXECUTION_MODE | op::EXECUTION_MODE_ID | op::STRING | op::NAME | op::MEMBER_NAME => {}
            op::SOURCE | op::SOURCE_CONTINUED | op::SOURCE_EXTENSION | op::MODULE_PROCESSED => {}
            op::DECORATE_ID | op::DECORATE_STRING | op::MEMBER_DECORATE_STRING => {}
            _ => self.builder.declarations.push(instruction.clone()),
        }
        Ok(())
    }

    fn global_variable(&mut self, mut variable: Instruction) -> Result<()> {
        let ty = self.builder.pointee(variable[0]);
        if self.builder.declaration(ty).op == op::TYPE_SAMPLED_IMAGE {
            return Err(refusal("combined samplers such as `sampler2D`", "declare a `texture2D` and a `sampler`"));
        }
        // naga looks for this on the variable alone.
        if self.shared_blocks.contains(&ty) {
            self.decorations.push(Instruction::new(op::DECORATE, &[variable[1], decoration::COHERENT]));
        }
        if let Some(class) = variable.operands.get_mut(2).filter(|_| self.buffer_blocks.contains(&ty)) {
            *class = STORAGE_BUFFER_CLASS;
        }
        self.builder.value_types.insert(variable[1], variable[0]);
        self.builder.declarations.push(variable);
        Ok(())
    }

    fn function(&mut self, function: &[Instruction]) -> Result<()> {
        let is_ignored = |each: &&Instruction| each.op == op::EXT_INST && self.ignored_sets.contains(&each[2]);
        let mut code = Vec::from_iter(function.iter().filter(|each| each.op != op::NOP && !is_ignored(each)).cloned());
        let mut opening = self.constants.needed_by(&code);
        for variable in code.iter_mut().filter(|each| each.op == op::VARIABLE && self.constants.is_deferred(each[3])) {
            opening.push(Instruction::new(op::STORE, &[variable[1], variable[3]]));
            variable.operands.truncate(3);
        }
        let first_label = code.iter().position(|each| each.op == op::LABEL).map_or(code.len(), |at| at + 1);
        let start = first_label + code[first_label..].iter().take_while(|each| each.op == op::VARIABLE).count();
        code.splice(start..start, opening);

        let (builder, result, mut flow) = (&mut self.builder, function[0][0], Flow::default());
        let mut components = Components::default();
        for instruction in code {
            builder.line = instruction.line;
            builder.spend(1)?;
            // Only a result's type can be a type and come first.
            if builder.types.contains_key(&instruction[0]) {
                builder.value_types.insert(instruction[1], instruction[0]);
            }
            let Some(instruction) = flow.follow(builder, instruction)? else { continue };
            self.row_major.follow(builder, &instruction)?;
            components.follow(builder, &instruction)?;
            match instruction.op {
                // naga wants each path through a function to return.
                op::UNREACHABLE if builder.declaration(result).op == op::TYPE_VOID => builder.push(op::RETURN, &[]),
                op::UNREACHABLE => {
                    let zero = builder.constant(op::CONSTANT_NULL, result, &[]);
                    builder.push(op::RETURN_VALUE, &[zero]);
                }
                _ => builder.operation(instruction, self.glsl_set)?,
            }
        }
        Ok(())
    }

    /// A constant that is marked as the size comes before the entry point's own.
    fn workgroup_size(&self, head: &[Instruction], function: u32) -> Option<[u32; 3]> {
        let is_size = |each: &&Instruction| {
            each.op == op::DECORATE && each.rest(1) == [decoration::BUILT_IN, BUILT_IN_WORKGROUP_SIZE]
        };
        let mode = |op, mode| head.iter().find(|each| each.op == op && each[0] == function && each[1] == mode);
        let ids = match (head.iter().find(is_size), mode(op::EXECUTION_MODE_ID, LOCAL_SIZE_ID)) {
            (Some(constant), _) => self.constants.components(constant[0]),
            (None, Some(mode)) => mode.rest(2),
            (None, None) => return mode(op::EXECUTION_MODE, LOCAL_SIZE)?.rest(2).try_into().ok(),
        };
        ids.iter().map(|id| self.builder.words.get(id).copied()).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}

fn refusal(what: &str, advice: &str) -> Error {
    error!(Unsupported, "{what} are not supported; {advice}")
}
