//! Seeded programs of views, operations, reductions and writes, against an eager model.

use std::cell::RefCell;
use std::rc::Rc;

use emcompute::tensor::{DType, Op, ReduceOptions, Reduction, evaluate};
use emcompute::{Device, Tensor};

use crate::binary;
use crate::common::{Random, assert_same, each_device, seeds};

/// A view as the list of its elements' places, so that it shares no arithmetic with the library.
#[derive(Clone)]
struct Model {
    memory: Rc<RefCell<Vec<i32>>>,
    places: Vec<usize>,
    shape: Vec<usize>,
}

fn coordinates(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![vec![]], |all, &extent| {
        all.iter().flat_map(|start| (0..extent).map(move |last| [&start[..], &[last]].concat())).collect()
    })
}

impl Model {
    fn new(shape: &[usize], values: Vec<i32>) -> Self {
        Self { places: (0..values.len()).collect(), memory: Rc::new(values.into()), shape: shape.into() }
    }

    fn values(&self) -> Vec<i32> {
        self.places.iter().map(|&place| self.memory.borrow()[place]).collect()
    }

    /// `source` gives the coordinates here of each element of the view.
    fn view(&self, shape: &[usize], source: impl Fn(&[usize]) -> Vec<usize>) -> Self {
        let flat = |at: Vec<usize>| at.iter().zip(&self.shape).fold(0, |flat, (at, extent)| flat * extent + at);
        let places = coordinates(shape).iter().map(|at| self.places[flat(source(at))]).collect();
        Self { memory: Rc::clone(&self.memory), places, shape: shape.into() }
    }

    fn broadcast(&self, shape: &[usize]) -> Self {
        let added = shape.len() - self.shape.len();
        self.view(shape, |at| at[added..].iter().zip(&self.shape).map(|(at, extent)| at % extent).collect())
    }
}

type Pair = (Tensor, Model);

struct Program<'a> {
    device: &'a Device,
    random: Random,
    dtype: DType,
    live: Vec<Pair>,
}

impl Program<'_> {
    fn wrapped(&self, value: i32) -> i32 {
        if self.dtype == DType::I8 { (value as i8).into() } else { value }
    }

    fn fresh(&mut self, shape: &[usize]) -> Pair {
        let values = Vec::from_iter((0..shape.iter().product()).map(|_| self.random.below(100) as i32 - 50));
        let bytes =
            Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(self.dtype.size())));
        (Tensor::from_bytes(self.device, self.dtype, shape, &bytes).unwrap(), Model::new(shape, values))
    }

    fn slice(&mut self, (tensor, model): Pair, axis: usize, count: usize) -> Pair {
        let extent = model.shape[axis];
        let step = if 2 * count <= extent { 1 + self.random.below(2) } else { 1 };
        let span = (count.max(1) - 1) * step;
        let low = self.random.below((extent - span).max(1));
        let (start, step) = if self.random.one_in(3) { (low + span, -(step as isize)) } else { (low, step as isize) };
        let mut shape = model.shape.clone();
        shape[axis] = count;
        let moved = |at: &[usize]| {
            let mut at = at.to_vec();
            at[axis] = start.wrapping_add_signed(at[axis] as isize * step);
            at
        };
        (tensor.slice(axis as isize, start, count, step).unwrap(), model.view(&shape, moved))
    }

    fn view(&mut self) -> Pair {
        let (tensor, model) = self.random.pick(&self.live);
        let axis = self.random.below(model.shape.len());
        match self.random.below(5) {
            0 | 1 => {
                let count = model.shape[axis].saturating_sub(self.random.below(4)).max(1);
                self.slice((tensor, model), axis, count)
            }
            2 => {
                let swapped = |at: &[usize]| {
                    let mut at = at.to_vec();
                    at.swap(0, axis);
                    at
                };
                let order = Vec::from_iter(swapped(&[0, 1, 2]).into_iter().map(|axis| axis as isize));
                (tensor.permute(&order).unwrap(), model.view(&swapped(&model.shape), swapped))
            }
            3 => {
                let [a, b, c] = model.shape[..] else { unreachable!() };
                let shape = self.random.pick(&[[1, a * b, c], [a, b * c, 1], [c, a, b]]);
                let extents = shape.map(|extent| extent as isize);
                match tensor.reshape_view(&extents).unwrap() {
                    Some(view) => (view, Model { shape: shape.into(), ..model }),
                    None => (tensor.reshape(&extents).unwrap(), Model::new(&shape, model.values())),
                }
            }
            _ => (tensor, model),
        }
    }

    /// Something that broadcasts to the shape: part of a live tensor if one is large enough.
    fn operand(&mut self, shape: &[usize]) -> Pair {
        let mut pair = self.view();
        for (axis, &extent) in shape.iter().enumerate() {
            let count = if pair.1.shape[axis] >= extent && !self.random.one_in(8) { extent } else { 1 };
            pair = self.slice(pair, axis, count);
        }
        pair
    }

    fn combine(&mut self, (a, model): &Pair) -> Pair {
        let (b, other) = self.operand(&model.shape);
        let choices = [
            (Op::Add, i32::wrapping_add as fn(i32, i32) -> i32),
            (Op::Multiply, i32::wrapping_mul),
            (Op::Subtract, i32::wrapping_sub),
        ];
        let (op, function) = self.random.pick(&choices);
        let pairs = model.values().into_iter().zip(other.broadcast(&model.shape).values());
        (binary(op, a, &b), Model::new(&model.shape, pairs.map(|(a, b)| self.wrapped(function(a, b))).collect()))
    }

    fn reduce(&mut self, (tensor, model): &Pair) -> Pair {
        let axes = self.random.pick(&[&[0_isize][..], &[1], &[2], &[2], &[0, 2], &[1, 2], &[0, 1, 2]]);
        let reduction = self.random.pick(&[Reduction::Sum, Reduction::Max, Reduction::ArgMin]);
        let is_reduced = |axis: usize| axes.contains(&(axis as isize));
        let shape = Vec::from_iter((0..3).map(|axis| if is_reduced(axis) { 1 } else { model.shape[axis] }));
        let mut groups = vec![Vec::new(); shape.iter().product()];
        let owners = Model::new(&shape, vec![0; groups.len()]).broadcast(&model.shape).places;
        owners.into_iter().zip(model.values()).for_each(|(owner, value)| groups[owner].push(value));
        let values = groups.iter().map(|group| match reduction {
            Reduction::Sum => group.iter().fold(0_i32, |sum, &value| sum.wrapping_add(value)),
            Reduction::Max => *group.iter().max().unwrap(),
            _ => (0..group.len()).min_by_key(|&at| group[at]).unwrap() as i32,
        });
        let options = ReduceOptions { axes: Some(axes), keep_dims: true, dtype: Some(self.dtype), correction: 0.0 };
        let result = tensor.reduce(reduction, &options).unwrap().astype(self.dtype).unwrap();
        (result, Model::new(&shape, values.map(|value| self.wrapped(value)).collect()))
    }

    fn check(&self, (tensor, model): &Pair, seed: u64) {
        let found = match self.dtype {
            DType::I8 => tensor.to_vec::<i8>().unwrap().into_iter().map(i32::from).collect(),
            _ => tensor.to_vec::<i32>().unwrap(),
        };
        assert_same(&found, &model.values(), format_args!("seed {seed}, {tensor:?}"));
    }

    fn step(&mut self, seed: u64) {
        let target = self.view();
        let made = match self.random.below(12) {
            0..4 => self.combine(&target),
            4 | 5 => self.reduce(&target),
            6 => target,
            7..10 => {
                let (value, model) =
                    if self.random.one_in(2) { self.combine(&target) } else { self.operand(&target.1.shape) };
                target.0.assign(&value).unwrap();
                let values = model.broadcast(&target.1.shape).values();
                target
                    .1
                    .places
                    .iter()
                    .zip(values)
                    .for_each(|(&place, value)| target.1.memory.borrow_mut()[place] = value);
                return;
            }
            10 => return self.check(&target, seed),
            _ => return evaluate(&[&target.0, &self.random.pick(&self.live).0]).unwrap(),
        };
        self.live.push(made);
        if self.live.len() > 5 {
            self.live.swap_remove(self.random.below(5));
        }
    }
}

#[test]
fn seeded_programs_give_what_eager_evaluation_does() {
    let mut turn = 0;
    each_device(|device| {
        turn += 1;
        for seed in seeds(3).map(|seed| seed * 8 + turn) {
            let mut random = Random(seed);
            let shape = random.pick(&[[3, 4, 5], [2, 19, 17], [1, 40, 70], [300, 2, 3], [2, 1, 20_000]]);
            let dtype = random.pick(&[DType::I32, DType::I32, DType::I8]);
            let mut program = Program { device, random, dtype, live: Vec::new() };
            program.live = vec![program.fresh(&shape), program.fresh(&shape)];
            (0..20).for_each(|_| program.step(seed));
            program.live.iter().for_each(|pair| program.check(pair, seed));
        }
    });
}
