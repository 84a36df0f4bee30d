//! The combiner: local rewrites of the value graph.

use crate::PassInfo;

pub(crate) const PASSES: &[PassInfo] = &[];
