//! Turns a plan into instructions on virtual registers.
//!
//! An instruction's operands are, in order and as far as it has them: the result; a register for the mask that it
//! destroys; the inputs other than `rm`; the values of the lanes that are off; the mask; `rm`.

use graver_codegen::{Class, InstTraits, MachineOperand, RegSet, Remat, Tie, VReg, representation};
use graver_ir::{Diagnostic, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::encode::VectorInst;
use super::opcode::{OpcodeDetails, OperandShape, VectorEncoding};
use super::plan::{InstructionPlan, StepInput, VectorBytes, VectorStep};
use super::table::VectorOpcode;
use crate::inst::Inst;
use crate::registers::{RAX, RCX, RDI, RDX, xmm};
use crate::select::{Lowering, Rm};

impl Lowering<'_, '_, '_> {
    pub fn vector(&mut self, node: Value) -> Result<(), Diagnostic> {
        let f = self.f;
        let features = self.backend.features;
        let intrinsics = self.backend.intrinsics();
        if let Some(fixed) = intrinsics.fixed(features, f, node) {
            fixed.select(self, node);
            return Ok(());
        }
        let mut plan = InstructionPlan::new(f, features, intrinsics);
        let refusal = || Diagnostic::unsupported(f.loc(node), format_args!("this `{}`", f.op(node).name()));
        let joint = if self.s.optimize { plan.joint(node) } else { None };
        let result = joint.or_else(|| plan.node(node)).ok_or_else(refusal)?;
        PlanEmitter::new(self, &plan, result).finish(node, result);
        Ok(())
    }

    /// Selects the store of a scalar, if that is a lane of a vector.
    pub fn store_lane(&mut self, store: Value) -> bool {
        let mut plan = InstructionPlan::new(self.f, self.backend.features, self.backend.intrinsics());
        let Some(result) = plan.lane_store(store) else { return false };
        PlanEmitter::new(self, &plan, result).finish(store, result);
        true
    }

    /// Copies at least `bits` bits from a general register to a mask register, or the other way.
    pub fn move_mask(&mut self, source: VReg, bits: u32) -> VReg {
        let (class, opcodes) = match self.s.body.vregs[source].class {
            Class::Mask => (Class::General, [VectorOpcode::KmovwOut, VectorOpcode::KmovqOut]),
            _ => (Class::Mask, [VectorOpcode::Kmovw, VectorOpcode::Kmovq]),
        };
        let result = self.s.temp(register_type(class, 16));
        let opcode = opcodes[usize::from(bits > 16)];
        let instruction = VectorInst::plain(opcode, VectorEncoding::Vex, 16);
        self.plain(Inst::Vector(instruction), &[MachineOperand::def(result), MachineOperand::reg(source)]);
        result
    }

    /// Loads or stores an argument or a result of 32 or 64 bytes.
    pub fn access_long_vector(&mut self, register: MachineOperand, memory: Rm, size: u8) {
        let opcode = if register.is_def() { VectorOpcode::Movups } else { VectorOpcode::MovupsStore };
        let mut instruction =
            VectorInst::plain(opcode, if size == 64 { VectorEncoding::Evex } else { VectorEncoding::Vex }, size.into());
        instruction.mem = memory.mem;
        self.push_with_rm(Inst::Vector(instruction), InstTraits::empty(), RegSet::EMPTY, &[register], memory);
    }
}

/// A type whose registers are of this class and length.
fn register_type(class: Class, size: usize) -> Type {
    match class {
        Class::Vector => Type::I8.vector(size.max(4) as u32),
        Class::Mask => Type::I1.vector(64),
        _ => Type::I64,
    }
}

/// The register that holds a source.
struct Materialized {
    source: StepInput,
    /// How many of its bytes are valid. Zero for a step, which has only one size.
    size: usize,
    vreg: VReg,
}

/// Emits the steps that a plan's result depends on.
struct PlanEmitter<'p, 's, 'a, 't> {
    lowering: &'p mut Lowering<'s, 'a, 't>,
    plan: &'p InstructionPlan<'p>,
    is_live: SmallVec<[bool; 32]>,
    /// The registers of the steps so far, and of the constants that they took.
    made: SmallVec<[Materialized; 8]>,
}

impl<'p, 's, 'a, 't> PlanEmitter<'p, 's, 'a, 't> {
    fn new(lowering: &'p mut Lowering<'s, 'a, 't>, plan: &'p InstructionPlan<'p>, result: StepInput) -> Self {
        let mut is_live: SmallVec<[bool; 32]> = smallvec![false; plan.steps.len()];
        let mut waiting: SmallVec<[_; 8]> = smallvec![result];
        while let Some(source) = waiting.pop() {
            if let StepInput::Step(index) = source
                && !is_live[index as usize]
            {
                is_live[index as usize] = true;
                waiting.extend(plan.steps[index as usize].sources());
            }
        }
        PlanEmitter { lowering, plan, is_live, made: SmallVec::new() }
    }

    fn finish(mut self, node: Value, result: StepInput) {
        let f = self.plan.f;
        let ty = self.plan.f.ty(node);
        for (index, step) in self.plan.steps.iter().enumerate() {
            if self.is_live[index] {
                let own = StepInput::Step(index as u32);
                let vreg = match step.result_class() {
                    Some(_) if own == result => Some(self.lowering.s.def(node)),
                    Some(class) => Some(self.lowering.s.temp(register_type(class, step.size))),
                    None => None,
                };
                self.step(step, vreg);
                if let Some(vreg) = vreg {
                    self.made.push(Materialized { source: own, size: 0, vreg });
                }
            }
        }
        let width = representation(ty).width;
        match result {
            StepInput::Step(_) => {}
            // Copies and spills move as many bytes as a register's own width, and an undefined one may read differently
            // each time.
            StepInput::Value(value) if representation(f.ty(value)).width == width && f.op(node) != Op::Freeze => {
                self.lowering.s.alias(node, value)
            }
            _ => {
                let operands = [
                    self.lowering.result(node),
                    MachineOperand::reg(self.register(result, width.into())).tied(Tie::Strong),
                ];
                self.lowering.plain(Inst::Copy, &operands);
            }
        }
    }

    /// How to rematerialize a constant of at least `size` bytes, and its type.
    fn remat(&mut self, source: StepInput, size: usize) -> Option<(Remat, Type)> {
        let f = self.plan.f;
        let s = &mut self.lowering.s;
        let mut bytes: VectorBytes = match source {
            StepInput::Integer(bits) => return Some((Remat::Bits(bits), Type::I64)),
            StepInput::Undefined => return Some((Remat::Undefined, register_type(Class::Vector, size))),
            StepInput::Zeros => smallvec![0; size],
            StepInput::Ones => smallvec![0xff; size],
            StepInput::Constant(index) => self.plan.constants[index as usize].clone(),
            StepInput::Value(value) if f.is_constant(value) && representation(f.ty(value)).class == Class::Vector => {
                s.constant_bytes(value)
            }
            _ => return None,
        };
        while bytes.len() < size {
            bytes.extend(bytes.clone());
        }
        Some((s.bytes_remat(Class::Vector, &bytes), register_type(Class::Vector, bytes.len())))
    }

    fn register(&mut self, source: StepInput, size: usize) -> VReg {
        let size = if let StepInput::Step(_) = source { 0 } else { size };
        if let Some(made) = self.made.iter().find(|made| made.source == source && made.size >= size) {
            return made.vreg;
        }
        let vreg = match (self.remat(source, size), source) {
            (Some((remat, ty)), _) => self.lowering.s.make(remat, ty),
            (None, StepInput::Value(value)) => self.lowering.s.reg(value),
            _ => unreachable!("a step follows its inputs, and memory stands only in `rm`"),
        };
        self.made.push(Materialized { source, size, vreg });
        vreg
    }

    fn is_used_once(&self, source: StepInput) -> bool {
        let live = self.plan.steps.iter().zip(&self.is_live).filter(|(_, is_live)| **is_live);
        live.flat_map(|(step, _)| step.sources()).filter(|&other| other == source).count() == 1
    }

    /// The address that a step may read in place of an input.
    fn folded_load(&self, step: &VectorStep, source: StepInput) -> Option<Value> {
        let StepInput::Value(load) = source else { return None };
        let f = self.plan.f;
        let size = step.opcode.memory_size(step.size);
        let is_enough = f.op(load) == Op::Load && f.ty(load).store_size() as usize >= size && step.takes_memory();
        let needs_alignment =
            step.encoding == VectorEncoding::Legacy && size >= 16 && !step.opcode.has(OpcodeDetails::UNALIGNED);
        let folds = is_enough && (!needs_alignment || f.mem(load).align().bytes() >= 16);
        (folds && self.is_used_once(source) && self.lowering.s.can_fold_load(load)).then(|| f.operand(load, 0))
    }

    fn rm(&mut self, step: &VectorStep, source: StepInput) -> Rm {
        let size = step.opcode.memory_size(step.size);
        let pointer = match source {
            StepInput::Memory(pointer) => Some(pointer),
            _ => self.folded_load(step, source),
        };
        if let Some(pointer) = pointer {
            return self.lowering.address(pointer);
        }
        if !step.takes_memory() {
            return MachineOperand::reg(self.register(source, step.size)).into();
        }
        if let Some((remat, ty)) = self.remat(source, size)
            && remat.is_memory()
            && self.is_used_once(source)
        {
            return self.lowering.s.any_made(remat, ty).into();
        }
        let vreg = self.register(source, size);
        let fills_operand = usize::from(self.lowering.s.body.vregs[vreg].width) >= size;
        if fills_operand { MachineOperand::any(vreg) } else { MachineOperand::reg(vreg) }.into()
    }

    fn step(&mut self, step: &VectorStep, result: Option<VReg>) {
        let opcode = step.opcode;
        let shape = step.shape();
        let mut inputs = step.inputs.clone();
        let is_legacy = step.encoding == VectorEncoding::Legacy;
        let gain_as_memory = |source| {
            let is_literal = matches!(source, StepInput::Constant(_))
                || matches!(source, StepInput::Value(value) if self.plan.f.is_constant(value));
            // A constant may stay in a register round a loop, so a load gains more.
            (self.folded_load(step, source).is_some(), is_literal)
        };
        let commutes = opcode.has(OpcodeDetails::COMMUTES) || shape == OperandShape::Fused;
        if commutes && gain_as_memory(inputs[0]) > gain_as_memory(inputs[1]) {
            inputs.swap(0, 1);
        }
        let others = step
            .masking
            .map(|masking| masking.others)
            .filter(|others| !matches!(others, StepInput::Zeros | StepInput::Undefined));
        // The input that is copied to the result first. Those read after that copy can't share its register.
        let overwritten = match shape {
            OperandShape::Binary | OperandShape::Blend(_) | OperandShape::Shift(_) if is_legacy => Some(inputs[0]),
            OperandShape::Ternary | OperandShape::Updating => Some(inputs[0]),
            OperandShape::Gather => Some(inputs[2]),
            _ => others,
        };
        let is_either = shape == OperandShape::Fused || is_legacy && commutes;
        let constrain = |operand: MachineOperand, source: StepInput| match overwritten {
            _ if shape == OperandShape::Fused => operand.tied(Tie::Weak),
            _ if opcode.has(OpcodeDetails::DISTINCT) => operand.late(),
            Some(first)
                if first == source
                    && !(is_legacy && matches!(shape, OperandShape::Blend(_)) && inputs[2] == source) =>
            {
                operand.tied(Tie::Strong)
            }
            Some(_) if is_either => operand.tied(Tie::Strong),
            Some(_) => operand.late(),
            None => operand,
        };

        let mut operands: SmallVec<[MachineOperand; 8]> = result.into_iter().map(MachineOperand::def).collect();
        if shape == OperandShape::Strings {
            operands[0] = operands[0].fixed(if opcode.has(OpcodeDetails::TO_GENERAL) { RCX } else { xmm(0) });
        } else if opcode.is_indexed() {
            let class = if step.masking.is_some() { Class::Mask } else { Class::Vector };
            operands.push(MachineOperand::early_def(self.lowering.s.temp(register_type(class, step.size))));
        }
        for (index, &source) in inputs.iter().enumerate().filter(|&(index, _)| Some(index) != shape.rm()) {
            let operand = MachineOperand::reg(self.register(source, step.size));
            operands.push(match (shape, index) {
                (OperandShape::Blend(_), 2) if is_legacy => operand.fixed(xmm(0)).late(),
                (OperandShape::Strings, 2..) => operand.fixed([RAX, RDX][index - 2]),
                (OperandShape::Test, 2) => operand.fixed(RDI),
                (OperandShape::Gather, 1) => operand.late(),
                (OperandShape::Ternary, 0) => operand.tied(Tie::Strong),
                _ => constrain(operand, source),
            });
        }
        operands.extend(others.map(|others| MachineOperand::reg(self.register(others, step.size)).tied(Tie::Strong)));
        operands.extend(step.masking.map(|masking| MachineOperand::reg(self.register(masking.mask, 0))));

        let mut instruction = VectorInst::new(step, others.is_some());
        let Some(source) = shape.rm().map(|index| inputs[index]) else {
            return self.lowering.push(Inst::Vector(instruction), InstTraits::empty(), RegSet::EMPTY, &operands);
        };
        let mut rm = self.rm(step, source);
        rm = match rm.mem {
            None => constrain(rm.operands()[0], source).into(),
            Some(_) if overwritten.is_some() && opcode.result_class() == Class::General => rm.late(),
            Some(_) => rm,
        };
        instruction.mem = rm.mem;
        self.lowering.push_with_rm(Inst::Vector(instruction), InstTraits::empty(), RegSet::EMPTY, &operands, rm);
    }
}
