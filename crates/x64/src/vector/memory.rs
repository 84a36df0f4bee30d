//! Loads and stores of vectors: whole, masked, gathered and scattered.

use graver_ir::{Op, Ordering, Value};

use super::integers::LaneSizes;
use super::pattern::Pick;
use super::plan::{InstructionPlan, StepInput, by_lane, register_size};
use super::table::VectorOpcode::*;
use crate::inst::SegmentRegister;

impl InstructionPlan<'_> {
    pub fn access(&mut self, node: Value) -> Option<StepInput> {
        let memory = StepInput::Memory(self.f.operand(node, 0));
        let operand = self.f.mem(node);
        if operand.ordering() != Ordering::NotAtomic {
            return None;
        }
        if self.f.op(node) == Op::Load {
            return match self.f.ty(node).store_size() as usize {
                2 => self.op(Pinsrw, 16, &[StepInput::Zeros, memory]),
                4 => self.op(Movd, 16, &[memory]),
                8 => self.op(MovqLow, 16, &[memory]),
                size => self.op(Movups, size, &[memory]),
            };
        }
        let value = self.f.operand(node, 1);
        let inputs = [memory, self.input(value)];
        match self.f.ty(value).store_size() as usize {
            2 => self.op(PextrwStore, 16, &inputs).or_else(|| {
                let word = self.op(MovdOut, 16, &inputs[1..])?;
                self.op(MovWordStore, 16, &[memory, word])
            }),
            4 => self.op(MovdStore, 16, &inputs),
            8 => self.op(MovqStore, 16, &inputs),
            size => self.op(MovupsStore, size, &inputs),
        }
    }

    pub fn masked_access(&mut self, node: Value) -> Option<StepInput> {
        let op = self.f.op(node);
        let [address, second, third] = self.f.args(node);
        let (condition, data) =
            if matches!(op, Op::MaskedLoad | Op::Gather) { (second, third) } else { (third, second) };
        let mask = self.f.operand(condition, 0);
        let ty = self.f.ty(data);
        let value = self.input(data);
        let LaneSizes { size, lane } = LaneSizes::of(ty);
        if matches!(op, Op::Gather | Op::Scatter) {
            // The legalizer takes these lane by lane.
            if SegmentRegister::of(self.f.ty(address)).is_some() {
                return None;
            }
            let size = register_size(self.f.ty(address));
            let start = [StepInput::Integer(0), self.input(address), value];
            let opcode =
                by_lane(lane, if op == Op::Gather { &[Vpgatherqd, Vpgatherqq] } else { &[Vpscatterqd, Vpscatterqq] })?;
            if !opcode.has_evex(size, self.features) {
                return self.op_imm(opcode, size, &[start[0], start[1], start[2], self.input(mask)], 1);
            }
            let register = self.mask_register(mask)?;
            let access = self.op_imm(opcode, size, &start, 1);
            self.mask_last(register, StepInput::Undefined)?;
            return access;
        }
        // The spare lanes of a short vector must be off.
        let is_short = (ty.store_size() as usize) < size;
        let pick = |at| if at < ty.lanes() as usize { Pick::from(0, at) } else { Pick::Zero };
        let memory = StepInput::Memory(address);
        let lanes = self.permute(self.input(mask), size, lane, pick)?;
        let moves = [
            [Vmovdqu8, Vmovdqu8Store],
            [Vmovdqu16, Vmovdqu16Store],
            [Vmovdqu32, Vmovdqu32Store],
            [Vmovdqu64, Vmovdqu64Store],
        ];
        let [load, store] = by_lane(lane, &moves)?;
        if self.has(load, size) {
            let register = if is_short {
                self.op(by_lane(lane, &[Vptestmb, Vptestmw, Vptestmd, Vptestmq])?, size, &[lanes, lanes])?
            } else {
                self.mask_register(mask)?
            };
            let (moved, others) = match op {
                Op::MaskedLoad => (
                    self.op(load, size, &[memory]),
                    if value == StepInput::Undefined { StepInput::Zeros } else { value },
                ),
                _ => (self.op(store, size, &[memory, value]), StepInput::Undefined),
            };
            self.mask_last(register, others)?;
            return moved;
        }
        if op == Op::MaskedStore {
            return self.op(by_lane(lane, &[VmaskmovpsStore, VmaskmovpdStore])?, size, &[memory, value, lanes]);
        }
        let loaded = self.op(by_lane(lane, &[Vmaskmovps, Vmaskmovpd])?, size, &[lanes, memory])?;
        if value == StepInput::Zeros {
            Some(loaded)
        } else {
            self.blend(size, lane, ty.is_float(), [lanes, loaded, value])
        }
    }
}
