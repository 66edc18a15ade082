//! A loop's continuing block sees the values that its body computed.

use emcompute::{Arg, Kernel};

use crate::common::each_device;

/// Each leaves the word given in `x[1]`, where `x[0]` is 3.
const LOOPS: [(&str, u32); 8] = [
    ("loop { let next = i + 1; x[1]++; continuing { i = next; break if next >= x[0]; } }", 3),
    ("loop { let done = i >= x[0]; i++; x[1]++; continuing { break if done; } }", 4),
    (
        "loop { let old = i; i += 2; if old == 2 { continue; } x[1] += 100;
         continuing { x[1] += old; break if old > x[0]; } }",
        206,
    ),
    ("loop { let next = bump(&i); continuing { x[1] += next; break if next >= x[0]; } }", 6),
    ("loop { let old = atomicAdd(&count, 1); continuing { x[1] += old; break if old >= x[0]; } }", 6),
    ("var a = array(1u, 2, 3, 4, 5); loop { let p = &a[i]; i++; continuing { x[1] += *p; break if i >= x[0]; } }", 6),
    ("loop { let v = vec2(i, 7); i++; continuing { if v.x > 0 { x[1] += v.y; } break if i >= x[0]; } }", 14),
    (
        "loop { let n = i; i++; continuing {
         var j = 0u; loop { let k = j; j++; continuing { x[1] += n; break if k == n; } }
         break if i >= x[0]; } }",
        8,
    ),
];

#[test]
fn a_value_of_the_body_is_not_computed_again() {
    each_device(|device| {
        for (body, expected) in LOOPS {
            let source = format!(
                "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
                 var<workgroup> count: atomic<u32>;
                 fn bump(p: ptr<function, u32>) -> u32 {{ *p += 1; return *p; }}
                 @compute @workgroup_size(1) fn main() {{ var i = 0u; {body} }}"
            );
            let mut x = [3u32, 0];
            let outcome = Kernel::new(device, source.as_str()).unwrap().launch(1, &[Arg::in_out("x", &mut x)]);
            outcome.unwrap_or_else(|error| panic!("{body}: {error}"));
            assert_eq!(x[1], expected, "{body}");
        }
    });
}
