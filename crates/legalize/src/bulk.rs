//! `memcpy`, `memmove` and `memset`: a few moves if the size is small and known, else a call.
//!
//! The library can't reach into a segment, so there a loop takes the call's place.

use graver_ir::{Align, Flags, FnAttrs, IntPred, MemOperand, Op, Position, RuntimeFn, SizeGoal, Type, Value};
use smallvec::SmallVec;

use crate::rewriter::{Replacements, Rewriter, Values};

const MAX_MOVES: u64 = 8;
/// A fill needs no loads.
const MAX_FILL_STORES: u64 = 16;
/// Without optimization, a copy of up to so many bytes goes by words. Its source has often just been written field by
/// field, and a load of several stores at once must wait for them to reach the cache.
const MAX_WORDWISE_BYTES: u64 = 32;

/// The offset and the type of each access.
type BulkAccesses = SmallVec<[(u64, Type); MAX_FILL_STORES as usize]>;

impl Rewriter<'_> {
    pub fn lower_bulk_access(&mut self, node: Value) -> Replacements {
        let op = self.f.op(node);
        let [target, source] = self.f.args(node);
        // Whoever makes a module for such a platform copies the pointer, so this was meant for another.
        if op == Op::VaCopy && self.f.signature.conv.has_flat_va_list(self.legality.platform()) {
            return None;
        }
        let (size, operand) = if op == Op::VaCopy {
            let word = Align::new(8);
            (self.constant(Type::I64, self.legality.va_list_size()), MemOperand::aligned(word).with_source_align(word))
        } else {
            (self.f.operand(node, 2), self.f.mem(node))
        };
        let limit = if op == Op::MemSet { MAX_FILL_STORES } else { MAX_MOVES };
        let limit = match self.f.size_goal() {
            SizeGoal::Speed => limit,
            SizeGoal::Small => limit / 2,
            SizeGoal::Smallest => limit / 4,
        };
        let access = |align| MemOperand::aligned(align).with_volatile(operand.is_volatile());
        let writing = access(operand.align());
        let reading = access(operand.source_align());
        match (op, self.const_word(size).and_then(|size| self.plan_accesses(op, size, limit))) {
            (Op::MemSet, Some(plan)) => self.fill(&plan, target, source, writing),
            (_, None) if self.is_in_segment(target) || self.is_in_segment(source) => {
                self.copy_or_fill_in_loops(node, writing, reading)?;
            }
            (Op::MemSet, None) => {
                let byte = self.cast(Op::ZExt, source, Type::I32);
                self.call(RuntimeFn::MEMSET, &[target, byte, size], Type::VOID, FnAttrs::empty());
            }
            (_, Some(plan)) => {
                // Where the two may overlap, all is read before anything is written.
                for batch in plan.chunks(if op == Op::MemMove { MAX_MOVES as usize } else { 2 }) {
                    let loaded: Values = batch.iter().map(|&(at, ty)| self.load(ty, source, at, reading)).collect();
                    for (&(at, _), value) in batch.iter().zip(loaded) {
                        self.store(target, at, value, writing);
                    }
                }
            }
            (_, None) => {
                let function = if op == Op::MemMove { RuntimeFn::MEMMOVE } else { RuntimeFn::MEMCPY };
                self.call(function, &[target, source, size], Type::VOID, FnAttrs::empty());
            }
        }
        Some(Values::new())
    }

    pub fn is_in_segment(&self, address: Value) -> bool {
        self.legality.is_segment(self.ty(address).address_space())
    }

    /// One loop over words, and one over the bytes that are left. `None` if it can't tell how a move's sides overlap.
    fn copy_or_fill_in_loops(&mut self, node: Value, writing: MemOperand, reading: MemOperand) -> Option<()> {
        let op = self.f.op(node);
        let &[target, source, size] = self.f.operands(node) else { return None };
        let goes_down = match op {
            Op::MemMove if self.ty(target) != self.ty(source) => return None,
            Op::MemMove => self.icmp(IntPred::Ugt, target, source),
            _ => self.f.boolean(false),
        };
        let pattern = if op == Op::MemSet { Some(self.repeated_byte(source)) } else { None };
        let rest = self.split_before(node);
        let in_words = self.and(size, -8);
        let mut start = self.constant(Type::I64, 0);
        for (ty, end) in [(Type::I64, in_words), (Type::I8, size)] {
            let step = ty.store_size();
            let header = self.enter_new_block();
            let done = self.f.add_phi(header, Type::I64, &[start]);
            let body = self.f.add_block();
            let exit = self.f.add_block();
            let goes_on = self.icmp(IntPred::Ult, done, end);
            self.plain().branch(goes_on, body, exit);

            self.position = Position::End(body);
            let next = self.add(done, step);
            let from_end = self.sub(size, next);
            let offset = self.select(goes_down, from_end, done);
            let value = match pattern {
                Some(word) => self.cast(Op::Trunc, word, ty),
                None => {
                    let address = self.plain().ptr_add(source, offset, 1, Flags::NONE);
                    self.load(ty, address, 0, reading.with_align(Align::BYTE))
                }
            };
            let address = self.plain().ptr_add(target, offset, 1, Flags::NONE);
            self.store(address, 0, value, writing.with_align(Align::BYTE));
            self.plain().jump(header);
            self.f.push_operand(done, next);
            self.position = Position::End(exit);
            start = end;
        }
        self.plain().jump(rest);
        Some(())
    }

    /// Accesses of the widest type that fits, and for any rest one more that ends at the last byte.
    fn plan_accesses(&self, op: Op, size: u64, limit: u64) -> Option<BulkAccesses> {
        if size == 0 {
            return Some(BulkAccesses::new());
        }
        let is_wordwise = !self.optimize && op != Op::MemSet && size <= MAX_WORDWISE_BYTES.min(8 * limit);
        let widest = if is_wordwise { Type::I64 } else { self.legality.widest_copy() };
        let mut step = u64::from(widest.store_size()).min(1 << size.ilog2());
        while self.access_type(step).is_none() {
            step /= 2;
        }
        if size.div_ceil(step) > limit {
            return None;
        }
        let ty = self.access_type(step)?;
        let mut plan: BulkAccesses = (0..size / step).map(|index| (index * step, ty)).collect();
        if !size.is_multiple_of(step) {
            let last = (size % step).next_power_of_two();
            let ty = self.access_type(last).unwrap_or(ty);
            plan.push((size - u64::from(ty.store_size()), ty));
        }
        Some(plan)
    }

    fn access_type(&self, bytes: u64) -> Option<Type> {
        let ty = if bytes <= 8 { Type::int(8 * bytes as u32) } else { Type::I64.vector(bytes as u32 / 8) };
        self.is_legal(ty).then_some(ty)
    }

    /// A word that holds the byte eight times.
    fn repeated_byte(&mut self, byte: Value) -> Value {
        let byte = self.cast(Op::ZExt, byte, Type::I64);
        self.mul(byte, u64::MAX / 0xff)
    }

    fn fill(&mut self, plan: &BulkAccesses, target: Value, byte: Value, operand: MemOperand) {
        let word = self.repeated_byte(byte);
        let mut pattern = word;
        for &(at, ty) in plan {
            if self.ty(pattern) != ty {
                pattern = if ty.is_vector() { self.splat(ty, word) } else { self.cast(Op::Trunc, word, ty) };
            }
            self.store(target, at, pattern, operand);
        }
    }
}
