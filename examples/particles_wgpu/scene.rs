//! Particles that circle a star. emcompute moves them, and wgpu draws them.

use std::borrow::Cow;
use std::error::Error;

use emcompute::{Arg, Buffer, Device, Kernel, Source, wgpu};

pub const COUNT: u32 = 20_000;
pub const SIDE: u32 = 512;
const STEPS: u32 = 200;
/// A position and a velocity.
const PARTICLE_BYTES: u64 = 16;

const SIMULATION: &str = "
    struct Particle { position: vec2f, velocity: vec2f }
    var<storage, read_write> particles: array<Particle>;

    // They start on two spokes, each in a circular orbit. The inner ones get ahead, which winds the spokes up.
    @compute @workgroup_size(64) fn start(@builtin(global_invocation_id) id: vec3u) {
        let radius = mix(0.2, 0.9, f32(id.x) / f32(arrayLength(&particles)));
        let angle = f32(id.x % 2u) * 3.14159 + fract(f32(id.x) * 0.618034) * 0.6;
        let outward = vec2f(cos(angle), sin(angle));
        particles[id.x] = Particle(radius * outward, inverseSqrt(radius) * vec2f(-outward.y, outward.x));
    }

    @compute @workgroup_size(64) fn step(@builtin(global_invocation_id) id: vec3u) {
        let own = &particles[id.x];
        own.velocity -= 0.004 * own.position / pow(length(own.position), 3.0);
        own.position += 0.004 * own.velocity;
    }";

const DRAWING: &str = "
    @vertex fn place(@location(0) position: vec2f) -> @builtin(position) vec4f { return vec4f(position, 0.0, 1.0); }
    @fragment fn colour() -> @location(0) vec4f { return vec4f(1.0, 0.8, 0.4, 1.0); }";

pub fn simulate(device: &Device) -> emcompute::Result<Buffer> {
    let particles = Buffer::zeroed(device, u64::from(COUNT) * PARTICLE_BYTES)?;
    for (entry_point, times) in [("start", 1), ("step", STEPS)] {
        let kernel = Kernel::new(device, Source { entry_point: Some(entry_point), ..Source::new(SIMULATION) })?;
        (0..times).try_for_each(|_| kernel.launch(COUNT, &[Arg::buffer("particles", &particles)]))?;
    }
    Ok(particles)
}

/// The picture's RGBA pixels, row by row. The particles never leave the GPU, and nothing waits for the simulation.
pub fn draw(device: &wgpu::Device, queue: &wgpu::Queue, particles: &Buffer) -> Result<Vec<[u8; 4]>, Box<dyn Error>> {
    let (vertices, bytes) = particles.to_wgpu()?;
    let picture = device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: SIDE, height: SIDE, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rgba8Unorm,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
        texture_binding_view_dimension: None,
    });
    let mut encoder = device.create_command_encoder(&Default::default());
    let target = wgpu::RenderPassColorAttachment {
        view: &picture.create_view(&Default::default()),
        depth_slice: None,
        resolve_target: None,
        ops: wgpu::Operations { load: wgpu::LoadOp::Clear(wgpu::Color::BLACK), store: wgpu::StoreOp::Store },
    };
    let mut pass = encoder
        .begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments: &[Some(target)], ..Default::default() });
    pass.set_pipeline(&points_pipeline(device, picture.format())?);
    pass.set_vertex_buffer(0, vertices.slice(bytes));
    pass.draw(0..COUNT, 0..1);
    drop(pass);

    let pixels = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: u64::from(4 * SIDE * SIDE),
        usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ,
        mapped_at_creation: false,
    });
    let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * SIDE), ..Default::default() };
    encoder.copy_texture_to_buffer(
        picture.as_image_copy(),
        wgpu::TexelCopyBufferInfo { buffer: &pixels, layout },
        picture.size(),
    );
    queue.submit([encoder.finish()]);
    pixels.map_async(wgpu::MapMode::Read, .., |_| {});
    device.poll(wgpu::PollType::wait_indefinitely())?;
    Ok(bytemuck::pod_collect_to_vec(&pixels.get_mapped_range(..)?))
}

fn points_pipeline(device: &wgpu::Device, format: wgpu::TextureFormat) -> Result<wgpu::RenderPipeline, Box<dyn Error>> {
    let source = wgpu::ShaderSource::Naga(Cow::Owned(wgpu::naga::front::wgsl::parse_str(DRAWING)?));
    let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let positions = wgpu::VertexBufferLayout {
        array_stride: PARTICLE_BYTES,
        step_mode: wgpu::VertexStepMode::Vertex,
        attributes: &wgpu::vertex_attr_array![0 => Float32x2],
    };
    Ok(device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[Some(positions)],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(format.into())],
        }),
        primitive: wgpu::PrimitiveState { topology: wgpu::PrimitiveTopology::PointList, ..Default::default() },
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    }))
}
