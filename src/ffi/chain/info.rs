//! Describes a chain's results before it runs.

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use super::desc::emc_chain_desc;
use crate::Status;
use crate::chain::run::Checked;
use crate::error::{Result, error};
use crate::ffi::convert::c_string;
use crate::ffi::growth::{Growable, describe, descriptor};
use crate::ffi::status::export;
use crate::kernels::chains::compound::Member;
use crate::kernels::dtype::DType;
use crate::kernels::number;

/// What a chain gives.
#[repr(C)]
pub struct emc_chain_info {
    pub struct_size: usize,
    /// The results' own type. For a vector or a struct it is that of the first number.
    pub dtype: DType,
    /// The same for the elements after the last step, which are the keys of a sort.
    pub element_dtype: DType,
    /// The bytes in one result.
    pub size: u32,
    /// Zero for numbers. A vector has one member, with an empty name.
    pub member_count: u32,
}

/// A number or a vector within the result of a reduction.
#[repr(C)]
pub struct emc_chain_member {
    pub struct_size: usize,
    /// It lasts until this thread's next call of emc_chain_get_member().
    pub name: *const c_char,
    pub dtype: DType,
    /// 1 for a number.
    pub components: u32,
    /// Where it starts, in bytes.
    pub offset: u64,
}

impl Growable for emc_chain_info {}
impl Growable for emc_chain_member {}

thread_local!(static NAME: RefCell<CString> = RefCell::default());

/// # Safety
/// All that the descriptor points to lasts for the call.
unsafe fn inspect<T>(
    desc: *const emc_chain_desc,
    look: impl FnOnce(&Checked<'_>, &[Member]) -> Result<T>,
) -> Result<T> {
    // SAFETY: this function asks for the same terms.
    let recipe = unsafe {
        let desc = descriptor(desc, "desc")?;
        let mut recipe = desc.steps()?;
        recipe.ending = desc.outline()?;
        recipe
    };
    let chain = Checked::new(&recipe)?;
    look(&chain, chain.compound().map_or(&[], |compound| &compound.members))
}

/// Checks a chain with its ending, and describes its results. Opens no device, and does not read
/// the initial value. Set `info->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_chain_get_info(desc: *const emc_chain_desc, info: *mut emc_chain_info) -> Status {
    // SAFETY: all that the descriptor points to lasts for the call, and the struct is writable.
    export(|| unsafe {
        describe(info, "info", |struct_size| {
            inspect(desc, |chain, members| {
                let (dtype, element_dtype, size) = (chain.dtype(), chain.element_dtype(), chain.format().size() as u32);
                Ok(emc_chain_info { struct_size, dtype, element_dtype, size, member_count: members.len() as u32 })
            })
        })
    })
}

/// Describes a member of the vector or the struct that a reduction gives. Set `member->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_chain_get_member(
    desc: *const emc_chain_desc,
    index: u32,
    member: *mut emc_chain_member,
) -> Status {
    let make = |struct_size, members: &[Member]| {
        let missing = || error!(OutOfRange, "there is no member {index}; the result has {}", members.len());
        let Member { name, offset, ty, components } = members.get(index as usize).ok_or_else(missing)?;
        NAME.set(c_string(name));
        let (name, dtype) = (NAME.with_borrow(|name| name.as_ptr()), number::stored_as(*ty));
        Ok(emc_chain_member { struct_size, name, dtype, components: *components, offset: (*offset).into() })
    };
    // SAFETY: all that the descriptor points to lasts for the call, and the struct is writable.
    export(|| unsafe { describe(member, "member", |size| inspect(desc, |_, members| make(size, members))) })
}
