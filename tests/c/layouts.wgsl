// Structs that need each kind of padding, for the tests of emcompute-header.
enable f16;

struct Inner { mass: f32, point: vec3f }
struct Mixed {
    float: f32,
    pair: vec2u,
    points: array<vec3f, 2>,
    matrix: mat2x3f,
    Inner: array<array<Inner, 2>, 3>,
    count: atomic<i32>,
}
struct Listing { pair: vec2u, count: u32, items: array<u32> }

// Not every device could bind these.
struct Aligned { tiny: f16, @align(32) halves: vec3<f16>, @size(200) wide: f64 }
struct Outer { first: u32, aligned: Aligned }
struct WideListing { total: f64, count: u32, items: array<u32> }

struct OnlyItems { items: array<u32> }
struct Flagged { flag: bool }

var<storage, read_write> mixed: Mixed;
var<storage, read_write> listing: Listing;

@compute @workgroup_size(1)
fn main() {
    listing.items[1] = u32(mixed.float) + mixed.pair.y + u32(mixed.points[1].z + mixed.matrix[1].y);
    listing.count = u32(modf(mixed.Inner[2][1].point.y).whole) + u32(atomicLoad(&mixed.count));
}
