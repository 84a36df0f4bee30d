//! Loads and stores of illegal types. They touch exactly the bytes that the original does.

use graver_ir::{MemOperand, Op, Ordering, Type, Value};

use crate::layout::WORD_BITS;
use crate::rewriter::{Replacements, Rewriter, Values, one};

/// Covers `start..end` with pieces whose sizes are falling powers of two, up to `limit`: each one's start and size.
pub(crate) fn pieces(start: u32, end: u32, limit: u32) -> impl Iterator<Item = (u32, u32)> {
    let piece = move |at: u32| (at < end).then(|| (at, limit.min(1 << (end - at).ilog2())));
    std::iter::successors(piece(start), move |&(at, size)| piece(at + size))
}

/// Whether each lane of a vector has bytes of its own.
pub(crate) fn has_addressable_lanes(ty: Type) -> bool {
    ty.is_vector() && ty.bits().is_multiple_of(8)
}

impl Rewriter<'_> {
    pub fn split_access(&mut self, node: Value) -> Replacements {
        let address = self.f.operand(node, 0);
        let operand = self.f.mem(node);
        let stored = self.f.operands(node).get(1).copied();
        let ty = self.ty(stored.unwrap_or(node));
        if operand.ordering() != Ordering::NotAtomic {
            return self.expand_atomic_access(node);
        }
        if self.is_legal(ty) {
            return None;
        }
        let Some(value) = stored else {
            if has_addressable_lanes(ty) {
                return one(self.load_lanes(ty, address, operand));
            }
            let words = self.load_words(address, ty.store_size(), operand);
            return one(self.value_from_words(ty, &words));
        };
        if has_addressable_lanes(ty) {
            self.store_lanes(address, value, operand);
        } else {
            let mut words = self.words_of(value);
            if !ty.total_bits().is_multiple_of(8) {
                let last = words.len() - 1;
                words[last] = self.extend_in_register(Op::ZExt, words[last], ty.total_bits() % WORD_BITS);
            }
            self.store_words(address, &words, ty.store_size(), operand);
        }
        Some(Values::new())
    }

    pub fn split_pair(&mut self, node: Value) -> Values {
        let operands = Values::from(self.f.operands(node));
        let operand = self.f.mem(node);
        let offsets = [0, self.ty(*operands.get(1).unwrap_or(&node)).store_size().into()];
        for (&value, at) in operands[1..].iter().zip(offsets) {
            self.store(operands[0], at, value, operand);
        }
        self.f.results(node).zip(offsets).map(|(half, at)| self.load(self.ty(half), operands[0], at, operand)).collect()
    }

    pub fn load_words(&mut self, address: Value, bytes: u32, operand: MemOperand) -> Values {
        let mut words = Values::from_elem(self.constant(Type::I64, 0), bytes.div_ceil(8) as usize);
        for (at, size) in pieces(0, bytes, 8) {
            let piece = self.load(Type::int(8 * size), address, at.into(), operand);
            let piece = self.cast(Op::ZExt, piece, Type::I64);
            let piece = self.shl(piece, at % 8 * 8);
            words[at as usize / 8] = self.or(words[at as usize / 8], piece);
        }
        words
    }

    pub fn store_words(&mut self, address: Value, words: &[Value], bytes: u32, operand: MemOperand) {
        for (at, size) in pieces(0, bytes, 8) {
            let piece = self.lshr(words[at as usize / 8], at % 8 * 8);
            let piece = self.cast(Op::Trunc, piece, Type::int(8 * size));
            self.store(address, at.into(), piece, operand);
        }
    }

    /// The runs of lanes that one access each can move: the first lane, and the type of the access.
    fn lane_runs(&self, ty: Type) -> Vec<(u32, Type)> {
        let mut runs = Vec::new();
        for (first, count) in pieces(0, ty.lanes(), self.layout(ty).part_type(ty).lanes()) {
            if count > 1 && self.is_legal(ty.vector(count)) {
                runs.push((first, ty.vector(count)));
            } else {
                runs.extend((first..first + count).map(|lane| (lane, ty.element())));
            }
        }
        runs
    }

    fn load_lanes(&mut self, ty: Type, address: Value, operand: MemOperand) -> Value {
        let (part, count) = self.layout(ty).parts(ty);
        let mut parts = Values::from_elem(self.f.poison(part), count as usize);
        for (first, run) in self.lane_runs(ty) {
            let loaded = self.load(run, address, (first * ty.bits() / 8).into(), operand);
            let index = (first / part.lanes()) as usize;
            let lane = first % part.lanes();
            parts[index] = if run == part { loaded } else { self.insert_run(parts[index], loaded, lane) };
        }
        self.bundle(ty, &parts)
    }

    fn store_lanes(&mut self, address: Value, value: Value, operand: MemOperand) {
        let ty = self.ty(value);
        for (first, run) in self.lane_runs(ty) {
            let piece = if run.is_vector() { self.slice(value, first, run.lanes()) } else { self.lane(value, first) };
            self.store(address, (first * ty.bits() / 8).into(), piece, operand);
        }
    }
}
