//! Comparisons, and all that reads the flags: branches, `setcc` and `cmov`.

use graver_codegen::{InstTraits, MachineOperand, RegSet, Remat, Tie, VReg};
use graver_ir::{FloatPred, FnAttrs, IntPred, Op, Type, Value};

use super::Lowering;
use super::casts::extension;
use super::operands::{Rm, stored_bits, working_bits};
use crate::inst::{Condition, Inst, OperandForm};
use crate::opcodes::*;

impl Lowering<'_, '_, '_> {
    /// Sets the flags from an `i1`, and says which of them mean "true".
    pub fn condition(&mut self, value: Value) -> Condition {
        let f = self.f;
        let (value, is_inverted) = self.s.bare_condition(value);
        let condition = match f.op(value) {
            Op::ICmp | Op::FCmp if self.s.is_worth_redoing(value) => self.comparison(value),
            Op::Trunc if !self.s.is_needed(value) => self.test_mask(f.operand(value, 0), 1),
            Op::Result if self.s.verdict_at_hand(value).is_some_and(|node| f.op(node) != Op::CmpXchg) => {
                self.s.absorb(f.definer(value));
                self.overflow(f.definer(value))
            }
            _ => self.test_mask(value, 1),
        };
        if is_inverted { condition.inverse() } else { condition }
    }

    fn comparison(&mut self, node: Value) -> Condition {
        let f = self.f;
        let [a, b] = self.f.args(node);
        if f.op(node) == Op::FCmp {
            return self.compare_floats(f.float_pred(node), [a, b]);
        }
        let (pred, [a, b]) =
            if f.is_constant(a) { (f.int_pred(node).swapped(), [b, a]) } else { (f.int_pred(node), [a, b]) };
        if pred.is_equality() && f.is_zero(b) && f.op(a) == Op::And && f.has_one_use(a) && !self.s.is_needed(a) {
            let is_any_set = self.test(self.commuted(f.args(a)));
            return if pred == IntPred::Ne { is_any_set } else { is_any_set.inverse() };
        }
        if pred.is_equality() && f.is_zero(b) && self.compute_for_flags(a) {
            return Condition::Is(CondCode::of(pred));
        }
        // Comparing with zero needs no immediate.
        let with_zero = match (pred, f.const_signed(b)) {
            (IntPred::Sgt, Some(-1)) => Some(IntPred::Sge),
            (IntPred::Slt, Some(1)) => Some(IntPred::Sle),
            _ => None,
        };
        match with_zero {
            Some(_) => self.compare_with(a, 0),
            None => self.compare([a, b]),
        }
        Condition::Is(CondCode::of(with_zero.unwrap_or(pred)))
    }

    /// Computes the value just before the branch in hand, if its own instruction then says whether it is zero.
    fn compute_for_flags(&mut self, value: Value) -> bool {
        let f = self.f;
        let alu = match f.op(value) {
            Op::Add => Alu::Add,
            Op::Sub => Alu::Sub,
            Op::And if f.const_bits(f.operand(value, 1)).is_none_or(|mask| mask <= i32::MAX as u64) => Alu::And,
            Op::Or => Alu::Or,
            Op::Xor => Alu::Xor,
            _ => return false,
        };
        let branch = self.s.node();
        let bits = f.ty(value).bits();
        if f.op(branch) != Op::Branch || bits < 32 || f.is_constant(f.operand(value, 0)) {
            return false;
        }
        let is_only_tested = |node: Value| node == f.operand(branch, 0) && !self.s.is_needed(node);
        if self.s.earlier(branch).find(|&node| !is_only_tested(node)) != Some(value) {
            return false;
        }
        self.s.absorb(value);
        let dst = self.s.def(value);
        self.alu_into(dst, alu, bits, f.args(value));
        true
    }

    /// Sets the flags as `a - b` does.
    pub fn compare(&mut self, [a, b]: [Value; 2]) {
        if let Some(value) = self.immediate(b) {
            return self.compare_with(a, value);
        }
        let bits = self.f.ty(a).bits();
        let is_first_folded = self.s.can_fold_load(a) && !self.s.can_fold_load(b);
        let (opcode, reg, rm) = if is_first_folded { (Alu::Cmp.to_rm(), b, a) } else { (Alu::Cmp.to_reg(), a, b) };
        let reg = self.reg(reg);
        let rm = self.rm(rm);
        self.emit(OperandForm::RegRm, opcode.sized(bits), &[reg], rm);
    }

    fn compare_with(&mut self, a: Value, mut value: i32) {
        let mut bits = self.f.ty(a).bits();
        let mut rm = self.narrow_rm(a);
        if value == 0 && rm.mem.is_none() {
            return self.push_with_rm(
                Inst::CompareWithZero { bits: bits as u8 },
                InstTraits::empty(),
                RegSet::EMPTY,
                &[],
                rm,
            );
        }
        // A 16-bit immediate stalls the decoder. Sign extension keeps both orders.
        if bits == 16 && i8::try_from(value).is_err() {
            bits = 32;
            value = (value as i16).into();
            rm = self.compute(MOVSX_WORD, Type::I32, rm).into();
        }
        let (opcode, immediate) = Alu::Cmp.with_immediate(bits, value);
        self.emit_with(OperandForm::Rm, opcode, &[], rm, immediate);
    }

    /// Whether `a & b` has a bit set.
    fn test(&mut self, [a, b]: [Value; 2]) -> Condition {
        let f = self.f;
        let ty = self.f.ty(a);
        if let Some(mask) = f.const_bits(b)
            && (mask.is_power_of_two() || ty.bits() <= 32 || mask <= i32::MAX as u64)
        {
            return self.test_mask(a, mask);
        }
        let as_bit = |bit: Value| {
            (self.s.is_sole(bit, Op::Shl) && f.const_bits(f.operand(bit, 0)) == Some(1)).then(|| f.operand(bit, 1))
        };
        for (word, bit) in [(a, b), (b, a)] {
            if let Some(position) = as_bit(bit) {
                return self.test_bit(word, position);
            }
        }
        let reg = self.reg(a);
        let rm = self.rm(b);
        self.emit(OperandForm::RegRm, TEST.sized(stored_bits(ty)), &[reg], rm);
        Condition::Is(CondCode::NOT_EQUAL)
    }

    fn test_bit(&mut self, word: Value, position: Value) -> Condition {
        let bits = working_bits(self.f.ty(word));
        let position = self.reg(self.bare_count(position, bits));
        let word = self.reg(word);
        self.emit(OperandForm::RegRm, BT.sized(bits), &[position], word.into());
        Condition::Is(CondCode::BELOW)
    }

    fn test_mask(&mut self, value: Value, mask: u64) -> Condition {
        if mask == 1 && self.s.is_sole(value, Op::LShr) && !self.f.is_constant(self.f.operand(value, 1)) {
            return self.test_bit(self.f.operand(value, 0), self.f.operand(value, 1));
        }
        let mut rm = if self.f.ty(value).bits() == 16 && mask > 0xff { self.working_rm(value) } else { self.rm(value) };
        let mut mask = mask;
        let skipped = mask.trailing_zeros() % 64 / 8;
        if rm.mem.is_some() && mask >> (8 * skipped) <= 0xff {
            rm = rm.plus(skipped as i32);
            mask >>= 8 * skipped;
        }
        if mask >> 32 != 0 {
            self.emit_with(OperandForm::Rm, BT_IMMEDIATE.sized(64), &[], rm, Immediate::Byte(mask.ilog2() as u8));
            return Condition::Is(CondCode::BELOW);
        }
        let bits = if mask <= 0xff { 8 } else { 32 };
        self.emit_with(OperandForm::Rm, TEST_IMMEDIATE.sized(bits), &[], rm, Immediate::sized(bits, mask as i32));
        Condition::Is(CondCode::NOT_EQUAL)
    }

    /// "Unordered" sets the zero, parity and carry flags at once.
    fn compare_floats(&mut self, pred: FloatPred, [a, b]: [Value; 2]) -> Condition {
        use FloatPred::*;
        let is_swapped = matches!(pred, Olt | Ole | Ugt | Uge);
        let (pred, [a, mut b]) = if is_swapped { (pred.swapped(), [b, a]) } else { (pred, [a, b]) };
        if matches!(pred, Ord | Uno) && self.f.is_zero(b) {
            b = a;
        }
        match self.f.ty(a) {
            Type::F80 => self.compare_x87([a, b]),
            ty => {
                let reg = self.reg(a);
                let rm = self.rm(b);
                self.emit(OperandForm::RegRm, if ty == Type::F32 { UCOMISS } else { UCOMISD }, &[reg], rm);
            }
        }
        let is_true_if_unordered = pred.accepts(None);
        let ordered_pred = if is_true_if_unordered { pred.inverse() } else { pred };
        let ordered = match ordered_pred {
            Oeq => Condition::OrderedAndEqual,
            Ogt => Condition::Is(CondCode::ABOVE),
            Oge => Condition::Is(CondCode::ABOVE_OR_EQUAL),
            One => Condition::Is(CondCode::NOT_EQUAL),
            Ord => Condition::Is(CondCode::PARITY.inverse()),
            _ => unreachable!("`{pred:?}` is not legal, or has been swapped"),
        };
        if is_true_if_unordered { ordered.inverse() } else { ordered }
    }

    pub fn set(&mut self, dst: VReg, condition: Condition) {
        let (alu, codes) = match condition {
            Condition::Is(cc) => {
                self.emit(OperandForm::Rm, SET.plus(cc.0), &[], MachineOperand::def(dst).into());
                return self.mark(InstTraits::READS_FLAGS);
            }
            Condition::OrderedAndEqual => (Alu::And, [CondCode::EQUAL, CondCode::PARITY.inverse()]),
            Condition::UnorderedOrUnequal => (Alu::Or, [CondCode::NOT_EQUAL, CondCode::PARITY]),
        };
        let [a, b] = codes.map(|cc| {
            let half = self.s.temp(Type::I1);
            self.set(half, Condition::Is(cc));
            MachineOperand::any(half).tied(Tie::Strong)
        });
        self.emit(OperandForm::Binary, alu.to_reg(), &[MachineOperand::def(dst), a], b.into());
    }

    pub fn comparison_value(&mut self, node: Value) {
        let condition = self.comparison(node);
        let dst = self.s.def(node);
        self.set(dst, condition);
    }

    /// As [`Lowering::condition`], for an instruction that can test only one code.
    pub fn single_condition(&mut self, value: Value) -> CondCode {
        match self.condition(value) {
            Condition::Is(cc) => cc,
            double => {
                let bit = self.s.temp(Type::I1);
                self.set(bit, double);
                self.plain(Inst::CompareWithZero { bits: 8 }, &[MachineOperand::any(bit)]);
                CondCode::NOT_EQUAL
            }
        }
    }

    pub fn cmov(&mut self, dst: VReg, cc: CondCode, bits: u32, if_true: Rm, if_false: MachineOperand) {
        self.emit(
            OperandForm::Cmov,
            CMOV.plus(cc.0).sized(bits),
            &[MachineOperand::def(dst), if_false.tied(Tie::Strong)],
            if_true.tied(Tie::Strong),
        );
        self.mark(InstTraits::READS_FLAGS);
    }

    pub fn select_integer(&mut self, node: Value) {
        let [condition, if_true, if_false] = self.f.args(node);
        let dst = self.s.def(node);
        let bits = working_bits(self.f.ty(node));
        // One arm is overwritten, so of two constants only the other can be shared.
        let is_swapped = self.f.is_constant(if_true) && !self.f.is_constant(if_false) || self.s.can_fold_load(if_false);
        let (read, kept) = if is_swapped { (if_false, if_true) } else { (if_true, if_false) };
        let read = self.working_rm(read);
        let kept = self.consumed(kept);
        let cc = self.single_condition(condition);
        self.cmov(dst, if is_swapped { cc.inverse() } else { cc }, bits, read, kept);
    }

    pub fn extreme(&mut self, node: Value) {
        let [a, b] = self.f.args(node);
        let dst = self.s.def(node);
        let bits = self.f.ty(node).bits();
        let first_wins = match self.f.op(node) {
            Op::SMin => IntPred::Slt,
            Op::SMax => IntPred::Sge,
            Op::UMin => IntPred::Ult,
            Op::UMax => IntPred::Uge,
            _ => return self.s.refuse_node(),
        };
        let a = self.s.reg(a);
        let kept = self.consumed(b);
        self.emit(OperandForm::RegRm, Alu::Cmp.to_reg().sized(bits), &[MachineOperand::reg(a)], kept.vreg.into());
        self.cmov(dst, CondCode::of(first_wins), bits, a.into(), kept);
    }

    pub fn absolute(&mut self, node: Value) {
        let ty = self.f.ty(node);
        let dst = self.s.def(node);
        let value = self.s.reg(self.f.operand(node, 0));
        let negated = self.s.temp(ty);
        let inst = Inst::Encoded {
            form: OperandForm::Unary,
            opcode: NEG.sized(ty.bits()),
            immediate: Immediate::None,
            mem: None,
        };
        self.plain(inst, &[MachineOperand::def(negated), MachineOperand::any(value)]);
        self.cmov(dst, CondCode::SIGN, ty.bits(), value.into(), MachineOperand::any(negated));
    }

    pub fn branch(&mut self, node: Value) {
        let condition = self.condition(self.f.operand(node, 0));
        self.push(Inst::Branch(condition), InstTraits::READS_FLAGS, RegSet::EMPTY, &[]);
    }

    /// The table holds distances from itself.
    pub fn jump_table(&mut self, node: Value) {
        let value = self.f.operand(node, 0);
        let bits = stored_bits(self.f.ty(value));
        let mut index = self.s.reg(value);
        if bits < 64 && !self.is_zero_from(value, bits) {
            index = self.compute(extension(bits, 32, false), Type::I64, index.into());
        }
        let table = Remat::LiteralAddress(self.s.jump_table());
        let table = self.s.make(table, Type::PTR);
        let distance = self.compute(MOVSXD, Type::I64, Rm::indexed(Some(table), index, 2, 0));
        let target = self.s.temp(Type::PTR);
        self.plain(
            Inst::Add { is_wide: true },
            &[MachineOperand::def(target), MachineOperand::any(distance).tied(Tie::Weak), MachineOperand::any(table)],
        );
        if self.backend.attrs.contains(FnAttrs::MARK_BRANCH_TARGETS) {
            self.plain(Inst::UntrackedJump, &[MachineOperand::any(target)])
        } else {
            self.emit(OperandForm::Rm, JUMP, &[], target.into())
        }
    }

    pub fn computed_goto(&mut self, node: Value) {
        let target = self.rm(self.f.operand(node, 0));
        self.emit(OperandForm::Rm, JUMP, &[], target);
        self.mark(InstTraits::COMPUTED_GOTO);
    }
}
