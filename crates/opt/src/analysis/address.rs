//! The decomposition of an address: `base + offset + index * scale + index * scale`.
//!
//! Every access is decomposed, most several times, so this form has a fixed size and a short path for a field. Scalar
//! evolution's `Linear` takes any number of terms, and is much slower to build.

use graver_ir::{Block, Flags, Function, Op, PackedOption, SymbolId, Value};

/// How many `PtrAdd`s one address looks through.
const MAX_STEPS: usize = 8;

/// The bytes that `pointer` adds to its first operand, if it is a `PtrAdd` of a constant.
#[inline(always)]
pub(crate) fn constant_step(f: &Function, pointer: Value) -> Option<i64> {
    if f.op(pointer) != Op::PtrAdd {
        return None;
    }
    Some(f.const_bits(f.operand(pointer, 1))?.wrapping_mul(f.scale(pointer)) as i64)
}

/// A pointer as another value plus a constant. Unlike [`Address::of`], it stops at a variable index and at a symbol.
#[inline]
pub(crate) fn strip_constant_offsets(f: &Function, mut pointer: Value) -> (Value, i64) {
    let mut offset = 0i64;
    for _ in 0..MAX_STEPS {
        let Some(step) = constant_step(f, pointer) else { break };
        offset = offset.wrapping_add(step);
        pointer = f.operand(pointer, 0);
    }
    (pointer, offset)
}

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

impl Term {
    /// `value` extended as the index is, if it is a constant.
    fn extended_constant(&self, f: &Function, value: Value) -> Option<i64> {
        if self.is_zero_extended { f.const_bits(value).map(|bits| bits as i64) } else { f.const_signed(value) }
    }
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
        let mut address = Address::opaque(pointer);
        let mut base = pointer;
        if let Some(offset) = constant_step(f, pointer) {
            base = f.operand(pointer, 0);
            address = Address { offset, ..Address::opaque(base) };
        }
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

    /// Adds what the `PtrAdd` `step` adds. Returns false if there is no room for its index.
    #[inline]
    fn absorb(&mut self, f: &Function, step: Value) -> bool {
        if let Some(bytes) = constant_step(f, step) {
            self.offset = self.offset.wrapping_add(bytes);
            return true;
        }
        let index = f.operand(step, 1);
        let Ok(scale @ 1..) = i32::try_from(f.scale(step)) else { return false };
        let Some(slot) = self.terms.iter().position(|term| term.scale == 0) else { return false };
        let offset = self.offset;
        let only_grew = self.only_grows;
        self.set_index(f, slot, Term { index: index.into(), scale, is_zero_extended: false });
        let term = self.terms[slot];
        // The flags speak of the whole index, so this part of it must not wrap when it is scaled.
        let is_non_negative = term.is_zero_extended && f.ty(term.index.unwrap()).bits() <= u32::BITS;
        let never_falls = f.flags(step).contains(Flags::NSW)
            && (f.flags(step).contains(Flags::NUW) && self.offset <= offset || is_non_negative);
        self.only_grows = only_grew && never_falls;
        true
    }

    /// Sets a term, moving any constant that is added to its index into the offset.
    pub fn set_index(&mut self, f: &Function, slot: usize, mut term: Term) {
        self.only_grows = false;
        let mut index = term.index.unwrap();
        for _ in 0..MAX_STEPS {
            let is_wide = f.ty(index).bits() == 64;
            let no_wrap = if term.is_zero_extended { Flags::NUW } else { Flags::NSW };
            let added = match f.op(index) {
                Op::SExt | Op::ZExt if is_wide => {
                    term.is_zero_extended = f.op(index) == Op::ZExt;
                    Some(0)
                }
                Op::Add if is_wide || f.flags(index).contains(no_wrap) => {
                    term.extended_constant(f, f.operand(index, 1))
                }
                Op::Or if f.flags(index).contains(Flags::DISJOINT) => term.extended_constant(f, f.operand(index, 1)),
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
            if let Some(index) = term.index.expand()
                && let Some(value) = term.extended_constant(f, index)
            {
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

    /// Whether `block` defines any of the inputs.
    #[inline]
    pub fn has_input_in(&self, f: &Function, block: Block) -> bool {
        let is_local = |input: Value| f.defining_block(input) == Some(block);
        matches!(self.base, Base::Value(base) if is_local(base))
            || self.terms.iter().any(|term| term.index.expand().is_some_and(is_local))
    }

    /// Whether two accesses from one base are apart whatever their differing indices are.
    pub fn is_always_apart(&self, size: u64, other: &Address, other_size: u64) -> bool {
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

#[cfg(test)]
mod tests {
    use super::*;

    /// A function that computes `%a` and `%b` by `body`, and those two.
    fn pointers(body: &str) -> (Function, [Value; 2]) {
        let source = format!(
            "@table = global [64 x i8] zeroinitializer
             define void @f(ptr %p, i64 %i, i64 %j, i8 %n) {{\n{body}\nstore ptr %b, ptr %a\nret void\n}}"
        );
        let (_, bodies) = graver_llvm::read(source.as_bytes()).unwrap();
        let f = Function::clone(bodies.values().flatten().next().unwrap());
        let store = f.prev(f.terminator(Function::ENTRY)).unwrap();
        let pointers = f.args(store);
        (f, pointers)
    }

    fn addresses(body: &str) -> [Address; 2] {
        let (f, pointers) = pointers(body);
        pointers.map(|pointer| Address::of(&f, pointer))
    }

    #[test]
    fn a_constant_leaves_an_extended_index_only_if_the_sum_cannot_wrap() {
        let cases = [
            ("sext", "add nsw i8 %n, -3", Some(-12)),
            ("sext", "add nuw i8 %n, 3", None),
            ("zext", "add nuw i8 %n, -3", Some(4 * 253)),
            ("zext", "add nsw i8 %n, 3", None),
            ("zext", "or disjoint i8 %n, 3", Some(12)),
            ("zext", "or i8 %n, 3", None),
        ];
        for (extension, sum, distance) in cases {
            let [a, b] = addresses(&format!(
                "%m = {sum}
                 %x = {extension} i8 %n to i64
                 %y = {extension} i8 %m to i64
                 %a = getelementptr i32, ptr %p, i64 %x
                 %b = getelementptr i32, ptr %p, i64 %y"
            ));
            assert_eq!(b.distance_from(&a), distance, "{extension} of {sum}");
        }
    }

    #[test]
    fn the_offset_of_a_symbol_joins_the_others() {
        let [a, b] = addresses(
            "%a = getelementptr i8, ptr @table, i64 %i
             %b = getelementptr i8, ptr getelementptr (i8, ptr @table, i64 8), i64 %i",
        );
        assert_eq!(b.distance_from(&a), Some(8));
    }

    #[test]
    fn fields_of_elements_are_apart_exactly_when_no_indices_make_them_meet() {
        for offset in 0..8 {
            let [a, b] = addresses(&format!(
                "%a = getelementptr i64, ptr %p, i64 %i
                 %element = getelementptr i64, ptr %p, i64 %j
                 %b = getelementptr i8, ptr %element, i64 {offset}"
            ));
            for size in 1..=8 {
                for other_size in 1..=8 {
                    let may_meet = (offset..offset + other_size).any(|byte| byte % 8 < size);
                    assert_eq!(a.is_always_apart(size, &b, other_size), !may_meet);
                }
            }
        }
    }

    #[test]
    fn an_index_extended_with_zeros_may_wrap_when_it_is_scaled() {
        let [a, b] = addresses(
            "%narrow = trunc i64 %i to i62
             %wide = zext i62 %narrow to i64
             %index = add i64 %wide, -4611686018427387904
             %a = getelementptr i8, ptr %p, i64 -4
             %b = getelementptr inbounds i32, ptr %p, i64 %index",
        );
        assert!(!a.is_always_apart(4, &b, 4));
    }

    #[test]
    fn stripping_stops_at_a_variable_index() {
        let (f, [a, b]) = pointers(
            "%a = getelementptr i64, ptr %p, i64 %i
             %field = getelementptr i32, ptr %a, i64 3
             %b = getelementptr i8, ptr %field, i64 -2",
        );
        assert_eq!(strip_constant_offsets(&f, b), (a, 10));
    }
}
