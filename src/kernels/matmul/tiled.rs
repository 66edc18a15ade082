//! The loop of the kernels that pass slices of their operands through workgroup memory.
//!
//! A workgroup computes a tile of results. While it multiplies one slice of the inner axis, its loads of the next are
//! under way. The last slice may be short, so it is taken first, and the loop itself needs no tests of its indices.

use std::fmt::Write;

use super::operand::Reader;

/// One invocation's load from a slice.
pub(super) struct Load {
    /// The variable that holds it.
    pub name: String,
    /// These are expressions for its first element's place in the slice.
    pub outer: String,
    pub inner: String,
    /// The same place, as a line of neighbours in memory and the number of loads along that.
    pub line: String,
    pub position: String,
}

/// A kernel's own parts of the loop.
pub(super) struct Tiled<'a> {
    pub readers: [Reader; 2],
    pub extents: [usize; 2],
    /// The length of a slice.
    pub depth: usize,
    pub threads: usize,
    /// Puts a load of one side in workgroup memory.
    pub put: &'a dyn Fn(usize, &Load) -> String,
    /// A slice is multiplied in this many steps, which is at least two.
    pub steps: usize,
    /// Each value that a step reads from workgroup memory, with its name.
    pub reads: &'a dyn Fn(usize) -> Vec<(String, String)>,
    pub multiply: &'a dyn Fn(usize) -> String,
    /// The next loads start before the barrier, where a slice takes less time than they do.
    pub loads_early: bool,
}

pub(super) const NAMES: [&str; 2] = ["a", "b"];

impl Tiled<'_> {
    /// Neighbouring invocations load neighbours in memory. All the sizes are powers of two.
    fn loads(&self, side: usize) -> impl Iterator<Item = Load> {
        let (Reader { is_along_inner, width, .. }, extent) = (self.readers[side], self.extents[side]);
        let per_line = if is_along_inner { self.depth } else { extent } / width;
        (0..extent * self.depth / width).step_by(self.threads).map(move |first| {
            let position = format!("(thread % {per_line}u + {}u)", first % per_line);
            let (line, along) =
                (format!("(thread / {per_line}u + {}u)", first / per_line), format!("{position} * {width}u"));
            let (outer, inner) = if is_along_inner { (line.clone(), along) } else { (along, line.clone()) };
            Load { name: format!("next_{}{first}", NAMES[side]), outer, inner, line, position }
        })
    }

    /// Statements that add the products of `block` to the sums. `thread` is the invocation's index.
    pub fn source(&self) -> String {
        let (mut first, mut fetch, mut put) = (String::new(), String::new(), String::new());
        for (side, start) in ["row", "column"].into_iter().enumerate() {
            let (operand, ty) = (NAMES[side], self.readers[side].loaded_type());
            for load in self.loads(side) {
                let Load { name, outer, inner, .. } = &load;
                let at = |k| format!("{name} = {operand}_at(block.{operand}, block.{start} + {outer}, {k} + {inner});");
                let _ = writeln!(first, "var {name} = {ty}();\nif {inner} < tail {{ {} }}", at("tail_start"));
                let _ = writeln!(fetch, "{}", at("k"));
                put += &(self.put)(side, &load);
            }
        }
        let depth = self.depth;
        let fetch = format!("if k < tail_start {{\n{fetch}k += {depth}u;\n}}\n");
        let (early, late) = if self.loads_early { (fetch.as_str(), "") } else { ("", fetch.as_str()) };
        let read = |step: usize, keyword: &str| {
            String::from_iter((self.reads)(step).iter().map(|(name, value)| format!("{keyword}{name} = {value};\n")))
        };
        // Each step's values are read a step ahead, even across the barriers, so that no product waits for them.
        let steps = String::from_iter((1..self.steps).map(|step| read(step, "let ") + &(self.multiply)(step - 1)));
        let (declare, read_first, last) = (read(0, "var "), read(0, ""), (self.multiply)(self.steps - 1));
        format!(
            "let whole_slices = (block.length - 1u) / {depth}u;
let tail = block.length - whole_slices * {depth}u;
let tail_start = block.start + whole_slices * {depth}u;
var k = block.start;
{first}{put}{early}workgroupBarrier();
{declare}for (var slice = 0u; slice <= whole_slices; slice++) {{
{late}{steps}workgroupBarrier();
{put}{early}workgroupBarrier();
{read_first}{last}}}
"
        )
    }
}
