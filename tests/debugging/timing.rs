//! Timed events, against the host's clock.

use std::time::{Duration, Instant};

use emcompute::{Arg, Buffer, Kernel, Status};

use crate::common::{assert_refused, each_device, executors, open};
use crate::over_x;

/// The clocks may run at slightly different rates.
const TOLERANCE: f64 = 1.05;

#[test]
fn a_pause_between_two_events_lasts_as_long_as_on_the_host() {
    each_device(|device| {
        let outer = Instant::now();
        let start = device.timed_event().unwrap();
        start.wait(None).unwrap();
        let pause = Duration::from_millis(50);
        std::thread::sleep(pause);
        let taken = device.timed_event().unwrap().since(&start).unwrap();
        assert!(taken >= pause.div_f64(TOLERANCE) && taken <= outer.elapsed().mul_f64(TOLERANCE), "{taken:?}");
    });
}

#[test]
fn the_time_between_events_is_that_of_the_work_between_them() {
    let body = "var v = x[i]; for (var k = 0u; k < 30000; k++) { v = v * v + k; } x[i] = v;";
    each_device(|device| {
        let (kernel, buffer) = (Kernel::new(device, &over_x("", body)).unwrap(), Buffer::zeroed(device, 512).unwrap());
        let time = |launches| {
            let (outer, start) = (Instant::now(), device.timed_event().unwrap());
            (0..launches).for_each(|_| kernel.launch(128, &[Arg::buffer("x", &buffer)]).unwrap());
            let taken = device.timed_event().unwrap().since(&start).unwrap();
            assert!(taken <= outer.elapsed().mul_f64(TOLERANCE), "{taken:?}");
            taken
        };
        // The least of several tries, as others share the machine.
        let [little, much] = [1, 16].map(|launches| (0..4).map(|_| time(launches)).min().unwrap());
        assert!(much > little * 3, "{little:?} and {much:?}");
    });
}

#[test]
fn many_events_among_asynchronous_work_stay_in_order() {
    each_device(|device| {
        let (buffer, data) = (Buffer::zeroed(device, 1 << 20).unwrap(), vec![1_u8; 1 << 20]);
        // SAFETY: `data` is never changed, and outlives the wait for the last event.
        unsafe { buffer.write_async(&raw const data[..]) }.unwrap();
        let events: Vec<_> = (0..200).map(|_| device.timed_event().unwrap()).collect();
        let times: Vec<_> = events.iter().map(|event| event.since(&events[0]).unwrap()).collect();
        assert!(times.is_sorted() && times[0].is_zero() && !times[199].is_zero(), "{times:?}");
    });
}

#[test]
fn events_that_do_not_make_a_span_are_refused() {
    let [device, other] = [(); 2].map(|()| open(&executors()[0]));
    let [start, end, foreign] = [&device, &device, &other].map(|device| device.timed_event().unwrap());
    assert_refused(start.since(&end), Status::InvalidArgument, &["after"]);
    assert_refused(foreign.since(&start), Status::InvalidHandle, &["different devices"]);
    assert_refused(device.event().unwrap().since(&start), Status::InvalidArgument, &["timed"]);
}
