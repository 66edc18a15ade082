struct Particle {
    mass: f32,
    velocity: vec3f,
}

const GAIN = 2.0;
