//! Loops that are left from inside a switch, which is what an optimiser makes of a `return` there.

use crate::all_forms;
use crate::common::each_device;
use crate::operations::{Case, compare, source};

const FUNCTIONS: &str = "
    int found(int a) {
        for (int k = a & 3; k < 3; k++) { switch (k) { case 2: return 2; } }
        return -1;
    }
    int guarded(int a, int b) {
        for (int k = a & 7; k < 6; k++) { switch (k) { case 4: break; default: if (k == (b & 7)) return 10 * k; } }
        return -1;
    }
    int skipping(int a, int b) {
        int s = 0;
        for (int k = a & 3; k < 4; k++) {
            switch (k) {
                case 0: s += 2; break;
                case 1: if ((b & 3) == 0) continue; switch (b & 3) { case 1: return s + 50; default: s += 7; } break;
                default: if (s == 102) return s + k;
            }
            s += 100;
        }
        return -s;
    }
    int nested(int a, int b) {
        for (int k = a & 3; k < 3; k++) {
            switch (k) {
                case 0: break;
                default: for (int j = b & 3; j < 3; j++) { switch (j + k) { case 3: return 10 * k + j; } }
            }
        }
        return -1;
    }";

fn skipping(a: i32, b: i32) -> i32 {
    let mut sum = 0;
    for k in a & 3..4 {
        match (k, b & 3) {
            (0, _) => sum += 2,
            (1, 0) => continue,
            (1, 1) => return sum + 50,
            (1, _) => sum += 7,
            _ if sum == 102 => return sum + k,
            _ => {}
        }
        sum += 100;
    }
    -sum
}

#[test]
fn values_leave_a_loop_from_inside_a_switch() {
    let cases: [Case; 4] = [
        ("found(a)", |a, _| if a & 3 < 3 { 2 } else { -1 }),
        ("guarded(a, b)", |a, b| (a & 7..6).find(|&k| k != 4 && k == b & 7).map_or(-1, |k| 10 * k)),
        ("skipping(a, b)", skipping),
        ("nested(a, b)", |a, b| ((a & 3).max(1)..3).find(|k| 3 - k >= b & 3).map_or(-1, |k| 10 * k + 3 - k)),
    ];
    let modules = all_forms(&source(FUNCTIONS, &cases));
    each_device(|device| modules.iter().for_each(|module| compare(device, module, &cases)));
}

#[test]
fn the_entry_point_returns_from_a_switch_in_a_loop() {
    let cases: [Case; 1] = [("main", |a, _| if a & 3 < 3 { 2 } else { -1 })];
    let modules = all_forms(
        "layout(binding = 0) readonly buffer Pairs { int pairs[]; };
        layout(binding = 1) writeonly buffer Results { int results[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            for (int k = pairs[2 * i] & 3; k < 3; k++) { switch (k) { case 2: results[i] = 2; return; } }
            results[i] = -1;
        }",
    );
    each_device(|device| modules.iter().for_each(|module| compare(device, module, &cases)));
}
