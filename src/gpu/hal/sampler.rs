//! How a kernel samples a texture.

use std::sync::Arc;

use super::context::Context;
use super::driver_object::DriverObject;
use crate::error::Result;
use crate::host::unique_id;

/// What a coordinate outside 0 to 1 gives.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Address {
    /// The nearest edge.
    #[default]
    Clamp = 0,
    /// The array, repeated.
    Repeat = 1,
    /// The array, repeated with every other copy flipped.
    Mirror = 2,
}

/// How a comparison sampler tests the reference value against a depth. A pass gives 1.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the variants name their operators")]
pub enum Compare {
    /// A plain sampler.
    #[default]
    None = 0,
    Less = 1,
    LessEqual = 2,
    Greater = 3,
    GreaterEqual = 4,
    Equal = 5,
    NotEqual = 6,
}

/// The value for a `sampler` or `sampler_comparison` binding. The default is nearest and clamped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sampler {
    /// Blend the neighbouring elements, instead of taking the nearest.
    pub linear: bool,
    /// Along x, y and z.
    pub address: [Address; 3],
    /// Set for a `sampler_comparison`.
    pub compare: Compare,
}

impl Address {
    pub(crate) const ALL: [Self; 3] = [Self::Clamp, Self::Repeat, Self::Mirror];
}

impl Compare {
    pub(crate) const ALL: [Self; 7] =
        [Self::None, Self::Less, Self::LessEqual, Self::Greater, Self::GreaterEqual, Self::Equal, Self::NotEqual];
}

pub(crate) struct DeviceSampler {
    pub id: u64,
    pub settings: Sampler,
    pub(super) wgpu: DriverObject<wgpu::Sampler>,
}

impl DeviceSampler {
    pub fn new(context: &Context, settings: Sampler) -> Result<Arc<Self>> {
        let wgpu = context.with_wgpu(|device, _| Ok(context.own(device.create_sampler(&descriptor(settings)))))?;
        Ok(Arc::new(Self { id: unique_id(), settings, wgpu }))
    }
}

fn descriptor(sampler: Sampler) -> wgpu::SamplerDescriptor<'static> {
    use wgpu::{AddressMode, CompareFunction as Test, FilterMode};
    let [address_mode_u, address_mode_v, address_mode_w] = sampler.address.map(|address| match address {
        Address::Clamp => AddressMode::ClampToEdge,
        Address::Repeat => AddressMode::Repeat,
        Address::Mirror => AddressMode::MirrorRepeat,
    });
    let compare = match sampler.compare {
        Compare::None => None,
        Compare::Less => Some(Test::Less),
        Compare::LessEqual => Some(Test::LessEqual),
        Compare::Greater => Some(Test::Greater),
        Compare::GreaterEqual => Some(Test::GreaterEqual),
        Compare::Equal => Some(Test::Equal),
        Compare::NotEqual => Some(Test::NotEqual),
    };
    let filter = if sampler.linear { FilterMode::Linear } else { FilterMode::Nearest };
    wgpu::SamplerDescriptor {
        label: Some("emcompute sampler"),
        address_mode_u,
        address_mode_v,
        address_mode_w,
        mag_filter: filter,
        min_filter: filter,
        compare,
        ..Default::default()
    }
}
