//! Vectors and structs as the elements of a reduction. Each of their numbers is totalled as it would be alone.

use std::fmt::Write;

use naga::TypeInner;

use super::algebra::Algebra;
use super::recipe::Combiner;
use crate::Scalar;
use crate::kernels::number;

/// A workgroup holds two for each of its lanes.
pub(crate) const MOST_BYTES: u32 = 256;

/// A vector, or a struct whose members are numbers and vectors.
pub(crate) struct Compound {
    pub size: u32,
    /// A vector is one member, with no name.
    pub members: Vec<Member>,
}

pub(crate) struct Member {
    pub name: String,
    pub offset: u32,
    pub ty: Scalar,
    pub components: u32,
}

impl Compound {
    pub fn of(module: &naga::Module, ty: naga::Handle<naga::Type>) -> Option<Self> {
        let member = |name: &str, offset, ty: naga::Handle<naga::Type>| {
            let (scalar, components) = match module.types[ty].inner {
                TypeInner::Scalar(scalar) => (scalar, 1),
                TypeInner::Vector { size, scalar } => (scalar, size as u32),
                _ => return None,
            };
            let ty = Scalar::from_naga(scalar).filter(|ty| number::TYPES.contains(ty))?;
            Some(Member { name: name.into(), offset, ty, components })
        };
        let members = match &module.types[ty].inner {
            TypeInner::Vector { .. } => vec![member("", 0, ty)?],
            TypeInner::Struct { members, .. } => {
                members.iter().map(|own| member(own.name.as_deref()?, own.offset, own.ty)).collect::<Option<_>>()?
            }
            _ => return None,
        };
        Some(Self { size: module.types[ty].inner.size(module.to_ctx()), members }).filter(|own| own.size <= MOST_BYTES)
    }

    pub fn as_vector(&self) -> Option<&Member> {
        self.members.first().filter(|member| member.name.is_empty())
    }

    /// Each of its numbers: how WGSL reaches it in a value, and how it is totalled.
    fn numbers(&self, combiner: Option<&Combiner<'_>>) -> Vec<(String, Scalar, Algebra<'static>)> {
        let each: Option<&'static Combiner<'static>> = match combiner {
            Some(Combiner::Sum | Combiner::WideSum) => Some(&Combiner::Sum),
            Some(Combiner::Min) => Some(&Combiner::Min),
            Some(Combiner::Max) => Some(&Combiner::Max),
            Some(Combiner::Custom(_)) | None => None,
        };
        let numbers = self.members.iter().flat_map(|member| (0..member.components).map(move |at| (member, at)));
        let described = numbers.map(|(member, at)| {
            let name = if member.name.is_empty() { String::new() } else { format!(".{}", member.name) };
            let path = if member.components == 1 { name } else { format!("{name}[{at}]") };
            (path, member.ty, Algebra::new(each, member.ty))
        });
        described.collect()
    }

    /// The size and the alignment of `emc_Total`.
    pub fn total_layout(&self, combiner: Option<&Combiner<'_>>) -> [u32; 2] {
        let sizes = self.numbers(combiner).into_iter().map(|(.., algebra)| algebra.total.size());
        let [end, alignment] =
            sizes.fold([0_u32, 1], |[end, most], size| [end.next_multiple_of(size) + size, most.max(size)]);
        [end.next_multiple_of(alignment), alignment]
    }

    /// Declares what [`Algebra::source`] does for a number.
    pub fn source(&self, combiner: Option<&Combiner<'_>>) -> String {
        let (numbers, mut code) = (self.numbers(combiner), String::new());
        for ty in number::TYPES {
            let first = numbers.iter().find(|(_, own, _)| *own == ty);
            code.extend(first.map(|(.., algebra)| algebra.number_source(&format!("_{ty}"))));
        }
        let [mut members, mut identity, mut lifted, mut lowered, mut combined] = [const { String::new() }; 5];
        for (at, (path, ty, _)) in numbers.iter().enumerate() {
            let _ = write!(members, "m{at}: emc_Total_{ty}, ");
            let _ = write!(identity, "EMC_IDENTITY_{ty}, ");
            let _ = write!(lifted, "emc_lift_{ty}(value{path}), ");
            let _ = write!(lowered, "value{path} = emc_lower_{ty}(total.m{at}); ");
            let _ = write!(combined, "emc_combine_{ty}(a.m{at}, b.m{at}), ");
        }
        let is_custom = matches!(combiner, Some(Combiner::Custom(_)));
        let combined = if is_custom {
            "emc_lift(emc_custom(emc_lower(a), emc_lower(b)))".into()
        } else {
            format!("emc_Total({combined})")
        };
        format!(
            "{code}struct emc_Total {{ {members}}}
const EMC_HAS_IDENTITY = !{is_custom};
const EMC_IDENTITY = emc_Total({identity});
fn emc_combine(a: emc_Total, b: emc_Total) -> emc_Total {{ return {combined}; }}
fn emc_lift(value: emc_Value) -> emc_Total {{ return emc_Total({lifted}); }}
fn emc_lower(total: emc_Total) -> emc_Value {{ var value: emc_Value; {lowered}return value; }}
"
        )
    }
}
