//! A pointer taken apart: `base + offset + index * scale + index * scale`.

use graver_ir::{Flags, Function, Op, PackedOption, SymbolId, Value};

/// How many `PtrAdd`s one address looks through.
const MAX_STEPS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(crate) enum Base {
    Value(Value),
    Symbol(SymbolId),
}

/// An index of fewer than 64 bits is extended before it is scaled.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub(crate) struct Term {
    pub index: PackedOption<Value>,
    pub scale: i32,
    pub is_zero_extended: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub base: Base,
    pub offset: i64,
    /// The unused ones come last, with a scale of zero.
    pub terms: [Term; 2],
    /// The terms can only raise the address above `base + offset`.
    only_grows: bool,
}

impl Address {
    pub fn opaque(base: Value) -> Address {
        Address { base: Base::Value(base), offset: 0, terms: Default::default(), only_grows: true }
    }

    #[inline(always)]
    pub fn of(f: &Function, pointer: Value) -> Address {
        // Most addresses are a field of something.
        let field = (f.op(pointer) == Op::PtrAdd).then(|| f.const_bits(f.operand(pointer, 1))).flatten();
        let (base, offset) =
            field.map_or((pointer, 0), |index| (f.operand(pointer, 0), index.wrapping_mul(f.scale(pointer))));
        let mut address = Address { offset: offset as i64, ..Address::opaque(base) };
        if matches!(f.op(base), Op::PtrAdd | Op::Symbol) {
            address.rebase(f, base);
        }
        address
    }

    /// Puts `pointer` in the place of the base, and takes it apart in turn.
    pub fn rebase(&mut self, f: &Function, mut pointer: Value) {
        for _ in 0..MAX_STEPS {
            if f.op(pointer) != Op::PtrAdd || !self.absorb(f, pointer) {
                break;
            }
            pointer = f.operand(pointer, 0);
        }
        self.base = match f.as_symbol(pointer) {
            Some((symbol, offset)) => {
                self.offset = self.offset.wrapping_add(offset.into());
                Base::Symbol(symbol)
            }
            None => Base::Value(pointer),
        };
    }

    #[inline]
    fn absorb(&mut self, f: &Function, step: Value) -> bool {
        let index = f.operand(step, 1);
        let scale = f.scale(step) as i64;
        if let Some(constant) = f.const_signed(index) {
            self.offset = self.offset.wrapping_add(constant.wrapping_mul(scale));
            return true;
        }
        let (Ok(scale @ 1..), Some(slot)) = (i32::try_from(scale), self.terms.iter().position(|t| t.scale == 0)) else {
            return false;
        };
        let offset = self.offset;
        let only_grew = self.only_grows;
        self.set_index(f, slot, Term { index: index.into(), scale, is_zero_extended: false });
        let never_falls = f.flags(step).contains(Flags::NSW)
            && (f.flags(step).contains(Flags::NUW) && self.offset <= offset || self.terms[slot].is_zero_extended);
        self.only_grows = only_grew && never_falls;
        true
    }

    /// Sets a term, moving any constant that is added to its index into the offset.
    pub fn set_index(&mut self, f: &Function, slot: usize, mut term: Term) {
        self.only_grows = false;
        let mut index = term.index.unwrap();
        for _ in 0..MAX_STEPS {
            let is_wide = f.ty(index).bits() == 64;
            let extended = |value| match term.is_zero_extended {
                true => f.const_bits(value).map(|bits| bits as i64),
                false => f.const_signed(value),
            };
            let no_wrap = if term.is_zero_extended { Flags::NUW } else { Flags::NSW };
            let added = match f.op(index) {
                Op::SExt | Op::ZExt if is_wide => {
                    term.is_zero_extended = f.op(index) == Op::ZExt;
                    Some(0)
                }
                Op::Add if is_wide || f.flags(index).contains(no_wrap) => extended(f.operand(index, 1)),
                Op::Or if f.flags(index).contains(Flags::DISJOINT) => extended(f.operand(index, 1)),
                _ => None,
            };
            let Some(added) = added else { break };
            self.offset = self.offset.wrapping_add(added.wrapping_mul(term.scale.into()));
            index = f.operand(index, 0);
        }
        self.terms[slot] = Term { index: index.into(), ..term };
    }

    /// Turns the terms whose index is a constant into part of the offset.
    pub fn fold_constant_terms(&mut self, f: &Function) {
        for term in &mut self.terms {
            let value = term.index.expand().and_then(|index| match term.is_zero_extended {
                true => f.const_bits(index).map(|bits| bits as i64),
                false => f.const_signed(index),
            });
            if let Some(value) = value {
                self.offset = self.offset.wrapping_add(value.wrapping_mul(term.scale.into()));
                *term = Term::default();
            }
        }
        if self.terms[0].scale == 0 {
            self.terms.swap(0, 1);
        }
    }

    #[inline]
    pub fn has_terms(&self) -> bool {
        self.terms[0].scale != 0
    }

    /// How many bytes above `origin` this address is, if that is a constant.
    #[inline]
    pub fn distance_from(&self, origin: &Address) -> Option<i64> {
        (self.base == origin.base && self.terms == origin.terms).then(|| self.offset.wrapping_sub(origin.offset))
    }

    /// The values that the address is computed from.
    #[inline]
    pub fn inputs(&self) -> impl Iterator<Item = Value> + use<> {
        let base = if let Base::Value(value) = self.base { Some(value) } else { None };
        [base, self.terms[0].index.expand(), self.terms[1].index.expand()].into_iter().flatten()
    }

    /// Whether two accesses from one base are apart whatever their differing indices are.
    pub(super) fn is_always_apart(&self, size: u64, other: &Address, other_size: u64) -> bool {
        let is_below = |fixed: &Address, size: u64, growing: &Address| {
            !fixed.has_terms()
                && growing.only_grows
                && i128::from(fixed.offset) + i128::from(size) <= i128::from(growing.offset)
        };
        // Modulo a power of two that divides every scale, the indices vanish: `a[i].x` is not `a[j].y`.
        let scales = self.terms.iter().chain(&other.terms).fold(0, |all, term| all | term.scale);
        let modulus = 1u64 << scales.trailing_zeros();
        let gap = other.offset.wrapping_sub(self.offset) as u64 & (modulus - 1);
        gap >= size && modulus - gap >= other_size || is_below(self, size, other) || is_below(other, other_size, self)
    }
}
