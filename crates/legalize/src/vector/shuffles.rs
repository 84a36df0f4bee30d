//! Shuffles, and the slicing and joining of vectors that other rules need.

use graver_ir::{Function, NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::routing::LaneSource;
use crate::layout::ValueLayout;
use crate::rewriter::{Rewriter, Values};

/// For each lane of a `Shuffle`'s result, its place in the two operands laid end to end, or `None` if it is poison.
pub fn shuffle_indices(f: &Function, shuffle: Value) -> SmallVec<[Option<u32>; 16]> {
    let indices = f.operand(shuffle, 2);
    let number = |index: Value| f.const_bits(index).map(|index| index as u32);
    match f.op(indices) {
        Op::ConstVector => f.operands(indices).iter().map(|&index| number(index)).collect(),
        _ => SmallVec::from_elem(number(indices), f.ty(indices).lanes() as usize),
    }
}

impl Rewriter<'_> {
    pub fn shuffle(&mut self, first: Value, second: Value, indices: impl Iterator<Item = Option<u32>>) -> Value {
        let indices = self.shuffle_mask(indices);
        self.node(
            NodeData::new(Op::Shuffle, self.ty(first).vector(self.ty(indices).lanes())),
            &[first, second, indices],
        )
    }

    pub(super) fn shuffle_mask(&mut self, indices: impl Iterator<Item = Option<u32>>) -> Value {
        let indices = indices.map(|index| match index {
            Some(index) => self.constant(Type::I32, index),
            None => self.f.poison(Type::I32),
        });
        let indices: SmallVec<[Value; 16]> = indices.collect();
        self.f.vector_constant(&indices)
    }

    /// `length` lanes from `start` on. Those past the end are arbitrary.
    pub fn slice(&mut self, vector: Value, start: u32, length: u32) -> Value {
        let ty = self.ty(vector);
        let indices = (start..start + length).map(|lane| (lane < ty.lanes()).then_some(lane));
        if (start, length) == (0, ty.lanes()) {
            vector
        } else if self.f.is_constant(vector) {
            // Repeating the last lane keeps a splat a splat.
            let lanes = indices.map(|lane| self.f.constant_lane(vector, lane.unwrap_or(ty.lanes() - 1) as usize));
            let lanes: Vec<Value> = lanes.collect();
            self.f.vector_constant(&lanes)
        } else if self.is_in_registers(vector) && self.is_legal(ty.vector(length)) {
            let sources: Vec<LaneSource> = indices.map(|lane| Some(self.locate(vector, lane?))).collect();
            self.collect_lanes(ty.vector(length), &sources)
        } else {
            let nothing = self.f.poison(ty);
            self.shuffle(vector, nothing, indices)
        }
    }

    /// As [`Rewriter::slice`], but lanes past the end are zero.
    pub(super) fn slice_or_zeros(&mut self, vector: Value, start: u32, length: u32) -> Value {
        let ty = self.ty(vector);
        if start + length <= ty.lanes() {
            return self.slice(vector, start, length);
        }
        let zeros = self.constant(ty, 0);
        self.shuffle(vector, zeros, (start..start + length).map(|lane| Some(lane.min(ty.lanes()))))
    }

    /// Puts a scalar or a shorter vector into a register, from lane `start` on.
    pub fn insert_run(&mut self, register: Value, run: Value, start: u32) -> Value {
        let lanes = self.ty(register).lanes();
        let length = self.ty(run).lanes();
        if !self.ty(run).is_vector() {
            return self.plain().insert_lane(register, run, start);
        }
        let widened = self.slice(run, 0, lanes);
        if start == 0 && self.f.is_undef_or_poison(register) {
            return widened;
        }
        let index = |lane| if (start..start + length).contains(&lane) { lanes + lane - start } else { lane };
        self.shuffle(register, widened, (0..lanes).map(|lane| Some(index(lane))))
    }

    /// Joins registers of one type end to end.
    pub fn concatenate(&mut self, ty: Type, mut chunks: Values) -> Value {
        let (part, count) = self.layout(ty).parts(ty);
        while self.ty(chunks[0]).lanes() < part.lanes() {
            let length = self.ty(chunks[0]).lanes();
            let nothing = self.f.poison(self.ty(chunks[0]));
            let join =
                |pair: &[Value]| self.shuffle(pair[0], *pair.get(1).unwrap_or(&nothing), (0..2 * length).map(Some));
            chunks = chunks.chunks(2).map(join).collect();
        }
        debug_assert_eq!(chunks.len(), count as usize);
        self.bundle(ty, &chunks)
    }

    fn is_in_registers(&self, vector: Value) -> bool {
        self.has_parts(vector) && matches!(self.layout(self.ty(vector)), ValueLayout::Legal | ValueLayout::Registers(_))
    }

    /// The register that holds a lane, and its place there.
    fn locate(&mut self, vector: Value, lane: u32) -> (Value, u32) {
        let ty = self.ty(vector);
        let ValueLayout::Registers(part) = self.layout(ty) else { return (vector, lane) };
        let index = lane / part.lanes();
        let lane = lane % part.lanes();
        if self.is_bundle(vector) {
            (self.f.operand(vector, index as usize), lane)
        } else {
            (self.slice(vector, index * part.lanes(), part.lanes()), lane)
        }
    }

    pub(super) fn rewrite_shuffle(&mut self, node: Value) -> Value {
        let ty = self.ty(node);
        let operands @ [first, _] = self.f.args(node);
        let length = self.ty(first).lanes();
        let indices = shuffle_indices(self.f, node);
        let source = |index: u32| (operands[(index / length) as usize], index % length);
        let layout = self.layout(ty);
        if !self.has_legal_types(node) && self.is_in_registers(first) && layout != ValueLayout::Scalars {
            let part = layout.part_type(ty);
            let sources = indices.iter().map(|index| {
                let (vector, lane) = index.map(source).filter(|&(vector, _)| self.f.op(vector) != Op::Poison)?;
                Some(self.locate(vector, lane))
            });
            let mut sources: Vec<LaneSource> = sources.collect();
            let parts = self.route(part, &mut sources);
            return self.bundle(ty, &parts);
        }
        let lanes = indices.iter().map(|index| match index.map(source) {
            Some((vector, lane)) => self.lane(vector, lane),
            None => self.f.poison(ty.element()),
        });
        let lanes: Vec<Value> = lanes.collect();
        self.build_vector(ty, &lanes)
    }
}
