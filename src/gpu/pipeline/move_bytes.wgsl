// Moves bytes as copy commands cannot: at any alignment, and in rows with gaps between them.

struct Move {
    source_start: u32,
    // Zero repeats one row.
    source_pitch: u32,
    start: u32,
    end: u32,
    pitch: u32,
    row_bytes: u32,
}

@group(0) @binding(0) var<uniform> shape: Move;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read_write> words: array<u32>;

// Where in the source a byte of the target comes from, and how many of its row remain from there.
fn origin(at: u32) -> vec2u {
    let column = (at - shape.start) % shape.pitch;
    let is_inside = at >= shape.start && at < shape.end && column < shape.row_bytes;
    let left = select(0u, min(shape.row_bytes - column, shape.end - at), is_inside);
    return vec2u(shape.source_start + (at - shape.start) / shape.pitch * shape.source_pitch + column, left);
}

fn with_byte(word: u32, at: u32) -> u32 {
    let place = origin(at);
    if place.y == 0u {
        return word;
    }
    return insertBits(word, source[place.x / 4u] >> (place.x % 4u * 8u), at % 4u * 8u, 8u);
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = id.x * 4u;
    let place = origin(at);
    if place.y >= 4u && place.x % 4u == 0u {
        words[id.x] = source[place.x / 4u];
    } else if at < shape.end && at + 4u > shape.start {
        words[id.x] = with_byte(with_byte(with_byte(with_byte(words[id.x], at), at + 1u), at + 2u), at + 3u);
    }
}
