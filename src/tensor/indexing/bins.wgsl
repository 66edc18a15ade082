// Adds each element's contribution to its bin, or keeps the largest. A bin has LIMBS separate integers, each of WORDS
// words with the low one first, so the result does not depend on the order. Every device has the 32-bit atomics used.
//
// With IS_PRIVATE a workgroup first fills bins of its own. It holds several copies of a few bins, so that neighbouring
// invocations do not collide. Otherwise neighbours take the limbs of one element, and share one trip to memory.

struct Sizes {
    elements: u32,
    elements_per_group: u32,
    bins: u32,
    // A power of two.
    copies: u32,
}

var<uniform> sizes: Sizes;
var<storage, read_write> totals: array<atomic<u32>>;
var<workgroup> own: array<atomic<u32>, PRIVATE_WORDS>;

// Gives the carry. Most bins soon hold their maximum, and looking is cheaper than an atomic write.
fn update_word(is_own: bool, at: u32, word: u32) -> u32 {
    var before = 0u;
    if word != 0u {
        if IS_SUM {
            if is_own {
                before = atomicAdd(&own[at], word);
            } else {
                before = atomicAdd(&totals[at], word);
            }
        } else if is_own {
            if word > atomicLoad(&own[at]) {
                atomicMax(&own[at], word);
            }
        } else if word > atomicLoad(&totals[at]) {
            atomicMax(&totals[at], word);
        }
    }
    return u32(before + word < word);
}

// The limb's words lie `step` apart.
fn update(is_own: bool, at: u32, step: u32, words: vec2u) {
    let carry = update_word(is_own, at, words.x);
    if WORDS > 1u {
        update_word(is_own, at + step, words.y + carry);
    }
}

fn combined(a: vec2u, b: vec2u) -> vec2u {
    return select(max(a, b), a + b + vec2u(0u, u32(a.x + b.x < a.x)), IS_SUM);
}

fn fill_totals(first: u32, count: u32, lane: u32) {
    for (var i = lane / LIMBS; i < count; i += INVOCATIONS / LIMBS) {
        let bin = u32(emc_value0(first + i));
        let value = emc_value1(first + i);
        if bin < sizes.bins {
            let limb = lane % LIMBS;
            update(false, (bin * LIMBS + limb) * WORDS, 1u, contribution(value, first + i, bin, limb));
        }
    }
}

fn fill_own(first: u32, count: u32, lane: u32) {
    let limbs = sizes.bins * LIMBS;
    let step = limbs * sizes.copies;
    let last_copy = sizes.copies - 1u;
    for (var at = lane; at < WORDS * step; at += INVOCATIONS) {
        atomicStore(&own[at], 0u);
    }
    workgroupBarrier();
    for (var i = lane; i < count; i += INVOCATIONS) {
        let bin = u32(emc_value0(first + i));
        let value = emc_value1(first + i);
        if bin < sizes.bins {
            let at = bin * LIMBS * sizes.copies + (lane & last_copy);
            update(true, at, step, contribution(value, first + i, bin, 0u));
            if LIMBS > 1u {
                update(true, at + sizes.copies, step, contribution(value, first + i, bin, 1u));
            }
        }
    }
    workgroupBarrier();
    for (var limb = lane; limb < limbs; limb += INVOCATIONS) {
        var words = vec2u();
        for (var copy = 0u; copy <= last_copy; copy++) {
            // Neighbours start at different copies, which lie in different banks.
            let at = limb * sizes.copies + ((copy + lane) & last_copy);
            words = combined(words, vec2u(atomicLoad(&own[at]), atomicLoad(&own[at + (WORDS - 1u) * step])));
        }
        update(false, limb * WORDS, 1u, words);
    }
}

@compute @workgroup_size(INVOCATIONS)
fn bins(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let first = group.x * sizes.elements_per_group;
    fill(first, select(0u, min(sizes.elements_per_group, sizes.elements - first), is_needed()), lane);
}
