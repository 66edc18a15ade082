//! Cooperative matrices on Vulkan: a device's shapes, and the memory model that they bring.

use std::collections::HashMap;

use ash::vk;
use wgpu::CooperativeScalarType;
use wgpu::hal::api::Vulkan;

use super::adapter::version;
use crate::shader::front::spirv::codes::{HEADER_WORDS, STORAGE_BUFFER_CLASS, WORKGROUP_CLASS, op, semantics};
use crate::shader::matrices::MatrixShape;
use crate::shader::reflect::Scalar;

const DEVICE_SCOPE_CAPABILITY: u32 = 5346;
const NON_PRIVATE_POINTER: u32 = 0x20;
const NON_PRIVATE_TEXEL: u32 = 0x400;

/// Those that WGSL can spell. Before Vulkan 1.3 a pipeline's subgroups need not be full, so there are none.
pub(crate) fn matrix_shapes(adapter: &wgpu::Adapter, features: wgpu::Features) -> Vec<MatrixShape> {
    // SAFETY: the adapter is only queried.
    let is_recent = unsafe { adapter.as_hal::<Vulkan>() }.is_some_and(|raw| version(&raw) >= vk::API_VERSION_1_3);
    if !is_recent || !features.contains(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX) {
        return Vec::new();
    }
    let float = |ty| match ty {
        CooperativeScalarType::F16 => features.contains(wgpu::Features::SHADER_F16).then_some(Scalar::F16),
        CooperativeScalarType::F32 => Some(Scalar::F32),
        _ => None,
    };
    let mut shapes = Vec::new();
    for offered in adapter.cooperative_matrix_properties() {
        let Some((input, result)) = float(offered.ab_type).zip(float(offered.cr_type)) else { continue };
        let shape = MatrixShape { m: offered.m_size, n: offered.n_size, k: offered.k_size, input, result };
        if matches!((shape.m, shape.n, shape.k), (8, 8, 8) | (16, 16, 16)) && !shapes.contains(&shape) {
            shapes.push(shape);
        }
    }
    shapes
}

/// Each instruction's opcode, and its operands.
fn instructions(code: &[u32]) -> impl Iterator<Item = (u32, &[u32])> {
    let mut rest = &code[HEADER_WORDS..];
    std::iter::from_fn(move || {
        let (instruction, after) = rest.split_at((*rest.first()? >> 16) as usize);
        rest = after;
        Some((instruction[0] & 0xffff, &instruction[1..]))
    })
}

fn append(code: &mut Vec<u32>, opcode: u32, operands: &[u32]) {
    code.push((operands.len() as u32 + 1) << 16 | opcode);
    code.extend(operands);
}

/// Makes the barriers of a module with the Vulkan memory model work as they do in others.
///
/// There a barrier orders only the accesses that are marked as not private, and shows a write to other invocations
/// only if it says so. naga marks neither, and uses the device's scope without declaring it.
pub(super) fn with_visibility(code: &[u32]) -> Vec<u32> {
    let (mut classes, mut constants, mut barriers) = (HashMap::new(), HashMap::new(), Vec::new());
    for (opcode, operands) in instructions(code) {
        match (opcode, operands) {
            (op::TYPE_POINTER, &[id, class, _]) => drop(classes.insert(id, class)),
            (op::VARIABLE | op::ACCESS_CHAIN | op::FUNCTION_PARAMETER | op::COPY_OBJECT, &[ty, id, ..]) => {
                classes.extend(classes.get(&ty).map(|&class| (id, class)));
            }
            (op::CONSTANT, &[ty, id, value]) => drop(constants.insert(id, (ty, value))),
            (op::CONTROL_BARRIER | op::MEMORY_BARRIER, &[.., semantics]) => barriers.push(semantics),
            _ => {}
        }
    }
    barriers.sort_unstable();
    barriers.dedup();
    // Memory that no barrier orders stays private, so that it is cached as freely as before.
    let orders = |memory| barriers.iter().any(|id| constants[id].1 & memory != 0);
    let (orders_storage, orders_images) = (orders(semantics::UNIFORM_MEMORY), orders(semantics::IMAGE_MEMORY));
    let is_shared = |pointer| match classes.get(&pointer) {
        Some(&STORAGE_BUFFER_CLASS) => orders_storage,
        class => class == Some(&WORKGROUP_CLASS),
    };
    let first_id = code[3];
    let replacement = |id: u32| barriers.binary_search(&id).ok().map(|position| first_id + position as u32);

    let mut marked = code[..HEADER_WORDS].to_vec();
    marked[3] += barriers.len() as u32;
    append(&mut marked, op::CAPABILITY, &[DEVICE_SCOPE_CAPABILITY]);
    for (opcode, operands) in instructions(code) {
        let mut operands = operands.to_vec();
        // Where the mask of memory or image operands goes, and the bit for it.
        let mask = match opcode {
            op::LOAD if is_shared(operands[2]) => Some((3, NON_PRIVATE_POINTER)),
            op::STORE if is_shared(operands[0]) => Some((2, NON_PRIVATE_POINTER)),
            op::MATRIX_LOAD if is_shared(operands[2]) => Some((5, NON_PRIVATE_POINTER)),
            op::MATRIX_STORE if is_shared(operands[0]) => Some((4, NON_PRIVATE_POINTER)),
            op::IMAGE_READ if orders_images => Some((4, NON_PRIVATE_TEXEL)),
            op::IMAGE_WRITE if orders_images => Some((3, NON_PRIVATE_TEXEL)),
            _ => None,
        };
        if let Some((position, bit)) = mask {
            operands.resize(operands.len().max(position + 1), 0);
            operands[position] |= bit;
        }
        if let (op::CONTROL_BARRIER | op::MEMORY_BARRIER, Some(last)) = (opcode, operands.last_mut()) {
            *last = replacement(*last).expect("each barrier was listed");
        }
        append(&mut marked, opcode, &operands);
        if let (op::CONSTANT, &[ty, id, bits]) = (opcode, &operands[..])
            && let Some(new) = replacement(id)
        {
            // A subgroup's barrier names no memory that Vulkan has, and tiles pass through that of the workgroup.
            let bits = bits | semantics::WORKGROUP_MEMORY | semantics::MAKE_AVAILABLE | semantics::MAKE_VISIBLE;
            append(&mut marked, op::CONSTANT, &[ty, new, bits]);
        }
    }
    marked
}

#[cfg(test)]
mod tests {
    use naga::back::spv;
    use naga::valid::Capabilities;

    use super::*;
    use crate::shader::Shader;
    use crate::shader::rewrite::{Guards, Variant};

    /// A software device has no caches, so only the code can show this.
    #[test]
    fn barriers_publish_the_memory_that_they_order() {
        for (barrier, shared_loads) in [("workgroupBarrier", 1), ("storageBarrier", 2)] {
            let text = format!(
                "@group(0) @binding(0) var<storage, read_write> x: array<f32>;
                var<workgroup> tile: array<f32, 64>;
                @compute @workgroup_size(32) fn main() {{
                    coopStore(coopLoad<coop_mat8x8<f32, C>>(&x[0]), &tile[0]);
                    {barrier}();
                    x[0] = tile[1] + x[1];
                }}"
            );
            let shader = Shader::compile((&text).into(), Capabilities::empty()).unwrap();
            let kernel = shader.rewrite(Guards { tiles: true, ..Guards::default() }, Variant::default()).unwrap();
            let code =
                with_visibility(&spv::write_vec(&kernel.module, &kernel.info, &Default::default(), None).unwrap());
            let all =
                |wanted| instructions(&code).filter(move |&(opcode, _)| opcode == wanted).map(|(_, operands)| operands);
            let marked = |opcode, mask: usize| all(opcode).filter(|each| each[mask..] == [NON_PRIVATE_POINTER]).count();
            let found = [marked(op::LOAD, 3), marked(op::MATRIX_LOAD, 5), marked(op::MATRIX_STORE, 4)];
            assert_eq!(found, [shared_loads, shared_loads - 1, 1], "{barrier}");
            let id = all(op::CONTROL_BARRIER).last().unwrap()[2];
            let published = semantics::MAKE_AVAILABLE | semantics::MAKE_VISIBLE;
            assert_eq!(all(op::CONSTANT).find(|each| each[1] == id).unwrap()[2] & published, published);
        }
    }
}
