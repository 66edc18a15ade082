//! The examples in the page on writing kernels do what it says.

use emcompute::{Arg, Grid, Kernel};

use crate::common::each_device;

#[test]
fn the_examples_run() {
    let blocks = include_str!("../../docs/kernels.md").split("```wgsl").skip(1);
    let examples = Vec::from_iter(blocks.map(|block| block.split("```").next().unwrap()));
    let [sums, histogram, reversal] = examples[..] else { panic!("each example needs a test") };
    each_device(|device| {
        let (mut x, mut totals) = (Vec::from_iter((0..256).map(|n| n as f32)), [0_f32; 2]);
        let arguments = [Arg::input("x", &x[..100]), Arg::in_out("totals", &mut totals), Arg::value("scale", &2_f32)];
        Kernel::new(device, sums).unwrap().launch(100, &arguments).unwrap();
        assert_eq!(totals, [&x[..64], &x[64..100]].map(|part| 2.0 * part.iter().sum::<f32>()));

        let (values, mut bins) = (Vec::from_iter(0..1000_u32), [0_u32; 3]);
        let arguments = [Arg::input("values", &values), Arg::in_out("bins", &mut bins)];
        Kernel::new(device, histogram).unwrap().launch(1000, &arguments).unwrap();
        assert_eq!(bins, [334, 333, 333]);

        Kernel::new(device, reversal).unwrap().launch(Grid::Groups([3, 1, 1]), &[Arg::in_out("x", &mut x)]).unwrap();
        assert_eq!(x, Vec::from_iter((0..256).map(|n| (n ^ 63) as f32)));
    });
}
