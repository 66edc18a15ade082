//! The hidden storage block through which a kernel reports a failure.

use crate::error::{Result, ensure};

/// The block's size in bytes. It starts zeroed.
pub(crate) const SIZE: u64 = 32;

/// A word that stays zero, though no compiler can know that.
pub(super) const ZERO: u32 = 0;
/// Set when the driver ended a loop early.
pub(super) const LOOP_CUT: u32 = 1;
/// The first of three words that hold an indirect grid which was too large to run.
pub(crate) const REFUSED_GRID: u32 = 2;

/// Turns what the kernels reported into an error.
pub(crate) fn check(words: &[u32]) -> Result<()> {
    ensure!(
        words[LOOP_CUT as usize] == 0,
        KernelFault,
        "this software driver ends loops after 65,535 iterations per invocation, and the kernel needs more; \
         use a GPU, install a newer Mesa, or spread the loop over more invocations"
    );
    let grid = &words[REFUSED_GRID as usize..][..3];
    ensure!(
        grid == [0; 3],
        KernelFault,
        "an indirect launch did not run: its grid of {grid:?} workgroups is past the device's limit for one \
         dispatch; give so large a grid directly"
    );
    Ok(())
}
