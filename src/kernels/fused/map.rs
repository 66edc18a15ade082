//! The kernel for a program in which each element stands alone.

use super::memory::{Access, Memory};
use super::program::Program;
use super::space::ROWS;
use super::writer::{Writer, word};
use crate::Device;
use crate::error::Result;

const MOST_LANES: u32 = 256;
/// A tile is this many lanes wide, and each takes `TILE_RUN` elements of its row. Eight `f32` fill the smallest
/// piece of memory that a GPU moves.
const TILE_LANES: u32 = 8;
const TILE_RUN: u32 = 4;
/// Along a shorter axis, neighbouring lanes are near enough in memory without tiles.
const SHORTEST_TILED: usize = 16;

/// Which elements an invocation takes.
#[derive(Clone, Copy, Hash)]
enum Order {
    /// So many, a workgroup's width apart, so that neighbouring lanes touch neighbouring memory.
    Interleaved(u32),
    /// Four in a row, which fill whole words of a narrow type.
    Packed,
    /// Part of a tile of the last two axes, where a load runs along one of them and the store along the other.
    Tiled,
}

/// The size of the generated kernels' workgroups, which is a power of two.
pub(super) fn lanes(device: &Device) -> u32 {
    device.lanes(MOST_LANES)
}

/// How many elements of this cost an invocation should work on at a time. Several keep more loads in flight, but
/// costly ones gain nothing by that, and would take longer to compile.
pub(super) fn unrolling(cost: u32) -> usize {
    match cost {
        0..100 => 4,
        100..200 => 2,
        _ => 1,
    }
}

pub(super) fn run(mut program: Program) -> Result<()> {
    let lanes = lanes(&program.device);
    let order = if pack_stores(&mut program) {
        Order::Packed
    } else if lanes >= TILE_LANES && arrange_tiles(&mut program) {
        Order::Tiled
    } else {
        Order::Interleaved(unrolling(program.cost(ROWS)) as u32)
    };
    let (count, mut sides) = (program.space.count(ROWS) as u32, [0; 2]);
    let groups = match order {
        Order::Interleaved(run) => [count.div_ceil(lanes * run), 1, 1],
        Order::Packed => [count.div_ceil(lanes * 4), 1, 1],
        Order::Tiled => {
            let extents = program.space.group(ROWS).rev().map(|axis| program.space.axes[axis].extent as u32);
            sides.iter_mut().zip(extents).for_each(|(side, extent)| *side = extent);
            let [width, height] = sides;
            [width.div_ceil(TILE_LANES * TILE_RUN), height.div_ceil(lanes / TILE_LANES), count / width / height]
        }
    };
    program.dispatch(("map", order), || text(&program, order, lanes), (groups, &sides), &[])
}

/// Marks the narrow results that can be written a word at a time, and says whether there are any.
fn pack_stores(program: &mut Program) -> bool {
    let mut is_any = false;
    for store in program.stores.clone() {
        let is_flat = program.address(store.index).is_some_and(|address| program.space.is_flat(address, ROWS));
        let bound = &mut program.buffers[usize::from(store.buffer)];
        if bound.dtype.is_narrow() && bound.is_new && is_flat {
            (bound.access, is_any) = (Access::Write, true);
        }
    }
    is_any
}

/// If a load is transposed, puts the axis that it runs along next to the last.
fn arrange_tiles(program: &mut Program) -> bool {
    let space = &program.space;
    let Some(last) = space.group(ROWS).next_back() else { return false };
    let is_long = |axis: usize| space.axes[axis].extent >= SHORTEST_TILED;
    let mut jumping = program.loads().filter_map(|(_, address)| address.filter(|one| one.stride(last).abs() >= 8));
    let found = jumping.find_map(|address| (0..last).find(|&axis| address.stride(axis).abs() == 1 && is_long(axis)));
    drop(jumping);
    let Some(across) = found.filter(|_| is_long(last)) else { return false };
    let mut order = Vec::from_iter(0..space.axes.len());
    order[across..last].rotate_left(1);
    program.space.rearrange(&order);
    true
}

fn text(program: &Program, order: Order, lanes: u32) -> String {
    let (mut writer, count) = (Writer::new(program), word(program.count_word(ROWS)));
    let wanted = Vec::from_iter(program.stores.iter().flat_map(|store| [store.index, store.value]));
    let mut outer = writer.empty_scope();
    writer.compute(&mut outer, &wanted);
    // An element past the end repeats the last one, and is not stored. Branches would keep the loads apart.
    let mut linear = |run: u32, lane_step: u32, step: u32| -> (Vec<_>, Vec<_>) {
        writer.line(format!("let first = group.x * {}u + lane * {lane_step}u;", lanes * run));
        let places = (0..run).map(|k| format!("first + {}u", k * step));
        places.map(|place| (format!("min({place}, {count} - 1u)"), format!("{place} < {count}"))).unzip()
    };
    let (indices, conditions) = match order {
        Order::Interleaved(run) => linear(run, 1, lanes),
        Order::Packed => linear(4, 4, 1),
        Order::Tiled => {
            let (width, height) = (word(0), word(1));
            writer.line(format!("let x = group.x * {}u + lane % {TILE_LANES}u;", TILE_LANES * TILE_RUN));
            writer.line(format!("let y = group.y * {}u + lane / {TILE_LANES}u;", lanes / TILE_LANES));
            writer.line(format!("let start = (group.z * {height} + min(y, {height} - 1u)) * {width};"));
            let places = (0..TILE_RUN).map(|k| format!("x + {}u", k * TILE_LANES));
            places
                .map(|x| (format!("start + min({x}, {width} - 1u)"), format!("({x} < {width}) & (y < {height})")))
                .unzip()
        }
    };
    let mut scopes = Vec::from_iter(indices.iter().map(|index| writer.enter(&outer, ROWS, index)));
    writer.compute_each(&mut scopes, &wanted);
    for &store in &program.stores {
        let bound = &program.buffers[usize::from(store.buffer)];
        if bound.access != Access::Write {
            scopes.iter().zip(&conditions).for_each(|(scope, condition)| writer.store(scope, store, condition));
            continue;
        }
        let per_word = 4 / bound.dtype.size();
        for first in (0..4).step_by(per_word) {
            let values = Vec::from_iter(scopes[first..first + per_word].iter().map(|scope| scope.name(store.value)));
            let place = format!("emc_buffer{}[(first + {first}u) / {per_word}u]", store.buffer);
            writer.line(format!("if {} {{ {place} = {}; }}", conditions[first], Memory::packed(bound.dtype, &values)));
        }
    }
    writer.into_kernel(lanes)
}
