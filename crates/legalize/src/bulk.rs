//! Copies and fills of memory: a few moves if the size is small and known, else a call.

use graver_ir::{Align, FnAttrs, MemOperand, Op, RuntimeFn, Type, Value};
use smallvec::SmallVec;

use crate::rewriter::{Outcome, Rewriter, Values};

const MAX_MOVES: u64 = 8;
/// A fill needs no loads.
const MAX_FILL_STORES: u64 = 16;

/// The offset and the type of each access.
type Plan = SmallVec<[(u64, Type); MAX_FILL_STORES as usize]>;

impl Rewriter<'_> {
    pub fn lower_bulk_access(&mut self, node: Value) -> Outcome {
        let (op, [target, source]) = (self.f.op(node), self.f.args(node));
        let (size, operand) = if op == Op::VaCopy {
            let word = Align::new(8);
            (self.constant(Type::I64, self.legality.va_list_size()), MemOperand::aligned(word).with_source_align(word))
        } else {
            (self.f.operand(node, 2), self.f.mem(node))
        };
        let limit = if op == Op::MemSet { MAX_FILL_STORES } else { MAX_MOVES };
        let limit = if self.f.attrs.contains(FnAttrs::OPT_SIZE) { limit / 2 } else { limit };
        let access = |align| MemOperand::aligned(align).with_volatile(operand.is_volatile());
        let (writing, reading) = (access(operand.align()), access(operand.source_align()));
        match (op, self.known(size).and_then(|size| self.plan_accesses(size, limit))) {
            (Op::MemSet, Some(plan)) => self.fill(&plan, target, source, writing),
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

    /// Accesses of the widest type that fits, and for any rest one more that ends at the last byte.
    fn plan_accesses(&self, size: u64, limit: u64) -> Option<Plan> {
        if size == 0 {
            return Some(Plan::new());
        }
        let widest = self.legality.widest_copy();
        let mut step = u64::from(widest.store_size()).min(1 << size.ilog2());
        while self.access_type(step).is_none() {
            step /= 2;
        }
        if size.div_ceil(step) > limit {
            return None;
        }
        let ty = self.access_type(step)?;
        let mut plan: Plan = (0..size / step).map(|index| (index * step, ty)).collect();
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

    fn fill(&mut self, plan: &Plan, target: Value, byte: Value, operand: MemOperand) {
        let byte = self.cast(Op::ZExt, byte, Type::I64);
        let word = self.mul(byte, u64::MAX / 0xff);
        let mut pattern = word;
        for &(at, ty) in plan {
            if self.ty(pattern) != ty {
                pattern = if ty.is_vector() { self.splat(ty, word) } else { self.cast(Op::Trunc, word, ty) };
            }
            self.store(target, at, pattern, operand);
        }
    }
}
