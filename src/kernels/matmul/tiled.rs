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
    /// It is this many steps along the inner axis from a cursor, which loads of one outer index share.
    cursor: String,
    steps: usize,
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
            let (leader, steps) = if is_along_inner { (first, 0) } else { (first % per_line, first / per_line) };
            let [name, cursor] =
                [("next", first), ("cursor", leader)].map(|(kind, at)| format!("{kind}_{}{at}", NAMES[side]));
            Load { name, outer, inner, line, position, cursor, steps }
        })
    }

    /// Statements that add the products of `block` to the sums. `thread` is the invocation's index.
    pub fn source(&self) -> String {
        let (depth, [mut first, mut fetch, mut advance, mut put]) = (self.depth, [const { String::new() }; 4]);
        for (side, start) in ["row", "column"].into_iter().enumerate() {
            let (operand, reader) = (NAMES[side], self.readers[side]);
            let distance = |steps: usize| reader.distance(operand, &format!("{steps}u"));
            for load in self.loads(side) {
                let Load { name, outer, inner, cursor, steps, .. } = &load;
                let place = |k| format!("{operand}_place(block.{operand}, block.{start} + {outer}, {k} + {inner})");
                if *steps == 0 {
                    let _ = writeln!(first, "var {cursor} = {};", place("k"));
                    let _ = writeln!(advance, "{cursor} += {};", distance(depth));
                }
                let _ = writeln!(first, "var {name} = {}();", reader.loaded_type());
                let _ = writeln!(first, "if {inner} < tail {{ {name} = {operand}_load({}); }}", place("tail_start"));
                let _ = writeln!(fetch, "{name} = {operand}_load({cursor} + {});", distance(*steps));
                put += &(self.put)(side, &load);
            }
        }
        let fetch_if = |condition: &str| format!("if {condition} {{\n{fetch}{advance}k += {depth}u;\n}}\n");
        let next = fetch_if("k < tail_start");
        // The two loops make the same turns. NVIDIA's compiler schedules each kernel well only with its own.
        let (second, turns, late, early) = if self.loads_early {
            let turns = format!("var done = {depth}u; done <= block.length + {}u; done += {depth}u", depth - 1);
            (next, turns, String::new(), fetch_if(&format!("done + {depth}u < block.length")))
        } else {
            (String::new(), "var slice = 0u; slice <= whole_slices; slice++".into(), next, String::new())
        };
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
{first}{put}{second}workgroupBarrier();
{declare}for ({turns}) {{
{late}{steps}workgroupBarrier();
{put}{early}workgroupBarrier();
{read_first}{last}}}
"
        )
    }
}
