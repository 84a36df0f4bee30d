//! Stack memory, addresses and accesses.

use graver_ir::{
    Align, Flags, FnAttrs, Function, FunctionOptions, MemOperand, NodeData, Op, Ordering, RmwOp, StackContents,
    StackShape, Type, Value,
};
use graver_platform::Platform;
use smallvec::SmallVec;

use super::types::Arrays;
use super::{BodyImporter, InputValue, LlvmType, Result};
use crate::limits::MAX_OBJECT_SIZE;

/// An atomic access's ordering and scope.
#[derive(Clone, Copy, Default)]
pub struct Atomicity {
    pub ordering: Ordering,
    pub is_single_thread: bool,
}

impl Atomicity {
    #[inline]
    pub fn operand(self, is_volatile: bool) -> MemOperand {
        let operand = MemOperand::default().with_volatile(is_volatile);
        operand.with_ordering(self.ordering).with_single_thread(self.is_single_thread)
    }
}

impl BodyImporter<'_> {
    #[inline]
    pub fn alloca(&mut self, ty: LlvmType, count: Option<Value>, align: Option<Align>) -> Result<Value> {
        let layout = self.types().layout(ty, self.loc)?;
        if count.is_some_and(|count| !self.f.ty(count).is_scalar_int()) {
            return Err(self.error("the number of elements must be an integer"));
        }
        // Only a constant count in the entry block makes a static `alloca`.
        let fixed = match count {
            _ if self.block != Function::ENTRY => None,
            Some(count) => self.f.const_bits(count),
            None => Some(1),
        };
        let size = layout.size.saturating_mul(fixed.unwrap_or(1));
        if size > MAX_OBJECT_SIZE {
            return Err(self.unsupported(format_args!("an `alloca` of {size} bytes")));
        }
        let mut shape = StackShape::new(size, align.unwrap_or(layout.align));
        if self.f.attrs.intersects(FnAttrs::PROTECTS_STACK) {
            let is_array = count.is_some_and(|count| self.f.const_bits(count) != Some(1));
            shape.contents = if is_array { StackContents::Buffer } else { self.stack_contents(layout.arrays) };
        }
        if fixed.is_some() {
            return Ok(self.add_subject(NodeData::stack(Op::Alloca, shape), &[]));
        }
        let count = match count {
            Some(count) => self.length(count),
            None => self.f.constant(Type::I64, 1),
        };
        Ok(self.build().node(NodeData::stack(Op::DynAlloca, shape), &[count]))
    }

    fn stack_contents(&self, arrays: Arrays) -> StackContents {
        let stated = self.declaration().options.large_array_bytes;
        let large = Some(stated.unwrap_or(FunctionOptions::LARGE_ARRAY_BYTES));
        if arrays.of_bytes >= large {
            StackContents::Buffer
        } else if arrays.of_anything >= large {
            StackContents::LargeArray
        } else if arrays.of_anything.is_some() {
            StackContents::SmallArray
        } else {
            StackContents::NoArray
        }
    }

    /// An unsigned integer as an `i64`.
    pub(super) fn length(&mut self, value: Value) -> Value {
        match self.f.const_bits(value) {
            _ if !self.f.ty(value).is_scalar_int() => value,
            Some(bits) => self.f.constant(Type::I64, bits),
            None => self.build().resize(Op::ZExt, value, Type::I64),
        }
    }

    /// `getelementptr`. The flags hold for each step, and so also for the sum of adjacent constant steps.
    pub fn element_address(&mut self, source: LlvmType, base: Value, indices: &[Value], flags: Flags) -> Result<Value> {
        if !self.f.ty(base).is_ptr() || indices.iter().any(|&index| !self.f.ty(index).is_int()) {
            return Err(self.error("`getelementptr` takes a pointer and integers"));
        }
        let mut address = base;
        if !self.f.ty(base).is_vector()
            && let Some(&vector) = indices.iter().find(|&&index| self.f.ty(index).is_vector())
        {
            let lanes = self.f.ty(vector).lanes();
            address = self.build().splat(base, lanes);
        }
        let mut current = source;
        let mut offset = 0i64;
        for (position, &index) in indices.iter().enumerate() {
            let constant = self.f.const_signed(index);
            let element = if position == 0 { Some(source) } else { self.types().element(current) };
            let Some(element) = element else {
                let Some(field) = constant.and_then(|number| self.types().member(current, number as u64)) else {
                    let name = self.types().name(current);
                    return Err(self.error(format!("index {position} doesn't name a field of `{name}`")));
                };
                current = field.ty;
                offset = offset.wrapping_add(field.offset as i64);
                continue;
            };
            let scale = match current.lane_stride() {
                Some(stride) if position > 0 => stride,
                _ => self.types().layout(element, self.loc)?.size,
            };
            current = element;
            if let Some(number) = constant {
                offset = offset.wrapping_add(number.wrapping_mul(scale as i64));
            } else if scale != 0 {
                address = self.build().offset(address, std::mem::take(&mut offset), flags);
                let index = self.wide_index(index, self.f.ty(address));
                address = self.build().ptr_add(address, index, scale, flags);
            }
        }
        // A step of zero bytes, written as such, is how a `PtrAdd` of zero prints.
        if address == base && source == LlvmType::Value(Type::I8) && indices.len() == 1 {
            let bytes = self.f.constant(self.f.ty(base).with_element(Type::I64), offset as u64);
            return Ok(self.build().ptr_add(base, bytes, 1, flags));
        }
        Ok(self.build().offset(address, offset, flags))
    }

    fn wide_index(&mut self, index: Value, address: Type) -> Value {
        let ty = self.f.ty(index);
        let index = self.build().resize(Op::SExt, index, ty.with_element(Type::I64));
        if address.is_vector() && !ty.is_vector() { self.build().splat(index, address.lanes()) } else { index }
    }

    #[inline]
    fn aligned(&self, operand: MemOperand, align: Option<Align>, ty: LlvmType) -> Result<MemOperand> {
        Ok(operand.with_align(match align {
            Some(align) => align,
            None => self.types().layout(ty, self.loc)?.align,
        }))
    }

    #[inline(always)]
    pub fn load(
        &mut self,
        ty: LlvmType,
        address: Value,
        operand: MemOperand,
        align: Option<Align>,
    ) -> Result<InputValue> {
        let operand = self.aligned(operand, align, ty)?;
        if let LlvmType::Aggregate(_) = ty {
            let mut leaves = SmallVec::<[Value; 8]>::new();
            for (leaf, offset) in self.pieces(ty, operand)? {
                let address = self.build().offset(address, offset as i64, Flags::INBOUNDS | Flags::NSW);
                leaves.push(self.build().load(leaf, address, operand.piece(offset)));
            }
            return Ok(self.operand_of(ty, &leaves));
        }
        Ok(InputValue::Value(self.load_value(self.scalar_type(ty)?, address, operand)))
    }

    #[inline(always)]
    pub fn load_value(&mut self, ty: Type, address: Value, operand: MemOperand) -> Value {
        self.add_subject(NodeData::memory(Op::Load, ty, operand), &[address])
    }

    #[inline(always)]
    pub fn store_value(&mut self, value: Value, address: Value, operand: MemOperand) {
        self.add_subject(NodeData::memory(Op::Store, Type::VOID, operand), &[address, value]);
    }

    #[inline(always)]
    pub fn store(
        &mut self,
        value: InputValue,
        address: Value,
        operand: MemOperand,
        align: Option<Align>,
    ) -> Result<()> {
        let ty = self.type_of(value);
        let operand = self.aligned(operand, align, ty)?;
        if let InputValue::Value(value) = value {
            self.store_value(value, address, operand);
            return Ok(());
        }
        for (index, (_, offset)) in self.pieces(ty, operand)?.into_iter().enumerate() {
            let address = self.build().offset(address, offset as i64, Flags::INBOUNDS | Flags::NSW);
            let leaf = self.leaves(&value)[index];
            self.build().store(address, leaf, operand.piece(offset));
        }
        Ok(())
    }

    fn pieces(&self, ty: LlvmType, operand: MemOperand) -> Result<SmallVec<[(Type, u64); 8]>> {
        if operand.ordering() != Ordering::NotAtomic {
            return Err(self.error("a struct or an array can't be accessed atomically"));
        }
        let mut pieces = SmallVec::new();
        self.types().for_each_leaf(ty, self.loc, |leaf, offset| pieces.push((leaf, offset)))?;
        Ok(pieces)
    }

    pub fn fence(&mut self, atomicity: Atomicity) {
        self.build().node(NodeData::memory(Op::Fence, Type::VOID, atomicity.operand(false)), &[]);
    }

    /// `operands` are the address and the value.
    pub fn atomic_rmw(&mut self, op: RmwOp, operands: [Value; 2], operand: MemOperand, align: Option<Align>) -> Value {
        let ty = self.f.ty(operands[1]);
        let operand = operand.with_rmw_op(op).with_align(align.unwrap_or(natural_alignment(ty)));
        self.build().node(NodeData::memory(Op::AtomicRmw, ty, operand), &operands)
    }

    /// `operands` are the address, the expected value and the new one.
    pub fn compare_exchange(&mut self, operands: [Value; 3], operand: MemOperand, align: Option<Align>) -> InputValue {
        let ty = self.f.ty(operands[1]);
        let data = NodeData::memory(Op::CmpXchg, ty, operand.with_align(align.unwrap_or(natural_alignment(ty))));
        let node = self.build().node_with_results(data, &operands, &[ty, Type::I1]);
        let pair = [LlvmType::Value(ty), LlvmType::Value(Type::I1)];
        let pair = self.types_mut().literal(super::CompoundKind::Struct { is_packed: false }, &pair);
        self.adjacent_leaves(pair, node, 2)
    }

    pub fn va_arg(&mut self, list: Value, ty: LlvmType) -> Result<Value> {
        if let LlvmType::Aggregate(_) = ty {
            return Err(self.unsupported("`va_arg` of a struct or an array"));
        }
        let ty = self.scalar_type(ty)?;
        if let Some(platform) = self.flat_va_list_platform() {
            return self.next_flat_argument(&platform, list, ty);
        }
        Ok(self.build().node(NodeData::new(Op::VaArg, ty), &[list]))
    }

    /// The platform, if a `va_list` of this function is just the address of the next argument there.
    pub(super) fn flat_va_list_platform(&self) -> Option<Platform> {
        self.module.platform().filter(|platform| self.f.signature.conv.has_flat_va_list(platform))
    }

    /// Each argument takes a word or, on macOS, two aligned words.
    fn next_flat_argument(&mut self, platform: &Platform, list: Value, ty: Type) -> Result<Value> {
        let is_in_place = match ty.store_size() {
            _ if self.f.signature.conv.is_win64_on(platform) => !ty.is_vector() && ty.store_size() <= 8,
            8 | 16 if ty.is_vector() => ty.bits() >= 8 && ty.lanes().is_power_of_two(),
            ..8 => !ty.is_vector() && !ty.is_float(),
            size => size == 8 || size == 16 && !ty.is_float(),
        };
        if !is_in_place || self.f.ty(list) != Type::PTR {
            return Err(self.unsupported(format!("under this convention, `va_arg` of `{ty}`")));
        }
        let size = i64::from(ty.store_size().max(8));
        let word = MemOperand::aligned(Align::new(8));
        let mut b = self.build();
        let mut address = b.load(Type::PTR, list, word);
        if size > 8 {
            let bits = b.cast(Op::PtrToInt, address, Type::I64);
            let padding = b.binary_imm(Op::And, bits, 8);
            address = b.ptr_add(address, padding, 1, Flags::NONE);
        }
        let next = b.offset(address, size, Flags::NONE);
        b.store(list, next, word);
        Ok(b.load(ty, address, word))
    }
}

fn natural_alignment(ty: Type) -> Align {
    Align::new(u64::from(ty.store_size()).next_power_of_two())
}
