//! Moving lanes: shuffles, insertions, extractions and reductions.

use graver_codegen::{VReg, representation};
use graver_ir::{Op, Type, Value};
use smallvec::SmallVec;

use super::opcodes::*;
use super::permutations::{self, ByteOrigin, Permutation};
use super::{Lowering, PendingInst};
use crate::opcodes::{BIT, DUP_GENERAL, Q, to_vector};

impl Lowering<'_, '_> {
    pub(super) fn shuffle(&mut self, node: Value) {
        let f = self.f;
        let inputs = self.f.args::<2>(node);
        let ty = f.ty(node);
        let count = f.ty(inputs[0]).lanes();
        let size = f.ty(node).bits() / 8;
        let lanes = graver_legalize::shuffle_indices(f, node).into_iter().map(|index| {
            let input = (index? / count) as usize;
            let lane = index? % count;
            (f.op(inputs[input]) != Op::Poison).then_some((if inputs[0] == inputs[1] { 0 } else { input }, lane))
        });
        let lanes: SmallVec<[ByteOrigin; 16]> = lanes.collect();
        if let Some(&(input, lane)) = lanes.iter().flatten().next()
            && lanes.iter().flatten().all(|&other| other == (input, lane))
            && f.op(inputs[input]) == Op::InsertElement
            && f.const_bits(f.operand(inputs[input], 2)) == Some(lane.into())
        {
            return self.splat(node, inputs[input]);
        }
        let bytes =
            lanes.iter().flat_map(|lane| (0..size).map(|byte| lane.map(|(input, lane)| (input, lane * size + byte))));
        let wanted: SmallVec<[ByteOrigin; 16]> = bytes.collect();
        let inst = match permutations::find(&wanted) {
            Some(Permutation::Same(input)) => return self.relabel(node, inputs[input]),
            Some(Permutation::Unary(word, input)) => self.inst_on(word, &[inputs[input]]),
            Some(Permutation::Binary(word, order)) => self.inst_on(word, &order.map(|input| inputs[input])),
            Some(Permutation::Insertion(word, [old, new])) => {
                let dst = self.s.def(node);
                let old = self.s.consumed(inputs[old]);
                let new = self.s.reg(inputs[new]);
                return self.emit_in_place(word, dst, old, &[new]);
            }
            None if (0..).zip(&wanted).all(|(at, origin)| origin.is_none_or(|(_, byte)| byte == at)) => {
                let is_second = |at: usize| matches!(wanted.get(at), Some(Some((1, _))));
                let mask: [u8; 16] = std::array::from_fn(|at| if is_second(at) { 0xff } else { 0 });
                let sources = [self.s.reg(inputs[1]), self.constant_bytes(&mask[..ty.store_size().max(8) as usize])];
                let dst = self.s.def(node);
                let first = self.s.consumed(inputs[0]);
                return self.emit_in_place(BIT | length(ty), dst, first, &sources);
            }
            None => {
                let mut used = (0..2).filter(|&input| wanted.iter().flatten().any(|&(own, _)| own == input));
                let [table, indices] = self.look_up(ty, &wanted, inputs, used.next().unwrap_or(0));
                let Some(other) = used.next() else {
                    return self.finish(node, PendingInst::binary(TBL | length(ty), table, indices));
                };
                let partial = self.emit_temp(PendingInst::binary(TBL | length(ty), table, indices));
                let second = self.look_up(ty, &wanted, inputs, other);
                let dst = self.s.def(node);
                return self.emit_in_place(TBX | length(ty), dst, partial, &second);
            }
        };
        self.finish(node, inst);
    }

    /// The table and the indices that fetch one input's share of the bytes.
    fn look_up(&mut self, ty: Type, wanted: &[ByteOrigin], inputs: [Value; 2], input: usize) -> [VReg; 2] {
        let index = |at: usize| {
            wanted.get(at).copied().flatten().filter(|&(own, _)| own == input).map_or(0xff, |(_, byte)| byte as u8)
        };
        let indices: [u8; 16] = std::array::from_fn(index);
        [self.s.reg(inputs[input]), self.constant_bytes(&indices[..ty.store_size().max(8) as usize])]
    }

    /// Gives a node the bottom of another's register. If the two differ in size, the allocator must know.
    fn relabel(&mut self, node: Value, source: Value) {
        if representation(self.f.ty(node)) == representation(self.f.ty(source)) {
            return self.s.alias(node, source);
        }
        let source = self.reg(source);
        self.define_as_copy(node, source);
    }

    fn splat(&mut self, node: Value, insertion: Value) {
        let ty = self.f.ty(node);
        let scalar = self.f.operand(insertion, 1);
        let inst = if self.f.has_one_use(insertion) && self.s.can_fold_load(scalar) {
            self.inst_on(LD1R | length(ty) | lanes_of(ty.bits()) >> 12, self.f.operands(scalar))
        } else {
            self.inst_on(
                if ty.is_float() { DUP_LANE } else { DUP_GENERAL } | length(ty) | lane_field(ty.bits() / 8, 0),
                &[scalar],
            )
        };
        self.finish(node, inst);
    }

    fn lane_number(&self, node: Value) -> u32 {
        self.f.operands(node).last().and_then(|&index| self.f.const_bits(index)).expect("a constant lane") as u32
    }

    /// The instruction that moves a lane to a general register, and extends it with zeros.
    pub(super) fn to_general(ty: Type, lane: u32) -> u32 {
        UMOV | lane_field(ty.bits() / 8, lane) | if ty.bits() == 64 { Q } else { 0 }
    }

    pub(super) fn extract_lane(&mut self, node: Value) {
        let vector = self.f.operand(node, 0);
        let ty = self.f.ty(node);
        let lane = self.lane_number(node);
        if ty.is_float() && lane == 0 {
            return self.relabel(node, vector);
        }
        let word =
            if ty.is_float() { SCALAR_DUP | lane_field(ty.bits() / 8, lane) } else { Self::to_general(ty, lane) };
        let inst = self.inst_on(word, &[vector]);
        self.finish(node, inst);
    }

    pub(super) fn insert_lane(&mut self, node: Value) {
        let f = self.f;
        let [vector, scalar] = self.f.args(node);
        let lane = self.lane_number(node);
        let ty = f.ty(scalar);
        let size = f.ty(scalar).bits() / 8;
        let (word, source) = if f.op(scalar) == Op::ExtractElement {
            (INS_LANE | (self.lane_number(scalar) * size) << 11, f.operand(scalar, 0))
        } else if lane == 0 && f.is_undef_or_poison(vector) && ty.is_float() {
            return self.relabel(node, scalar);
        } else if lane == 0 && f.is_undef_or_poison(vector) {
            let inst = self.inst_on(to_vector(ty.bits()), &[scalar]);
            return self.finish(node, inst);
        } else {
            (if ty.is_float() { INS_LANE } else { INS_GENERAL }, scalar)
        };
        let dst = self.s.def(node);
        let old = self.s.consumed(vector);
        let source = self.s.reg(source);
        self.emit_in_place(word | lane_field(size, lane), dst, old, &[source]);
    }

    pub(super) fn reduce(&mut self, node: Value) {
        let vector = self.f.operand(node, 0);
        let inst = self.inst_on(reduction(self.f.op(node), self.f.ty(vector)).expect("a legal reduction"), &[vector]);
        let total = self.emit_temp(inst);
        self.finish(node, PendingInst::unary(Self::to_general(self.f.ty(node), 0), total));
    }
}
