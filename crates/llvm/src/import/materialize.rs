//! Turns a constant into values of a function.

use super::addresses::{ConstantEvaluator, RelocatableValue};
use super::{BodyImporter, Const, ConstId, ConstantPool, GlobalId, GlobalMeaning, InputValue, LlvmType, Result};
use crate::limits::{MAX_EXPRESSION_SIZE, MAX_NESTING};
use graver_ir::{Diagnostic, Flags, Function, Op, SymbolId, Type, Value};
use smallvec::SmallVec;

type Leaves = SmallVec<[Value; 16]>;

impl BodyImporter<'_> {
    /// A constant as an operand. An expression that is more than a symbol plus an offset becomes instructions.
    #[inline]
    pub fn constant(&mut self, pool: ConstantPool<'_>, id: ConstId) -> Result<InputValue> {
        match pool.get(id) {
            (LlvmType::Value(ty), Const::Bits(bits)) => Ok(InputValue::Value(self.f.constant(ty, bits))),
            _ => {
                let mut fuel = MAX_EXPRESSION_SIZE;
                self.materialize(pool, id, 0, &mut fuel)
            }
        }
    }

    #[inline]
    pub fn global(&mut self, global: GlobalId) -> Result<Value> {
        match self.declarations.globals[global as usize] {
            GlobalMeaning::Symbol(symbol) => Ok(self.symbol_address(symbol, 0)),
            _ => Err(self.error("the address of an `llvm.` name can't be taken")),
        }
    }

    /// A thread-local symbol is only ever the operand of `ThreadLocalAddress`, which older producers leave out.
    #[inline]
    fn symbol_address(&mut self, symbol: SymbolId, offset: i64) -> Value {
        let base = match i32::try_from(offset) {
            _ if self.declarations.thread_locals.contains(symbol) => {
                let symbol = self.f.symbol(symbol, 0);
                self.build().op(Op::ThreadLocalAddress, &[symbol])
            }
            Ok(offset) => return self.f.symbol(symbol, offset),
            Err(_) => self.f.symbol(symbol, 0),
        };
        self.build().offset(base, offset, Flags::NONE)
    }

    fn materialize(&mut self, pool: ConstantPool<'_>, id: ConstId, depth: u32, fuel: &mut u32) -> Result<InputValue> {
        if depth > MAX_NESTING || *fuel == 0 {
            return Err(self.unsupported("a constant that is this large or nests this deeply"));
        }
        *fuel -= 1;
        let (ty, constant) = pool.get(id);
        if let Some(value) = self.constant_pointer(pool, id) {
            return Ok(InputValue::Value(value));
        }
        let mut members = Leaves::new();
        match (constant, ty) {
            (_, LlvmType::VOID) => return Err(self.error("a constant can't have type `void`")),
            (Const::Bits(bits), LlvmType::Value(ty)) => members.push(self.f.constant(ty, bits)),
            (Const::Words(words), LlvmType::Value(ty)) => members.push(self.f.wide_constant(ty, pool.words(id, words))),
            (Const::Global(global), LlvmType::PTR) => members.push(self.global(global)?),
            (Const::Zero | Const::Undef | Const::Poison, _) => {
                self.buffers.types.for_each_leaf(ty, self.loc, |leaf, _| {
                    members.push(match constant {
                        Const::Zero => self.f.constant(leaf, 0),
                        Const::Undef => self.f.undef(leaf),
                        _ => self.f.poison(leaf),
                    });
                })?;
            }
            (Const::Splat(lane), LlvmType::Value(vector)) if vector.is_vector() => {
                let lane = self.member(pool, lane, LlvmType::Value(vector.element()), depth, fuel)?;
                let lane = self.scalar(lane)?;
                members.push(self.build().splat(lane, vector.lanes()));
            }
            (Const::Bytes(bytes), _) => self.unpack(ty, pool.bytes(id, bytes), &mut members)?,
            (Const::Elements(list), _) if self.types().member_count(ty) == Some(list.range().len() as u64) => {
                self.types().leaf_count(ty, self.loc)?;
                for (index, &element) in (0..).zip(pool.list(id, list)) {
                    let expected = self.types().element(ty).or_else(|| Some(self.types().member(ty, index)?.ty));
                    let element = self.member(pool, element, expected.unwrap_or(LlvmType::VOID), depth, fuel)?;
                    members.extend_from_slice(self.leaves(&element));
                }
            }
            (Const::Expr { operands, .. } | Const::Gep { operands, .. }, _) => {
                let mut values = SmallVec::<[Value; 4]>::new();
                for &operand in pool.list(id, operands) {
                    let operand = self.materialize(pool, operand, depth + 1, fuel)?;
                    values.push(self.scalar(operand)?);
                }
                let value = InputValue::Value(self.expression(constant, ty, &values)?);
                self.expect_type(value, ty, "the constant expression")?;
                return Ok(value);
            }
            _ => return Err(self.misfit(ty)),
        }
        Ok(match (ty, constant) {
            (LlvmType::Value(_), Const::Elements(_) | Const::Bytes(_)) => InputValue::Value(self.vector(&members)),
            _ => self.operand_of(ty, &members),
        })
    }

    /// A pointer that needs no instruction of its own.
    fn constant_pointer(&mut self, pool: ConstantPool<'_>, id: ConstId) -> Option<Value> {
        let (LlvmType::Value(ty), constant) = pool.get(id) else { return None };
        if !ty.is_ptr() || !matches!(constant, Const::Label(_) | Const::Gep { .. } | Const::Expr { .. }) {
            return None;
        }
        let globals = &self.declarations.globals;
        let labels = &self.declarations.labels;
        match (ConstantEvaluator { pool, types: self.types(), globals, labels }).address(id)? {
            RelocatableValue { target: None, base: None, addend } => Some(self.f.constant(ty, addend as u64)),
            // A pointer made from an integer may point into another object.
            _ if matches!(constant, Const::Expr { op: Op::IntToPtr, .. }) || ty != Type::PTR => None,
            RelocatableValue { target: Some(symbol), base: None, addend } => Some(self.symbol_address(symbol, addend)),
            _ => None,
        }
    }

    fn member(
        &mut self,
        pool: ConstantPool<'_>,
        id: ConstId,
        ty: LlvmType,
        depth: u32,
        fuel: &mut u32,
    ) -> Result<InputValue> {
        match pool.ty(id) {
            found if found == ty => self.materialize(pool, id, depth + 1, fuel),
            found => Err(self.types().mismatch("a member of the constant", found, ty, self.loc)),
        }
    }

    fn unpack(&mut self, ty: LlvmType, bytes: &[u8], members: &mut Leaves) -> Result<()> {
        let (Some(LlvmType::Value(element)), Some(count)) = (self.types().element(ty), self.types().member_count(ty))
        else {
            return Err(self.misfit(ty));
        };
        self.types().leaf_count(ty, self.loc)?;
        let size = element.store_size() as usize;
        if element.is_vector() || !matches!(size, 1..=8) || bytes.len() as u64 != count * size as u64 {
            return Err(self.misfit(ty));
        }
        for chunk in bytes.chunks_exact(size) {
            members.push(self.f.constant(element, chunk.iter().rev().fold(0, |bits, &b| bits << 8 | u64::from(b))));
        }
        Ok(())
    }

    fn expression(&mut self, constant: Const, ty: LlvmType, operands: &[Value]) -> Result<Value> {
        match (constant, operands) {
            (Const::Gep { source, flags, .. }, [base, indices @ ..]) => {
                self.element_address(source, *base, indices, flags)
            }
            (Const::Expr { op, flags, .. }, &[value]) if op != Op::FNeg => self.cast(op, flags, value, ty),
            (Const::Expr { op, flags, predicate, .. }, [_, ..]) => self.operation(op, flags, predicate, operands),
            _ => Err(self.misfit(ty)),
        }
    }

    /// A lane that holds an address is inserted by an instruction, since constant vectors hold only numbers.
    fn vector(&mut self, lanes: &[Value]) -> Value {
        if lanes.iter().all(|&lane| is_number_or_undefined(self.f, lane)) {
            return self.f.vector_constant(lanes);
        }
        let mut vector = self.f.poison(self.f.ty(lanes[0]).vector(lanes.len() as u32));
        for (index, &lane) in (0..).zip(lanes) {
            vector = self.build().insert_lane(vector, lane, index);
        }
        vector
    }

    #[cold]
    fn misfit(&self, ty: LlvmType) -> Diagnostic {
        self.error(format!("the constant doesn't fit the type `{}`", self.types().name(ty)))
    }
}

/// Whether a scalar can be a lane of a constant vector.
fn is_number_or_undefined(f: &Function, lane: Value) -> bool {
    matches!(f.op(lane), Op::Const | Op::Undef | Op::Poison)
}
