// Größe: an embedded file may hold any UTF-8.
#include <emc/math.wgsl>
#include "parts/particle.wgsl"

var<storage> particle: Particle;
var<storage, read_write> result: f32;

@compute @workgroup_size(1)
fn main() {
    result = select(GAIN * particle.mass * particle.velocity.y, 0.0, isnan(particle.mass));
}
