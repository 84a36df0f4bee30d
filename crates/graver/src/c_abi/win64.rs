//! Microsoft's "x64 calling convention": whatever isn't 1, 2, 4 or 8 bytes long is passed by its address.

use super::{CType, Transfer};
use crate::Type;

pub(super) fn argument(ty: &CType) -> Transfer {
    match ty.scalar() {
        _ if !matches!(ty.size(), 1 | 2 | 4 | 8) => Transfer::ByAddress,
        Some(scalar) => Transfer::Scalar(scalar),
        None => Transfer::Pieces([(0, Type::I64)].into_iter().collect()),
    }
}

/// For a value that is passed by its address.
pub(super) fn result(ty: &CType) -> Transfer {
    match ty.scalar() {
        Some(Type::F80) | None => Transfer::InMemory,
        Some(_) => Transfer::Scalar(Type::I64.vector(2).expect("it is a scalar")),
    }
}
