//! Where the failure of work that had already returned goes: to its data, and once to a wait.

use emcompute::{
    Arg, Array, ArrayShape, Buffer, Channel, Device, Format, Grid, Kernel, Result, Sequence, Source, Status,
};

use crate::common::{Random, assert_refused, each_own_device, seeds};
use crate::failures::{impossible_grid, increment, on_own_devices};
use crate::source;

const INPUT: &str = "@group(0) @binding(1) var<storage> y: array<u32>;";

fn fail(x: &Buffer) {
    increment(x.device()).launch(impossible_grid(x.device()), &[Arg::buffer("x", x)]).unwrap();
}

fn zeros(device: &Device) -> Buffer {
    Buffer::zeroed(device, 8).unwrap()
}

#[track_caller]
fn assert_invalid<T>(outcome: Result<T>) {
    assert_refused(outcome, Status::KernelFault, &["not valid until all of it is written again", "indirect"]);
}

#[test]
fn every_read_fails_until_the_whole_buffer_is_written_again() {
    let reads: [fn(&Buffer) -> Result<()>; 4] = [
        |x| x.read(&mut [0_u32; 2]),
        |x| x.slice(4..)?.duplicate()?.read(&mut [0_u32]),
        // SAFETY: the array outlives the wait, which is in the same expression.
        |x| unsafe { x.read_async(&mut [0_u8; 8]) }?.wait(None),
        |x| {
            let kernel = Kernel::new(x.device(), &source(INPUT, "x[0] = y[0];"))?;
            kernel.launch(1, &[Arg::buffer("y", x), Arg::output("x", &mut [0_u32])])
        },
    ];
    let overwrites: [fn(&Buffer) -> Result<()>; 3] =
        [|x| x.write(&[5_u32; 2]), |x| x.fill(&5_u32), |x| x.copy_from(&Buffer::from_slice(x.device(), &[5_u32; 2])?)];
    on_own_devices(|device| {
        let (x, unrelated) = (zeros(device), zeros(device));
        for (overwrite, later_launches) in overwrites.into_iter().zip([0, 1, 600]) {
            fail(&x);
            (0..later_launches).for_each(|_| increment(device).launch(1, &[Arg::buffer("x", &x)]).unwrap());
            overwrite(&unrelated).unwrap();
            x.slice(..4).unwrap().fill(&1_u32).unwrap();
            for read in reads {
                read(&unrelated).unwrap();
                assert_invalid(read(&x));
            }
            assert_refused(device.wait(), Status::KernelFault, &["indirect"]);
            device.wait().unwrap();
            assert_invalid(x.to_vec::<u32>());
            overwrite(&x).unwrap();
            assert_eq!(x.to_vec::<u32>().unwrap(), [5; 2]);
        }
    });
}

#[test]
fn a_large_write_ends_a_failure_that_is_not_known_yet() {
    on_own_devices(|device| {
        let (x, earlier) = (Buffer::zeroed(device, 8000).unwrap(), Buffer::zeroed(device, 8000).unwrap());
        fail(&x);
        earlier.copy_from(&x).unwrap();
        x.write(&[3_u32; 2000]).unwrap();
        assert_eq!(x.to_vec::<u32>().unwrap(), [3; 2000]);
        assert_invalid(earlier.to_vec::<u32>());
    });
}

#[test]
fn arrays_carry_failures_too() {
    on_own_devices(|device| {
        let image = Array::new(device, ArrayShape::Image, [2, 1, 1], Format::new(Channel::U32, 1)).unwrap();
        let (x, loaded) = (zeros(device), zeros(device));
        fail(&x);
        image.copy_from_buffer(&x, 0).unwrap();
        let text =
            source("@group(0) @binding(1) var image: texture_2d<u32>;", "x[0] = textureLoad(image, vec2(0), 0).x;");
        Kernel::new(device, &text)
            .unwrap()
            .launch(1, &[Arg::array("image", &image), Arg::buffer("x", &loaded)])
            .unwrap();
        image.region([0; 3], [1; 3]).unwrap().fill(&1_u32).unwrap();
        assert_invalid(image.read(&mut [0_u32; 2], 0));
        assert_invalid(loaded.to_vec::<u32>());
        image.fill(&4_u32).unwrap();
        image.copy_to_buffer(&x, 0).unwrap();
        assert_eq!(x.to_vec::<u32>().unwrap(), [4; 2]);
    });
}

#[test]
fn an_event_gives_its_own_failure_whoever_waited_first_and_no_other() {
    on_own_devices(|device| {
        let (kernel, x, other, mut host) = (increment(device), zeros(device), zeros(device), [0_u32]);
        let launch = |grid: Grid, arg| {
            // SAFETY: `host` outlives the wait on the device.
            unsafe { kernel.launch_async(grid, &[arg]) }.unwrap()
        };
        let on_buffer = launch(impossible_grid(device), Arg::buffer("x", &x));
        let on_host = launch(impossible_grid(device), Arg::in_out("x", &mut host));
        let derived = launch(1.into(), Arg::buffer("x", &x));
        launch(1.into(), Arg::buffer("x", &other)).wait(None).unwrap();
        assert_refused(device.event().unwrap().wait(None), Status::KernelFault, &["indirect"]);
        device.wait().unwrap();
        for event in [on_buffer, on_host, derived] {
            assert_refused(event.poll(), Status::KernelFault, &["indirect"]);
        }
    });
}

#[test]
fn a_checked_fault_is_given_once_by_what_it_wrote_or_by_a_wait() {
    on_own_devices(|device| {
        let text = source("", "x[0] += 1u; x[100] = 0u;");
        let faulty = Kernel::new(device, Source { checked: true, ..Source::new(&text) }).unwrap();
        let (x, other) = (zeros(device), zeros(device));
        (0..10).for_each(|_| faulty.launch(1, &[Arg::buffer("x", &x)]).unwrap());
        other.to_vec::<u32>().unwrap();
        assert_refused(x.duplicate().unwrap().to_vec::<u32>(), Status::KernelFault, &["index 100"]);
        device.wait().unwrap();
        assert_eq!(x.to_vec::<u32>().unwrap(), [10, 0]);
        faulty.launch(1, &[Arg::buffer("x", &x)]).unwrap();
        assert_refused(device.wait(), Status::KernelFault, &["index 100"]);
        assert_eq!(x.to_vec::<u32>().unwrap(), [11, 0]);
    });
}

#[test]
fn a_lack_of_memory_in_the_background_stays_with_its_buffer() {
    each_own_device(
        |options| options.memory_budget = Some(4 << 20),
        |device| {
            let kernel = Kernel::new(device, &source(INPUT, "x[0] = y[y[0]];")).unwrap();
            let (x, large, mut out) = (zeros(device), vec![5_u32; 2 << 20], [9_u32]);
            // SAFETY: the next launch waits for this one, and `large` outlives that.
            unsafe { kernel.launch_async(1, &[Arg::input("y", &large), Arg::buffer("x", &x)]) }.unwrap();
            for _ in 0..2 {
                let outcome = kernel.launch(1, &[Arg::buffer("y", &x), Arg::in_out("x", &mut out)]);
                assert_refused(outcome, Status::OutOfMemory, &["not valid", "budget"]);
            }
            assert_eq!(out, [9]);
        },
    );
}

/// The model keeps a value for each buffer, or `None` once it is spoiled.
#[test]
fn random_programs_spoil_exactly_what_depends_on_a_failure() {
    on_own_devices(|device| {
        let add = Kernel::new(device, &source(INPUT, "x[id.x] += y[id.x];")).unwrap();
        for seed in seeds(6) {
            let (mut random, buffers, mut model) = (Random(seed), [(); 6].map(|()| zeros(device)), [Some(0_u32); 6]);
            for step in 0..150 {
                let to = random.below(6);
                let from = (to + 1 + random.below(5)) % 6;
                let args = [Arg::buffer("x", &buffers[to]), Arg::buffer("y", &buffers[from])];
                let sum = model[to].zip(model[from]).map(|(to, from)| to.wrapping_add(from));
                model[to] = match random.below(12) {
                    0 => add.launch(impossible_grid(device), &args).map(|()| None),
                    1..=3 => buffers[to].fill::<u32>(&step).map(|()| Some(step)),
                    4..=5 => buffers[to].copy_from(&buffers[from]).map(|()| model[from]),
                    6..=7 => add.launch(2, &args).map(|()| sum),
                    8 => {
                        let mut sequence = Sequence::new(device);
                        sequence.add_launch(&add, 2, &args).and_then(|_| sequence.run(1)).map(|()| sum)
                    }
                    9 => {
                        static LARGE: [u8; 8000] = [0; 8000];
                        let target = Buffer::zeroed(device, 8000).unwrap();
                        // SAFETY: the data is static. This sends the next calls through the background thread.
                        unsafe { target.write_async(&LARGE) }.map(|_| model[to])
                    }
                    _ => {
                        let found = buffers[to].to_vec::<u32>().ok();
                        assert_eq!(found, model[to].map(|value| vec![value; 2]), "seed {seed}, step {step}");
                        continue;
                    }
                }
                .unwrap();
            }
        }
    });
}
