//! One kernel's trip over the keys and the values of a sort.

use super::text;
use crate::error::Result;
use crate::kernels::dtype::DType;
use crate::kernels::fused::Program;
use crate::{Arg, Buffer, Device, Grid, Kernel};

/// Where keys are read from.
#[derive(Clone)]
pub(crate) enum Keys<'a> {
    /// A narrow key has a word to itself.
    Stored(Buffer),
    /// The first pass computes each as it reads it.
    Computed(&'a Program),
}

impl<'a> Keys<'a> {
    /// A program's values.
    pub fn of(program: &'a Program) -> Self {
        let stored = program.stored_result().filter(|_| !program.result_type(0).is_narrow());
        stored.map_or(Self::Computed(program), Self::Stored)
    }
}

/// What goes along with each key.
#[derive(Clone)]
pub(crate) enum Values {
    /// Its place in its row, as a `u32`.
    Indices,
    /// Elements of this many words.
    Stored(Buffer, u32),
}

/// The struct of the same name in `columns.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, Default, bytemuck::NoUninit)]
pub(super) struct Parameters {
    pub rows: u32,
    pub length: u32,
    pub flip: u32,
    pub writes_keys: u32,
    pub makes_indices: u32,
    pub tiles_per_row: u32,
    pub shift: u32,
    pub groups_per_row: u32,
    pub sums: u32,
    pub next_sums: u32,
    pub scans_groups: u32,
}

/// A kernel's own WGSL, and the constants that it names.
pub(super) struct Code<'a> {
    pub name: &'static str,
    pub texts: &'a [&'static str],
    pub constants: &'a [(&'static str, u32)],
}

/// A sort under way.
pub(super) struct Columns<'a> {
    pub device: &'a Device,
    pub dtype: DType,
    pub parameters: Parameters,
    pub keys: Keys<'a>,
    pub values: Option<Values>,
}

/// Where a pass puts the keys and the values. It moves only those that have a place.
#[derive(Default)]
pub(super) struct Moved {
    pub keys: Option<Buffer>,
    pub values: Option<Buffer>,
}

/// Device memory for `count` elements and the rest of their last group of four, which chains read whole.
pub(super) fn allocate(device: &Device, count: u32, bytes_each: u32) -> Result<Buffer> {
    Buffer::unwritten(device, u64::from(count).next_multiple_of(4) * u64::from(bytes_each))
}

impl Columns<'_> {
    pub fn count(&self) -> u32 {
        self.parameters.rows * self.parameters.length
    }

    pub fn value_words(&self) -> u32 {
        if let Some(Values::Stored(_, words)) = self.values { words } else { 1 }
    }

    /// Keys that a pass does not write get only something to bind.
    pub fn room_for_keys(&self, writes_keys: bool) -> Result<Buffer> {
        allocate(self.device, if writes_keys { self.count() } else { 1 }, 4 * text::words(self.dtype))
    }

    /// Room for the results of a pass.
    pub fn room(&mut self, writes_keys: bool) -> Result<Moved> {
        self.parameters.writes_keys = writes_keys.into();
        let keys = self.room_for_keys(writes_keys)?;
        let values = self.values.as_ref().map(|_| allocate(self.device, self.count(), 4 * self.value_words()));
        Ok(Moved { keys: Some(keys), values: values.transpose()? })
    }

    /// Makes the results of a pass the input of the next.
    pub fn advance(&mut self, moved: Moved) {
        if let Some(keys) = moved.keys {
            self.keys = Keys::Stored(keys);
        }
        if let Some(values) = moved.values {
            self.values = Some(Values::Stored(values, self.value_words()));
        }
    }

    pub fn launch(&self, code: &Code<'_>, groups: u32, moved: &Moved, tallies: Option<&Buffer>) -> Result<()> {
        let makes_indices = matches!(self.values, Some(Values::Indices));
        let parameters = Parameters { makes_indices: makes_indices.into(), ..self.parameters };
        let mut args = Vec::with_capacity(6);
        args.push(Arg::value("parameters", &parameters));
        args.extend(tallies.map(|tallies| Arg::buffer("tallies", tallies)));
        args.extend(moved.keys.as_ref().map(|keys| Arg::buffer("moved_keys", keys)));
        if let Some((values, moved)) = self.values.as_ref().zip(moved.values.as_ref()) {
            args.push(Arg::buffer("moved_values", moved));
            args.push(match values {
                Values::Stored(values, _) => Arg::buffer("values", values),
                Values::Indices => Arg::buffer("values", &allocate(self.device, 1, 4)?),
            });
        }
        let shape = [
            ("KEY_WORDS", text::words(self.dtype)),
            ("VALUE_WORDS", if moved.values.is_some() { self.value_words() } else { 1 }),
            ("MOVES_KEYS", moved.keys.is_some().into()),
            ("MOVES_VALUES", moved.values.is_some().into()),
        ];
        let source = |load_key: &str| {
            let own = text::expand(&code.texts.concat(), &[code.constants, &shape].concat());
            let (order, value) = (text::order(self.dtype), text::held_as("Value", shape[1].1));
            let columns = include_str!("wgsl/columns.wgsl");
            [&order, &value, columns, load_key, &own].concat()
        };
        let key = (code.name, self.dtype, code.constants, shape.map(|(_, value)| value));
        match &self.keys {
            Keys::Stored(keys) => {
                args.push(Arg::buffer("keys", keys));
                let kernel = Kernel::trusted(self.device, key, || source(text::STORED_KEYS))?;
                kernel.launch(Grid::Groups([groups, 1, 1]), &args)
            }
            Keys::Computed(program) => {
                program.launch(key, || source(&text::computed_keys(self.dtype)), [groups, 1, 1], &args)
            }
        }
    }
}
