//! Tables from a kernel and a target to the plan that is expected.

use naga::valid::Capabilities;

use super::limits::{Limits, Target};
use super::pacing::Pacing;
use super::request::{Argument, Element, GridRequest, Key, Origin, Role};
use super::{Plan, Route};
use crate::shader::Shader;
use crate::shader::front::definition::Source;

const MIB: u64 = 1 << 20;
const BUFFER: Origin = Origin::Buffer { id: 1, size: 1 << 40, binds_as_uniform: true };
const OWN: &str = "x[id.x] += 1u;";
const SCATTER: &str = "x[id.x ^ 5u] = 1u;";
const GRID_STRIDE: &str = "for (var i = id.x; i < arrayLength(&x); i += arrayLength(&x) / 2u) { x[i] += 1u; }";
const GATHER: &str = "x[id.x] = x[x[id.x]];";

/// A discrete GPU under the Vulkan executor.
fn gpu() -> Target {
    Target {
        limits: Limits { storage_binding_bytes: 128 * MIB, ..Limits::default() },
        pacing: Pacing::USUAL,
        is_held_back: false,
        spare_bindings: 7,
        max_copy_bytes: 1 << 40,
        max_groups: [1 << 30, 65_535, 65_535],
        storage_alignment: 16,
        uniform_alignment: 64,
        working_bytes: 1024 * MIB,
        is_native: true,
        binds_host_memory: true,
        has_unified_memory: false,
        has_transfer_queues: false,
        can_fail: false,
        is_checked: false,
    }
}

/// The plan for a thread on each word of `len` bytes, which start 16 bytes into a page.
fn plan(target: Target, body: &str, origin: Origin, len: u64) -> Plan {
    let text = format!(
        "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{ {body} }}"
    );
    let shader = Shader::compile(Source::new(&text), Capabilities::default()).unwrap();
    let (key, element) = (Key::Name("x"), Element::default());
    let argument = Argument { key, origin, start: 4096 + 16, len, role: Role::Auto, writable: true, element };
    Plan::new(&shader.reflection, &target, GridRequest::Threads([(len / 4) as u32, 1, 1]), &[argument]).unwrap()
}

/// The route, and the shortcuts that the plan takes.
fn summary(plan: &Plan) -> (Route, String) {
    let flags = [
        (plan.is_streamed(), "streamed"),
        (plan.variant.marked, "marked"),
        (plan.variant.skewed, "skewed"),
        (plan.variant.parts.mask != 0, "parts"),
        (plan.placements[0].suits_transfer_queues, "queues"),
    ];
    (plan.placements[0].route, Vec::from_iter(flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1)).join(" "))
}

#[test]
fn each_kind_of_launch_takes_its_route_and_shortcuts() {
    let (wgpu, failing) = (Target { is_native: false, ..gpu() }, Target { can_fail: true, ..gpu() });
    let (open_gl, unified) =
        (Target { binds_host_memory: false, ..wgpu }, Target { has_unified_memory: true, ..gpu() });
    let (coarse, small) = (Target { storage_alignment: 256, ..gpu() }, Target { working_bytes: MIB / 4, ..failing });
    let queues = Target { has_transfer_queues: true, ..gpu() };
    let table = [
        (gpu(), "_ = x[id.x ^ 5u];", Origin::Host, 4096, Route::Parameter, ""),
        (gpu(), OWN, Origin::Host, 4096, Route::Mapped, ""),
        (gpu(), OWN, Origin::Host, 64 * MIB, Route::Mapped, "streamed"),
        (gpu(), SCATTER, Origin::Host, 4096, Route::Mapped, ""),
        (gpu(), SCATTER, Origin::Host, MIB / 4, Route::Copied, ""),
        (gpu(), SCATTER, Origin::Host, 64 * MIB, Route::Copied, "marked"),
        (gpu(), GATHER, Origin::Host, 64 * MIB, Route::Copied, ""),
        (gpu(), GATHER, Origin::Host, 200 * MIB, Route::Copied, "parts"),
        (gpu(), OWN, Origin::Pinned, 8192, Route::InPlace, ""),
        (gpu(), OWN, Origin::Pinned, 64 * MIB, Route::InPlace, "skewed"),
        (gpu(), GATHER, Origin::Pinned, 64 * MIB, Route::Copied, ""),
        (gpu(), GATHER, BUFFER, 128 * MIB, Route::InPlace, ""),
        (gpu(), GATHER, BUFFER, 200 * MIB, Route::InPlace, "parts"),
        (gpu(), OWN, BUFFER, 200 * MIB, Route::InPlace, "streamed"),
        (gpu(), GRID_STRIDE, Origin::Host, 16 << 10, Route::Mapped, ""),
        (gpu(), GRID_STRIDE, Origin::Host, MIB / 4, Route::Copied, ""),
        (gpu(), "for (var i = id.x; i < 999u; i++) { x[i] = 1u; }", Origin::Host, 16 << 10, Route::Copied, ""),
        (queues, GATHER, Origin::Host, MIB, Route::Copied, ""),
        (queues, GATHER, Origin::Host, 64 * MIB, Route::Copied, "queues"),
        (queues, GATHER, BUFFER, 64 * MIB, Route::InPlace, ""),
        (queues, OWN, Origin::Host, 64 * MIB, Route::Mapped, "streamed"),
        (queues, "while x[id.x] > 9u { x[id.x] /= 2u; }", Origin::Pinned, 64 * MIB, Route::Copied, "streamed queues"),
        (coarse, OWN, BUFFER, MIB, Route::Copied, ""),
        (coarse, OWN, Origin::Pinned, MIB, Route::Mapped, ""),
        (open_gl, OWN, Origin::Host, 4096, Route::Copied, ""),
        (open_gl, OWN, Origin::Host, 64 * MIB, Route::Copied, "streamed"),
        (wgpu, OWN, Origin::Host, 4096, Route::Mapped, ""),
        (wgpu, OWN, Origin::Host, 64 * MIB, Route::Mapped, "streamed"),
        (unified, GATHER, Origin::Host, MIB, Route::Mapped, ""),
        (unified, GATHER, Origin::Host, 64 * MIB, Route::MappedWhole, ""),
        (unified, GATHER, Origin::Host, 200 * MIB, Route::MappedWhole, "parts"),
        (unified, SCATTER, Origin::Host, 64 * MIB, Route::MappedWhole, ""),
        (unified, "x[id.x] += 1u; x[id.x] *= x[id.x];", Origin::Host, 64 * MIB, Route::Mapped, "streamed"),
        (unified, GATHER, Origin::Pinned, MIB / 8, Route::InPlace, ""),
        (wgpu, SCATTER, Origin::Host, 64 * MIB, Route::Copied, ""),
        (failing, OWN, Origin::Host, 64 * MIB, Route::Copied, ""),
        (failing, OWN, Origin::Pinned, MIB, Route::Mapped, ""),
        (small, OWN, Origin::Host, MIB, Route::Mapped, "streamed"),
    ];
    for (row, (target, body, origin, len, route, shortcuts)) in table.into_iter().enumerate() {
        assert_eq!(summary(&plan(target, body, origin, len)), (route, shortcuts.into()), "row {row}");
    }
}

#[test]
fn chunks_cover_the_grid_once_and_fit_their_staging() {
    for len in [MIB + 4, 5 * MIB - 8, 64 * MIB, 1001 * MIB] {
        let (plan, mut next) = (plan(gpu(), OWN, Origin::Host, len), 0);
        for chunk in plan.chunks() {
            let bytes = plan.placements[0].bytes_for(&chunk);
            assert!(bytes.start == next && bytes.end - bytes.start <= plan.staging_bytes, "{bytes:?} of {len}");
            next = bytes.end;
        }
        assert_eq!(next, len);
    }
}
