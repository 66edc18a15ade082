//! Sources that naga itself would accept, and then crash or exhaust memory on.

use emcompute::{Arg, Kernel, Status};

use crate::common::{assert_refused, each_device};

const DATA: &str = "@group(0) @binding(0) var<storage, read_write> x: array<u32>;\n";

fn doubling(levels: u32) -> String {
    let constants: String = (0..levels).rev().map(|n| format!("const a{} = array(a{n}, a{n});\n", n + 1)).collect();
    let indices = "[x[0]]".repeat(levels as usize);
    format!("{DATA}{constants}const a0 = 7u; @compute @workgroup_size(1) fn main() {{ x[0] = a{levels}{indices}; }}")
}

#[test]
fn constants_that_double_are_refused_before_they_are_built() {
    each_device(|device| {
        assert_refused(Kernel::new(device, &doubling(28)), Status::Unsupported, &["`const a", "parts"]);
        let mut x = [1_u32];
        Kernel::new(device, &doubling(3)).unwrap().launch(1, &[Arg::in_out("x", &mut x)]).unwrap();
        assert_eq!(x, [7]);
    });
}

#[test]
fn a_pointer_to_part_of_a_variable_is_refused() {
    let source = format!(
        "{DATA}fn put(p: ptr<function, u32>) {{ *p = 1u; }}
        @compute @workgroup_size(1) fn main() {{ var a: array<u32, 2>; put(&a[x[0]]); x[0] = a[1]; }}"
    );
    each_device(|device| {
        assert_refused(Kernel::new(device, &source), Status::Shader, &["wgsl:3:", "part of a variable"])
    });
}
