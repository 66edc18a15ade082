//! One pass that sums, or takes the maximum of, integers in bins. `totals` builds every type's results from it.

use crate::error::{Result, ensure};
use crate::kernels::dtype::DType;
use crate::{Arg, Buffer, Device, Tensor};

const INVOCATIONS: usize = 256;
/// Every device has this much workgroup memory. A kernel that takes no more leaves room for other workgroups.
const FEW_WORDS: usize = 4096;
const MOST_WORDS: usize = 12288;
const MOST_INVOCATIONS: usize = 1024;
/// With this many copies of each bin, no two invocations of a subgroup of that size collide.
const MOST_COPIES: usize = 32;
/// Enough to fill a large GPU. Each further one would add all of its private bins to the totals.
const MOST_GROUPS: usize = 1024;
/// From this many elements on, each invocation has four at least, and loads that many at a time.
const FEWEST_UNROLLED: usize = 4 * INVOCATIONS * MOST_GROUPS;

/// What a pass does with the elements.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    /// With the type of the values and the number of limbs, it identifies the text.
    pub name: &'static str,
    /// Whether it adds the contributions. Otherwise it keeps the largest, which has one word.
    pub is_sum: bool,
    /// The integers in each bin: 1, 2 or 4.
    pub limbs: usize,
    /// The words in each of them: 1 or 2.
    pub words: usize,
    /// Statements that return the `vec2u` for a `value`, its `index`, its `bin` and a `limb`.
    pub contribution: &'a dyn Fn() -> String,
    /// The declarations that those need.
    pub declarations: &'a dyn Fn() -> String,
    /// Whether there is anything to do, as an expression.
    pub is_needed: &'static str,
    /// The words from earlier passes that the text reads, by name.
    pub tables: &'a [(&'static str, &'a Buffer)],
}

impl<'a> Pass<'a> {
    /// A pass with one word in each bin.
    pub fn new(name: &'static str, is_sum: bool, contribution: &'a dyn Fn() -> String) -> Self {
        Self {
            name,
            is_sum,
            limbs: 1,
            words: 1,
            contribution,
            declarations: &String::new,
            is_needed: "true",
            tables: &[],
        }
    }

    fn text(&self, private_words: Option<usize>, invocations: usize, is_unrolled: bool) -> String {
        let Self { is_sum, limbs, words, is_needed, .. } = self;
        let tables = self.tables.iter().map(|(name, _)| format!("var<storage, read> {name}: array<u32>;\n"));
        let (tables, declarations, contribution) =
            (String::from_iter(tables), (self.declarations)(), (self.contribution)());
        let (is_private, room) = (private_words.is_some(), private_words.unwrap_or(1));
        format!(
            "const IS_SUM = {is_sum};
const LIMBS = {limbs}u;
const WORDS = {words}u;
const IS_PRIVATE = {is_private};
const IS_UNROLLED = {is_unrolled};
const PRIVATE_WORDS = {room}u;
const INVOCATIONS = {invocations}u;
{tables}{declarations}
fn is_needed() -> bool {{ return {is_needed}; }}
fn contribution(value: emc_Value1, index: u32, bin: u32, limb: u32) -> vec2u {{
    {contribution}
}}
{}",
            include_str!("bins.wgsl")
        )
    }
}

/// Which bin each element goes to.
pub(super) struct Bins<'a> {
    /// Integers that a `u32` holds. An element whose number is `count` or more is dropped.
    pub numbers: &'a Tensor,
    pub count: usize,
}

/// How many words of workgroup memory a pass takes, or `None` if private bins do not fit or do not pay.
pub(super) fn private_words(device: &Device, elements: usize, words: usize) -> Option<usize> {
    let most = MOST_WORDS.min(device.info().limits.workgroup_bytes as usize / 4);
    [FEW_WORDS.min(most), most].into_iter().find(|&room| words <= room && words <= elements)
}

impl Bins<'_> {
    /// Gives the words of each bin. The values have the shape of the numbers.
    pub fn run(&self, pass: &Pass<'_>, values: &Tensor) -> Result<Buffer> {
        let (device, elements, words) = (values.device(), values.size(), self.count * pass.limbs * pass.words);
        ensure!(u32::try_from(words).is_ok(), Unsupported, "{} bins are too many; use fewer", self.count);
        let totals = Buffer::zeroed(device, 4 * words as u64)?;
        if elements == 0 || words == 0 {
            return Ok(totals);
        }
        let private = private_words(device, elements, words).filter(|_| pass.limbs <= 2);
        let wanted = if private > Some(FEW_WORDS) { MOST_INVOCATIONS } else { INVOCATIONS };
        let invocations = device.lanes(wanted as u32) as usize;
        let copies = private.map_or(1, |room| 1 << (room / words).min(MOST_COPIES).ilog2());
        let share = elements / MOST_GROUPS;
        let per_group = private.map_or(share.clamp(1, 8 * INVOCATIONS), |room| share.max(room).max(8 * self.count));
        let per_group = per_group.next_multiple_of(invocations);
        let sizes = [elements, per_group, self.count, copies].map(|size| size as u32);
        let is_unrolled = elements >= FEWEST_UNROLLED;
        Tensor::with_elements(&[self.numbers, values], |program| {
            let mut args = vec![Arg::value("sizes", &sizes), Arg::buffer("totals", &totals)];
            args.extend(pass.tables.iter().map(|&(name, table)| Arg::buffer(name, table)));
            let (key, groups) =
                (("bins", pass.name, pass.limbs, private, is_unrolled), elements.div_ceil(per_group) as u32);
            program.launch(key, || pass.text(private, invocations, is_unrolled), [groups, 1, 1], &args)
        })?;
        Ok(totals)
    }

    /// A `u32` tensor for each word of the bins that a pass gave.
    pub fn words(&self, totals: Buffer, words: usize) -> Result<Vec<Tensor>> {
        let all = Tensor::from_result(totals, DType::U32, &[self.count, words]);
        (0..words).map(|word| all.select(1, word as isize)).collect()
    }

    /// For each bin, one more than the C-order index of its last element, or 0 if it has none.
    pub fn last_elements(&self) -> Result<Tensor> {
        self.without_values(&Pass::new("last", false, &|| "return vec2u(index + 1u, 0u);".into()))
    }

    /// How many elements each bin has, as `u32`.
    pub fn counts(&self) -> Result<Tensor> {
        self.without_values(&Pass::new("count", true, &|| "return vec2u(1u, 0u);".into()))
    }

    fn without_values(&self, pass: &Pass<'_>) -> Result<Tensor> {
        let unused = Tensor::full(self.numbers.device(), DType::U32, self.numbers.shape(), 0)?;
        Ok(Tensor::from_result(self.run(pass, &unused)?, DType::U32, &[self.count]))
    }
}
