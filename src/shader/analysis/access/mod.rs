//! Proves from the IR how a kernel touches each binding.
//!
//! Integers are tracked as linear functions of the ids. All else is unknown, and an unknown index
//! proves nothing.

mod locals;
mod value;
mod walk;

use std::collections::HashMap;
use std::ops::Range;

use naga::valid::ModuleInfo;
use naga::{AddressSpace, Binding, BuiltIn, Module, TypeInner};

use value::{GlobalLinear, Place};
use walk::{Kind, Site, Walk};

/// How one binding is touched.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Access {
    pub read: bool,
    pub written: bool,
    /// Workgroup `w` touches only elements `w * tile .. (w + 1) * tile`, if the grid is flat.
    pub tile: Option<u32>,
    /// Each invocation touches only its own element, whole, outside loops and without atomics.
    pub once: bool,
    /// As `once`, and every invocation stores to its element.
    pub fills: bool,
    /// How many times one invocation can touch it, unless it does so in a loop or with atomics.
    pub sites: Option<u32>,
    /// How many places in grid-stride loops touch it, which `sites` leaves out. Each is likely to touch every element
    /// once, but that is not proved.
    pub sweeps: u32,
    /// Cooperative matrices are loaded from it or stored to it.
    pub has_matrices: bool,
    /// A read may follow a write to some binding.
    pub read_late: bool,
    /// The steepest index that every invocation uses, with no check of its own.
    pub certain_index: Option<CertainIndex>,
}

/// `per_id · global_invocation_id + first`, for the invocations whose id is zero along each axis with no factor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CertainIndex {
    pub per_id: [u32; 3],
    pub first: u32,
    /// The length of the array, unless it is runtime-sized.
    pub length: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Analysis {
    /// By global variable.
    pub accesses: Vec<Access>,
    pub traits: Traits,
    pub own_stores: OwnStores,
}

/// The stores of a cooperating kernel whose index is the invocation's own: linear in its global id, and
/// otherwise the same throughout the workgroup. Each is listed by the span of its pointer or texture,
/// with a bit for each axis of the id.
pub(crate) type OwnStores = HashMap<Range<usize>, u8>;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traits {
    pub loops: bool,
    /// Invocations meet at barriers or in subgroup operations, so none may leave early.
    pub cooperates: bool,
    pub reads_global_id: bool,
    pub prints: bool,
    /// It can report a tensor's index as out of bounds.
    pub checks_indices: bool,
    /// How many statements write to storage, with calls inlined.
    pub stores: u32,
}

pub(crate) fn analyse(module: &Module, info: &ModuleInfo) -> Analysis {
    let (flat, any_grid) = (Walk::run(module, info, true), Walk::run(module, info, false));
    let is_store = |site: &&Site| {
        let space = module.global_variables[site.pointer.variable].space;
        site.kind != Kind::Read && matches!(space, AddressSpace::Storage { .. } | AddressSpace::Handle)
    };
    let (mut accesses, mut stores) = (vec![None::<Access>; module.global_variables.len()], 0);
    for (site, on_any_grid) in flat.sites.iter().zip(&any_grid.sites) {
        let this = Access {
            read_late: site.kind != Kind::Write && (stores > 0 || site.is_in_loop),
            // What is read past the end does no harm if the kernel then tests its id.
            certain_index: certain_index(on_any_grid).filter(|_| site.kind != Kind::Read || !any_grid.tests_id),
            ..access_at(module, site)
        };
        let all = &mut accesses[site.pointer.variable.index()];
        *all = Some(all.map_or(this, |all| all.and(this)));
        stores += u32::from(is_store(&site));
    }
    let mut own_stores = OwnStores::new();
    for site in any_grid.sites.iter().filter(is_store).filter(|_| flat.cooperates) {
        let Some(span) = site.span.to_range() else { continue };
        // A function's store is the invocation's own only if that is so in every call.
        let axes = site.pointer.own_axes.unwrap_or(0);
        own_stores.entry(span).and_modify(|known| *known &= axes).or_insert(axes);
    }
    own_stores.retain(|_, axes| *axes != 0);
    let traits = Traits {
        loops: flat.loops,
        cooperates: flat.cooperates,
        reads_global_id: takes_global_id(module),
        prints: flat.prints,
        checks_indices: flat.checks_indices,
        stores,
    };
    Analysis { accesses: accesses.into_iter().map(Option::unwrap_or_default).collect(), traits, own_stores }
}

impl Access {
    fn and(self, other: Self) -> Self {
        let once = self.once && other.once;
        Self {
            read: self.read || other.read,
            written: self.written || other.written,
            tile: self.tile.filter(|_| self.tile == other.tile),
            once,
            fills: once && (self.fills || other.fills),
            sites: self.sites.zip(other.sites).map(|(first, second)| first + second),
            sweeps: self.sweeps + other.sweeps,
            has_matrices: self.has_matrices || other.has_matrices,
            read_late: self.read_late || other.read_late,
            certain_index: self.certain_index.max(other.certain_index),
        }
    }
}

/// What one site shows, for a flat grid.
fn access_at(module: &Module, site: &Site) -> Access {
    let size = module.entry_points[0].workgroup_size;
    let is_single = !site.is_in_loop && !site.is_tile && site.kind != Kind::Atomic;
    let sweeps = site.sweeps && !site.is_tile && site.kind != Kind::Atomic;
    // A header before the array would not move with a workgroup's tile.
    let has_header = matches!(
        &module.types[module.global_variables[site.pointer.variable].ty].inner,
        TypeInner::Struct { members, .. } if members.len() > 1
    );
    let (tile, is_own) = match site.pointer.place {
        Place::Element { index, length: None, is_whole } if !has_header => {
            (tile_of(index, size[0]), is_whole && index == GlobalLinear::along(0, 1, 0) && size[1..] == [1, 1])
        }
        Place::Element { .. } | Place::Whole(_) | Place::Anywhere => (None, false),
    };
    Access {
        read: site.kind != Kind::Write,
        written: site.kind != Kind::Read,
        tile,
        once: is_own && is_single,
        fills: is_own && site.is_certain && site.kind == Kind::Write,
        sites: (is_single || sweeps).then_some(is_single.into()),
        sweeps: sweeps.into(),
        has_matrices: site.is_tile,
        ..Access::default()
    }
}

/// How many elements each workgroup has, if an index never leaves the workgroup's own.
fn tile_of(index: GlobalLinear, width: u32) -> Option<u32> {
    let GlobalLinear {
        global: [Some(per_lane), Some(0), Some(0)],
        group: [Some(per_group), ..],
        constant: Some(first),
    } = index
    else {
        return None;
    };
    let tile = per_lane.wrapping_mul(width).wrapping_add(per_group);
    let furthest = u64::from(per_lane) * u64::from(width.saturating_sub(1)) + u64::from(first);
    (furthest < tile.into()).then_some(tile)
}

fn certain_index(site: &Site) -> Option<CertainIndex> {
    let Place::Element { index, length, .. } = site.pointer.place else { return None };
    let only_grows = |term: &u32| term.cast_signed() >= 0;
    let known = |axis: usize| index.global[axis].filter(|_| index.group[axis] == Some(0)).filter(only_grows);
    let (per_id, first) = ([0, 1, 2].map(|axis| known(axis).unwrap_or(0)), index.constant.filter(only_grows)?);
    (site.is_certain && per_id != [0; 3]).then_some(CertainIndex { per_id, first, length })
}

fn takes_global_id(module: &Module) -> bool {
    let global_id = Some(Binding::BuiltIn(BuiltIn::GlobalInvocationId));
    module.entry_points[0].function.arguments.iter().any(|argument| match &module.types[argument.ty].inner {
        TypeInner::Struct { members, .. } => members.iter().any(|member| member.binding == global_id),
        _ => argument.binding == global_id,
    })
}

#[cfg(test)]
mod tests {
    use naga::valid::Capabilities;

    use crate::shader::Shader;
    use crate::shader::reflect::Reflection;

    fn reflect(size: &str, body: &str) -> Reflection {
        let text = format!(
            "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
            @group(0) @binding(1) var<uniform> n: u32;
            var<workgroup> shared_word: u32;
            fn put(i: u32) {{ x[i] = 1u; }}
            fn twice(i: u32) -> u32 {{ return 2u * i; }}
            fn step(i: ptr<function, u32>) {{ *i += 8u; }}
            @compute @workgroup_size({size})
            fn main(
                @builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u,
                @builtin(local_invocation_id) lane: vec3u, @builtin(local_invocation_index) flat: u32,
                @builtin(num_workgroups) groups: vec3u,
            ) {{ {body} }}"
        );
        Shader::compile((&text).into(), Capabilities::SHADER_INT64).unwrap().reflection
    }

    #[test]
    fn tiles_and_single_touches() {
        for (body, tile, once, fills) in [
            ("x[id.x] = 1u;", Some(8), true, true),
            ("x[group.x * 8u + flat] += 1u;", Some(8), true, true),
            ("if id.x < n { put(id.x); }", Some(8), true, false),
            ("if id.x >= n { return; } x[id.xy.x + id.y * n] = 1u;", Some(8), true, false),
            ("var i = id.x; x[i] = 1u;", Some(8), true, true),
            ("x[twice(id.x)] = 1u; x[(id.x << 1u) + 1u] = 1u;", Some(16), false, false),
            ("x[group.x] = 1u;", Some(1), false, false),
            ("for (var k = 0u; k < 4u; k++) { x[id.x] += k; }", Some(8), false, false),
            ("x[id.x + 1u] = 1u;", None, false, false),
            ("x[id.x + n] = 1u;", None, false, false),
            ("x[lane.x] = 1u;", None, false, false),
            ("x[max(id.x, 9u)] = 1u;", None, false, false),
            ("x[id.x] = x[0];", None, false, false),
            ("var i = id.x; i += 8u; x[i] = 1u;", None, false, false),
            ("var i = 0u; if n > 0u { i = id.x; } x[i] = 1u;", None, false, false),
            ("x[u32(f32(id.x))] = 1u;", None, false, false),
            ("var i = group.x * 8u; i += lane.x; x[i] = 1u;", Some(8), true, true),
            ("var p = vec3u(vec2u(7u), id.x); p.y = p.z; x[p.y] = 1u;", Some(8), true, true),
            ("var p = id.xy; p[n] = 0u; x[p.x] = 1u;", None, false, false),
            ("var p = id.xy; let q = &p; if n > 0u { (*q).x = 0u; } x[p.x] = 1u;", None, false, false),
            ("var i = id.x; step(&i); x[i] = 1u;", None, false, false),
            ("var i = id.x; while n > 0u { x[i] = 1u; step(&i); }", None, false, false),
            ("var i = 0u; if n > 0u { i = id.x; } else { x[i] = 1u; }", None, false, false),
            ("var i = 0u; loop { if n > 0u { continue; } i = id.x; continuing { x[i] = 1u; } }", None, false, false),
            ("var i = 0u; switch n { default { if n > 0u { break; } i = id.x; } } x[i] = 1u;", None, false, false),
            ("x[u64(id.x - 1u) + u64(twice(1u) - 1u)] = 1u;", None, false, false),
        ] {
            let access = reflect("8", body).bindings[0].access;
            assert_eq!((access.tile, access.once, access.fills), (tile, once, fills), "{body}");
        }
    }

    #[test]
    fn indices_that_every_invocation_uses() {
        for (body, expected) in [
            ("x[id.x] = 1u;", Some(([1, 0, 0], 0))),
            ("x[0] = x[2u * id.x + 1u] + x[id.x];", Some(([2, 0, 0], 1))),
            ("put(id.y * 100u + group.x * 8u + lane.x);", Some(([1, 100, 0], 0))),
            ("x[0] = select(0u, x[id.x], id.x < n);", None),
            ("if n == 0u { return; } put(id.x);", None),
            ("x[id.x - 1u] = 1u;", None),
            ("x[min(id.x, n)] = 1u;", None),
            ("x[id.x + n] = 1u;", None),
            ("x[id.y * n + id.x] = 1u;", Some(([1, 0, 0], 0))),
            ("x[id.x * n + 3u * id.y + group.z] = 1u;", Some(([0, 3, 0], 0))),
            ("x[lane.x] = 1u;", None),
            ("let v = x[id.x]; if max(f32(v), 1.0) * 2.0 > f32(n) { x[0] = v; }", Some(([1, 0, 0], 0))),
            ("let v = x[id.x]; if f32(id.x) < f32(n) { x[0] = v; }", None),
            ("let v = x[id.x]; var i = 0u; if n > 0u { i = id.x; } if i < n { x[0] = v; }", None),
            ("let v = x[id.x]; switch id.x / 4u { case 0u { x[0] = v; } default {} }", None),
            ("x[0] = x[id.x] * (1u - min(id.x / 4u, 1u));", None),
        ] {
            let index = reflect("8, 2", body).bindings[0].access.certain_index;
            assert_eq!(index.map(|index| (index.per_id, index.first)), expected, "{body}");
        }
    }

    #[test]
    fn stores_at_the_invocations_own_index() {
        for (body, axes) in [
            ("x[id.x] = 1u;", 0b01),
            ("put(id.y * n + id.x);", 0b11),
            ("x[(group.y * 2u + lane.y) * arrayLength(&x) / 1u] = 1u;", 0),
            ("x[(group.y * 2u + lane.y) * n + group.x] = 1u;", 0b10),
            ("for (var k = 0u; k < 4u; k++) { x[id.x * 4u + k] = 1u; }", 0b01),
            ("for (var i = id.x; i < n; i += groups.x * 8u) { x[i] = 1u; }", 0),
            ("x[(group.x * 8u + lane.y) * n + lane.x] = 1u;", 0),
            ("x[id.x / 8u] = 1u;", 0),
            ("x[id.x + shared_word] = 1u;", 0),
            ("put(id.x); put(flat);", 0),
            ("x[min(n, lane.x)] = 1u;", 0),
            ("var a: array<u32, 2>; if n > 0u { a[lane.y] = 1u; } x[id.x + a[0]] = 1u;", 0),
            ("x[u64(id.y) * u64(n) + u64(id.x)] = 1u;", 0b11),
        ] {
            let stores = reflect("8, 2", &format!("workgroupBarrier(); {body}")).own_stores;
            assert_eq!(stores.values().sum::<u8>(), axes, "{body}");
        }
    }
}
