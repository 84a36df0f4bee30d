//! What can be proved of a value: its known bits, that it is not zero, that it is not poison.
//!
//! Known bits are cached. A rewrite may only refine a value, so an entry stays true wherever the value was not poison
//! when the entry was made, and where it was, so was all that could see it. Only a rule that relies on
//! [`Combiner::is_never_poison`] breaks that argument, so that query empties the cache.

use graver_ir::{EntityRef, Flags, FnAttrs, Function, Linkage, Op, ParamFlags, Props, Value, low_mask};

use super::engine::Combiner;
use super::known::Known;
use super::patterns::other_than;

/// How far a query looks through values that are not in the cache.
const MAX_DEPTH: u32 = 6;
const MAX_PHI_OPERANDS: usize = 8;

#[derive(Default)]
pub(super) struct FactCache {
    /// An entry counts only if it bears the current epoch.
    entries: Vec<(Known, u64)>,
    epoch: u64,
    /// The last few `Assume`s that the sweep has met.
    pub assumptions: Vec<Value>,
}

impl FactCache {
    pub fn start(&mut self, f: &Function) {
        self.epoch += 1;
        self.assumptions.clear();
        if self.entries.len() < f.value_count() {
            self.entries.resize(f.value_count(), Default::default());
        }
    }

    #[inline]
    pub fn forget(&mut self, value: Value) {
        if let Some((_, epoch)) = self.entries.get_mut(value.index()) {
            *epoch = 0;
        }
    }

    #[inline]
    fn set(&mut self, value: Value, known: Known) {
        if self.entries.len() <= value.index() {
            self.entries.resize(value.index() + 64, Default::default());
        }
        self.entries[value.index()] = (known, self.epoch);
    }
}

impl Combiner<'_, '_> {
    /// What holds of a value at the node being rewritten. Of one wider than 64 bits, nothing is known.
    #[inline]
    pub fn facts(&mut self, value: Value) -> Known {
        let known = self.facts_within(value, MAX_DEPTH);
        if self.cache.assumptions.is_empty() { known } else { self.with_assumed_bits(value, known) }
    }

    #[inline]
    fn facts_within(&mut self, value: Value, depth: u32) -> Known {
        match self.cache.entries.get(value.index()) {
            Some(&(known, epoch)) if epoch == self.cache.epoch => known,
            _ => self.learn(value, depth),
        }
    }

    fn learn(&mut self, value: Value, depth: u32) -> Known {
        let bits = self.bits(value);
        if bits > 64 || depth == 0 && self.op(value) != Op::Const {
            return Known::nothing(bits.min(64));
        }
        let known = self.derive(value, bits, depth.saturating_sub(1));
        // Facts that contradict each other describe poison, of which it is simplest to say nothing.
        let known = if known.zeros & known.ones == 0 { known } else { Known::nothing(bits) };
        self.cache.set(value, known);
        known
    }

    fn derive(&mut self, value: Value, bits: u32, depth: u32) -> Known {
        let op = self.op(value);
        let flags = self.f.flags(value);
        let nothing = Known::nothing(bits);
        let aligned = |log2: u32| Known::new(bits, low_mask(log2), 0);
        match op {
            Op::Const => Known::exactly(bits, self.f.data(value).payload),
            Op::ConstVector if self.is_number(value) => {
                let lanes = self.f.operands(value).iter().map(|&lane| Known::exactly(bits, self.f.data(lane).payload));
                lanes.reduce(Known::or_else).unwrap_or(nothing)
            }
            Op::Alloca => aligned(self.f.stack_shape(value).align.log2()),
            Op::Load => match self.f.mem(value).range().map(|id| self.cx.module.ranges[id]) {
                Some(range) if range.bits == bits && range.start != range.end => Known::in_range(range),
                _ => nothing,
            },
            Op::Phi => self.derive_phi(value, bits, depth),
            Op::Select => {
                let [_, if_true, if_false] = self.f.args(value);
                self.facts_within(if_true, depth).or_else(self.facts_within(if_false, depth))
            }
            Op::Ctlz | Op::Cttz | Op::Ctpop => {
                Known::at_most(bits, u64::from(bits) - u64::from(flags.contains(Flags::EDGE_POISON)))
            }
            Op::Abs => nothing.non_negative_if(flags.contains(Flags::EDGE_POISON)),
            Op::ZExt | Op::SExt | Op::Trunc | Op::Bswap | Op::PtrToInt | Op::ExtractElement => {
                let x = self.facts_within(self.f.operand(value, 0), depth);
                let swap = |known: u64| known.swap_bytes() >> (64 - bits);
                match op {
                    Op::ZExt => x.non_negative_if(flags.contains(Flags::NNEG)).zero_extend(bits),
                    Op::SExt => x.sign_extend(bits),
                    Op::Trunc => x.truncate(bits),
                    Op::Bswap => Known::new(bits, swap(x.zeros), swap(x.ones)),
                    _ => x,
                }
            }
            _ if (Op::Add..=Op::UMax).contains(&op) && op != Op::ICmp => {
                let [a, b] = self.f.args(value);
                derive_binary(op, flags, self.facts_within(a, depth), self.facts_within(b, depth))
            }
            _ => nothing,
        }
    }

    fn derive_phi(&mut self, phi: Value, bits: u32, depth: u32) -> Known {
        let count = self.f.operands(phi).len();
        let nothing = Known::nothing(bits);
        if count > MAX_PHI_OPERANDS {
            return nothing;
        }
        // A cycle that comes back here finds this.
        self.cache.set(phi, nothing);
        let mut inputs = None::<Known>;
        let mut kept = Known::exactly(bits, 0);
        for index in 0..count {
            let operand = self.f.operand(phi, index);
            if let Some(invariant) = self.kept_by_step(phi, operand, depth) {
                kept = kept.or_else(invariant);
            } else if operand != phi {
                let known = self.facts_within(operand, depth.min(2));
                if known == nothing {
                    return nothing;
                }
                inputs = Some(inputs.map_or(known, |inputs| inputs.or_else(known)));
            }
        }
        let inputs = inputs.unwrap_or(nothing);
        if kept.zeros == kept.mask() { inputs } else { inputs.or_else(kept) }
    }

    /// If `next` is one step from `phi`, the zeros that it keeps if `phi` has them.
    fn kept_by_step(&mut self, phi: Value, next: Value, depth: u32) -> Option<Known> {
        let step = other_than(phi, self.binary(Op::Add, next)?)?;
        let bits = self.bits(phi);
        let step = self.facts_within(step, depth.min(2));
        let stays_non_negative = self.has(next, Flags::NSW) && step.is_non_negative();
        Some(Known::new(bits, low_mask(step.trailing_zeros().min(bits - 1)), 0).non_negative_if(stays_non_negative))
            .filter(|kept| kept.zeros != kept.mask())
    }

    pub fn is_non_negative(&mut self, value: Value) -> bool {
        let value = self.inspect(value);
        match self.bits(value) {
            ..=64 => self.facts(value).is_non_negative(),
            _ => self.op(value) == Op::ZExt || self.small(value).is_some(),
        }
    }

    /// Whether no bit can be set in both, so that adding them is or-ing them.
    pub fn are_disjoint(&mut self, a: Value, b: Value) -> bool {
        self.facts(a).possible() & self.facts(b).possible() == 0
    }

    /// Whether `a op b` certainly fits in the type, for addition, subtraction and multiplication.
    pub fn never_overflows(&mut self, op: Op, is_signed: bool, a: Value, b: Value) -> bool {
        let bits = self.bits(a);
        if bits > 64 {
            return false;
        }
        let (a_low, a_high) = self.facts(a).bounds(is_signed);
        let (b_low, b_high) = self.facts(b).bounds(is_signed);
        let (least, greatest) = Known::nothing(bits).bounds(is_signed);
        let corners = [(a_low, b_low), (a_low, b_high), (a_high, b_low), (a_high, b_high)];
        corners.into_iter().all(|(x, y)| {
            let exact = match op {
                Op::Add => x + y,
                Op::Sub => x - y,
                _ => x.saturating_mul(y),
            };
            (least..=greatest).contains(&exact)
        })
    }

    /// Whether an addition, subtraction or multiplication has the flag, `NUW` or `NSW`, or could have it.
    pub fn never_wraps(&mut self, value: Value, flag: Flags) -> bool {
        let [a, b] = self.f.args(value);
        self.has(value, flag) || self.never_overflows(self.op(value), flag == Flags::NSW, a, b)
    }

    pub fn is_non_zero(&mut self, mut value: Value) -> bool {
        let null_is_invalid = self.ty(value).address_space() == 0 && !self.f.attrs.contains(FnAttrs::NULL_IS_VALID);
        for _ in 0..MAX_DEPTH {
            match self.op(value) {
                Op::Alloca | Op::DynAlloca => return null_is_invalid,
                Op::Symbol => {
                    let is_present = |(id, _)| self.cx.module.symbols[id].linkage != Linkage::ExternWeak;
                    return null_is_invalid && self.f.as_symbol(value).is_some_and(is_present);
                }
                Op::Param if self.ty(value).is_ptr() => {
                    let attrs = self.f.signature.params[self.f.number(value)].attrs;
                    return attrs.flags.contains(ParamFlags::NON_NULL) || attrs.bytes > 0 && null_is_invalid;
                }
                Op::Call | Op::Invoke => {
                    return self.f.call_site(value).result_attrs.flags.contains(ParamFlags::NON_NULL);
                }
                Op::Load if self.f.mem(value).is_nonnull() => return true,
                Op::PtrAdd if self.has(value, Flags::INBOUNDS) && null_is_invalid => {}
                Op::ZExt | Op::SExt | Op::Abs | Op::Bswap | Op::BitReverse | Op::Ctpop => {}
                Op::Shl if self.f.flags(value).intersects(Flags::WRAP) => {}
                Op::Add if self.has(value, Flags::NUW) && self.imm(self.f.operand(value, 1)) > Some(0) => return true,
                _ => return self.facts(value).ones != 0,
            }
            value = self.f.operand(value, 0);
        }
        false
    }

    /// Whether `value` is never poison, or is so only if `witness` is. A yes empties the cache of known bits.
    pub fn is_never_poison(&mut self, value: Value, witness: Option<Value>) -> bool {
        let holds = self.is_poison_only_with(value, witness, 3);
        self.cache.epoch += u64::from(holds && !self.f.is_constant(value));
        holds
    }

    fn is_poison_only_with(&self, value: Value, witness: Option<Value>, depth: u32) -> bool {
        match self.op(value) {
            Op::Const | Op::Symbol | Op::Runtime | Op::Alloca | Op::Freeze | Op::Opaque => true,
            Op::ConstVector => self.is_number(value),
            _ if witness.is_some_and(|witness| self.spreads_poison(value, witness, 2)) => true,
            _ if depth == 0 || self.may_make_poison(value) => false,
            _ => self.f.operands(value).iter().all(|&operand| self.is_poison_only_with(operand, witness, depth - 1)),
        }
    }

    /// Whether `to` is poison, lane for lane, whenever `from` is.
    fn spreads_poison(&self, from: Value, to: Value, depth: u32) -> bool {
        let is_strict = (Op::Add..=Op::UMax).contains(&self.op(to))
            || matches!(self.op(to), Op::FCmp | Op::Trunc | Op::ZExt | Op::SExt);
        let reaches = |&operand: &Value| self.spreads_poison(from, operand, depth - 1);
        from == to || depth > 0 && is_strict && self.f.operands(to).iter().any(reaches)
    }

    /// Whether a value can be poison although no operand is.
    fn may_make_poison(&self, value: Value) -> bool {
        let is_total = match self.op(value) {
            Op::Shl | Op::LShr | Op::AShr => self.amount(self.f.operand(value, 1)).is_some(),
            Op::FpToSi | Op::FpToUi | Op::Bitcast => false,
            Op::Select | Op::PtrAdd | Op::FCmp => true,
            op => (Op::Add..=Op::SSubSat).contains(&op) || op.has(Props::CAST),
        };
        !is_total || !self.f.flags(value).is_empty()
    }
}

fn derive_binary(op: Op, flags: Flags, a: Known, b: Known) -> Known {
    let bits = a.bits;
    let is_nsw = flags.contains(Flags::NSW);
    let amount = b.constant().filter(|&amount| amount < bits.into()).map(|amount| amount as u32);
    // An amount past the width gives poison, so it may be taken as any other.
    let least_amount = b.ones.min((bits - 1).into()) as u32;
    let are_non_negative = a.is_non_negative() && b.is_non_negative();
    match (op, amount) {
        (Op::And, _) => a.and(b),
        (Op::Or, _) => a.or(b),
        (Op::Xor, _) => a.xor(b),
        (Op::Add, _) => a.add(b, 0).non_negative_if(is_nsw && are_non_negative),
        (Op::Sub, _) if flags.contains(Flags::NUW) => a.add(b.not(), 1).and_also(Known::at_most(bits, a.possible())),
        (Op::Sub, _) => a.add(b.not(), 1),
        (Op::Mul, _) => a.mul(b).non_negative_if(is_nsw && are_non_negative),
        (Op::Shl, Some(by)) => a.shl(by).non_negative_if(is_nsw && a.is_non_negative()),
        (Op::LShr, Some(by)) => a.lshr(by),
        (Op::AShr, Some(by)) => a.ashr(by),
        (Op::Shl, None) => {
            let greatest = u128::from(a.possible()) << b.possible().min(63);
            let high = Known::at_most(bits, greatest.try_into().unwrap_or(u64::MAX)).zeros;
            Known::new(bits, high | low_mask(a.trailing_zeros() + least_amount), 0)
                .non_negative_if(is_nsw && a.is_non_negative())
        }
        (Op::LShr, None) => Known::at_most(bits, a.possible() >> least_amount),
        (Op::AShr, None) => Known::at_most(bits, a.possible()).with_sign_bits(a.sign_bits + least_amount),
        (Op::UDiv, _) => Known::at_most(bits, a.possible() / b.ones.max(1)),
        (Op::URem, _) => Known::at_most(bits, a.possible().min(b.possible().saturating_sub(1))),
        (Op::SDiv, _) if b.is_non_negative() => {
            Known::at_most(bits, a.possible()).with_sign_bits(a.sign_bits + b.ones.max(1).ilog2())
        }
        (Op::SRem, _) => Known::at_most(bits, a.possible()).with_sign_bits(a.sign_bits.max(b.sign_bits)),
        (Op::UMin, _) => a.or_else(b).and_also(Known::at_most(bits, a.possible().min(b.possible()))),
        (Op::SMax, _) => a.or_else(b).non_negative_if(a.is_non_negative() || b.is_non_negative()),
        (Op::SMin | Op::UMax, _) => a.or_else(b),
        _ => Known::nothing(bits),
    }
}
