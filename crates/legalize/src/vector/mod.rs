//! Vector operations: on as many lanes at once as the target takes, else in terms of other vector operations, and
//! lane by lane as the last resort.

mod idioms;
mod lanes;
mod masked;
mod masks;
mod reductions;
mod routing;
mod shuffles;
mod sums;
mod widths;

use graver_ir::{EntityRef, Flags, NodeData, Op, Props, Type, Value};
use smallvec::SmallVec;

use crate::build::integer_like;
use crate::layout::ValueLayout;
use crate::rewriter::{Replacements, Rewriter, Values, one};
pub use idioms::Average;
pub use shuffles::shuffle_indices;

impl Rewriter<'_> {
    pub fn rewrite_vector(&mut self, node: Value) -> Replacements {
        let op = self.f.op(node);
        let ty = self.ty(node);
        if let Some(result) = self.rewrite_mask(node) {
            return one(result);
        }
        match op {
            Op::ExtractElement => one(self.rewrite_extraction(node)),
            Op::InsertElement => one(self.rewrite_insertion(node)),
            Op::Shuffle => one(self.rewrite_shuffle(node)),
            _ if op.has(Props::REDUCES) => one(self.expand_reduction(node)),
            Op::MaskedLoad | Op::MaskedStore | Op::Gather | Op::Scatter => self.rewrite_masked_access(node),
            Op::Select if !self.is_legal(ty) && !self.ty(self.f.operand(node, 0)).is_vector() => {
                one(self.partwise(node))
            }
            Op::Trunc if let Some(narrow) = self.truncate_registers(node) => one(narrow),
            Op::ZExt | Op::SExt if let Some(wide) = self.extend_registers(node) => one(wide),
            _ if self.longest_chunk(node) == 1 => Some(self.scalarize(node)),
            _ => self.in_chunks(node).or_else(|| self.expand(node)).or_else(|| Some(self.scalarize(node))),
        }
    }

    /// The most lanes that fit one register in each of the node's vectors, masks aside.
    fn longest_chunk(&self, node: Value) -> u32 {
        let lanes = |ty: Type| match self.layout(ty) {
            ValueLayout::Mask => None,
            layout => Some(layout.part_type(ty).lanes()),
        };
        self.types_of(node).filter(|ty| ty.is_vector()).filter_map(lanes).min().unwrap_or(0)
    }

    /// Repeats an operation on runs of lanes, the longest that the target takes.
    pub(super) fn in_chunks(&mut self, node: Value) -> Replacements {
        let op = self.f.op(node);
        let is_access = op.has(Props::READS.union(Props::WRITES));
        let knows_masks = is_access || matches!(op, Op::ICmp | Op::FCmp | Op::Select);
        let masks = self.types_of(node).filter(|&ty| self.layout(ty) == ValueLayout::Mask).count();
        // A division would trap on spare lanes.
        if masks > usize::from(knows_masks) || op.has(Props::TRAPS) && !is_access || self.f.result_count(node) > 1 {
            return None;
        }
        let ty = self.ty(node);
        let lanes = self.types_of(node).map(Type::lanes).max()?;
        let longest = self.longest_chunk(node).max(1);
        let mut lengths = (1..=longest.ilog2()).rev().map(|log| 1 << log);
        let (length, first) = loop {
            let length = lengths.next()?;
            if let Some(first) = self.try_chunk(node, length) {
                break (length, first);
            }
        };
        let others = (length..lanes).step_by(length as usize).map(|start| self.chunk(node, start, length));
        let chunks: Values = std::iter::once(first).chain(others).collect();
        if ty == Type::VOID {
            return Some(Values::new());
        }
        let whole = self.concatenate(ty.with_element(self.ty(first)), chunks);
        one(if self.ty(whole) == ty { whole } else { self.bundle(ty, &[whole]) })
    }

    /// The operation on the first lanes, if the target takes it.
    fn try_chunk(&mut self, node: Value, length: u32) -> Option<Value> {
        let fits = |ty: Type| self.is_legal(ty.vector(length)) && self.is_legal(integer_like(ty).vector(length));
        if !self.types_of(node).filter(|&ty| ty.is_vector() && self.layout(ty) != ValueLayout::Mask).all(fits) {
            return None;
        }
        let first_new = self.f.value_count();
        let chunk = self.chunk(node, 0, length);
        if self.legality.can_select(self.f, chunk) {
            return Some(chunk);
        }
        for made in (first_new..self.f.value_count()).rev().map(Value::new) {
            if self.f.defining_block(made).is_some() {
                self.f.remove(made);
            }
        }
        None
    }

    /// The operation on `length` lanes from `start` on. With a mask, it forms one of the patterns of
    /// [`crate::Legality`], and a comparison gives a vector of integers.
    fn chunk(&mut self, node: Value, start: u32, length: u32) -> Value {
        let mut data = self.f.data(node);
        let whole = Values::from(self.f.operands(node));
        let is_access = data.op.has(Props::READS.union(Props::WRITES));
        let stored = matches!(data.op, Op::MaskedStore | Op::Scatter);
        let payload = self.ty(if stored { whole[1] } else { whole[whole.len() - 1] });
        let mut operands = Values::new();
        let mut is_pattern = false;
        for operand in whole {
            let ty = self.ty(operand);
            operands.push(if self.layout(ty) == ValueLayout::Mask {
                is_pattern = true;
                self.mask_operand(operand, start, length, payload.bits())
            } else if ty.is_vector() {
                self.slice(operand, start, length)
            } else if is_access {
                let offset = u64::from(start * payload.bits() / 8);
                data = NodeData::memory(data.op, data.ty, self.f.mem(node).piece(offset));
                self.plain().offset(operand, offset as i64, Flags::NONE)
            } else {
                operand
            });
        }
        let gives_mask = self.layout(data.ty) == ValueLayout::Mask;
        if data.ty.is_vector() {
            data.ty = data.ty.vector(length);
        }
        let mut chunk = self.node(data, &operands);
        if gives_mask {
            self.state.settled.insert(chunk);
            chunk = self.plain().cast(Op::SExt, chunk, integer_like(payload).vector(length));
        }
        if is_pattern || gives_mask {
            self.state.settled.insert(chunk);
        }
        chunk
    }

    fn scalarize(&mut self, node: Value) -> Values {
        let data = self.f.data(node);
        let operands = Values::from(self.f.operands(node));
        let types: SmallVec<[Type; 2]> = self.f.results(node).map(|result| self.ty(result).element()).collect();
        let scalars = (0..data.ty.lanes()).map(|lane| {
            let lane_of =
                |&operand: &Value| if self.ty(operand).is_vector() { self.lane(operand, lane) } else { operand };
            let operands: Values = operands.iter().map(lane_of).collect();
            self.plain().node_with_results(data, &operands, &types)
        });
        let scalars: Vec<Value> = scalars.collect();
        let results = self.f.results(node).enumerate().map(|(index, result)| {
            let lanes: Vec<Value> = scalars.iter().map(|&scalar| self.f.result(scalar, index)).collect();
            self.build_vector(self.ty(result), &lanes)
        });
        results.collect()
    }
}
