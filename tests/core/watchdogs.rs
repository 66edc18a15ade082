//! Work that the system kills is noticed, and submissions stay short enough not to be killed.

use std::time::{Duration, Instant};

use emcompute::{Arg, Array, ArrayShape, Buffer, Channel, Device, Format, Grid, Kernel, Result, Sequence, Status};

use crate::common::{assert_refused, executors};
use crate::failures::{increment, on_own_devices};
use crate::{source, wide_source};

#[test]
fn a_dropped_submission_is_never_taken_for_a_finished_one() {
    type Work = fn(&Device, &mut [u32]) -> Result<()>;
    let on_host: Work = |device, x| increment(device).launch(x.len() as u32, &[Arg::in_out("x", x)]);
    let on_buffer: Work = |device, x| {
        let buffer = Buffer::from_slice(device, x)?;
        increment(device).launch(x.len() as u32, &[Arg::buffer("x", &buffer)])?;
        buffer.read(x)
    };
    let through_texture: Work = |device, x| {
        let image = Array::new(device, ArrayShape::Image, [x.len() as u32, 1, 1], Format::new(Channel::U32, 1))?;
        image.write(x, 0)?;
        let body = "x[id.x] = textureLoad(image, vec2(id.x, 0u), 0).x + 1u;";
        let kernel = Kernel::new(device, &source("@group(0) @binding(1) var image: texture_2d<u32>;", body))?;
        kernel.launch(x.len() as u32, &[Arg::array("image", &image), Arg::output("x", x)])
    };
    // Metal's way of proving that a submission ran is tested on the other backends too.
    let open = |options, is_like_metal| {
        if is_like_metal {
            Device::open_adjusted(options, |_, workarounds| workarounds.counts_passes = true)
        } else {
            Device::open(options)
        }
    };
    let (executors, cases) =
        (executors(), [(on_host, false), (on_buffer, false), (through_texture, false), (through_texture, true)]);
    for (options, (work, is_like_metal)) in executors.iter().flat_map(|options| cases.map(|case| (options, case))) {
        for dropped in 0.. {
            let (device, mut x) = (open(options, is_like_metal).unwrap(), [0; 2000]);
            // Earlier calls leave their results in staging memory, and their command buffers for replay.
            (0..2).for_each(|_| work(&device, &mut x).unwrap());
            let before = device.submission_count();
            device.simulate_dropped_submission(dropped);
            let outcome = work(&device, &mut x);
            if device.submission_count() <= before + dropped {
                assert_eq!((outcome, x), (Ok(()), [3; 2000]));
                break;
            }
            assert_refused(outcome, Status::DeviceLost, &["watchdog"]);
            assert_eq!(x, [2; 2000]);
        }
    }
}

const SLOW: &str =
    "var v = x[0]; for (var i = 0u; i < rounds; i++) { v = v * 3u + (v >> 7u) + id.x; } if v == 1u { x[1] = v; }";

pub fn submissions(device: &Device, work: impl FnOnce()) -> u64 {
    let before = device.submission_count();
    work();
    device.wait().unwrap();
    device.submission_count() - before
}

#[test]
fn long_launches_share_no_long_submission() {
    const LAUNCHES: u64 = 24;
    on_own_devices(|device| {
        let text = format!("@group(0) @binding(1) var<uniform> rounds: u32; {}", wide_source(SLOW));
        let (kernel, x) = (Kernel::new(device, &text).unwrap(), Buffer::zeroed(device, 8).unwrap());
        let sequence = |groups: u32, rounds: u32| {
            let (mut sequence, args) = (Sequence::new(device), [Arg::buffer("x", &x), Arg::value("rounds", &rounds)]);
            sequence.add_launch(&kernel, Grid::Groups([groups, 1, 1]), &args).unwrap();
            sequence
        };
        let takes_long = |&groups: &u32| {
            let start = Instant::now();
            submissions(device, || sequence(groups, 50_000).run(1).unwrap());
            start.elapsed() > Duration::from_millis(25)
        };
        let groups = (0..16).map(|power| 1 << power).find(|groups| (0..3).all(|_| takes_long(groups))).unwrap();
        // The same kernel is quick with a small bound on its loop, which must not be taken for its usual time.
        let quick = submissions(device, || sequence(groups, 0).run(1000).unwrap());
        assert!(quick < 500, "quick launches took {quick} submissions");
        let slow = submissions(device, || sequence(groups, 50_000).run(LAUNCHES).unwrap());
        assert!(slow >= LAUNCHES / 6, "slow launches took {slow} submissions");
    });
}

#[test]
fn the_dispatches_of_a_split_grid_go_apart_until_they_are_measured() {
    on_own_devices(|device| {
        let text = source("", "if id.y == 0u { x[0] = 1u; }").replace("workgroup_size(8)", "workgroup_size(1)");
        let (kernel, x) = (Kernel::new(device, &text).unwrap(), Buffer::zeroed(device, 4).unwrap());
        let launch = || kernel.launch(Grid::Groups([1, 4 * 65_535, 1]), &[Arg::buffer("x", &x)]).unwrap();
        assert!(submissions(device, launch) >= 4);
        assert_eq!(x.to_vec::<u32>().unwrap(), [1]);
    });
}
