//! The library on a wgpu device that the application has opened.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use emcompute::tensor::{DType, Op, Order, ReduceOptions, Reduction};
use emcompute::wgpu::{self, BufferUsages as Usage};
use emcompute::{Arg, Buffer, Config, Device, Kernel, Sequence, Status, Tensor};

use crate::common::{Random, assert_refused, assert_same, seeds};
use crate::{DOUBLE, scene};

const SHAREABLE: Usage = Usage::STORAGE.union(Usage::COPY_SRC).union(Usage::COPY_DST);

struct Application {
    adapter: wgpu::Adapter,
    device: wgpu::Device,
    queue: wgpu::Queue,
    ours: Device,
}

impl Application {
    fn new(wanted: wgpu::Features) -> Self {
        let defaults = wgpu::InstanceDescriptor::new_without_display_handle();
        let (backends, flags) = (wgpu::Backends::PRIMARY, wgpu::InstanceFlags::empty());
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor { backends, flags, ..defaults });
        let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
        let wanted = wgpu::DeviceDescriptor { required_features: adapter.features() & wanted, ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&wanted)).unwrap();
        Self { ours: Device::from_wgpu(&adapter, &device, &queue).unwrap(), adapter, device, queue }
    }

    fn buffer(&self, size: u64, usage: Usage) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    }

    fn write(&self, buffer: &wgpu::Buffer, offset: u64, words: &[u32]) {
        self.queue.write_buffer(buffer, offset, bytemuck::cast_slice(words));
    }

    /// By wgpu's calls alone.
    fn read(&self, buffer: &wgpu::Buffer, bytes: std::ops::Range<u64>) -> Vec<u32> {
        let copy = self.buffer(bytes.end - bytes.start, Usage::MAP_READ | Usage::COPY_DST);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, bytes.start, &copy, 0, copy.size());
        self.queue.submit([encoder.finish()]);
        copy.map_async(wgpu::MapMode::Read, .., |_| {});
        self.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        bytemuck::pod_collect_to_vec(&copy.get_mapped_range(..).unwrap())
    }
}

#[test]
fn work_on_either_sides_buffer_takes_its_turn_on_the_queue() {
    const LEN: usize = 1000;
    let app = Application::new(wgpu::Features::empty());
    let (kernel, theirs) = (Kernel::new(&app.ours, DOUBLE).unwrap(), app.buffer(4 * LEN as u64, SHAREABLE));
    let lent = Buffer::zeroed(&app.ours, 4 * LEN as u64 + 256).unwrap().slice(256..).unwrap();
    let pairs = [
        (Buffer::from_wgpu(&app.ours, &theirs).unwrap(), (theirs, 0..4 * LEN as u64)),
        (lent.clone(), lent.to_wgpu().unwrap()),
    ];
    for (ours, (raw, bytes)) in pairs {
        let (args, mut sequence, mut model) = ([Arg::buffer("x", &ours)], Sequence::new(&app.ours), vec![0_u32; LEN]);
        sequence.add_launch(&kernel, LEN, &args).unwrap();
        for mut random in seeds(60).map(Random) {
            let times = match random.below(5) {
                0 => {
                    model = random.words(LEN);
                    app.write(&raw, bytes.start, &model);
                    0
                }
                1 => kernel.launch(LEN, &args).map(|()| 1).unwrap(),
                // SAFETY: the launch has no host memory.
                2 => unsafe { kernel.launch_async(LEN, &args) }.map(|_| 1).unwrap(),
                3 => sequence.run(3).map(|()| 3).unwrap(),
                _ => {
                    model.fill(random.word());
                    ours.fill(&model[0]).map(|()| 0).unwrap()
                }
            };
            model.iter_mut().for_each(|word| *word <<= times);
            let found = if random.one_in(4) { ours.to_vec().unwrap() } else { app.read(&raw, bytes.clone()) };
            assert_same(&found, &model, "the shared words");
        }
    }
}

#[test]
fn no_tensor_puts_off_reading_what_the_application_can_write() {
    let app = Application::new(wgpu::Features::empty());
    let x = Tensor::from_slice(&app.ours, &[64], &[1_u32; 64]).unwrap();
    let plus = |tensor: &Tensor, number: i64| Tensor::apply(Op::Add, &[tensor.into(), number.into()]).unwrap();
    let before = plus(&x, 1);
    let (raw, bytes) = x.to_buffer().unwrap().to_wgpu().unwrap();
    app.write(&raw, bytes.start, &[10; 64]);
    let (after, copy) = (plus(&plus(&x, 1), 1), x.copy().unwrap());
    let total = x.reduce(Reduction::Sum, &ReduceOptions { dtype: Some(DType::U32), ..Default::default() }).unwrap();
    let pairs = Tensor::apply(Op::Multiply, &[(&x.reshape(&[64, 1]).unwrap()).into(), (&x).into()]).unwrap();
    app.write(&raw, bytes.start, &[100; 64]);
    for (tensor, expected) in [(before, 2), (after, 12), (copy, 10), (total, 640), (pairs, 100), (x.clone(), 100)] {
        assert_same(&tensor.to_vec::<u32>().unwrap(), &vec![expected; tensor.size()], format_args!("{tensor:?}"));
    }
    x.assign(&plus(&x, 5)).unwrap();
    assert_eq!(app.read(&raw, bytes), [105; 64]);
}

#[test]
fn shared_memory_outlives_our_buffer_and_is_not_reused() {
    let app = Application::new(wgpu::Features::empty());
    let (raw, bytes) = Buffer::from_slice(&app.ours, &[7_u32; 64]).unwrap().to_wgpu().unwrap();
    Buffer::from_slice(&app.ours, &[9_u32; 64]).unwrap().to_vec::<u32>().unwrap();
    let again = Buffer::from_wgpu(&app.ours, &raw).unwrap();
    drop(again);
    emcompute::trim().unwrap();
    assert_eq!(app.read(&raw, bytes), [7; 64]);
}

#[test]
fn one_wgpu_buffer_is_one_buffer_and_need_not_be_a_uniform() {
    let app = Application::new(wgpu::Features::empty());
    let theirs = app.buffer(32, SHAREABLE);
    app.write(&theirs, 0, &[1, 2, 3, 4, 5, 6, 7, 8]);
    let [first, second] = [(); 2].map(|()| Buffer::from_wgpu(&app.ours, &theirs).unwrap());
    first.slice(4..).unwrap().copy_from(&second.slice(..28).unwrap()).unwrap();
    assert_eq!(app.read(&theirs, 0..32), [1, 1, 2, 3, 4, 5, 6, 7]);
    let text = "var<uniform> given: vec4u; var<storage, read_write> total: u32;
        @compute @workgroup_size(1) fn main() { total = dot(given, vec4u(1u)); }";
    let mut total = [0_u32];
    Kernel::new(&app.ours, text)
        .unwrap()
        .launch(1, &[Arg::buffer("given", &first), Arg::output("total", &mut total)])
        .unwrap();
    assert_eq!(total, [7]);
}

#[test]
fn only_what_the_application_enabled_is_used() {
    let (plain, full) = (Application::new(wgpu::Features::empty()), Application::new(Device::wgpu_features()));
    assert_eq!(plain.ours.info().features, emcompute::Features::default());
    assert_eq!(
        plain.ours.info().limits.workgroup_invocations,
        wgpu::Limits::default().max_compute_invocations_per_workgroup
    );
    assert_refused(Tensor::from_slice(&plain.ours, &[1], &[1.0_f64]), Status::Unsupported, &["64"]);
    assert_eq!(full.ours.info().features.subgroups, full.device.features().contains(wgpu::Features::SUBGROUP));
    for app in [plain, full] {
        let words = Random(3).words(5000);
        let sorted = Tensor::from_slice(&app.ours, &[5000], &words).unwrap().sort(0, Order::Ascending).unwrap();
        let mut expected = words;
        expected.sort_unstable();
        assert_same(&sorted.to_vec::<u32>().unwrap(), &expected, "a sort");
    }
}

#[test]
fn bools_in_workgroup_memory_are_right_or_refused() {
    let text = "var<storage, read_write> x: array<u32>; var<workgroup> is_odd: array<bool, 64>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
            is_odd[i] = x[i] % 2 == 1; workgroupBarrier(); x[i] = u32(is_odd[63 - i]);
        }";
    for features in [wgpu::Features::empty(), Device::wgpu_features()] {
        let app = Application::new(features);
        let kernel = Kernel::new(&app.ours, text);
        if features.is_empty() && app.ours.info().name.contains("NVIDIA") {
            assert_refused(kernel, Status::Unsupported, &["`bool`", "PASSTHROUGH_SHADERS"]);
            continue;
        }
        let mut words = Random(5).words(64);
        let expected = Vec::from_iter(words.iter().rev().map(|word| word % 2));
        kernel.unwrap().launch(64, &[Arg::in_out("x", &mut words)]).unwrap();
        assert_same(&words, &expected, "the reversed flags");
    }
}

#[test]
fn the_applications_callbacks_stay_its_own() {
    let app = Application::new(wgpu::Features::empty());
    let (errors, losses) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let (seen, lost) = (Arc::clone(&errors), Arc::clone(&losses));
    app.device.on_uncaptured_error(Arc::new(move |_| _ = seen.fetch_add(1, SeqCst)));
    app.device.set_device_lost_callback(move |_, _| _ = lost.fetch_add(1, SeqCst));
    let ours = Device::from_wgpu(&app.adapter, &app.device, &app.queue).unwrap();

    let foreign = Application::new(wgpu::Features::empty()).buffer(16, SHAREABLE);
    assert_refused(Buffer::from_wgpu(&ours, &foreign), Status::InvalidHandle, &["another device"]);
    assert_eq!(errors.load(SeqCst), 0);
    app.buffer(16, Usage::empty());
    assert_eq!(errors.load(SeqCst), 1);

    let buffer = Buffer::from_slice(&ours, &[1_u32]).unwrap();
    app.device.destroy();
    drop(app.device.poll(wgpu::PollType::wait_indefinitely()));
    assert_eq!(losses.load(SeqCst), 1);
    assert_refused(buffer.to_vec::<u32>(), Status::DeviceLost, &["application"]);
}

#[test]
fn a_buffer_or_a_device_that_cannot_be_shared_is_refused() {
    let app = Application::new(wgpu::Features::empty());
    assert_refused(
        Buffer::from_wgpu(&app.ours, &app.buffer(16, Usage::STORAGE)),
        Status::InvalidArgument,
        &["COPY_SRC"],
    );
    assert_refused(Buffer::from_wgpu(&app.ours, &app.buffer(6, SHAREABLE)), Status::InvalidArgument, &["6 bytes"]);
    assert_refused(app.ours.cuda_ordinal(), Status::Unsupported, &["NVIDIA", "opened itself"]);
    let own = Device::shared(Config::default()).unwrap();
    assert_refused(Buffer::from_wgpu(&own, &app.buffer(16, SHAREABLE)), Status::Unsupported, &["from_wgpu"]);
    assert_refused(Buffer::zeroed(&own, 4).unwrap().to_wgpu(), Status::Unsupported, &["from_wgpu"]);
}

#[test]
fn the_example_draws_each_particle_where_it_is() {
    let app = Application::new(Device::wgpu_features());
    let particles = scene::simulate(&app.ours).unwrap();
    let pixels = scene::draw(&app.device, &app.queue, &particles).unwrap();
    let (states, side) = (particles.to_vec::<[f32; 4]>().unwrap(), scene::SIDE as f32);
    let is_lit = |&&[x, y, ..]: &&[f32; 4]| {
        // A driver may round a point to a sixteenth of a pixel, so one near an edge may light either side.
        let [columns, rows] = [x, -y]
            .map(|place| [-0.0625, 0.0625].map(|shift| ((place + 1.0) / 2.0 * side + shift).min(side - 1.0) as usize));
        rows.iter().any(|row| columns.iter().any(|column| pixels[row * scene::SIDE as usize + column][0] == 255))
    };
    assert!(states.iter().filter(is_lit).count() > scene::COUNT as usize * 98 / 100);
    let lit = pixels.iter().filter(|pixel| pixel[0] > 0).count();
    assert!((scene::COUNT as usize / 2..=scene::COUNT as usize).contains(&lit), "{lit} pixels");
}

#[test]
fn work_from_a_wgpu_callback_is_refused_and_does_not_hang() {
    let (app, (sender, outcome)) = (Application::new(wgpu::Features::empty()), std::sync::mpsc::channel());
    let buffer = Buffer::from_wgpu(&app.ours, &app.buffer(16, SHAREABLE)).unwrap();
    let inner = buffer.clone();
    app.queue.on_submitted_work_done(move || sender.send(inner.fill(&1_u32)).unwrap());
    buffer.fill(&2_u32).unwrap();
    assert_eq!(buffer.to_vec::<u32>().unwrap(), [2; 4]);
    assert_refused(outcome.recv().unwrap(), Status::InvalidArgument, &["wgpu callback"]);
}
