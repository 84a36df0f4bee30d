//! Single lanes: taking them out of a vector, and putting them in.

use graver_ir::{Align, Flags, IntPred, MemOperand, NodeData, Op, Type, Value};
use smallvec::smallvec;

use crate::layout::{ValueLayout, usual_mask};
use crate::memory::has_addressable_lanes;
use crate::rewriter::{Rewriter, Values};

impl Rewriter<'_> {
    pub fn lane(&mut self, vector: Value, lane: u32) -> Value {
        let ty = self.ty(vector);
        if self.f.is_constant(vector) {
            return self.f.constant_lane(vector, lane as usize);
        }
        if !self.is_bundle(vector) {
            return self.inserted_lane(vector, lane).unwrap_or_else(|| self.plain().extract_lane(vector, lane));
        }
        match self.layout(ty) {
            ValueLayout::Registers(part) => {
                self.lane(self.f.operand(vector, (lane / part.lanes()) as usize), lane % part.lanes())
            }
            ValueLayout::Mask => {
                let integer = self.lane(self.f.operand(vector, 0), lane);
                self.cast(Op::Trunc, integer, Type::I1)
            }
            ValueLayout::Scalars => self.f.operand(vector, lane as usize),
            _ => unreachable!("a vector in parts is held in no other way"),
        }
    }

    /// Finds a lane among the insertions that built a vector, so that consecutive operations stay on scalars.
    fn inserted_lane(&mut self, mut vector: Value, lane: u32) -> Option<Value> {
        for _ in 0..self.ty(vector).lanes() {
            if self.f.op(vector) != Op::InsertElement {
                break;
            }
            let [rest, element, index] = self.f.args(vector);
            if self.f.const_bits(index)? == u64::from(lane) {
                return Some(element);
            }
            vector = rest;
        }
        self.f.is_constant(vector).then(|| self.f.constant_lane(vector, lane as usize))
    }

    /// A vector with these lanes first, and then arbitrary ones.
    pub fn build_vector(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let parts: Values = match self.layout(ty) {
            ValueLayout::Registers(part) => {
                lanes.chunks(part.lanes() as usize).map(|chunk| self.build_vector(part, chunk)).collect()
            }
            ValueLayout::Scalars => lanes.into(),
            ValueLayout::Mask => {
                let wide = usual_mask(ty);
                let lanes: Vec<Value> = lanes.iter().map(|&lane| self.cast(Op::SExt, lane, wide.element())).collect();
                smallvec![self.build_vector(wide, &lanes)]
            }
            _ => return self.build_register(ty, lanes),
        };
        self.bundle(ty, &parts)
    }

    fn build_register(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let is_plain = |rewriter: &Self, lane| matches!(rewriter.f.op(lane), Op::Const | Op::Undef | Op::Poison);
        let mut constants = vec![self.f.poison(ty.element()); ty.lanes() as usize];
        for (constant, &lane) in constants.iter_mut().zip(lanes).filter(|&(_, &lane)| is_plain(self, lane)) {
            *constant = lane;
        }
        let mut vector = self.f.vector_constant(&constants);
        for (index, &lane) in (0..).zip(lanes) {
            if !is_plain(self, lane) {
                vector = self.plain().insert_lane(vector, lane, index);
            }
        }
        vector
    }

    pub fn splat(&mut self, ty: Type, scalar: Value) -> Value {
        if let Some(bits) = self.const_word(scalar) {
            return self.constant(ty, bits);
        }
        let empty = self.f.poison(ty);
        let first = self.plain().insert_lane(empty, scalar, 0);
        self.shuffle(first, empty, (0..ty.lanes()).map(|_| Some(0)))
    }

    fn lane_index(&mut self, index: Value, ty: Type) -> LaneIndex {
        match self.f.const_words(index) {
            Some(words) if words[0] < ty.lanes().into() => LaneIndex::Fixed(words[0] as u32),
            _ if self.f.is_constant(index) => LaneIndex::Invalid,
            _ => LaneIndex::Variable(self.resize(Op::ZExt, index, Type::I64)),
        }
    }

    pub(super) fn rewrite_extraction(&mut self, node: Value) -> Value {
        let [vector, index] = self.f.args(node);
        let ty = self.ty(vector);
        match self.lane_index(index, ty) {
            LaneIndex::Invalid => self.f.poison(ty.element()),
            LaneIndex::Fixed(lane) if !self.has_legal_types(node) || self.ty(index) != Type::I64 => {
                self.lane(vector, lane)
            }
            _ if ty.bits() == 1 && ty.lanes() > 1 => {
                let lanes = self.cast(Op::SExt, vector, usual_mask(ty));
                let data = NodeData::new(Op::ExtractElement, self.ty(lanes).element());
                let lane = self.node(data, &[lanes, index]);
                self.cast(Op::Trunc, lane, Type::I1)
            }
            LaneIndex::Fixed(lane) => {
                let index = self.constant(Type::I64, lane);
                let (_, address, operand) = self.spill_lane(vector, index);
                self.load(ty.element(), address, 0, operand)
            }
            LaneIndex::Variable(index) if has_addressable_lanes(ty) => {
                let (_, address, operand) = self.spill_lane(vector, index);
                self.load(ty.element(), address, 0, operand)
            }
            LaneIndex::Variable(index) => (1..ty.lanes()).fold(self.lane(vector, 0), |chosen, lane| {
                let is_this = self.icmp(IntPred::Eq, index, lane);
                let this = self.lane(vector, lane);
                self.select(is_this, this, chosen)
            }),
        }
    }

    pub(super) fn rewrite_insertion(&mut self, node: Value) -> Value {
        let [vector, element, index] = self.f.args(node);
        let ty = self.ty(node);
        let index = match self.lane_index(index, ty) {
            LaneIndex::Invalid => return self.f.poison(ty),
            LaneIndex::Fixed(lane) if !self.has_legal_types(node) || self.ty(index) != Type::I64 => {
                let mut parts = self.parts(vector);
                let length = self.layout(ty).part_type(ty).lanes();
                let part = &mut parts[(lane / length) as usize];
                *part = if length == 1 { element } else { self.plain().insert_lane(*part, element, lane % length) };
                return self.bundle(ty, &parts);
            }
            LaneIndex::Fixed(lane) => self.constant(Type::I64, lane),
            LaneIndex::Variable(index) => index,
        };
        if has_addressable_lanes(ty) {
            let (slot, address, operand) = self.spill_lane(vector, index);
            self.store(address, 0, element, operand);
            return self.load(ty, slot, 0, operand);
        }
        let lanes = (0..ty.lanes()).map(|lane| {
            let is_this = self.icmp(IntPred::Eq, index, lane);
            let old = self.lane(vector, lane);
            self.select(is_this, element, old)
        });
        let lanes: Vec<Value> = lanes.collect();
        self.build_vector(ty, &lanes)
    }

    /// Stores a vector on the stack. Gives its address and that of a lane, which lies within the slot for any index.
    fn spill_lane(&mut self, vector: Value, index: Value) -> (Value, Value, MemOperand) {
        let ty = self.ty(vector);
        let lanes = ty.lanes().next_power_of_two();
        let lane_size = u64::from(ty.bits() / 8);
        let (slot, operand) = self.temporary(ty.vector(lanes));
        self.store(slot, 0, vector, operand);
        let index = self.op(Op::Freeze, &[index]);
        let index = self.and(index, lanes - 1);
        let address = self.plain().ptr_add(slot, index, lane_size, Flags::NONE);
        (slot, address, MemOperand::aligned(Align::BYTE))
    }
}

/// The operand that names a lane.
enum LaneIndex {
    Fixed(u32),
    Variable(Value),
    /// It makes the result poison.
    Invalid,
}
