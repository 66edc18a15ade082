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

struct Element {
    index: u32,
    bin: u32,
    value: emc_Value1,
}

// One past the end has no bin.
fn load(first: u32, count: u32, i: u32) -> Element {
    let index = first + min(i, count - 1u);
    return Element(index, select(~0u, u32(emc_value0(index)), i < count), emc_value1(index));
}

fn add(element: Element, lane: u32) {
    let bin = element.bin;
    if bin >= sizes.bins {
        return;
    }
    if IS_PRIVATE {
        let at = bin * LIMBS * sizes.copies + (lane & (sizes.copies - 1u));
        let step = sizes.bins * LIMBS * sizes.copies;
        update(true, at, step, contribution(element.value, element.index, bin, 0u));
        if LIMBS > 1u {
            update(true, at + sizes.copies, step, contribution(element.value, element.index, bin, 1u));
        }
    } else {
        let limb = lane % LIMBS;
        update(false, (bin * LIMBS + limb) * WORDS, 1u, contribution(element.value, element.index, bin, limb));
    }
}

fn add_own_to_totals(lane: u32) {
    let limbs = sizes.bins * LIMBS;
    for (var limb = lane; limb < limbs; limb += INVOCATIONS) {
        var words = vec2u();
        for (var copy = 0u; copy < sizes.copies; copy++) {
            // Neighbours start at different copies, which lie in different banks.
            let at = limb * sizes.copies + ((copy + lane) & (sizes.copies - 1u));
            let high = at + (WORDS - 1u) * limbs * sizes.copies;
            words = combined(words, vec2u(atomicLoad(&own[at]), atomicLoad(&own[high])));
        }
        update(false, limb * WORDS, 1u, words);
    }
}

@compute @workgroup_size(INVOCATIONS)
fn bins(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    if IS_PRIVATE {
        for (var at = lane; at < WORDS * LIMBS * sizes.bins * sizes.copies; at += INVOCATIONS) {
            atomicStore(&own[at], 0u);
        }
        workgroupBarrier();
    }
    const LANES_PER_ELEMENT = select(LIMBS, 1u, IS_PRIVATE);
    const STEP = INVOCATIONS / LANES_PER_ELEMENT;
    let first = group.x * sizes.elements_per_group;
    let count = select(0u, min(sizes.elements_per_group, sizes.elements - first), is_needed());
    for (var i = lane / LANES_PER_ELEMENT; i < count; i += select(STEP, 4u * STEP, IS_UNROLLED)) {
        let a = load(first, count, i);
        // No load can move above an atomic, so several are written first to keep them in flight together.
        if IS_UNROLLED {
            let b = load(first, count, i + STEP);
            let c = load(first, count, i + 2u * STEP);
            let d = load(first, count, i + 3u * STEP);
            add(b, lane);
            add(c, lane);
            add(d, lane);
        }
        add(a, lane);
    }
    if IS_PRIVATE {
        workgroupBarrier();
        add_own_to_totals(lane);
    }
}
