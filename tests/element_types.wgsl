// The kernel for element_types.txt. Each test adds `alias Data`, and gives 96 bytes for `data`. It launches no
// threads, as Vulkan's validation layer takes a binding that is never touched for a hazard.

struct Pair { a: f32, b: f32 }
struct Mixed { a: f32, b: u32 }
struct Counts { a: i32, b: u32 }
struct Padded { a: f32, b: vec2f }
struct Wrapper { values: array<u32> }

@group(0) @binding(0) var<storage, read_write> data: Data;

@compute @workgroup_size(1)
fn main() {
    _ = &data;
}
