// Writes any range of bytes, which copy commands cannot: byte k of the range becomes byte
// `k % period` of the source.

struct Move {
    source_start: u32,
    period: u32,
    start: u32,
    end: u32,
}

@group(0) @binding(0) var<uniform> job: Move;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read_write> words: array<u32>;

fn with_byte(word: u32, at: u32) -> u32 {
    if at < job.start || at >= job.end {
        return word;
    }
    let origin = job.source_start + (at - job.start) % job.period;
    return insertBits(word, source[origin / 4u] >> (origin % 4u * 8u), at % 4u * 8u, 8u);
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = id.x * 4u;
    if at >= job.start && at + 4u <= job.end {
        let place = (at - job.start) % job.period;
        let origin = job.source_start + place;
        if origin % 4u == 0u && place + 4u <= job.period {
            words[id.x] = source[origin / 4u];
        } else {
            words[id.x] = with_byte(with_byte(with_byte(with_byte(0u, at), at + 1u), at + 2u), at + 3u);
        }
    } else if at < job.end && at + 4u > job.start {
        words[id.x] = with_byte(with_byte(with_byte(with_byte(words[id.x], at), at + 1u), at + 2u), at + 3u);
    }
}
