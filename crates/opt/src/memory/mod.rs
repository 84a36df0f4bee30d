//! Alias analysis, and the passes that rely on it.

use crate::PassInfo;

pub(crate) const PASSES: &[PassInfo] = &[];
