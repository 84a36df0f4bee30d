//! Computes the known bits of a value from those of its operands, to a limited depth.

use cranelift_entity::EntityRef;

use super::{Increment, KnownBits, declared_range};
use crate::{Flags, Function, Module, Op, Props, Value, low_mask};

/// Nothing is known of a phi with more operands.
const MAX_PHI_OPERANDS: usize = 8;
/// The depth that is left behind a phi whose operands would be costly to follow.
const SHALLOW_PHI_DEPTH: u32 = 2;

/// The known bits of `value`, from at most `depth` levels of instructions. A value wider than 64 bits is described as
/// 64 unknown bits.
pub fn known_bits(f: &Function, module: &Module, value: Value, depth: u32) -> KnownBits {
    Tracker { f, module, cache: None }.known_bits(value, depth)
}

/// Whether the sign bit of an integer of any width is clear.
pub fn is_non_negative(f: &Function, module: &Module, value: Value, depth: u32) -> bool {
    let bits = f.ty(value).bits();
    if bits <= 64 {
        return known_bits(f, module, value, depth).is_non_negative();
    }
    match f.const_words(value) {
        Some([.., top]) => top >> ((bits - 1) % 64) == 0,
        _ => f.op(value) == Op::ZExt,
    }
}

/// Known bits that are kept from one query to the next. Its owner must forget what its edits make untrue.
#[derive(Default)]
pub struct KnownBitsCache {
    entries: Vec<CachedBits>,
    /// Only entries of this epoch count. It is zero until the first [`KnownBitsCache::reset`].
    epoch: u64,
}

#[derive(Clone, Copy)]
struct CachedBits {
    known: KnownBits,
    epoch: u64,
}

impl CachedBits {
    const ABSENT: CachedBits = CachedBits { known: KnownBits::unknown(1), epoch: u64::MAX };
}

impl KnownBitsCache {
    /// Forgets everything, and makes room for the values of `f`.
    pub fn reset(&mut self, f: &Function) {
        self.epoch += 1;
        if self.entries.len() < f.value_count() {
            self.entries.resize(f.value_count(), CachedBits::ABSENT);
        }
    }

    #[inline]
    pub fn forget(&mut self, value: Value) {
        if let Some(entry) = self.entries.get_mut(value.index()) {
            entry.epoch = CachedBits::ABSENT.epoch;
        }
    }

    /// As [`known_bits`], but a value that is in the cache is answered from there, whatever depth is left.
    #[inline]
    pub fn known_bits(&mut self, f: &Function, module: &Module, value: Value, depth: u32) -> KnownBits {
        match self.get(value) {
            Some(known) => known,
            None => Tracker { f, module, cache: Some(self) }.compute(value, depth),
        }
    }

    #[inline]
    fn get(&self, value: Value) -> Option<KnownBits> {
        let entry = self.entries.get(value.index())?;
        (entry.epoch == self.epoch).then_some(entry.known)
    }

    #[inline]
    fn insert(&mut self, value: Value, known: KnownBits) {
        // New values come one by one, so leave room for the next few.
        const SPARE_ENTRIES: usize = 64;
        if self.entries.len() <= value.index() {
            self.entries.resize(value.index() + SPARE_ENTRIES, CachedBits::ABSENT);
        }
        self.entries[value.index()] = CachedBits { known, epoch: self.epoch };
    }
}

struct Tracker<'a> {
    f: &'a Function,
    module: &'a Module,
    cache: Option<&'a mut KnownBitsCache>,
}

impl Tracker<'_> {
    #[inline]
    fn known_bits(&mut self, value: Value, depth: u32) -> KnownBits {
        match self.cache.as_ref().and_then(|cache| cache.get(value)) {
            Some(known) => known,
            None => self.compute(value, depth),
        }
    }

    #[inline]
    fn remember(&mut self, value: Value, known: KnownBits) {
        if let Some(cache) = &mut self.cache {
            cache.insert(value, known);
        }
    }

    fn compute(&mut self, value: Value, depth: u32) -> KnownBits {
        let bits = self.f.ty(value).bits();
        if bits > 64 || depth == 0 && self.f.op(value) != Op::Const {
            return KnownBits::unknown(bits.min(64));
        }
        let mut known = self.apply_operation(value, bits, depth.saturating_sub(1));
        if known.has_conflict() {
            // The value is poison, of which it is simplest to say nothing.
            known = KnownBits::unknown(bits);
        }
        self.remember(value, known);
        known
    }

    /// `depth` is what is left for the operands.
    #[inline]
    fn apply_operation(&mut self, value: Value, bits: u32, depth: u32) -> KnownBits {
        let f = self.f;
        let op = f.op(value);
        let unknown = KnownBits::unknown(bits);
        match op {
            Op::Const => KnownBits::exactly(bits, f.data(value).payload),
            Op::ConstVector => {
                let of_lane = |&lane: &Value| f.const_bits(lane).map_or(unknown, |lane| KnownBits::exactly(bits, lane));
                f.operands(value).iter().map(of_lane).reduce(KnownBits::join).unwrap_or(unknown)
            }
            Op::Alloca => KnownBits::new(bits, low_mask(f.stack_shape(value).align.log2()), 0),
            Op::Load => declared_range(f, self.module, value).map_or(unknown, KnownBits::in_range),
            Op::Phi => self.merge_incoming(value, bits, depth),
            Op::Select => {
                let [_, if_true, if_false] = f.args(value);
                self.known_bits(if_true, depth).join(self.known_bits(if_false, depth))
            }
            Op::PtrToInt | Op::ExtractElement => self.known_bits(f.operand(value, 0), depth),
            // What is known of these doesn't depend on the operand.
            Op::Ctlz | Op::Cttz | Op::Ctpop | Op::Abs => KnownBits::of_unary(op, f.flags(value), unknown, bits),
            Op::Trunc if f.ty(f.operand(value, 0)).bits() > 64 => {
                unknown.non_negative_if(f.flags(value).contains(Flags::WRAP))
            }
            Op::ZExt | Op::SExt | Op::Trunc | Op::Bswap => {
                KnownBits::of_unary(op, f.flags(value), self.known_bits(f.operand(value, 0), depth), bits)
            }
            _ if op.has(Props::BINARY) => {
                let [left, right] = f.args(value);
                KnownBits::of_binary(op, f.flags(value), self.known_bits(left, depth), self.known_bits(right, depth))
            }
            _ => unknown,
        }
    }

    fn merge_incoming(&mut self, phi: Value, bits: u32, depth: u32) -> KnownBits {
        let f = self.f;
        let unknown = KnownBits::unknown(bits);
        let operands = f.operands(phi);
        if operands.len() > MAX_PHI_OPERANDS {
            return unknown;
        }
        // With a cache, values from earlier blocks are at hand, and a deep search would only run round the loop.
        let is_shallow = operands.len() > 2 || self.cache.is_some();
        let depth = if is_shallow { depth.min(SHALLOW_PHI_DEPTH) } else { depth };
        // A cycle that comes back here finds this.
        self.remember(phi, unknown);
        let mut merged = None::<KnownBits>;
        for &incoming in operands.iter().filter(|&&incoming| incoming != phi) {
            let known = match Increment::of(f, phi, incoming) {
                Some(increment) => self.zeros_kept_by(increment, bits, depth),
                None => self.known_bits(incoming, depth),
            };
            if known == unknown {
                return unknown;
            }
            merged = Some(merged.map_or(known, |merged| merged.join(known)));
        }
        merged.unwrap_or(unknown)
    }

    /// The zeros that a phi still has after the increment, if it had them all before: the low ones that the step has
    /// too, and the sign. By induction, the phi always has those of them that its other operands have.
    fn zeros_kept_by(&mut self, increment: Increment, bits: u32, depth: u32) -> KnownBits {
        let step = self.known_bits(increment.step, depth);
        let stays_non_negative = increment.keeps_non_negative(step.is_non_negative());
        KnownBits::new(bits, low_mask(step.trailing_zeros()), 0).non_negative_if(stays_non_negative)
    }
}
