//! Matrix products beside a reference on the CPU, with the method that the library's log gives for each.

use std::cell::RefCell;

use emcompute::tensor::DType;
use emcompute::{Device, Tensor};

use crate::common::{Random, assert_same};

thread_local!(static METHODS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

struct MethodLog;

impl log::Log for MethodLog {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target().ends_with("::matmul")
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            METHODS.with_borrow_mut(|methods| methods.push(record.args().to_string()));
        }
    }

    fn flush(&self) {}
}

/// The log's line for each product that `work` launches.
pub fn methods_of(work: impl FnOnce()) -> Vec<String> {
    // Only the first test that gets here sets it.
    let _ = log::set_logger(&MethodLog);
    log::set_max_level(log::LevelFilter::Debug);
    METHODS.take();
    work();
    METHODS.take()
}

/// A whole complex number. Sums of small ones are exact in any order.
type Value = [i64; 2];

fn encode(dtype: DType, values: &[Value]) -> Vec<u8> {
    let bytes = |&[real, imaginary]: &Value| match dtype {
        DType::Bool => vec![u8::from(real != 0)],
        DType::F16 => half::f16::from_f64(real as f64).to_le_bytes().into(),
        DType::F32 | DType::C64 => [real as f32, imaginary as f32].map(f32::to_le_bytes).concat(),
        DType::F64 | DType::C128 => [real as f64, imaginary as f64].map(f64::to_le_bytes).concat(),
        _ => real.to_le_bytes().into(),
    };
    values.iter().flat_map(|value| bytes(value).into_iter().take(dtype.size())).collect()
}

/// How an operand lies in memory.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    Rows,
    Columns,
    /// Every other element of rows that run backwards.
    Scattered,
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// Each operand has two batch axes.
    pub batches: [[usize; 2]; 2],
    /// `m`, `k` and `n`.
    pub sizes: [usize; 3],
    pub orders: [Order; 2],
    pub dtypes: [DType; 2],
}

impl Case {
    pub fn new(dtype: DType, sizes: [usize; 3], orders: [Order; 2]) -> Self {
        Self { batches: [[1, 1]; 2], sizes, orders, dtypes: [dtype; 2] }
    }

    /// An operand, and its values in C order.
    fn operand(&self, device: &Device, side: usize) -> (Tensor, Vec<Value>) {
        let ([outer, inner], [rows, columns]) = (self.batches[side], [self.sizes[side], self.sizes[side + 1]]);
        let (dtype, mut random) = (self.dtypes[side], Random(side as u64));
        let mut value = || match dtype {
            DType::Bool => [random.one_in(4).into(), 0],
            DType::U8 | DType::U16 | DType::U32 | DType::U64 => [random.below(200) as i64, 0],
            DType::C64 | DType::C128 => [random.below(9) as i64 - 4, random.below(9) as i64 - 4],
            _ => [random.below(17) as i64 - 8, 0],
        };
        let values = Vec::from_iter((0..outer * inner * rows * columns).map(|_| value()));
        let upload = |[lines, length]: [usize; 2], source: &dyn Fn(usize, usize) -> usize| {
            let all =
                (0..outer * inner * lines * length).map(|at| (at / (lines * length), at / length % lines, at % length));
            let stored =
                Vec::from_iter(all.map(|(matrix, line, along)| values[matrix * rows * columns + source(line, along)]));
            Tensor::from_bytes(device, dtype, &[outer, inner, lines, length], &encode(dtype, &stored)).unwrap()
        };
        let tensor =
            match self.orders[side] {
                Order::Rows => Ok(upload([rows, columns], &|row, column| row * columns + column)),
                Order::Columns => upload([columns, rows], &|column, row| row * columns + column).move_axis(2, 3),
                Order::Scattered => upload([rows, 2 * columns], &|row, along| (row + 1) * columns - 1 - along / 2)
                    .slice(3, 2 * columns - 1, columns, -2),
            };
        (tensor.unwrap(), values)
    }

    /// Compares the product with the CPU's, and gives the log's lines.
    pub fn check(&self, device: &Device) -> String {
        let ([(a, left), (b, right)], [m, k, n]) = ([0, 1].map(|side| self.operand(device, side)), self.sizes);
        let [outer, inner] = [0, 1].map(|axis| self.batches[0][axis].max(self.batches[1][axis]));
        let expected = Vec::from_iter((0..outer * inner * m * n).map(|at| {
            let (matrix, row, column) = (at / (m * n), at / n % m, at % n);
            let [first, second] = self.batches.map(|[own, last]| matrix / inner % own * last + matrix % inner % last);
            let (row, column) = (&left[(first * m + row) * k..], &right[second * k * n + column..]);
            (0..k).fold([0, 0], |sum, at| {
                let (x, y) = (row[at], column[at * n]);
                [sum[0] + x[0] * y[0] - x[1] * y[1], sum[1] + x[0] * y[1] + x[1] * y[0]]
            })
        }));
        let (product, dtype) = (a.matmul(&b).unwrap(), self.dtypes[0].promote(self.dtypes[1]));
        assert_eq!((product.shape(), product.dtype()), (&[outer, inner, m, n][..], dtype));
        let mut found = vec![0; expected.len() * dtype.size()];
        let methods = methods_of(|| product.read_bytes(&mut found).unwrap()).join("; ");
        assert_same(&found, &encode(dtype, &expected), format_args!("{self:?} by {methods}"));
        methods
    }

    /// Also asserts that the log has each of these words.
    #[track_caller]
    pub fn check_by(&self, device: &Device, words: &[&str]) {
        let methods = self.check(device);
        assert!(words.iter().all(|word| methods.contains(word)), "{self:?} was not by {words:?}, but by {methods}");
    }
}
