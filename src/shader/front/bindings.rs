//! Numbers the bindings that have no `@group` and `@binding`.

use std::collections::HashSet;

use naga::{AddressSpace, Module, ResourceBinding};

/// They take the lowest free bindings of group 0, in the order of their declarations.
pub(crate) fn number(module: &mut Module) {
    let variables = &mut module.global_variables;
    let slots = variables.iter().filter_map(|(_, variable)| variable.binding);
    let taken: HashSet<u32> = slots.filter(|slot| slot.group == 0).map(|slot| slot.binding).collect();
    let is_resource =
        |space| matches!(space, AddressSpace::Storage { .. } | AddressSpace::Uniform | AddressSpace::Handle);
    let unnumbered = variables.iter().filter(|(_, variable)| variable.binding.is_none() && is_resource(variable.space));
    let mut unnumbered = Vec::from_iter(unnumbered.map(|(handle, _)| handle));
    // naga lists a variable before the first function that uses it.
    unnumbered.sort_by_key(|&handle| variables.get_span(handle).to_range().map(|range| range.start));
    for (handle, binding) in unnumbered.into_iter().zip((0..).filter(|binding| !taken.contains(binding))) {
        variables[handle].binding = Some(ResourceBinding { group: 0, binding });
    }
}
