//! Folding: instructions that do the work of two nodes. Each node has a plan of its own too, so legality never depends
//! on these.

use graver_ir::{Flags, Kind, Op, Value};
use graver_legalize::{Average, shuffle_indices};

use super::floats::by_pair;
use super::integers::LaneSizes;
use super::opcode::OperandShape;
use super::pattern::{Pick, ShuffleMask};
use super::plan::{InstructionPlan, StepInput, by_lane, by_small_lane, lane_size, register_size};
use super::table::VectorOpcode::*;

/// How many nodes may stand between a masked load and its extension.
const MAX_DISTANCE: usize = 8;

impl InstructionPlan<'_> {
    /// A better plan for a node, which takes in one of its operands.
    pub fn joint(&mut self, node: Value) -> Option<StepInput> {
        match self.f.op(node) {
            Op::ZExt | Op::SExt => self.extending_load(node),
            Op::Store | Op::MaskedStore => self.truncating_store(node),
            Op::Select => self.masked_arithmetic(node),
            Op::FAdd | Op::FSub => self.contraction(node).or_else(|| self.negated_sum(node)),
            Op::Sub => self.average(node),
            Op::Shuffle => self.joint_pack(node).or_else(|| self.alternating_sum(node)),
            _ => None,
        }
    }

    /// Whether `value` is an `op` that only `user` needs, and stands in the same block.
    fn is_part_of(&self, user: Value, value: Value, op: Op) -> bool {
        self.f.op(value) == op && self.f.has_one_use(value) && self.f.block(value) == self.f.block(user)
    }

    /// The factors and the addend of a sum or a difference that may be fused, and whether the product comes first.
    fn contracted(&self, node: Value) -> Option<([Value; 3], bool)> {
        let f = self.f;
        let [left, right] = f.args(node);
        let may_contract = |node: Value| f.flags(node).contains(Flags::CONTRACT);
        let is_product = |&value: &Value| self.is_part_of(node, value, Op::FMul) && may_contract(value);
        let is_allowed = may_contract(node) && matches!(f.ty(node).kind(), Kind::Float | Kind::Double);
        let product = [left, right].into_iter().find(is_product).filter(|_| is_allowed)?;
        let [a, b] = f.args(product);
        Some(([a, b, if product == left { right } else { left }], product == left))
    }

    fn contraction(&mut self, node: Value) -> Option<StepInput> {
        let (operands, is_first) = self.contracted(node)?;
        let subtracts = self.f.op(node) == Op::FSub;
        self.fused(operands, subtracts && !is_first, subtracts && is_first)
    }

    /// What is left of a fused operation on a processor without one.
    fn negated_sum(&mut self, node: Value) -> Option<StepInput> {
        let f = self.f;
        let [left, right] = f.args(node);
        let mut orders = [(left, right), (right, left)].into_iter();
        let (x, negation) =
            orders.find(|&(_, term)| f.op(node) == Op::FAdd && self.is_part_of(node, term, Op::FNeg))?;
        let LaneSizes { size, lane } = LaneSizes::of(f.ty(node));
        self.op(by_lane(lane, &[Subps, Subpd])?, size, &[self.input(x), self.input(f.operand(negation, 0))])
    }

    fn average(&mut self, node: Value) -> Option<StepInput> {
        let Average { operands, rounds_up: true } = Average::of(self.f, node)? else { return None };
        let LaneSizes { size, lane } = LaneSizes::of(self.f.ty(node));
        self.op(by_small_lane(lane, &[Pavgb, Pavgw])?, size, &operands.map(|operand| self.input(operand)))
    }

    /// Two saturating truncations that are laid end to end are one pack, whose halves then change rows.
    fn joint_pack(&mut self, shuffle: Value) -> Option<StepInput> {
        let f = self.f;
        let halves = f.args::<2>(shuffle);
        let opcode = self.pack_opcode(halves[0]).filter(|&opcode| self.pack_opcode(halves[1]) == Some(opcode))?;
        let size = register_size(f.ty(shuffle));
        let joins = shuffle_indices(f, shuffle).into_iter().eq((0..2 * f.ty(halves[0]).lanes()).map(Some));
        let is_own = |half: &Value| self.is_part_of(shuffle, *half, f.op(*half));
        if !joins || f.ty(shuffle).store_size() < 16 || !halves.iter().all(is_own) {
            return None;
        }
        let packed = self.op(opcode, size, &halves.map(|half| self.input(f.operand(half, 0))))?;
        let rows = size / 16;
        self.permute(packed, size, 8, |at| Pick::from(0, at % rows * 2 + at / rows))
    }

    /// The even lanes of a difference, and the odd ones of the sum of the same operands.
    fn alternating_sum(&mut self, shuffle: Value) -> Option<StepInput> {
        let f = self.f;
        let ty = f.ty(shuffle);
        let sides = f.args::<2>(shuffle);
        let even = usize::from(f.op(sides[0]) != Op::FSub);
        let difference = sides[even];
        let sum = sides[1 - even];
        let is_pair = self.is_part_of(shuffle, difference, Op::FSub) && self.is_part_of(shuffle, sum, Op::FAdd);
        if !is_pair || f.ty(sum) != ty || !matches!(ty.kind(), Kind::Float | Kind::Double) {
            return None;
        }
        let [x, y] = f.args(difference);
        let index = |lane: u32| Some(lane + (lane + even as u32) % 2 * ty.lanes());
        let alternates = shuffle_indices(f, shuffle).into_iter().eq((0..ty.lanes()).map(index));
        if !alternates || f.operands(sum) != [x, y] && f.operands(sum) != [y, x] {
            return None;
        }
        let LaneSizes { size, lane } = LaneSizes::of(ty);
        self.op(by_lane(lane, &[Addsubps, Addsubpd])?, size, &[self.input(x), self.input(y)])
    }

    fn condition_register(&mut self, condition: Value) -> Option<StepInput> {
        self.mask_register(self.f.operand(condition, 0))
    }

    fn extending_load(&mut self, node: Value) -> Option<StepInput> {
        let f = self.f;
        let load = self.f.operand(node, 0);
        let ty = self.f.ty(node);
        if !self.is_part_of(node, load, Op::MaskedLoad) || ty.store_size() < 16 {
            return None;
        }
        let mut earlier = std::iter::successors(f.prev(node), |&other| f.prev(other)).take(MAX_DISTANCE);
        let is_barrier = |other| f.may_write(other) || f.op(other) == Op::LifetimeEnd;
        if earlier.find(|&other| other == load || is_barrier(other)) != Some(load) {
            return None;
        }

        let LaneSizes { size, lane } = LaneSizes::of(ty);
        let [address, condition, passed] = f.args(load);
        let opcodes = match f.op(node) {
            Op::SExt => [Pmovsxbw, Pmovsxbd, Pmovsxbq, Pmovsxwd, Pmovsxwq, Pmovsxdq],
            Op::ZExt => [Pmovzxbw, Pmovzxbd, Pmovzxbq, Pmovzxwd, Pmovzxwq, Pmovzxdq],
            _ => return None,
        };
        let opcode = by_pair(lane_size(f.ty(load)), lane, opcodes)?;
        let others = match self.input(passed) {
            StepInput::Zeros | StepInput::Undefined => StepInput::Zeros,
            narrow => self.op(opcode, size, &[narrow])?,
        };
        let mask = self.condition_register(condition)?;
        let loaded = self.op(opcode, size, &[StepInput::Memory(address)])?;
        self.mask_last(mask, others)?;
        Some(loaded)
    }

    fn truncating_store(&mut self, store: Value) -> Option<StepInput> {
        let f = self.f;
        let address = self.f.operand(store, 0);
        let value = self.f.operand(store, 1);
        if !self.is_part_of(store, value, Op::Trunc) {
            return None;
        }
        let wide = f.operand(value, 0);
        if f.ty(wide).store_size() < 16 {
            return None;
        }
        let LaneSizes { size, lane } = LaneSizes::of(f.ty(wide));
        let opcode = by_pair(lane_size(f.ty(value)), lane, [Vpmovwb, Vpmovdb, Vpmovqb, Vpmovdw, Vpmovqw, Vpmovqd])?;
        let inputs = [StepInput::Memory(address), self.input(wide)];
        if f.op(store) == Op::Store {
            return self.op(opcode, size, &inputs);
        }
        let mask = self.condition_register(f.operand(store, 2))?;
        let stored = self.op(opcode, size, &inputs)?;
        self.mask_last(mask, StepInput::Undefined)?;
        Some(stored)
    }

    /// An operation whose result is taken only in some lanes writes only those.
    fn masked_arithmetic(&mut self, select: Value) -> Option<StepInput> {
        use Op::*;
        let f = self.f;
        let [condition, computed, others] = self.f.args(select);
        let op = f.op(computed);
        let lanes = LaneSizes::of(f.ty(select));
        // The mask of any other instruction may count lanes of another size.
        let is_lanewise =
            matches!(op, Add | Sub | Mul | SMin | SMax | UMin | UMax | SAddSat | SSubSat | UAddSat | USubSat)
                || matches!(op, FAdd | FSub | FMul | FDiv | Sqrt);
        if !is_lanewise || !f.ty(condition).is_vector() || !self.is_part_of(select, computed, op) {
            return None;
        }
        let mask = self.cheap_mask_register(f.operand(condition, 0), lanes.size)?;
        let before = self.steps.len();
        let result = self.node(computed)?;
        let is_one_step = self.steps.len() == before + 1;
        if !is_one_step || !matches!(self.last().shape(), OperandShape::Unary | OperandShape::Binary) {
            return None;
        }
        self.mask_last(mask, self.input(others))?;
        Some(result)
    }

    /// Stores an integer lane of four or eight bytes without taking it to a general register.
    pub fn lane_store(&mut self, store: Value) -> Option<StepInput> {
        let f = self.f;
        let [address, value] = self.f.args(store);
        let op = f.op(value);
        let lane = lane_size(f.ty(value));
        if !matches!(op, Op::ExtractElement | Op::Bitcast) || lane < 4 || !self.is_part_of(store, value, op) {
            return None;
        }
        let vector = f.operand(value, 0);
        if !f.ty(vector).is_vector() || f.ty(vector).bits() == 1 {
            return None;
        }
        let number = if op == Op::Bitcast { 0 } else { self.lane_number(vector, f.operand(value, 1))? };
        let pattern = ShuffleMask::of_lanes(16, lane, |at| if at == 0 { Pick::from(0, number) } else { Pick::Any });
        let moved = self.shuffle([self.input(vector), StepInput::Undefined], &pattern, false)?;
        self.op(by_lane(lane, &[MovdStore, MovqStore])?, 16, &[StepInput::Memory(address), moved])
    }
}
