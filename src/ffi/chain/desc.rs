//! A chain's descriptor, and how it is read.

use std::ffi::{c_char, c_void};
use std::mem::{MaybeUninit, offset_of};
use std::sync::Arc;

use super::array::{element_bytes, element_type, emc_chain_array, emc_chain_array_options, emc_chain_usage};
use crate::Scalar;
use crate::error::{Result, ensure, error};
use crate::ffi::convert::{UserPointer, items, optional_text, raw_enum, read_enum, text};
use crate::ffi::device::emc_device;
use crate::ffi::growth::{Growable, options};
use crate::kernels::chains::recipe::{
    Combiner, Constant, CpuFunction, DeviceChoice, Ending, Expression, Operation, Recipe, Step, StepKind, Value,
};
use crate::kernels::chains::sink::Format;
use crate::kernels::number::{self, Bits};

/// A named number or vector. Another value of the same type compiles nothing.
#[repr(C)]
pub struct emc_chain_scalar {
    pub name: *const c_char,
    pub r#type: MaybeUninit<Scalar>,
    pub value: *const c_void,
    /// 2 to 4 for a vector. Zero means 1.
    pub components: u32,
}

/// Does on the CPU what a step does for one element. A filter's result is a `bool`. Named arrays
/// and scalars are the caller's own to reach, through `user` and `i`.
pub type emc_chain_step_function =
    Option<unsafe extern "C" fn(x: *const c_void, i: u32, result: *mut c_void, user: *mut c_void)>;

/// Does on the CPU what an operation's expression does.
pub type emc_chain_operation_function =
    Option<unsafe extern "C" fn(a: *const c_void, b: *const c_void, result: *mut c_void, user: *mut c_void)>;

/// One WGSL expression in `x`, the running value, and `i`, its index in the source. Set one of
/// `map` and `filter`.
#[repr(C)]
pub struct emc_chain_step {
    /// Replaces `x`, and may change its type.
    pub map: *const c_char,
    /// Keeps the elements for which it is true, in their order.
    pub filter: *const c_char,
    /// May be NULL.
    pub cpu: emc_chain_step_function,
    pub user: *mut c_void,
    /// If not zero, the type that a map's `cpu` writes, which is checked against the WGSL.
    pub cpu_type: MaybeUninit<Scalar>,
}

/// What a chain makes of its elements.
#[repr(C)]
#[allow(dead_code, reason = "C makes the values, and Rust reads them as integers")]
pub enum emc_chain_ending {
    /// The elements themselves.
    Elements = 0,
    /// Their number, as one u32.
    Count = 1,
    /// One result. With no elements and no initial value a sum is zero, and the others fail with
    /// EMC_STATUS_OUT_OF_RANGE.
    Reduce = 2,
    /// For each element, the reduction of all up to and including it.
    Scan = 3,
    /// For each element, the reduction of all before it. An expression needs an initial value.
    ExclusiveScan = 4,
    /// A stable sort in ascending order, with NaN last. It has to fit one buffer.
    Sort = 5,
}

/// How a reduction or a scan combines elements.
#[repr(C)]
#[allow(dead_code, reason = "C makes the values, and Rust reads them as integers")]
pub enum emc_chain_operation {
    /// Integers wrap. Floats are added in a tree, in the same order on every run.
    Sum = 0,
    /// The lowest element, or NaN if there is one.
    Min = 1,
    /// The highest element, or NaN if there is one.
    Max = 2,
    /// The descriptor's `expression`.
    Expression = 3,
    /// A sum for a reduction, in which i32 gives i64 and u32 gives u64, on every device.
    WideSum = 4,
}

/// A whole chain. Nothing in it is kept after a call.
#[repr(C)]
pub struct emc_chain_desc {
    pub struct_size: usize,
    /// Zero for the device of the chain's buffers, or else the default one.
    pub device: emc_device,
    pub source: emc_chain_array,
    pub arrays: *const emc_chain_array,
    pub array_count: usize,
    pub scalars: *const emc_chain_scalar,
    pub scalar_count: usize,
    /// WGSL functions, constants and structs that the expressions may use, or NULL.
    pub helpers: *const c_char,
    pub steps: *const emc_chain_step,
    pub step_count: usize,
    pub ending: MaybeUninit<emc_chain_ending>,
    pub operation: MaybeUninit<emc_chain_operation>,
    /// For EMC_CHAIN_OPERATION_EXPRESSION: associative WGSL in `a`, the earlier operand, and `b`.
    pub expression: *const c_char,
    /// The same on the CPU, or NULL.
    pub expression_cpu: emc_chain_operation_function,
    pub expression_user: *mut c_void,
    /// NULL, or a value of the output's type that goes before the first element, once.
    pub initial: *const c_void,
    /// For a sort: NULL, or the name of an array whose elements are the results, in the order
    /// that sorts the chain's own. "i" gives their indices in the source, as u32.
    pub values: *const c_char,
    /// NULL, or the options of the source and then of each of `arrays`. Since 7.1.
    pub array_options: *const emc_chain_array_options,
    /// Set it to the sizeof one of those.
    pub array_options_size: usize,
}

impl Growable for emc_chain_desc {
    const FIRST_SIZE: usize = offset_of!(Self, array_options);
}

impl emc_chain_scalar {
    /// # Safety
    /// Its name lasts for `'a`, and its value is readable.
    unsafe fn read<'a>(&self) -> Result<Constant<'a>> {
        // SAFETY: the name is NULL or a string that lasts for `'a`.
        let name = unsafe { text(self.name, "scalar.name") }?;
        let (ty, count) = (element_type(&self.r#type, &name)?, self.components.max(1));
        ensure!(count <= 4, InvalidArgument, "`{name}` has {count} components; a vector has at most 4");
        // SAFETY: the value holds `count` numbers of its type, which are copied here.
        let bytes = unsafe { &*element_bytes(self.value, count.into(), number::stored_as(ty).into(), &name)? }.to_vec();
        Ok(Constant { name, value: Value::Given(ty, bytes) })
    }
}

/// Wraps a call that takes two operands and the place for its result.
fn cpu_function<'a>(
    user: *mut c_void,
    gives: Option<Scalar>,
    function: impl Fn(&Bits, &Bits, *mut c_void, *mut c_void) + Send + Sync + 'a,
) -> CpuFunction<'a> {
    let user = UserPointer(user);
    let call = Arc::new(move |first: Bits, second: Bits| {
        let (mut result, user) = (Bits::default(), user);
        function(&first, &second, (&raw mut result).cast(), user.0);
        result
    });
    CpuFunction { call, takes: None, gives }
}

impl emc_chain_step {
    /// # Safety
    /// Its text lasts for `'a`, and its function may be called for as long.
    unsafe fn read<'a>(&self, number: usize) -> Result<Step<'a>> {
        // SAFETY: each is NULL or a string that lasts for `'a`.
        let (kind, text) = match unsafe { (optional_text(self.map)?, optional_text(self.filter)?) } {
            (Some(text), None) => (StepKind::Map, text),
            (None, Some(text)) => (StepKind::Filter, text),
            _ => return Err(error!(InvalidArgument, "step {number} must set one of `map` and `filter`")),
        };
        let gives = (raw_enum(&self.cpu_type) != 0).then(|| element_type(&self.cpu_type, "cpu_type")).transpose()?;
        let cpu = self.cpu.map(|function| {
            // SAFETY: the operands and the result are aligned, and large enough for any number.
            cpu_function(self.user, gives, move |x, i, result, user| unsafe {
                function(std::ptr::from_ref(x).cast(), i.get(), result, user);
            })
        });
        Ok(Step { kind, expression: Expression { text, cpu } })
    }
}

impl emc_chain_desc {
    /// The chain without its ending.
    ///
    /// # Safety
    /// All that it points to lasts for `'a`.
    pub(super) unsafe fn steps<'a>(&self) -> Result<Recipe<'a>> {
        use emc_chain_usage::{Elements, Table};
        // SAFETY: every list, string and array that the descriptor leads to is NULL or lasts for `'a`.
        unsafe {
            let arrays = items(self.arrays, self.array_count, "arrays")?;
            let options = options(self.array_options, self.array_options_size, "array_options")?;
            let own = options(0)?;
            ensure!(raw_enum(&own.usage) == 0, InvalidArgument, "the source cannot be a table or a scalar");
            let mut recipe = Recipe::new(self.source.read("source", &own)?);
            if self.device.id != 0 {
                recipe.device = DeviceChoice::Given(self.device.or_default()?);
            }
            for (position, array) in arrays.iter().enumerate() {
                let name = text(array.name, "array.name")?;
                let own = options(position + 1)?;
                let input = array.read(&name, &own)?;
                match read_enum(&own.usage, [Elements, Table, emc_chain_usage::Scalar], "`usage`")? {
                    Elements => recipe.arrays.push((name, input)),
                    Table => recipe.tables.push((name, input)),
                    emc_chain_usage::Scalar => recipe.constants.push(Constant { name, value: Value::Read(input) }),
                }
            }
            for scalar in items(self.scalars, self.scalar_count, "scalars")? {
                recipe.constants.push(scalar.read()?);
            }
            for (position, step) in items(self.steps, self.step_count, "steps")?.iter().enumerate() {
                recipe.steps.push(step.read(position + 1)?);
            }
            recipe.helpers = optional_text(self.helpers)?.unwrap_or_default();
            Ok(recipe)
        }
    }

    /// # Safety
    /// All that it points to lasts for `'a`, and any initial value has this format. With none that is not read.
    pub(super) unsafe fn ending<'a>(&self, format: Option<Format>) -> Result<Ending<'a>> {
        // SAFETY: the strings last for `'a`, and `format` is that of any initial value.
        let (operation, values) = unsafe { (self.operation(format)?, optional_text(self.values)?) };
        let kind = raw_enum(&self.ending);
        ensure!(
            (2..=4).contains(&kind) || matches!(operation, Operation { combiner: Combiner::Sum, initial: None }),
            InvalidArgument,
            "an operation or an initial value is set, but `ending` is no reduction or scan"
        );
        ensure!(kind == 5 || values.is_none(), InvalidArgument, "`values` is set, but `ending` is no sort");
        Ok(match kind {
            0 => Ending::Elements,
            1 => Ending::Count,
            2 => Ending::Reduce(operation),
            3 | 4 => Ending::Scan { operation, is_exclusive: kind == 4 },
            5 => values.map_or(Ending::Sort, Ending::SortValues),
            other => return Err(error!(InvalidArgument, "`ending` is {other}, which is no emc_chain_ending")),
        })
    }

    /// An ending with the same type of results as its own, and no initial value.
    ///
    /// # Safety
    /// All that it points to lasts for `'a`.
    pub(super) unsafe fn outline<'a>(&self) -> Result<Ending<'a>> {
        // SAFETY: this function asks for the same terms, and no initial value is read.
        Ok(match unsafe { self.ending(None) }? {
            Ending::Scan { operation, .. } => Ending::Scan { operation, is_exclusive: false },
            other => other,
        })
    }

    /// # Safety
    /// As for [`Self::ending`].
    unsafe fn operation<'a>(&self, format: Option<Format>) -> Result<Operation<'a>> {
        let cpu = self.expression_cpu.map(|function| {
            // SAFETY: the operands and the result are aligned, and large enough for any number.
            cpu_function(self.expression_user, None, move |a, b, result, user| unsafe {
                function(std::ptr::from_ref(a).cast(), std::ptr::from_ref(b).cast(), result, user);
            })
        });
        let combiner = match raw_enum(&self.operation) {
            0..=2 | 4 if !self.expression.is_null() => {
                return Err(error!(InvalidArgument, "`expression` is set, but `operation` is not for an expression"));
            }
            0 => Combiner::Sum,
            1 => Combiner::Min,
            2 => Combiner::Max,
            4 => Combiner::WideSum,
            // SAFETY: the expression is NULL or a string that lasts for `'a`.
            3 => Combiner::Custom(Expression { text: unsafe { text(self.expression, "expression") }?, cpu }),
            other => return Err(error!(InvalidArgument, "`operation` is {other}, which is no emc_chain_operation")),
        };
        let format = format.filter(|_| !self.initial.is_null());
        let initial = format.map(|format| element_bytes(self.initial, 1, format, "initial")).transpose()?;
        // SAFETY: the initial value is one readable result, which is copied here.
        Ok(Operation { combiner, initial: format.zip(initial.map(|value| unsafe { &*value }.to_vec())) })
    }
}
