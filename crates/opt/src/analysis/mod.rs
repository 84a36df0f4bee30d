//! The analyses that passes share. Each idea has one home here, and none depends on a pass.

pub(crate) mod address;
pub(crate) mod cost;
pub(crate) mod dependence;
pub(crate) mod pointer;
pub(crate) mod scalar_evolution;
pub(crate) mod terms;
