//! Launches the kernels of a transform on buffers.

use std::f64::consts::FRAC_PI_2;

use smallvec::{SmallVec, smallvec};

use super::plan::{Pass, Plan, Writing};
use super::request::{Domain, Step, complex_of, product};
use super::stages::Room;
use super::{butterflies, generate, tables};
use crate::error::{Result, ensure};
use crate::kernels::dtype::DType;
use crate::kernels::fused::{self, Program};
use crate::{Arg, Buffer, Device, Grid, Kernel};

/// The elements of a step's input, in C order.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Stored(&'a Buffer),
    Fused(&'a Program),
}

/// `Parameters` in the WGSL.
#[derive(Clone, Copy, Default)]
struct Parameters {
    scale: [f64; 2],
    sign: f64,
    pass_steps: u32,
    lines: u32,
    inner: u32,
    parts: u32,
    done: u32,
    extents: [u32; 2],
    length: u32,
    padded: u32,
}

impl Parameters {
    fn bytes(&self, real: DType) -> SmallVec<[u8; 96]> {
        let Self { scale, sign, pass_steps, lines, inner, parts, done, extents, length, padded } = *self;
        let angles = [f64::from(pass_steps), 2.0 * f64::from(length)].map(|steps| FRAC_PI_2 / steps);
        let reals = [scale[0], scale[1], sign, angles[0], angles[1], 0.0];
        let mut bytes: SmallVec<_> = match real {
            DType::F64 => bytemuck::bytes_of(&reals).into(),
            _ => bytemuck::bytes_of(&reals.map(|real| real as f32)).into(),
        };
        bytes.extend_from_slice(bytemuck::bytes_of(&[
            lines, inner, parts, done, extents[0], extents[1], length, padded,
        ]));
        bytes
    }
}

/// Runs the steps, of which there is at least one, on an input that is not empty.
pub(crate) fn steps(device: &Device, steps: &[Step], input: Input<'_>) -> Result<Buffer> {
    let first = step(device, &steps[0], input)?;
    steps[1..].iter().try_fold(first, |earlier, next| step(device, next, Input::Stored(&earlier)))
}

/// The most device memory that a step takes beside its input and its tables.
pub(super) fn working_bytes(device: &Device, step: &Step) -> Result<usize> {
    let plan = Plan::new(step, true, &device.info().limits)?;
    let (arrays, extent) = match plan.passes.len() + usize::from(plan.unfolds) {
        1 => (1, plan.length as usize + 1),
        _ => (2, plan.padded as usize + 1),
    };
    Ok(product(&[arrays, step.outer, extent, step.inner, complex_of(step.input).size()]))
}

fn step(device: &Device, step: &Step, input: Input<'_>) -> Result<Buffer> {
    let plan = Plan::new(step, matches!(input, Input::Stored(_)), &device.info().limits)?;
    let run = Run { device, step, plan: &plan };
    let chirps = (plan.padded != plan.length).then(|| run.chirps()).transpose()?;
    let mut result = run.pass(0, input, chirps.as_ref())?;
    for number in 1..plan.passes.len() {
        result = run.pass(number, Input::Stored(&result), chirps.as_ref())?;
    }
    if plan.unfolds { run.unfold(&result) } else { Ok(result) }
}

struct Run<'a> {
    device: &'a Device,
    step: &'a Step,
    plan: &'a Plan,
}

impl Run<'_> {
    fn parameters(&self) -> Parameters {
        let Plan { length, padded, .. } = *self.plan;
        Parameters {
            scale: [1.0; 2],
            sign: 1.0,
            inner: self.step.inner as u32,
            length,
            padded,
            ..Parameters::default()
        }
    }

    /// The factors for the parts of the result. An inverse is a forward transform between two conjugations.
    fn scale(&self) -> [f64; 2] {
        let Step { domain, is_inverse, scale, length, .. } = *self.step;
        let scale = if domain == Domain::FromReal && length.is_multiple_of(2) { scale / 2.0 } else { scale };
        [scale, if is_inverse && domain != Domain::ToReal { -scale } else { scale }]
    }

    fn allocate(&self, dtype: DType, extent: u32) -> Result<Buffer> {
        let Step { outer, inner, length, .. } = *self.step;
        let count = product(&[outer, extent as usize, inner]);
        ensure!(
            count <= u32::MAX as usize,
            Unsupported,
            "{} transforms of length {length} take an array of {count} elements, past the limit of {}; do fewer at a time",
            product(&[outer, inner]),
            u32::MAX
        );
        fused::allocate(self.device, dtype, count)
    }

    fn pass(&self, number: usize, input: Input<'_>, chirps: Option<&Buffer>) -> Result<Buffer> {
        let (device, step, Pass { ref design, done, extents }) = (self.device, self.step, self.plan.passes[number]);
        let writes_reals = matches!(design.writing, Writing::Real | Writing::Pairs);
        let output = self.allocate(if writes_reals { design.real } else { complex_of(design.real) }, extents[1])?;
        let parts = self.plan.padded / design.length;
        let lines = (step.outer * step.inner) as u32 * parts;
        let mut parameters =
            Parameters { pass_steps: done * design.length, lines, parts, done, extents, ..self.parameters() };
        if number == 0 && step.is_inverse && step.domain != Domain::FromReal {
            parameters.sign = -1.0;
        }
        if number + 1 == self.plan.passes.len() && !self.plan.unfolds {
            parameters.scale = self.scale();
        }

        let room = Room::new(&device.info().limits, design.real);
        let (parameters, twiddles) = (parameters.bytes(design.real), tables::twiddles(device, design, room)?);
        let mut args: SmallVec<[_; 6]> = smallvec![
            Arg::untyped("parameters", &parameters),
            Arg::buffer("output", &output),
            Arg::buffer("twiddles", &twiddles)
        ];
        args.extend(chirps.map(|chirps| Arg::buffer("chirps", chirps)));
        let groups = [lines.div_ceil(room.lines(design)), 1, 1];
        match input {
            Input::Fused(program) => {
                program.launch(("fft", design), || generate::pass(design, room, true), groups, &args)?
            }
            Input::Stored(buffer) => {
                args.push(Arg::buffer("input", buffer));
                let kernel = Kernel::trusted(device, ("stored fft", design), || generate::pass(design, room, false))?;
                kernel.launch(Grid::Groups(groups), &args)?;
            }
        }
        Ok(output)
    }

    fn unfold(&self, pairs: &Buffer) -> Result<Buffer> {
        let output = self.allocate(self.step.output(), self.plan.length + 1)?;
        let count = self.step.outer * (self.plan.length as usize / 2 + 1) * self.step.inner;
        self.each_element("unfold_pair", count as u32, Some(pairs), &output).map(|()| output)
    }

    /// The spectrum that Bluestein's method multiplies by, and then its chirp. They share a binding, as some devices
    /// have only four.
    fn chirps(&self) -> Result<Buffer> {
        let (device, &Plan { length, padded, .. }) = (self.device, self.plan);
        let complex = complex_of(self.step.input);
        let filled = |function, count: u32, input: Option<&Buffer>| {
            let output = fused::allocate(device, complex, count as usize)?;
            self.each_element(function, count, input, &output).map(|()| output)
        };
        Buffer::table(device, ("chirps", complex, length), || {
            let chirp = filled("write_chirp", length, None)?;
            let (extent, scale) = (padded as usize, f64::from(padded).recip());
            let (domain, is_inverse) = (Domain::Complex, false);
            let whole = Step { outer: 1, extent, inner: 1, length: extent, domain, is_inverse, scale, input: complex };
            let spectrum = steps(device, &[whole], Input::Stored(&filled("write_filter", padded, Some(&chirp))?))?;
            let both = fused::allocate(device, complex, extent + length as usize)?;
            both.slice(..spectrum.len())?.copy_from(&spectrum)?;
            both.slice(spectrum.len()..)?.copy_from(&chirp).map(|()| both)
        })
    }

    /// Calls a function of `whole.wgsl` with each index below `count`.
    fn each_element(&self, function: &str, count: u32, input: Option<&Buffer>, output: &Buffer) -> Result<()> {
        let (real, limits) = (self.step.input.real(), &self.device.info().limits);
        let kernel = Kernel::generated(self.device, ("whole fft", function, real), || {
            let lanes = limits.workgroup_up_to(256);
            let main = format!(
                "@compute @workgroup_size({lanes})
fn main(@builtin(global_invocation_id) id: vec3u) {{ if id.x < parameters.lines {{ {function}(id.x); }} }}"
            );
            [&butterflies::preamble(real), include_str!("whole.wgsl"), &main].concat()
        })?;
        let parameters = Parameters { scale: self.scale(), lines: count, ..self.parameters() }.bytes(real);
        let mut args = vec![Arg::untyped("parameters", &parameters), Arg::buffer("output", output)];
        args.extend(input.map(|input| Arg::buffer("input", input)));
        kernel.launch(Grid::Groups([count.div_ceil(kernel.reflection().workgroup_size[0]), 1, 1]), &args)
    }
}
