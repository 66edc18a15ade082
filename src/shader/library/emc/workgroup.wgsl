// Sums, minima, maxima and scans over a workgroup. `Scalar` stands for f32, f64, i32 and u32.
//
// The compiler sets `local_index`, the length of `slots` and the result of `invocation_count` for the entry point.

var<private> local_index: u32;
var<workgroup> slots_Scalar: array<Scalar, 1>;

fn invocation_count() -> u32 {
    return 1;
}

const SUM = 0;
const MINIMUM = 1;
const MAXIMUM = 2;

// What changes no sum, no minimum and no maximum.
fn identities() -> vec3f {
    return vec3(from_bits(SIGN), infinity(), -infinity());
}

fn identities_f64() -> vec3<f64> {
    return vec3(from_words(0, SIGN), infinity_f64(), -infinity_f64());
}

fn identities_i32() -> vec3i {
    return vec3(0, 0x7fffffff, -0x80000000);
}

fn identities_u32() -> vec3u {
    return vec3(0, 0xffffffff, 0);
}

// Invocations that have returned run this function and the next too, so they count for nothing and leave no gap.
fn all_invocations_clear_Scalar(operation: u32) {
    workgroupBarrier();
    slots_Scalar[local_index] = identities_Scalar()[operation];
}

// Sklansky's scan. No step reads a slot that it writes, so one barrier is enough for each.
fn all_invocations_scan_Scalar(operation: u32) {
    workgroupBarrier();
    for (var width = 1u; width < invocation_count(); width *= 2) {
        if (local_index & width) != 0 {
            let before = slots_Scalar[(local_index & ~(width - 1)) - 1];
            let own = slots_Scalar[local_index];
            let extreme = select(max(before, own), min(before, own), operation == MINIMUM);
            slots_Scalar[local_index] = select(extreme, before + own, operation == SUM);
        }
        workgroupBarrier();
    }
}

fn scan_slots_Scalar(x: Scalar, operation: u32) {
    all_invocations_clear_Scalar(operation);
    slots_Scalar[local_index] = x;
    all_invocations_scan_Scalar(operation);
}

fn reduce_slots_Scalar(x: Scalar, operation: u32) -> Scalar {
    scan_slots_Scalar(x, operation);
    return workgroupUniformLoad(&slots_Scalar[invocation_count() - 1]);
}

/// The sum of x over the workgroup.
fn workgroup_sum_Scalar(x: Scalar) -> Scalar {
    return reduce_slots_Scalar(x, SUM);
}

/// The least x in the workgroup.
fn workgroup_min_Scalar(x: Scalar) -> Scalar {
    return reduce_slots_Scalar(x, MINIMUM);
}

/// The greatest x in the workgroup.
fn workgroup_max_Scalar(x: Scalar) -> Scalar {
    return reduce_slots_Scalar(x, MAXIMUM);
}

/// The sum of x over this invocation and those before it.
fn workgroup_inclusive_sum_Scalar(x: Scalar) -> Scalar {
    scan_slots_Scalar(x, SUM);
    return slots_Scalar[local_index];
}

/// The sum of x over the invocations before this one.
fn workgroup_exclusive_sum_Scalar(x: Scalar) -> Scalar {
    scan_slots_Scalar(x, SUM);
    return select(slots_Scalar[max(local_index, 1) - 1], 0, local_index == 0);
}

/// The least x of this invocation and those before it.
fn workgroup_inclusive_min_Scalar(x: Scalar) -> Scalar {
    scan_slots_Scalar(x, MINIMUM);
    return slots_Scalar[local_index];
}

/// The greatest x of this invocation and those before it.
fn workgroup_inclusive_max_Scalar(x: Scalar) -> Scalar {
    scan_slots_Scalar(x, MAXIMUM);
    return slots_Scalar[local_index];
}
