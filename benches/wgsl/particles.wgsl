struct Particle {
    position: vec3f,
    mass: f32,
    velocity: vec3f,
    age: f32,
}

@group(0) @binding(0) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(1) var<uniform> dt: f32;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&particles) {
        return;
    }
    var p = particles[id.x];
    p.position += p.velocity * dt;
    p.age += dt;
    particles[id.x] = p;
}
