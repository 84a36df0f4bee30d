//! Idioms that targets have an instruction for, but that would be lost once their vectors are split into registers.
//!
//! They become operations of their own before anything else is rewritten, and only if the target selects those.

use graver_ir::{Function, NodeData, Op, Type, Value, low_mask};

use crate::rewriter::{Replacements, Rewriter, one};

/// Every target with vectors has registers of this length.
pub(super) const REGISTER_BITS: u32 = 128;

/// The mean of two unsigned integers, in the form that needs no wider type.
pub struct Average {
    pub operands: [Value; 2],
    pub rounds_up: bool,
}

impl Average {
    /// `(x | y) - ((x ^ y) >> 1)` or `(x & y) + ((x ^ y) >> 1)`.
    pub fn of(f: &Function, node: Value) -> Option<Average> {
        let (common_op, orders) = match f.op(node) {
            Op::Sub => (Op::Or, 1),
            Op::Add => (Op::And, 2),
            _ => return None,
        };
        let [left, right] = f.args(node);
        let is_half = |half: Value| f.op(half) == Op::LShr && f.const_bits(f.operand(half, 1)) == Some(1);
        let mut orders = [(left, right), (right, left)].into_iter().take(orders);
        let (common, half) = orders.find(|&(common, half)| f.op(common) == common_op && is_half(half))?;
        let differing = f.operand(half, 0);
        let [x, y] = f.args(common);
        let is_match =
            f.op(differing) == Op::Xor && (f.operands(differing) == [x, y] || f.operands(differing) == [y, x]);
        is_match.then_some(Average { operands: [x, y], rounds_up: common_op == Op::Or })
    }
}

impl Rewriter<'_> {
    pub fn recognize_vector_idioms(&mut self) {
        if !self.f.may_have_vectors() {
            return;
        }
        let mut has_extensions = false;
        for node in self.f.values() {
            match self.f.op(node) {
                Op::ReduceAdd => self.narrow_sum(node),
                Op::Trunc if self.ty(node).is_vector() => self.recognize_saturation(node),
                op if may_widen(op) => has_extensions |= self.ty(node).is_vector(),
                _ => {}
            }
        }
        if !has_extensions {
            return;
        }
        // These would hide the extensions from the idioms above.
        for node in self.f.values() {
            if may_widen(self.f.op(node)) && self.ty(node).is_vector() {
                self.subtract_mask(node);
                self.split_widened_load(node);
            }
        }
    }

    /// `x + zext mask` => `x - sext mask`, which is what a comparison leaves in a register.
    fn subtract_mask(&mut self, extension: Value) {
        let f = &mut *self.f;
        let is_bit = f.op(extension) == Op::ZExt && f.ty(f.operand(extension, 0)).bits() == 1;
        let Some(slot) = f.first_use(extension).filter(|_| is_bit && f.has_one_use(extension)) else { return };
        let sum = f.user(slot);
        if f.op(sum) == Op::Add {
            let ty = f.ty(sum);
            let other = f.operand(sum, 1 - f.operand_index(slot));
            f.redefine(extension, NodeData::new(Op::SExt, ty));
            f.set_data(sum, NodeData::new(Op::Sub, ty));
            f.set_operands(sum, &[other, extension]);
        }
    }

    /// Whether the target selects `op` on one register of integers with lanes of `bits` bits.
    pub fn has_operation(&mut self, op: Op, bits: u32) -> bool {
        if !matches!(bits, 16 | 32 | 64) {
            return false;
        }
        let ty = Type::int(bits).vector(REGISTER_BITS / bits);
        let narrows = matches!(op, Op::TruncSat | Op::TruncSatUnsigned);
        let result = if narrows { ty.with_element(Type::int(bits / 2)) } else { ty };
        if !self.is_legal(ty) || !self.is_legal(result) {
            return false;
        }
        let operands = [self.f.poison(ty); 2];
        let trial = self.f.create(NodeData::new(op, result), &operands[usize::from(narrows)..], self.loc);
        let has_it = self.legality.can_select(self.f, trial);
        self.f.remove(trial);
        has_it
    }

    /// Splits one of the idioms' operations into registers or, failing that, spells it out again.
    pub fn rewrite_idiom(&mut self, node: Value) -> Replacements {
        if self.ty(node).is_vector()
            && let Some(chunks) = self.in_chunks(node)
        {
            return Some(chunks);
        }
        let ty = self.ty(node);
        let operands = self.f.operands(node);
        let x = operands[0];
        let y = operands[operands.len() - 1];
        match self.f.op(node) {
            Op::ByteDistance => {
                let mut sum = self.constant(ty, 0);
                for shift in (0..ty.bits()).step_by(8) {
                    let [a, b] = [x, y].map(|operand| {
                        let shifted = self.lshr(operand, shift);
                        self.and(shifted, 0xff)
                    });
                    let difference = self.sub(a, b);
                    let distance = self.op(Op::Abs, &[difference]);
                    sum = self.add(distance, sum);
                }
                one(sum)
            }
            Op::PairProduct => {
                let half = ty.bits() / 2;
                let [low, high] = [half, 0].map(|raise| {
                    let [a, b] = [x, y].map(|operand| {
                        let raised = self.shl(operand, raise);
                        self.ashr(raised, half)
                    });
                    self.mul(a, b)
                });
                one(self.add(low, high))
            }
            _ if self.ty(x).bits() > 64 => None,
            op => {
                let (least, greatest) = saturation_bounds(op, ty.bits());
                let bounds = [least, greatest].map(|bound| self.f.signed_constant(self.ty(x), bound));
                let raised = self.op(Op::SMax, &[x, bounds[0]]);
                let clamped = self.op(Op::SMin, &[raised, bounds[1]]);
                one(self.cast(Op::Trunc, clamped, ty))
            }
        }
    }
}

fn may_widen(op: Op) -> bool {
    matches!(op, Op::ZExt | Op::SExt | Op::FpExt | Op::SiToFp)
}

/// For a result of fewer than 64 bits.
pub(super) fn saturation_bounds(op: Op, bits: u32) -> (i64, i64) {
    if op == Op::TruncSat { (-1 << (bits - 1), low_mask(bits - 1) as i64) } else { (0, low_mask(bits) as i64) }
}
