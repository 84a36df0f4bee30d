//! Arm's procedure call standard, "Parameter passing".

use graver_ir::{Align, Param, ParamFlags};

use super::{CType, Transfer, is_vector_class};
use crate::Type;

const MAX_HOMOGENEOUS_MEMBERS: u64 = 4;

pub(super) fn argument(ty: &CType, align: u64) -> Transfer {
    let piece = match homogeneous_member(ty) {
        Some(member) => member,
        None if ty.size() > 16 => return Transfer::ByAddress,
        None if align == 16 => Type::I128,
        None => Type::I64,
    };
    let offsets = (0..ty.size()).step_by(piece.bits() as usize / 8);
    Transfer::Pieces(offsets.map(|offset| (offset, piece)).collect())
}

/// The one type of float, or size of vector, that fills a homogeneous aggregate.
pub(super) fn homogeneous_member(ty: &CType) -> Option<Type> {
    if let Some(scalar) = ty.scalar() {
        let vector = scalar.lanes().and_then(|_| Type::I32.vector(scalar.bits() / 32));
        return vector.or(is_vector_class(scalar).then_some(scalar));
    }
    let mut common = None;
    let mut filled = 0;
    for (offset, member) in ty.members() {
        let own = homogeneous_member(member)?;
        let is_too_long = ty.size() > MAX_HOMOGENEOUS_MEMBERS * u64::from(own.bits() / 8);
        if *common.get_or_insert(own) != own || offset > filled || is_too_long {
            return None;
        }
        filled = filled.max(offset + member.size());
    }
    common.filter(|_| filled == ty.size())
}

/// Has the pieces of one argument go all in registers, or all on the stack. Without `stack_align`, they are packed there.
pub(super) fn keep_together(pieces: &mut [Param], stack_align: Option<u64>) {
    match stack_align {
        _ if !is_vector_class(Type(pieces[0].ty)) => {}
        Some(bytes) => pieces[0].attrs.align = Align::new(bytes),
        None => pieces[0].attrs.flags |= ParamFlags::MEMBER,
    }
    for piece in pieces.iter_mut().rev().skip(1) {
        piece.attrs.flags |= ParamFlags::CONTINUES;
    }
}
