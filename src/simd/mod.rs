//! The inner loops, written once and dispatched at run time over AVX-512, AVX2, SSE and NEON.

mod product;
mod vector;

use std::sync::LazyLock;

use fearless_simd::{Level, dispatch};

pub use product::{Finish, Output, Packed, Pair, Panels, Rows, Target, Term, product};
pub use vector::{argmax, dot, narrow, normalize, split, tent, to_fixed};

/// Columns in a panel, the unit in which products read their right side and write their result.
pub const LANES: usize = 16;
/// One row of a panel.
pub type Lanes = [f32; LANES];

static LEVEL: LazyLock<Level> = LazyLock::new(Level::new);

/// Runs `work` compiled for the widest instruction set of this processor.
///
/// Only inlined code is affected, so mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    dispatch!(*LEVEL, _simd => work())
}

/// The name of the instruction set that was chosen.
pub fn instruction_set() -> String {
    format!("{:?}", *LEVEL).chars().take_while(|&letter| letter != '(').collect::<String>().to_uppercase()
}
