//! A wgpu application that simulates with emcompute, and draws from the same buffer into `particles.ppm`.

mod scene;

use emcompute::{Device, wgpu};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let adapter = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    let required_features = adapter.features() & Device::wgpu_features();
    let wanted = wgpu::DeviceDescriptor { required_features, ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&wanted))?;

    let particles = scene::simulate(&Device::from_wgpu(&adapter, &device, &queue)?)?;
    let pixels = scene::draw(&device, &queue, &particles)?;

    let mut file = format!("P6 {0} {0} 255\n", scene::SIDE).into_bytes();
    file.extend(pixels.iter().flat_map(|pixel| &pixel[..3]));
    std::fs::write("particles.ppm", file)?;
    println!("drew {} particles on {} into particles.ppm", scene::COUNT, adapter.get_info().name);
    Ok(())
}
