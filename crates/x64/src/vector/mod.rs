//! Vector instructions from SSE2 to AVX-512, and the `llvm.x86` intrinsics.
//!
//! A node becomes an [`InstructionPlan`]: a short list of instructions from one `table`. The legalizer's question, "can
//! you select this?", is answered by making that plan, so the answer and the selection can't disagree. `lower` then
//! gives the plan virtual registers and folds loads into it, and `encode` writes it with whichever prefix the processor
//! allows.
//!
//! A vector shorter than 16 bytes lies at the bottom of a register whose other bytes are arbitrary.

mod encode;
mod fixed;
mod floats;
mod integers;
mod intrinsics;
mod joint;
mod lanes;
mod lower;
mod masks;
mod memory;
mod names;
mod opcode;
mod pattern;
mod plan;
mod shifts;
mod shuffle;
mod single;
mod table;
#[cfg(test)]
mod tests;

use graver_ir::{Function, Kind, Op, Type, Value};

pub use self::encode::VectorInst;
pub use self::intrinsics::TargetIntrinsics;
use self::plan::{InstructionPlan, StepInput};
use crate::Features;

/// The length in bytes of the longest vector register.
pub fn longest_register(features: Features) -> u32 {
    if features.contains(Features::AVX512F) {
        64
    } else if features.contains(Features::AVX) {
        32
    } else {
        16
    }
}

pub fn is_legal_type(features: Features, ty: Type) -> bool {
    let has_lanes = matches!(ty.bits(), 8 | 16 | 32 | 64) && ty.lanes() > 1 && ty.lanes().is_power_of_two();
    has_lanes && ty.store_size() <= longest_register(features)
}

/// Whether a node is this module's to select.
#[inline]
pub fn owns(f: &Function, node: Value) -> bool {
    if !f.may_have_vectors() {
        return f.op(node) == Op::Intrinsic;
    }
    let takes_vector = |index| f.ty(f.operand(node, index)).is_vector();
    match f.op(node) {
        Op::Phi | Op::Call | Op::Invoke | Op::Asm | Op::VaArg => false,
        Op::Intrinsic | Op::ExtractElement | Op::MaskedStore | Op::Scatter => true,
        _ if f.ty(node).is_vector() => true,
        Op::Store => takes_vector(1),
        Op::Bitcast => takes_vector(0),
        Op::ZExt => masks::behind_bits(f, node).is_some(),
        _ => false,
    }
}

pub fn can_select(features: Features, intrinsics: &TargetIntrinsics, f: &Function, node: Value) -> bool {
    is_short_shuffle(f, node)
        || intrinsics.fixed(features, f, node).is_some()
        || InstructionPlan::new(f, features, intrinsics).node(node).is_some()
}

/// The search for these is long, and always succeeds.
fn is_short_shuffle(f: &Function, node: Value) -> bool {
    let is_short = |value: Value| f.ty(value).is_vector() && f.ty(value).bits() >= 8 && f.ty(value).store_size() <= 16;
    matches!(f.op(node), Op::Shuffle | Op::ZExt) && is_short(node) && is_short(f.operand(node, 0))
}

impl InstructionPlan<'_> {
    /// The result of a node or, if it has none, its last step.
    fn node(&mut self, node: Value) -> Option<StepInput> {
        let f = self.f;
        let ty = self.f.ty(node);
        let first = *self.f.operands(node).first()?;
        if let Some(mask) = masks::behind_bits(f, node) {
            return self.mask_bits(mask);
        }
        match f.op(node) {
            Op::Load | Op::Store => self.access(node),
            Op::MaskedLoad | Op::MaskedStore | Op::Gather | Op::Scatter => self.masked_access(node),
            Op::Intrinsic => self.intrinsic(node),
            Op::Bitcast if !f.ty(first).is_vector() => self.in_first_lane(first),
            Op::Bitcast if !ty.is_vector() => self.first_lane(self.input(first), ty),
            Op::Freeze if f.is_undef_or_poison(first) => Some(StepInput::Zeros),
            Op::Bitcast | Op::Freeze | Op::PtrToInt | Op::IntToPtr | Op::AddrSpaceCast => Some(StepInput::Value(first)),
            Op::Shuffle | Op::ZExt => self.move_bytes(node),
            Op::Trunc => self.truncation(node),
            Op::TruncSat | Op::TruncSatUnsigned => self.saturation(node),
            Op::SExt if f.ty(first).bits() == 1 => self.extend_mask(node),
            Op::SExt => self.sign_extension(first, ty),
            Op::ExtractElement => self.extract(node),
            Op::InsertElement => self.insert(node),
            Op::Select => self.choice(node),
            Op::FpToSi | Op::FpToUi | Op::SiToFp | Op::UiToFp | Op::FpExt | Op::FpTrunc => self.conversion(node),
            _ => match ty.kind() {
                Kind::Int => self.integer(node),
                Kind::Float | Kind::Double => self.float(node),
                _ => None,
            },
        }
    }
}
