//! Nodes that only move bytes: shuffles, insertions and extractions, truncation and zero extension.

use graver_ir::{Op, Type, Value};
use graver_legalize::shuffle_indices;
use smallvec::{SmallVec, smallvec};

use super::pattern::{Pick, ShuffleMask};
use super::plan::{InstructionPlan, StepInput, by_lane, lane_size, register_size};
use super::table::VectorOpcode::*;

impl InstructionPlan<'_> {
    /// What a node does to the bytes of its operands, if it only moves them.
    fn as_shuffle(&self, node: Value) -> Option<([Value; 2], ShuffleMask)> {
        let f = self.f;
        let op = self.f.op(node);
        if !matches!(op, Op::Shuffle | Op::ZExt | Op::Trunc | Op::Bitcast) {
            return None;
        }
        let first = f.operand(node, 0);
        let from = f.ty(first);
        let to = f.ty(node);
        if !from.is_vector() || from.bits() == 1 {
            return None;
        }
        let size = register_size(to);
        let old = lane_size(from);
        let new = lane_size(to);
        if op != Op::Shuffle {
            let pick = |at: usize| match op {
                _ if at >= to.store_size() as usize => Pick::Any,
                Op::Bitcast => Pick::from(0, at),
                _ if at % new >= old => Pick::Zero,
                _ => Pick::from(0, at / new * old + at % new),
            };
            return Some(([first; 2], ShuffleMask::new(size, pick)));
        }
        let operands = f.args(node);
        let indices = shuffle_indices(f, node);
        let length = from.lanes() as usize;
        let pattern = ShuffleMask::of_lanes(size, new, |lane| {
            let Some(index) = indices.get(lane).copied().flatten() else { return Pick::Any };
            let input = index as usize / length;
            let lane = index as usize % length;
            let vector = operands[input];
            let element = if f.op(vector) == Op::ConstVector { f.operand(vector, lane) } else { vector };
            if f.is_undef_or_poison(element) {
                Pick::Any
            } else if f.is_zero(element) {
                Pick::Zero
            } else {
                Pick::from(input, lane)
            }
        });
        Some((operands, pattern))
    }

    pub fn move_bytes(&mut self, node: Value) -> Option<StepInput> {
        let (operands, pattern) = self.as_shuffle(node)?;
        self.shuffle_values(operands, pattern, self.f.ty(node).is_float())
    }

    /// Looks through operands that move the bytes of one value themselves, as long as that costs no more than they do.
    pub fn shuffle_values(
        &mut self,
        mut operands: [Value; 2],
        mut pattern: ShuffleMask,
        is_float: bool,
    ) -> Option<StepInput> {
        const MAX_DEPTH: usize = 3;
        let mut best = None;
        let mut saved = 0;
        for _ in 0..MAX_DEPTH {
            let inputs = [0, 1].map(|input| self.shuffle_input(operands[input], &pattern, input));
            let found = self.shuffle(inputs, &pattern, is_float);
            if best.is_none_or(|best| found.is_some_and(|found| self.cost(found) < self.cost(best) + saved)) {
                best = found;
                saved = 0;
            }
            let mut has_changed = false;
            for (input, operand) in operands.iter_mut().enumerate() {
                let Some((inner, own)) = self.as_shuffle(*operand) else { continue };
                if !pattern.uses(input) || !self.f.has_one_use(*operand) || own.uses(0) == own.uses(1) {
                    continue;
                }
                saved += if own.is_in_place() && !own.has_zeros() { 0 } else { 3 };
                pattern = pattern.map(|_, from, byte| match own.0.get(byte) {
                    _ if from != input => Pick::from(from, byte),
                    Some(&Pick::From(_, byte)) => Pick::from(input, byte.into()),
                    other => other.copied().unwrap_or(Pick::Any),
                });
                *operand = inner[usize::from(own.uses(1))];
                has_changed = true;
            }
            if !has_changed {
                break;
            }
        }
        best
    }

    /// Where only an inserted first lane is read, as by a broadcast, the scalar itself serves.
    fn shuffle_input(&mut self, operand: Value, pattern: &ShuffleMask, input: usize) -> StepInput {
        let lane = lane_size(self.f.ty(operand));
        let is_first_lane = self.f.op(operand) == Op::InsertElement && self.f.is_zero(self.f.operand(operand, 2));
        let serves = is_first_lane
            && self.f.has_one_use(operand)
            && pattern.moves().all(|(_, from, byte)| from != input || byte < lane);
        if serves && let Some(scalar) = self.in_first_lane(self.f.operand(operand, 1)) {
            return scalar;
        }
        self.input(operand)
    }

    /// A vector register whose first lane holds a scalar.
    pub fn in_first_lane(&mut self, scalar: Value) -> Option<StepInput> {
        match (self.input(scalar), self.f.ty(scalar)) {
            (source, ty) if ty.is_float() => Some(source),
            _ if self.f.is_zero(scalar) => Some(StepInput::Zeros),
            (source, ty) => self.op(if ty.bits() == 64 { Movq } else { Movd }, 16, &[source]),
        }
    }

    /// The scalar of the type `ty` in the first lane of a register.
    pub fn first_lane(&mut self, vector: StepInput, ty: Type) -> Option<StepInput> {
        if ty.is_float() {
            Some(vector)
        } else {
            self.op(if ty.bits() == 64 { MovqOut } else { MovdOut }, 16, &[vector])
        }
    }

    pub fn lane_number(&self, vector: Value, index: Value) -> Option<usize> {
        self.f.const_bits(index).filter(|&lane| lane < self.f.ty(vector).lanes().into()).map(|lane| lane as usize)
    }

    fn row(&mut self, vector: StepInput, row: usize) -> Option<StepInput> {
        self.permute(vector, 16, 16, |_| Pick::from(0, row))
    }

    pub fn extract(&mut self, node: Value) -> Option<StepInput> {
        let [vector, index] = self.f.args(node);
        let ty = self.f.ty(node);
        let number = self.lane_number(vector, index)?;
        let lane = lane_size(ty);
        let input = self.input(vector);
        let opcode = by_lane(lane, &[Pextrb, Pextrw, Pextrd, Pextrq])?;
        let place = number % (16 / lane);
        if !ty.is_float() && place != 0 && self.has(opcode, 16) {
            let row = self.row(input, number * lane / 16)?;
            return self.op_imm(opcode, 16, &[row], place as u8);
        }
        let pattern = ShuffleMask::of_lanes(16, lane, |at| if at == 0 { Pick::from(0, number) } else { Pick::Any });
        let moved = self.shuffle([input, StepInput::Undefined], &pattern, ty.is_float())?;
        self.first_lane(moved, ty)
    }

    /// Takes a whole chain of insertions at once.
    pub fn insert(&mut self, node: Value) -> Option<StepInput> {
        let ty = self.f.ty(node);
        let mut base = node;
        let mut scalars: SmallVec<[_; 16]> = smallvec![None; ty.lanes() as usize];
        for _ in 0..ty.lanes() {
            let is_link = self.f.op(base) == Op::InsertElement && (base == node || self.f.has_one_use(base));
            if !is_link {
                break;
            }
            let Some(number) = self.lane_number(base, self.f.operand(base, 2)) else { break };
            scalars[number].get_or_insert(self.f.operand(base, 1));
            base = self.f.operand(base, 0);
        }
        if base == node {
            return None;
        }
        let size = register_size(ty);
        let lane = lane_size(ty);
        let is_float = ty.is_float();
        // Zeros need no inserting if all that is left of the base is zero too.
        let f = self.f;
        let is_blank = |value: Value| f.is_zero(value) || f.is_undef_or_poison(value);
        let kept = |at: usize| if f.op(base) == Op::ConstVector { f.operand(base, at) } else { base };
        let is_cleared = (0..scalars.len()).all(|at| scalars[at].is_some() || is_blank(kept(at)))
            && (0..scalars.len()).any(|at| f.is_zero(scalars[at].unwrap_or(kept(at))));
        if is_cleared {
            for scalar in &mut scalars {
                *scalar = scalar.filter(|&scalar| !is_blank(scalar));
            }
        }
        let Some(first) = scalars.iter().flatten().next().copied() else { return Some(StepInput::Zeros) };
        let is_uniform = scalars.iter().flatten().all(|&scalar| scalar == first);
        let count = scalars.iter().flatten().count();
        let base = if count == scalars.len() {
            StepInput::Undefined
        } else if is_cleared {
            StepInput::Zeros
        } else {
            self.input(base)
        };
        let merge = |pick: &dyn Fn(usize) -> usize| {
            ShuffleMask::of_lanes(size, lane, |at| match scalars.get(at) {
                Some(Some(_)) => Pick::from(1, pick(at)),
                Some(None) => Pick::from(0, at),
                None => Pick::Any,
            })
        };
        let one_by_one = if size == 16 && !is_float { self.insert_integers(base, &scalars, lane) } else { None };
        if one_by_one.is_some() && !is_uniform {
            return one_by_one;
        }
        let gathered = if is_uniform { self.in_first_lane(first) } else { self.assemble(&scalars, lane, is_float) };
        let pattern = merge(&|at| if is_uniform { 0 } else { at });
        let merged = gathered.and_then(|gathered| self.shuffle([base, gathered], &pattern, is_float));
        self.cheapest([one_by_one, merged])
    }

    fn insert_integers(&mut self, mut vector: StepInput, scalars: &[Option<Value>], lane: usize) -> Option<StepInput> {
        for (number, scalar) in scalars.iter().enumerate().filter_map(|(number, scalar)| Some((number, (*scalar)?))) {
            // `movd` clears the rest of the register.
            vector = if number == 0 && (vector == StepInput::Undefined || vector == StepInput::Zeros && lane >= 4) {
                self.in_first_lane(scalar)?
            } else {
                let opcode = by_lane(lane, &[Pinsrb, Pinsrw, Pinsrd, Pinsrq])?;
                self.op_imm(opcode, 16, &[vector, StepInput::Value(scalar)], number as u8)?
            };
        }
        Some(vector)
    }

    /// A row of floats that are all loaded for it alone, by instructions that can take those loads in.
    fn insert_loaded_floats(&mut self, scalars: &[Option<Value>], lane: usize) -> Option<StepInput> {
        let f = self.f;
        let loaded =
            |scalar: &Option<Value>| scalar.filter(|&scalar| f.op(scalar) == Op::Load && f.has_one_use(scalar));
        let loads: SmallVec<[Value; 4]> = scalars.iter().map(loaded).collect::<Option<_>>()?;
        let mut row = self.input(loads[0]);
        for (number, &load) in (1..).zip(&loads[1..]) {
            let inputs = [row, self.input(load)];
            row = match lane {
                4 => self.op_imm(InsertpsFirst, 16, &inputs, number << 4)?,
                8 => self.op(Movhps, 16, &inputs)?,
                _ => return None,
            };
        }
        Some(row)
    }

    /// A vector with these lanes, and arbitrary ones in the gaps: each half is made, and the two are joined.
    fn assemble(&mut self, scalars: &[Option<Value>], lane: usize, is_float: bool) -> Option<StepInput> {
        let size = scalars.len() * lane;
        if let [scalar] = *scalars {
            return scalar.map_or(Some(StepInput::Undefined), |scalar| self.in_first_lane(scalar));
        }
        if size == 16
            && !is_float
            && let Some(row) = self.insert_integers(StepInput::Undefined, scalars, lane)
        {
            return Some(row);
        }
        if size == 16
            && is_float
            && let Some(row) = self.insert_loaded_floats(scalars, lane)
        {
            return Some(row);
        }
        let (low, high) = scalars.split_at(scalars.len() / 2);
        let halves = [self.assemble(low, lane, is_float)?, self.assemble(high, lane, is_float)?];
        let pick = |at| if at < size { Pick::from(2 * at / size, at % (size / 2)) } else { Pick::Any };
        let joined = ShuffleMask::new(size.max(16), pick);
        self.shuffle(halves, &joined, is_float)
    }
}
