//! Copies and fills.

use emcompute::{Array, ArrayShape, Buffer, Channel, Device, Format, Pinned, Status};

use crate::common::{Random, assert_refused, assert_same, each_device, each_own_device, seeds};
use crate::model::{DEPTH, Model, SHAPES, can_copy_out, contents, exists, formats};

#[test]
fn every_shape_and_format_starts_as_zeros_and_round_trips_any_bits() {
    each_device(|device| {
        let mut random = Random(1);
        for (shape, extent) in SHAPES {
            for format in formats().into_iter().filter(|&format| exists(device, shape, format)) {
                let array = Array::new(device, shape, extent, format).unwrap();
                assert_eq!((array.shape(), array.extent(), array.format()), (shape, extent, format));
                let mut bytes = random.bytes((array.element_count() * u64::from(format.size())) as usize);
                if !can_copy_out(device, shape, format) {
                    assert_refused(array.read(&mut bytes, 0), Status::Unsupported, &["OpenGL", "Vulkan"]);
                    continue;
                }
                assert_same(&contents(&array), &vec![0; bytes.len()], format_args!("a new {array:?}"));
                array.write(&bytes, 0).unwrap();
                assert_same(&contents(&array), &bytes, format_args!("{array:?}"));
            }
        }
    });
}

#[test]
fn large_arrays_travel_in_several_steps() {
    let cases = [
        (ArrayShape::Image, [1024, 1500, 1], Format::new(Channel::U8, 4)),
        (ArrayShape::Image, [4001, 1501, 1], Format::new(Channel::U8, 1)),
        (ArrayShape::Image, [1001, 1500, 1], Format::normalized(Channel::U8, 3)),
        (ArrayShape::Volume, [67, 129, 131], Format::new(Channel::F16, 2)),
        (ArrayShape::LayeredImage, [1, 2000, 40], Format::new(Channel::U8, 1)),
    ];
    each_device(|device| {
        for (shape, extent, format) in cases {
            let [array, copy] = [(); 2].map(|()| Array::new(device, shape, extent, format).unwrap());
            let bytes = Random(2).bytes((array.element_count() * u64::from(format.size())) as usize);
            array.write(&bytes, 0).unwrap();
            copy.copy_from(&array).unwrap();
            assert_same(&contents(&copy), &bytes, format_args!("{array:?}"));
        }
    });
}

#[test]
fn three_channels_are_held_with_an_opaque_fourth() {
    each_device(|device| {
        let make =
            |channels| Array::new(device, ArrayShape::Image, [3, 1, 1], Format::normalized(Channel::U8, channels));
        let (narrow, wide) = (make(3).unwrap(), make(4).unwrap());
        narrow.region([0; 3], [1; 3]).unwrap().write(&[1_u8, 2, 3], 0).unwrap();
        narrow.region([1, 0, 0], [1; 3]).unwrap().fill(&[4_u8, 5, 6]).unwrap();
        wide.copy_from(&narrow).unwrap();
        assert_eq!(contents(&wide), [1, 2, 3, 255, 4, 5, 6, 255, 0, 0, 0, 255]);
    });
}

#[test]
fn an_array_counts_towards_the_budget_until_it_is_dropped() {
    each_own_device(
        |options| options.memory_budget = Some(1 << 20),
        |device| {
            let make = || Array::new(device, ArrayShape::Image, [400, 400, 1], Format::new(Channel::F32, 1));
            let first = make().unwrap();
            assert_refused(make(), Status::OutOfMemory, &["budget"]);
            first.fill(&1.0_f32).unwrap();
            drop(first);
            assert_same(&contents(&make().unwrap()), &vec![0; 640_000], "reused memory");
        },
    );
}

#[test]
fn random_transfers_match_a_model() {
    each_device(|device| {
        for seed in seeds(40) {
            let mut random = Random(seed);
            let format = if random.one_in(6) { DEPTH } else { random.pick(&formats()) };
            let (shape, [height, depth]) = (random.pick(&SHAPES).0, [12, 7].map(|most| 1 + random.below(most) as u32));
            let width = if random.one_in(3) { 256 / format.size() } else { 1 + random.below(70) as u32 };
            let extent = match shape {
                ArrayShape::Line => [width, 1, 1],
                ArrayShape::Image => [width, height, 1],
                ArrayShape::LayeredLine => [width, 1, depth],
                ArrayShape::Cube => [height, height, 6],
                ArrayShape::LayeredCube => [height, height, 12],
                ArrayShape::Volume | ArrayShape::LayeredImage => [width, height, depth],
            };
            if exists(device, shape, format) && can_copy_out(device, shape, format) {
                Trial::run(device, seed, shape, extent, format);
            }
        }
    });
}

/// With this budget a piece has at most 256 rows.
#[test]
fn random_transfers_in_pieces_match_a_model() {
    let cases = [(ArrayShape::Image, [3, 900, 1]), (ArrayShape::LayeredImage, [3, 90, 10])];
    each_own_device(
        |options| options.memory_budget = Some(1 << 20),
        |device| {
            for seed in seeds(12) {
                let (shape, extent) = cases[seed as usize % 2];
                Trial::run(device, seed, shape, extent, Format::new(Channel::U8, 1 + seed as u32 / 2 % 4));
            }
        },
    );
}

/// Drivers copy only whole layers of depths, and OpenGL only the first slices of a volume.
#[test]
fn random_transfers_in_pieces_of_what_drivers_copy_whole() {
    let cases = [(ArrayShape::LayeredImage, DEPTH), (ArrayShape::Volume, Format::new(Channel::U8, 1))];
    each_device(|device| {
        for (shape, format) in cases.into_iter().filter(|&(shape, format)| exists(device, shape, format)) {
            seeds(1).for_each(|seed| Trial::run(device, seed, shape, [3, 2000, 36], format));
        }
    });
}

struct Trial<'a> {
    device: &'a Device,
    random: Random,
    arrays: [(Array, Model); 2],
}

impl<'a> Trial<'a> {
    fn run(device: &'a Device, seed: u64, shape: ArrayShape, extent: [u32; 3], format: Format) {
        let mut random = Random(!seed);
        let arrays = [(); 2].map(|()| Model::random(shape, extent, format, &mut random));
        let mut trial = Self { device, random, arrays: arrays.map(|model| (model.upload(device), model)) };
        for _ in 0..10 {
            trial.step(seed);
        }
        for (array, model) in &trial.arrays {
            assert_same(&contents(array), &model.bytes, format_args!("seed {seed}, {model}"));
        }
    }

    fn origin(&mut self, extent: [u32; 3]) -> [u32; 3] {
        let whole = self.arrays[0].1.extent;
        std::array::from_fn(|axis| self.random.below((whole[axis] - extent[axis] + 1) as usize) as u32)
    }

    fn step(&mut self, seed: u64) {
        let extent = self.arrays[0].1.extent.map(|size| match self.random.below(3) {
            0 => 1 + self.random.below(size as usize) as u32,
            1 => size - self.random.below(size.min(3) as usize) as u32,
            _ => size,
        });
        let (origin, which) = (self.origin(extent), self.random.below(2));
        let region = self.arrays[which].0.region(origin, extent).unwrap();
        let rows = self.arrays[which].1.rows(origin, extent);
        let packed: Vec<u8> = match self.random.below(6) {
            0 => {
                let value = self.random.bytes(region.format().size() as usize);
                fill(&region, &value);
                value.repeat(region.element_count() as usize)
            }
            1 | 2 => {
                let from = self.origin(extent);
                let (array, model) = &self.arrays[if self.random.one_in(3) { 1 - which } else { which }];
                region.copy_from(&array.region(from, extent).unwrap()).unwrap();
                model.rows(from, extent).into_iter().flat_map(|row| model.bytes[row].to_vec()).collect()
            }
            3 => {
                let outside = Outside::new(rows[0].len(), rows.len(), &mut self.random);
                outside.exchange(self.device, &region, true, &mut self.random);
                (0..rows.len()).flat_map(|row| outside.bytes[outside.row(row)].to_vec()).collect()
            }
            _ => {
                let mut outside = Outside::new(rows[0].len(), rows.len(), &mut self.random);
                let found = outside.exchange(self.device, &region, false, &mut self.random);
                let model = &self.arrays[which].1;
                for (index, row) in rows.into_iter().enumerate() {
                    let place = outside.row(index);
                    outside.bytes[place].copy_from_slice(&model.bytes[row]);
                }
                return assert_same(&found, &outside.bytes, format_args!("seed {seed}, {extent:?} of {model}"));
            }
        };
        for (row, bytes) in rows.iter().zip(packed.chunks(rows[0].len())) {
            self.arrays[which].1.bytes[row.clone()].copy_from_slice(bytes);
        }
    }
}

fn fill(array: &Array, value: &[u8]) {
    fn of<const N: usize>(array: &Array, value: &[u8]) {
        array.fill::<[u8; N]>(value.try_into().unwrap()).unwrap();
    }
    let sizes = [1, 2, 3, 4, 6, 8, 12, 16];
    let fills = [of::<1>, of::<2>, of::<3>, of::<4>, of::<6>, of::<8>, of::<12>, of::<16>];
    fills[sizes.binary_search(&value.len()).unwrap()](array, value);
}

/// Rows with random gaps, amid bytes that no transfer may change.
struct Outside {
    bytes: Vec<u8>,
    span: std::ops::Range<usize>,
    row_bytes: usize,
    pitch: usize,
}

impl Outside {
    fn new(row_bytes: usize, rows: usize, random: &mut Random) -> Self {
        let pitches = [row_bytes, row_bytes, row_bytes + 1 + random.below(9), row_bytes.next_multiple_of(256)];
        let (pitch, start) = (random.pick(&pitches), random.pick(&[0, 0, 1, 2, 4, 7, 16, 256, 260]));
        let end = start + pitch * rows - random.pick(&[0, pitch - row_bytes]);
        let after = random.below(8);
        Self { bytes: random.bytes(end + after), span: start..end, row_bytes, pitch }
    }

    fn row(&self, index: usize) -> std::ops::Range<usize> {
        let start = self.span.start + index * self.pitch;
        start..start + self.row_bytes
    }

    /// Transfers by way of ordinary memory, pinned memory or a buffer, and returns what that then holds.
    fn exchange(&self, device: &Device, array: &Array, writes: bool, random: &mut Random) -> Vec<u8> {
        let pitch = if self.pitch == self.row_bytes && random.one_in(2) { 0 } else { self.pitch as u64 };
        let is_async = random.one_in(3);
        let on_host = |memory: &mut [u8]| {
            memory.copy_from_slice(&self.bytes);
            let rows = &mut memory[self.span.clone()];
            match (writes, is_async) {
                (true, false) => array.write(rows, pitch),
                (false, false) => array.read(rows, pitch),
                // SAFETY: the rows are left alone until the wait is over.
                (true, true) => unsafe { array.write_async(rows, pitch) }.unwrap().wait(None),
                // SAFETY: as above.
                (false, true) => unsafe { array.read_async(rows, pitch) }.unwrap().wait(None),
            }
            .unwrap();
            memory.to_vec()
        };
        match random.below(3) {
            0 => on_host(&mut vec![0; self.bytes.len()]),
            1 => on_host(&mut Pinned::<u8>::zeroed(self.bytes.len()).unwrap()),
            _ => {
                let buffer = Buffer::from_slice(device, &self.bytes).unwrap();
                let rows = buffer.slice(self.span.start as u64..self.span.end as u64).unwrap();
                if writes { array.copy_from_buffer(&rows, pitch) } else { array.copy_to_buffer(&rows, pitch) }.unwrap();
                buffer.to_vec().unwrap()
            }
        }
    }
}
