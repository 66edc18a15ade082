// Atomic sums of floats for every device. The word holds the bits of an f32.

/// Adds x to a float in storage, and gives the float as it was.
fn atomic_add(word: ptr<storage, atomic<u32>, read_write>, x: f32) -> f32 {
    var seen = atomicLoad(word);
    loop {
        let attempt = atomicCompareExchangeWeak(word, seen, bitcast<u32>(bitcast<f32>(seen) + x));
        if attempt.exchanged {
            break;
        }
        seen = attempt.old_value;
    }
    return bitcast<f32>(seen);
}

/// Adds x to a float in workgroup memory, and gives the float as it was.
fn atomic_add_workgroup(word: ptr<workgroup, atomic<u32>>, x: f32) -> f32 {
    var seen = atomicLoad(word);
    loop {
        let attempt = atomicCompareExchangeWeak(word, seen, bitcast<u32>(bitcast<f32>(seen) + x));
        if attempt.exchanged {
            break;
        }
        seen = attempt.old_value;
    }
    return bitcast<f32>(seen);
}
