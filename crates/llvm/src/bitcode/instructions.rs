//! The record of each instruction. Operands are imported in the order of the text, where that differs, so that
//! constant expressions become the same instructions.

use graver_ir::{Block, FnAttrs, MemOperand, Op, Ordering, RmwOp, Type, Value};
use smallvec::SmallVec;

use super::body::BodyDecoder;
use super::codes::{self, instruction};
use super::stream::{RecordFields, signed};
use crate::import::{
    Atomicity, Call, GlobalMeaning, InputCallee, InputValue, KnownIntrinsic, LandingClause, LlvmType, MetadataHint,
    Result, default_address_space,
};

const CONVENTION_MASK: u64 = 0x3ff;

impl BodyDecoder<'_> {
    #[inline(always)]
    pub(super) fn instruction(&mut self, code: u64, fields: &mut RecordFields<'_>) -> Result<InputValue> {
        match code {
            instruction::LOAD | instruction::ATOMIC_LOAD => {
                let address = self.take_value(fields)?;
                let ty = self.index.types.take(fields)?;
                let align = codes::align(fields.next()?, fields.loc)?;
                let operand = access(fields)?;
                self.b.load(ty, address, operand, align)
            }
            instruction::STORE | instruction::ATOMIC_STORE => {
                let address = self.take_reference(fields)?;
                let value = self.take_operand(fields)?;
                let address = self.value(address)?;
                let align = codes::align(fields.next()?, fields.loc)?;
                self.b.store(value, address, access(fields)?, align)?;
                Ok(InputValue::Void)
            }
            instruction::GEP => self.element_address(fields).map(InputValue::Value),
            instruction::ALLOCA => self.alloca(fields).map(InputValue::Value),
            instruction::CALL => self.call(fields),
            instruction::BRANCH => self.branch(fields),
            instruction::BINARY | instruction::COMPARE => self.binary(code, fields).map(InputValue::Value),
            instruction::CAST => {
                let value = self.take_value(fields)?;
                let to = self.index.types.take(fields)?;
                let op = codes::cast(fields.next()?).ok_or_else(|| fields.invalid("cast"))?;
                self.b.cast(op, take_flags(op, fields), value, to).map(InputValue::Value)
            }
            _ => self.rarer_instruction(code, fields),
        }
    }

    #[inline(never)]
    fn rarer_instruction(&mut self, code: u64, fields: &mut RecordFields<'_>) -> Result<InputValue> {
        match code {
            instruction::PHI => self.phi(fields),
            instruction::SELECT => {
                let if_true = self.take_reference(fields)?;
                let if_false = fields.next()?;
                let condition = self.take_value(fields)?;
                let if_true = self.operand(if_true)?;
                let if_false = self.implied(if_false, self.b.type_of(if_true))?;
                self.b.select(take_flags(Op::Select, fields), condition, if_true, if_false)
            }
            instruction::UNARY | instruction::EXTRACT_ELEMENT | instruction::INSERT_ELEMENT | instruction::SHUFFLE => {
                self.operation(code, fields).map(InputValue::Value)
            }
            instruction::FREEZE => {
                let operand = self.take_operand(fields)?;
                Ok(self.b.freeze(operand))
            }
            instruction::EXTRACT_VALUE => {
                let aggregate = self.take_operand(fields)?;
                self.b.extract_value(aggregate, fields.rest)
            }
            instruction::INSERT_VALUE => {
                let aggregate = self.take_operand(fields)?;
                let member = self.take_operand(fields)?;
                self.b.insert_value(aggregate, member, fields.rest)
            }
            instruction::VA_ARG => {
                let ty = self.index.types.take(fields)?;
                let list = fields.next()?;
                let list = self.implied_value(list, ty)?;
                self.b.va_arg(list, self.index.types.take(fields)?).map(InputValue::Value)
            }
            instruction::FENCE => {
                self.b.fence(atomicity(fields)?);
                Ok(InputValue::Void)
            }
            instruction::ATOMIC_RMW => self.atomic_rmw(fields).map(InputValue::Value),
            instruction::CMPXCHG => self.compare_exchange(fields),
            instruction::LANDING_PAD => self.landing_pad(fields),
            instruction::INVOKE => self.invoke(fields),
            instruction::SWITCH => self.switch(fields),
            instruction::INDIRECT_BRANCH => {
                let ty = self.index.types.take(fields)?;
                let address = fields.next()?;
                let succs = fields.rest.iter().map(|&number| self.block(number, fields)).collect::<Result<Vec<_>>>()?;
                let address = self.implied_value(address, ty)?;
                self.terminate(Op::IndirectBranch, &[address], &succs)
            }
            instruction::UNREACHABLE => self.terminate(Op::Unreachable, &[], &[]),
            instruction::RETURN | instruction::RESUME => {
                let operand = if fields.rest.is_empty() { InputValue::Void } else { self.take_operand(fields)? };
                self.b.leave(if code == instruction::RETURN { Op::Return } else { Op::Resume }, operand)
            }
            instruction::CALL_BRANCH => self.asm_goto(fields),
            instruction::CLEANUP_RETURN..=instruction::CATCH_SWITCH => {
                Err(self.b.unsupported("exception handling by funclets, as for MSVC,"))
            }
            _ => Err(fields.invalid("instruction")),
        }
    }

    #[inline]
    fn binary(&mut self, code: u64, fields: &mut RecordFields<'_>) -> Result<Value> {
        let left = self.take_value(fields)?;
        let [right, kind] = fields.take()?;
        let ty = self.b.f.ty(left);
        let right = self.implied_value(right, LlvmType::Value(ty))?;
        let operation =
            if code == instruction::COMPARE { codes::comparison(kind) } else { codes::binary(kind, ty).zip(Some(0)) };
        let (op, predicate) = operation.ok_or_else(|| fields.invalid("operation"))?;
        self.b.operation(op, take_flags(op, fields), predicate, &[left, right])
    }

    fn operation(&mut self, code: u64, fields: &mut RecordFields<'_>) -> Result<Value> {
        let first = self.take_value(fields)?;
        let ty = self.b.f.ty(first);
        let (op, operands): (Op, &[Value]) = match code {
            instruction::UNARY if fields.next()? == 0 => (Op::FNeg, &[first]),
            instruction::UNARY => return Err(fields.invalid("operation")),
            instruction::EXTRACT_ELEMENT => (Op::ExtractElement, &[first, self.take_value(fields)?]),
            _ => {
                let (op, ty) =
                    if code == instruction::SHUFFLE { (Op::Shuffle, ty) } else { (Op::InsertElement, ty.element()) };
                (op, &[first, self.implied_value(fields.next()?, LlvmType::Value(ty))?, self.take_value(fields)?])
            }
        };
        self.b.operation(op, take_flags(op, fields), 0, operands)
    }

    fn element_address(&mut self, fields: &mut RecordFields<'_>) -> Result<Value> {
        let flags = take_flags(Op::PtrAdd, fields);
        let source = self.index.types.take(fields)?;
        let base = self.take_value(fields)?;
        let mut indices = SmallVec::<[Value; 4]>::new();
        while !fields.rest.is_empty() {
            indices.push(self.take_value(fields)?);
        }
        self.b.element_address(source, base, &indices, flags)
    }

    fn alloca(&mut self, fields: &mut RecordFields<'_>) -> Result<Value> {
        const IN_ARGUMENTS: u64 = 1 << 5;
        const SWIFT_ERROR: u64 = 1 << 7;
        let ty = self.index.types.take(fields)?;
        let count_ty = self.index.types.take(fields)?;
        let [count, bits] = fields.take()?;
        let [space] = fields.optional();
        if bits & (IN_ARGUMENTS | SWIFT_ERROR) != 0 {
            return Err(self.b.unsupported("`inalloca` or `swifterror`"));
        }
        default_address_space(space, fields.loc)?;
        let count = self.numbered_value(count, count_ty)?;
        // The alignment is split: its low five bits come first, and its high three after the flags.
        let align_low = bits & 0b1_1111;
        let align_high = bits >> 8 & 0b111;
        self.b.alloca(ty, Some(count), codes::align(align_high << 5 | align_low, fields.loc)?)
    }

    fn atomic_rmw(&mut self, fields: &mut RecordFields<'_>) -> Result<Value> {
        let operands = [self.take_value(fields)?, self.take_value(fields)?];
        let code = fields.next()?;
        let op = RmwOp::ALL.get(code as usize).ok_or_else(|| self.b.unsupported("this kind of `atomicrmw`"))?;
        let operand = access(fields)?;
        Ok(self.b.atomic_rmw(*op, operands, operand, codes::align(fields.next()?, fields.loc)?))
    }

    fn compare_exchange(&mut self, fields: &mut RecordFields<'_>) -> Result<InputValue> {
        let address = self.take_value(fields)?;
        let expected = self.take_value(fields)?;
        let new = self.implied_value(fields.next()?, LlvmType::Value(self.b.f.ty(expected)))?;
        let operand = access(fields)?.with_failure_ordering(ordering(fields)?).with_weak(fields.next()? != 0);
        Ok(self.b.compare_exchange([address, expected, new], operand, codes::align(fields.next()?, fields.loc)?))
    }

    fn phi(&mut self, fields: &mut RecordFields<'_>) -> Result<InputValue> {
        let ty = self.index.types.take(fields)?;
        self.b.start_phi()?;
        while fields.rest.len() >= 2 {
            let value = self.implied(signed(fields.next()?) as u64, ty)?;
            self.b.add_phi_entry(value, self.take_block(fields)?);
        }
        self.b.finish_phi(ty, take_flags(Op::Phi, fields))
    }

    fn landing_pad(&mut self, fields: &mut RecordFields<'_>) -> Result<InputValue> {
        let ty = self.index.types.take(fields)?;
        let [is_cleanup, count] = fields.take()?;
        let mut clauses = SmallVec::<[LandingClause; 4]>::new();
        for _ in 0..count {
            let is_filter = fields.next()? != 0;
            clauses.push(LandingClause { is_filter, operand: self.take_operand(fields)? });
        }
        self.b.landing_pad(ty, is_cleanup != 0, &clauses)
    }

    #[inline]
    fn terminate(&mut self, op: Op, operands: &[Value], succs: &[Block]) -> Result<InputValue> {
        self.b.terminate(op, operands, succs);
        Ok(InputValue::Void)
    }

    fn branch(&mut self, fields: &mut RecordFields<'_>) -> Result<InputValue> {
        let first = self.take_block(fields)?;
        if fields.rest.is_empty() {
            return self.terminate(Op::Jump, &[], &[first]);
        }
        let second = self.take_block(fields)?;
        let condition = self.implied_value(fields.next()?, LlvmType::Value(Type::I1))?;
        self.terminate(Op::Branch, &[condition], &[first, second])
    }

    fn switch(&mut self, fields: &mut RecordFields<'_>) -> Result<InputValue> {
        let ty = self.index.types.take(fields)?;
        let mut operands = SmallVec::<[Value; 16]>::from_slice(&[self.implied_value(fields.next()?, ty)?]);
        let mut succs = SmallVec::<[Block; 16]>::from_slice(&[self.take_block(fields)?]);
        while !fields.rest.is_empty() {
            operands.push(self.numbered_value(fields.next()?, ty)?);
            succs.push(self.take_block(fields)?);
        }
        self.terminate(Op::Switch, &operands, &succs)
    }

    fn call(&mut self, fields: &mut RecordFields<'_>) -> Result<InputValue> {
        const TAIL: u64 = 1 << 0;
        const MUST_TAIL: u64 = 1 << 14;
        const NO_TAIL: u64 = 1 << 16;
        const HAS_FLAGS: u64 = 1 << 17;
        let [list, bits] = fields.take()?;
        let mut call = Call { conv: codes::convention(bits >> 1 & CONVENTION_MASK, fields.loc)?, ..Call::default() };
        for (bit, marker) in
            [(TAIL, FnAttrs::TAIL), (MUST_TAIL, FnAttrs::TAIL | FnAttrs::MUST_TAIL), (NO_TAIL, FnAttrs::NO_TAIL)]
        {
            if bits & bit != 0 {
                call.attrs |= marker;
            }
        }
        if bits & HAS_FLAGS != 0 {
            call.flags = take_flags(Op::Call, fields);
        }
        self.finish_call(call, list, fields)
    }

    fn invoke(&mut self, fields: &mut RecordFields<'_>) -> Result<InputValue> {
        let [list, bits] = fields.take()?;
        let successors = Some([self.take_block(fields)?, self.take_block(fields)?]);
        self.finish_call(
            Call { conv: codes::convention(bits & CONVENTION_MASK, fields.loc)?, successors, ..Call::default() },
            list,
            fields,
        )
    }

    fn asm_goto(&mut self, fields: &mut RecordFields<'_>) -> Result<InputValue> {
        let [list, _convention] = fields.take()?;
        let mut succs = vec![self.take_block(fields)?];
        for _ in 0..fields.next()? {
            succs.push(self.take_block(fields)?);
        }
        let mut call = Call::default();
        let callee = self.callee_and_arguments(&mut call, list, fields)?;
        self.b.finish_asm_goto(callee, call, &succs)
    }

    fn finish_call(&mut self, mut call: Call, list: u64, fields: &mut RecordFields<'_>) -> Result<InputValue> {
        let callee = self.callee_and_arguments(&mut call, list, fields)?;
        self.b.finish_call(callee, &call)
    }

    #[inline(always)]
    fn callee_and_arguments(
        &mut self,
        call: &mut Call,
        list: u64,
        fields: &mut RecordFields<'_>,
    ) -> Result<InputCallee> {
        let index = self.index;
        let list = index.attributes.get(list, fields)?;
        let ty = index.types.take_function(fields)?;
        let callee = self.callee(fields)?;
        let mut attrs = list.values();
        call.add_attrs(&list.function, fields.loc)?;
        call.ty = LlvmType::Function(ty);
        call.result_attrs = attrs.next().unwrap_or_default();
        self.b.start_call();
        if let InputCallee::Intrinsic(KnownIntrinsic::Variable(role)) = callee {
            self.pending_record = self.intrinsic_record(role, fields.rest);
        } else if callee.starts_scopes() {
            let node = self.next_id().wrapping_sub(fields.next()? as u32);
            self.b.start_scopes(self.hint(node.into()));
        } else if callee.takes_values() {
            let mut named = index.declarations.types.function(ty).params.iter();
            while !fields.rest.is_empty() {
                let argument = match named.next() {
                    Some(LlvmType::Metadata) if callee.is_strict() => {
                        let node = self.next_id().wrapping_sub(fields.next()? as u32);
                        if let MetadataHint::Predicate(predicate) = self.hint(node.into()) {
                            self.b.add_predicate(predicate);
                        }
                        continue;
                    }
                    Some(LlvmType::Metadata) if callee.names_register() => {
                        let number = self.next_id().wrapping_sub(fields.next()? as u32);
                        self.b.add_register_name(self.numbering.node(number.into()));
                        continue;
                    }
                    Some(&ty) => self.implied(fields.next()?, ty)?,
                    None => self.take_operand(fields)?,
                };
                self.b.add_argument(argument, &attrs.next().unwrap_or_default())?;
            }
        }
        if callee.ignores_bundles() {
            self.bundles.clear();
        }
        for record in &std::mem::take(&mut self.bundles) {
            let mut fields = RecordFields { rest: record, loc: fields.loc };
            let tag = index.bundle_tags.get(fields.next()? as usize).ok_or_else(|| fields.invalid("operand bundle"))?;
            self.b.start_bundle(tag, fields.loc)?;
            while !fields.rest.is_empty() {
                let value = self.take_operand(&mut fields)?;
                self.b.add_to_bundle(value)?;
            }
        }
        Ok(callee)
    }

    /// LLVM writes assembly among a body's constants, and Zig among the module's.
    fn assembly(&self, id: u32) -> Option<&InputCallee> {
        [&self.values.assemblies, &self.index.assemblies].into_iter().find_map(|list| {
            let index = list.binary_search_by_key(&id, |&(id, _)| id).ok()?;
            Some(&list[index].1)
        })
    }

    fn callee(&mut self, fields: &mut RecordFields<'_>) -> Result<InputCallee> {
        let reference = self.take_reference(fields)?;
        match self.index.declarations.globals.get(reference.id as usize) {
            Some(GlobalMeaning::Intrinsic(KnownIntrinsic::Unknown)) => {
                let name = &self.index.declarations.unknown_intrinsics[&reference.id];
                Err(crate::import::refusal(self.b.loc, "the intrinsic", name))
            }
            Some(&GlobalMeaning::Intrinsic(intrinsic)) => Ok(InputCallee::Intrinsic(intrinsic)),
            _ => match self.assembly(reference.id) {
                Some(callee) => Ok(callee.clone()),
                None => {
                    // Text states a call's address space; here only the callee's type has it.
                    let address = self.value(reference)?;
                    default_address_space(self.b.f.ty(address).address_space().into(), fields.loc)?;
                    Ok(InputCallee::Value(address))
                }
            },
        }
    }
}

#[inline(always)]
fn take_flags(op: Op, fields: &mut RecordFields<'_>) -> graver_ir::Flags {
    let [bits] = fields.optional();
    codes::flags(op, bits)
}

/// Whether it is volatile and then, if it is atomic, how.
#[inline(always)]
fn access(fields: &mut RecordFields<'_>) -> Result<MemOperand> {
    let is_volatile = fields.next()? != 0;
    let atomicity = if fields.rest.is_empty() { Atomicity::default() } else { atomicity(fields)? };
    Ok(atomicity.operand(is_volatile))
}

fn atomicity(fields: &mut RecordFields<'_>) -> Result<Atomicity> {
    Ok(Atomicity { ordering: ordering(fields)?, is_single_thread: fields.next()? == 0 })
}

fn ordering(fields: &mut RecordFields<'_>) -> Result<Ordering> {
    Ordering::ALL.get(fields.next()? as usize).copied().ok_or_else(|| fields.invalid("ordering"))
}
