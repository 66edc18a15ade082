//! What can be learnt of a kernel from its IR.

pub(crate) mod access;
pub(crate) mod barriers;
pub(crate) mod bounds;
pub(crate) mod complexity;
pub(crate) mod glsl_layout;
pub(crate) mod nesting;
