//! Comparisons, chains of them, and the branches that test them.

use graver_codegen::{InstTraits, MachineOperand, RegSet, Remat};
use graver_ir::{FloatPred, IntPred, Op, Type, Value, low_mask};

use super::operands::SecondOperand;
use super::{Lowering, ZERO, working_bits};
use crate::immediates;
use crate::inst::Inst;
use crate::opcodes::*;

/// At most this many comparisons are joined by `ccmp`.
const MAX_CHAIN: u32 = 4;

/// `first && last` or `first || last`, where `last` is a comparison.
struct CompareChain {
    first: Value,
    last: Value,
    is_either: bool,
}

/// `None` for the two predicates that no single condition decides.
fn float_cond(pred: FloatPred) -> Option<Cond> {
    let accepts_unordered = pred.accepts(None);
    let ordered = if accepts_unordered { pred.inverse() } else { pred };
    let cond = match ordered {
        FloatPred::Oeq => Cond::EQ,
        FloatPred::Ogt => Cond::GT,
        FloatPred::Oge => Cond::GE,
        FloatPred::Olt => Cond::MI,
        FloatPred::Ole => Cond::LS,
        FloatPred::Ord => Cond::VC,
        _ => return None,
    };
    Some(cond.inverse_if(accepts_unordered))
}

impl Lowering<'_, '_> {
    /// Whether [`Lowering::condition`] gets this `i1` from comparisons, and not from its register.
    pub fn is_comparison_at_hand(&self, value: Value) -> bool {
        self.is_at_hand(value, MAX_CHAIN)
    }

    fn is_at_hand(&self, value: Value, room: u32) -> bool {
        let f = self.f;
        let op = self.f.op(value);
        match op {
            Op::ICmp | Op::FCmp => self.s.is_worth_redoing(value),
            Op::And | Op::Or | Op::Xor | Op::Select if room > 1 && f.ty(value) == Type::I1 => {
                let is_own = value == self.s.node() || self.s.is_sole(value, op);
                let inner = || self.s.as_negation(value).or_else(|| Some(self.as_chain(value)?.first));
                is_own && inner().is_some_and(|inner| self.is_at_hand(inner, room - 1))
            }
            _ => false,
        }
    }

    fn as_chain(&self, value: Value) -> Option<CompareChain> {
        let f = self.f;
        let ([a, b], decided) = graver_codegen::as_logical(self.f, value)?;
        let can_be_last = |half: Value| {
            self.s.is_sole(half, Op::ICmp) || self.s.is_sole(half, Op::FCmp) && float_cond(f.float_pred(half)).is_some()
        };
        let (first, last) = [(a, b), (b, a)].into_iter().find(|&(_, last)| can_be_last(last))?;
        Some(CompareChain { first, last, is_either: decided == 0 })
    }

    /// Sets the flags from an `i1`, and says which of them mean "true".
    pub fn condition(&mut self, value: Value) -> Cond {
        let f = self.f;
        let is_at_hand = self.is_comparison_at_hand(value);
        if is_at_hand && matches!(f.op(value), Op::ICmp | Op::FCmp) {
            return self.comparison(value);
        }
        if is_at_hand && let Some(CompareChain { first, last, is_either }) = self.as_chain(value) {
            let goes_on = self.condition(first).inverse_if(is_either);
            return self.conditional_comparison(last, goes_on, is_either);
        }
        if is_at_hand && let Some(inner) = self.s.as_negation(value) {
            return self.condition(inner).inverse();
        }
        match self.s.bare_condition(value) {
            (bare, is_inverted) if bare != value => self.condition(bare).inverse_if(is_inverted),
            _ => {
                self.test_mask(value, 1);
                Cond::NE
            }
        }
    }

    /// The predicate and the operands of an `ICmp`, with a constant last.
    fn compared(&self, node: Value) -> (IntPred, [Value; 2]) {
        let pred = self.f.int_pred(node);
        let [a, b] = self.f.args(node);
        if self.f.is_constant(a) { (pred.swapped(), [b, a]) } else { (pred, [a, b]) }
    }

    fn comparison(&mut self, node: Value) -> Cond {
        let f = self.f;
        if f.op(node) == Op::FCmp {
            return self.compare_floats(node);
        }
        let (pred, [a, b]) = self.compared(node);
        let bits = f.ty(a).bits();
        if pred.is_equality() && f.is_zero(b) {
            if self.is_unneeded_and(a) && (bits >= 32 || f.const_bits(f.operand(a, 1)).is_some()) {
                self.combine(ANDS | DISCARD, None, f.args(a));
                return Cond::of(pred);
            } else if bits < 32 {
                self.test_mask(a, low_mask(bits));
                return Cond::of(pred);
            }
        }
        if bits >= 32 {
            let is_swapped = self.add_values(SUBTRACTS | SETS_FLAGS | DISCARD, None, [a, b], true);
            return Cond::of(if is_swapped { pred.swapped() } else { pred });
        }
        let is_signed = pred.is_signed();
        let first = Some(self.widen(a, 32, is_signed));
        let how = SUBTRACTS | SETS_FLAGS | DISCARD;
        if let Some(word) = self.extended_constant(b, is_signed).and_then(|value| Self::with_immediate(how, value)) {
            self.emit(word, None, &[first]);
        } else if f.is_constant(b) || self.is_zero_from(b, bits - u32::from(is_signed)) || self.s.can_fold_load(b) {
            let second = Some(self.widen(b, 32, is_signed));
            self.emit(CMP, None, &[first, second]);
        } else {
            let second = super::operands::Extended { value: b, bits, is_signed };
            self.add_second(how, None, first, SecondOperand::Extended(second, 0));
        }
        Cond::of(pred)
    }

    fn is_unneeded_and(&self, value: Value) -> bool {
        self.f.op(value) == Op::And && self.f.has_one_use(value) && !self.s.is_needed(value)
    }

    /// A constant as a comparison of at least 32 bits sees it.
    fn extended_constant(&self, value: Value, is_signed: bool) -> Option<i64> {
        if is_signed || self.f.ty(value).bits() >= 32 {
            self.f.const_signed(value)
        } else {
            self.f.const_bits(value).map(|bits| bits as i64)
        }
    }

    fn test_mask(&mut self, value: Value, mask: u64) {
        let pattern = immediates::logical(mask, 32).expect("a run of ones");
        let source = self.source(value);
        self.emit(with_pattern(ANDS) | DISCARD | pattern, None, &[source]);
    }

    fn compare_floats(&mut self, node: Value) -> Cond {
        let pred = self.f.float_pred(node);
        let [a, b] = self.f.args(node);
        let precision = precision(self.f.ty(a));
        let first = self.reg(a);
        let cond = float_cond(pred);
        if let Some(cond) = cond
            && self.f.is_zero(b)
        {
            self.emit(FCMP_ZERO | precision, None, &[first]);
            return cond;
        }
        let sources = [first, self.reg(b)];
        self.emit(FCMP | precision, None, &sources);
        cond.unwrap_or_else(|| {
            // Makes "unordered" look like "equal".
            self.emit(FCCMP | precision | Cond::VC.field() | Cond::NE.failing_flags(), None, &sources);
            Cond::NE.inverse_if(pred == FloatPred::Ueq)
        })
    }

    /// Compares if the flags say `goes_on`, and otherwise makes them say `verdict`.
    fn conditional_comparison(&mut self, node: Value, goes_on: Cond, verdict: bool) -> Cond {
        let f = self.f;
        let fields = |cond: Cond| goes_on.field() | cond.inverse_if(verdict).failing_flags();
        if f.op(node) == Op::FCmp {
            let cond = float_cond(f.float_pred(node)).expect("a chain ends in a single condition");
            let sources = f.args::<2>(node).map(|operand| self.reg(operand));
            self.emit(FCCMP | precision(f.ty(f.operand(node, 0))) | fields(cond), None, &sources);
            return cond;
        }
        let (pred, [a, b]) = self.compared(node);
        let cond = Cond::of(pred);
        let bits = working_bits(f.ty(a));
        let word = CCMN | size(bits) | fields(cond);
        let first = Some(self.widen(a, bits, pred.is_signed()));
        match self.extended_constant(b, pred.is_signed()) {
            Some(value @ -31..32) => {
                let sign = if value < 0 { 0 } else { SUBTRACTS };
                self.emit(word | sign | CCMP_IMMEDIATE | (value.unsigned_abs() as u32) << 16, None, &[first]);
            }
            _ => {
                let second = Some(self.widen(b, bits, pred.is_signed()));
                self.emit(word | SUBTRACTS, None, &[first, second]);
            }
        }
        cond
    }

    /// Gives an `i1` the value 0 or 1.
    pub fn set(&mut self, result: Value, cond: Cond) {
        self.define(result, CSINC | cond.inverse().field(), &[ZERO, ZERO]);
    }

    pub fn comparison_value(&mut self, node: Value) {
        let cond = self.comparison(node);
        self.set(node, cond);
    }

    /// The branch that tests this bit of a value.
    fn on_bit(&self, value: Value, bit: u32) -> (u32, Value) {
        let shifted = self.sole_shift(value, Op::LShr).filter(|&(_, count)| bit + count < self.f.ty(value).bits());
        let (value, bit) = shifted.map_or((value, bit), |(inner, count)| (inner, bit + count));
        // The bit's number is split between two fields.
        let b5 = (bit >> 5) << 31;
        let b40 = (bit & 31) << 19;
        (TBZ | IF_NOT_ZERO | b5 | b40, value)
    }

    /// The branch that decides an `ICmp` without the flags, and the value that it tests.
    fn on_register(&self, compare: Value) -> Option<(u32, Value)> {
        let f = self.f;
        let (pred, [a, b]) = self.compared(compare);
        let bits = f.ty(a).bits();
        let inverts = if matches!(pred, IntPred::Eq | IntPred::Sgt) { IF_NOT_ZERO } else { 0 };
        let (branch, tested) = match (pred, f.const_signed(b)?) {
            (IntPred::Slt, 0) | (IntPred::Sgt, -1) => self.on_bit(a, bits - 1),
            (IntPred::Eq | IntPred::Ne, 0) if self.is_unneeded_and(a) => {
                let [tested, mask] = f.args(a);
                let mask = f.const_bits(mask).filter(|mask| mask.is_power_of_two())?;
                self.on_bit(tested, mask.ilog2())
            }
            (IntPred::Eq | IntPred::Ne, 0) if bits >= 32 || self.is_zero_from(a, bits) => {
                (CBZ | IF_NOT_ZERO | size(bits), a)
            }
            _ => return None,
        };
        Some((branch ^ inverts, tested))
    }

    pub fn branch(&mut self, node: Value) {
        let f = self.f;
        let (value, is_inverted) = self.s.bare_condition(self.f.operand(node, 0));
        let oriented = |branch: u32| Inst::Branch(if is_inverted { inverse_branch(branch) } else { branch });
        let cond = if let Some(source) = self.s.verdict_at_hand(value) {
            self.s.absorb(source);
            if f.op(source) == Op::CmpXchg { self.try_exchange(source) } else { self.overflow(source) }
        } else {
            let test = if self.is_comparison_at_hand(value) {
                if f.op(value) == Op::ICmp { self.on_register(value) } else { None }
            } else if self.s.is_sole(value, Op::Trunc) {
                Some(self.on_bit(f.operand(value, 0), 0))
            } else {
                Some(self.on_bit(value, 0))
            };
            if let Some((branch, tested)) = test {
                let tested = MachineOperand::reg(self.s.reg(tested));
                return self.push(oriented(branch), InstTraits::TESTS_REGISTER, RegSet::EMPTY, &[tested]);
            }
            self.condition(value)
        };
        self.push(oriented(B_COND | cond.0), InstTraits::READS_FLAGS, RegSet::EMPTY, &[]);
    }

    /// The table holds distances from itself.
    pub fn jump_table(&mut self, node: Value) {
        let value = self.f.operand(node, 0);
        let bits = working_bits(self.f.ty(value));
        let table = Remat::LiteralAddress(self.s.jump_table());
        let index = Some(self.widen(value, bits, false));
        let table = Some(self.s.make(table, Type::PTR));
        let load = LoadStore::signed_load(32, 64).indexed(extend(bits, false), true);
        let distance = self.compute(load, Type::I64, &[table, index]);
        let target = self.compute(ADD | WIDE, Type::PTR, &[table, Some(distance)]);
        self.emit(BR, None, &[Some(target)]);
    }

    pub fn computed_goto(&mut self, node: Value) {
        let target = self.reg(self.f.operand(node, 0));
        self.emit(BR, None, &[target]);
        self.mark(InstTraits::COMPUTED_GOTO);
    }
}
