//! The loop passes.

use crate::PassInfo;

pub(crate) const PASSES: &[PassInfo] = &[];
