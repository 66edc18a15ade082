//! Random operations on buffers leave what the same operations leave in plain memory.

use std::ops::Range;

use emcompute::{Arg, Buffer, Device, Event, Kernel, Pinned, Sequence};

use crate::common::{Random, assert_same, each_device, each_own_device, seeds};

const MIX: &str = "
    @group(0) @binding(0) var<storage, read> input: array<u32>;
    @group(0) @binding(1) var<storage, read_write> output: array<u32>;
    @group(0) @binding(2) var<uniform> salt: u32;
    @compute @workgroup_size(16)
    fn own(@builtin(global_invocation_id) id: vec3u) {
        if id.x == ~0u { return; } // This lets the count pass the end.
        output[id.x] = output[id.x] * 3u + input[id.x] + salt;
    }
    @compute @workgroup_size(16)
    fn next(@builtin(global_invocation_id) id: vec3u) {
        if id.x == ~0u { return; }
        output[id.x] = output[id.x] * 3u + input[id.x + 1u] + salt;
    }";

/// `shift` is 0 for `own` and 1 for `next`.
fn mix(input: &[u8], output: &mut [u8], shift: usize, threads: usize, salt: u32) {
    let word = |bytes: &[u8], at: usize| {
        u32::from_ne_bytes(std::array::from_fn(|byte| bytes.get(at * 4 + byte).copied().unwrap_or(0)))
    };
    for (at, bytes) in output.chunks_mut(4).enumerate().take(threads) {
        let mixed = word(bytes, 0).wrapping_mul(3).wrapping_add(word(input, at + shift)).wrapping_add(salt);
        bytes.copy_from_slice(&mixed.to_ne_bytes()[..bytes.len()]);
    }
}

/// Bytes of one of the buffers.
#[derive(Clone, Debug)]
struct Span(usize, Range<usize>);

#[derive(Clone, Debug)]
enum Step {
    Copy { to: Span, from: Span },
    Mix { output: Span, input: Span, shift: usize, threads: usize, salt: u32 },
}

/// Host memory on loan to a call that returned an event, with what it must hold afterwards.
struct Loan {
    event: Event,
    memory: Box<dyn std::ops::DerefMut<Target = [u8]>>,
    expected: Vec<u8>,
}

struct World<'a> {
    device: &'a Device,
    kernels: [Kernel; 2],
    random: Random,
    buffers: Vec<Buffer>,
    model: Vec<Vec<u8>>,
    loans: Vec<Loan>,
}

impl<'a> World<'a> {
    fn new(device: &'a Device, seed: u64) -> Self {
        let kernel = |name| Kernel::new(device, emcompute::Source { entry_point: Some(name), ..MIX.into() }).unwrap();
        let kernels = ["own", "next"].map(kernel);
        let mut world =
            Self { device, kernels, random: Random(seed), buffers: Vec::new(), model: Vec::new(), loans: Vec::new() };
        (0..4).for_each(|_| world.create());
        world
    }

    fn create(&mut self) {
        let most = self.random.pick(&[16, 600, 9000, 9000, 150_000]);
        let len = (1 + self.random.below(most)).next_multiple_of(self.random.pick(&[1, 4]));
        let (buffer, bytes) = match self.random.below(3) {
            0 if !self.buffers.is_empty() => {
                let span = self.span(usize::MAX);
                (self.slice(&span).duplicate(), self.bytes(&span).to_vec())
            }
            1 => (Buffer::zeroed(self.device, len as u64), vec![0; len]),
            _ => {
                let bytes = self.random.bytes(len);
                (Buffer::from_slice(self.device, &bytes), bytes)
            }
        };
        self.buffers.push(buffer.unwrap());
        self.model.push(bytes);
    }

    /// Some bytes, at least one and at most `most`.
    fn span(&mut self, most: usize) -> Span {
        let buffer = self.random.below(self.model.len());
        let (size, alignment) = (self.model[buffer].len(), self.random.pick(&[1, 4, 256, usize::MAX]));
        let start = self.random.below(size) / alignment * alignment;
        let len =
            if self.random.one_in(2) { size } else { self.random.below(size) / alignment.min(4) * alignment.min(4) };
        Span(buffer, start..start + len.min(size - start).min(most).max(1))
    }

    fn slice(&self, Span(buffer, bytes): &Span) -> Buffer {
        self.buffers[*buffer].slice(bytes.start as u64..bytes.end as u64).unwrap()
    }

    fn bytes(&mut self, Span(buffer, bytes): &Span) -> &mut [u8] {
        &mut self.model[*buffer][bytes.clone()]
    }

    fn host_memory(&mut self, len: usize) -> Box<dyn std::ops::DerefMut<Target = [u8]>> {
        let bytes = self.random.bytes(len);
        if self.random.one_in(2) {
            return Box::new(bytes);
        }
        let mut pinned = Pinned::zeroed(len).unwrap();
        pinned.copy_from_slice(&bytes);
        Box::new(pinned)
    }

    fn step(&mut self) -> Step {
        let first = self.span(usize::MAX);
        if self.random.one_in(3) {
            let from = self.span(first.1.len());
            return Step::Copy { to: Span(first.0, first.1.start..first.1.start + from.1.len()), from };
        }
        let input = if self.random.one_in(3) { first.clone() } else { self.span(usize::MAX) };
        // Only `own` can take an input past the binding limit.
        let fits = input.1.len() as u64 + 3 <= self.device.info().limits.storage_binding_bytes;
        let threads = if self.random.one_in(2) { first.1.len().div_ceil(4) } else { self.random.below(first.1.len()) };
        let (shift, salt) = (self.random.below(2), self.random.word());
        let input = if fits || (shift == 0 && (input.0 != first.0 || input.1 == first.1)) {
            input
        } else {
            Span(input.0, input.1.start..input.1.start + 1000)
        };
        Step::Mix { output: first, input, shift, threads, salt }
    }

    fn apply_to_model(&mut self, step: &Step) {
        match *step {
            Step::Copy { ref to, ref from } => {
                let bytes = self.bytes(from).to_vec();
                self.bytes(to).copy_from_slice(&bytes);
            }
            Step::Mix { ref output, ref input, shift, threads, salt } => {
                let input = self.bytes(input).to_vec();
                mix(&input, self.bytes(output), shift, threads, salt);
            }
        }
    }

    /// Runs the step, or adds it to the sequence.
    fn send(&self, step: &Step, sequence: Option<&mut Sequence>) {
        match (step, sequence) {
            (Step::Copy { to, from }, None) => self.slice(to).copy_from(&self.slice(from)),
            (Step::Copy { to, from }, Some(sequence)) => {
                sequence.add_copy(&self.slice(to), &self.slice(from)).map(drop)
            }
            (Step::Mix { output, input, shift, threads, salt }, sequence) => {
                let (kernel, threads) = (&self.kernels[*shift], *threads as u32);
                let (input, output) = (self.slice(input), self.slice(output));
                let args = [Arg::buffer("input", &input), Arg::buffer("output", &output), Arg::value("salt", salt)];
                match sequence {
                    Some(sequence) => sequence.add_launch(kernel, threads, &args).map(drop),
                    None => kernel.launch(threads, &args),
                }
            }
        }
        .unwrap();
    }

    fn run_sequence(&mut self) {
        let mut steps: Vec<Step> = (0..1 + self.random.below(3)).map(|_| self.step()).collect();
        let mut sequence = Sequence::new(self.device);
        steps.iter().for_each(|step| self.send(step, Some(&mut sequence)));
        for _ in 0..2 {
            let times = self.random.pick(&[0, 1, 2, 7]);
            sequence.run(times).unwrap();
            (0..times).flat_map(|_| &steps).for_each(|step| self.apply_to_model(step));
            let position = self.random.below(steps.len());
            if let Step::Mix { salt, .. } = &mut steps[position] {
                *salt = self.random.word();
                sequence.set_parameter(Some(position), &Arg::value("salt", salt)).unwrap();
            }
        }
    }

    fn fill<const N: usize>(&mut self) {
        let Span(buffer, bytes) = self.span(usize::MAX);
        let span = Span(buffer, bytes.start..bytes.start + bytes.len() / N * N);
        let value: [u8; N] = if self.random.one_in(4) { [0; N] } else { self.random.bytes(N).try_into().unwrap() };
        self.slice(&span).fill(&Bytes(value)).unwrap();
        self.bytes(&span).chunks_mut(N).for_each(|element| element.copy_from_slice(&value));
    }

    /// A write, a read, or a launch from or to host memory, blocking or behind an event.
    fn use_host_memory(&mut self) {
        static SALT: u32 = 77;
        let span = self.span(usize::MAX);
        let (buffer, mut memory) = (self.slice(&span), self.host_memory(span.1.len()));
        let (mut expected, threads, blocks) = (memory.to_vec(), span.1.len().div_ceil(4), self.random.one_in(2));
        let kernel = self.kernels[0].clone();
        let launch = |first: Arg<'_>, second: Arg<'_>| {
            let args = [first.element_size(0), second, Arg::value("salt", &SALT)];
            match blocks {
                true => kernel.launch(threads as u32, &args).map(|()| None),
                // SAFETY: the memory goes into a loan, which lasts until the event has finished.
                false => unsafe { kernel.launch_async(threads as u32, &args) }.map(Some),
            }
        };
        let event = match self.random.below(4) {
            0 => {
                self.bytes(&span).copy_from_slice(&memory);
                if blocks {
                    buffer.write(&memory).map(|()| None)
                } else {
                    // SAFETY: as above.
                    unsafe { buffer.write_async(&**memory) }.map(Some)
                }
            }
            1 => {
                expected.copy_from_slice(self.bytes(&span));
                if blocks {
                    buffer.read(&mut memory).map(|()| None)
                } else {
                    // SAFETY: as above.
                    unsafe { buffer.read_async(&mut **memory) }.map(Some)
                }
            }
            2 => {
                mix(&memory, self.bytes(&span), 0, threads, SALT);
                launch(Arg::input("input", &memory), Arg::buffer("output", &buffer))
            }
            _ => {
                mix(self.bytes(&span), &mut expected, 0, threads, SALT);
                launch(Arg::in_out("output", &mut memory), Arg::buffer("input", &buffer))
            }
        };
        match event.unwrap() {
            Some(event) => self.loans.push(Loan { event, memory, expected }),
            None => assert_same(&memory, &expected, format_args!("host memory for {span:?}")),
        }
    }

    /// Waits in one of the ways that cover all work so far.
    fn settle(&mut self) {
        match self.random.below(3) {
            0 => self.device.wait().unwrap(),
            1 => self.device.event().unwrap().wait(None).unwrap(),
            _ => self.loans.iter().for_each(|loan| loan.event.wait(None).unwrap()),
        }
        for Loan { event, memory, expected } in std::mem::take(&mut self.loans) {
            assert_same(&memory, &expected, "host memory behind an event");
            event.wait(None).unwrap();
        }
    }

    fn act(&mut self) {
        match self.random.below(16) {
            0 => {
                let oldest = self.random.below(self.model.len());
                assert_same(&self.buffers.remove(oldest).to_vec().unwrap(), &self.model.remove(oldest), "a buffer");
                self.create();
            }
            1 => {
                drop((self.buffers.remove(0), self.model.remove(0)));
                self.create();
            }
            2 => self.random.pick(&[Self::fill::<1>, Self::fill::<3>, Self::fill::<4>, Self::fill::<4093>])(self),
            3 => self.random.pick(&[Self::fill::<2>, Self::fill::<6>, Self::fill::<12>, Self::fill::<4096>])(self),
            4 => self.run_sequence(),
            5 => self.settle(),
            6..11 => self.use_host_memory(),
            _ => {
                let step = self.step();
                self.send(&step, None);
                self.apply_to_model(&step);
            }
        }
    }
}

impl Drop for World<'_> {
    fn drop(&mut self) {
        // After a failed assertion the device may still be using loans.
        drop(self.device.wait());
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Bytes<const N: usize>([u8; N]);

// SAFETY: it is nothing but bytes.
unsafe impl<const N: usize> bytemuck::NoUninit for Bytes<N> {}

fn play(device: &Device, seed: u64) {
    println!("seed {seed}");
    let mut world = World::new(device, seed);
    (0..100).for_each(|_| world.act());
    world.settle();
    for (buffer, bytes) in world.buffers.iter().zip(&world.model) {
        assert_same(&buffer.to_vec().unwrap(), bytes, "a buffer at the end");
    }
}

#[test]
fn random_operations_match_plain_memory() {
    each_device(|device| seeds(12).for_each(|seed| play(device, seed)));
}

#[test]
fn random_operations_match_on_unified_memory() {
    crate::unified::each_unified_device(|device| seeds(8).for_each(|seed| play(device, seed + 1000)));
}

#[test]
fn random_operations_match_under_small_limits() {
    each_own_device(
        |options| {
            options.limits.storage_binding_bytes = 16 << 10;
            options.config.save_memory = true;
        },
        |device| seeds(8).for_each(|seed| play(device, !seed)),
    );
}

#[test]
fn threads_that_share_a_device_do_not_disturb_each_other() {
    each_device(|device| {
        std::thread::scope(|scope| {
            for thread in 1..=4 {
                scope.spawn(move || seeds(2).for_each(|seed| play(device, thread << 32 | seed)));
            }
            for _ in 0..10 {
                emcompute::trim().unwrap();
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
        });
    });
}
