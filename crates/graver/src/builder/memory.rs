//! The stack, and access to memory.

use graver_ir::{self as ir, Align, MemOperand, NodeData, Op, RmwOp, StackShape};

use super::{Builder, Value};
use crate::managed::AliasClass;
use crate::types::alignment;
use crate::{Type, mirror};

mirror! {
    /// How an atomic operation orders other accesses, as in Rust and C++.
    Ordering => ir::Ordering {
        "Not at all." Relaxed => ir::Ordering::Monotonic,
        "Later accesses stay after a load." Acquire => ir::Ordering::Acquire,
        "Earlier accesses stay before a store." Release => ir::Ordering::Release,
        "Both of those." AcqRel => ir::Ordering::AcqRel,
        "Both, and all threads see such operations in one order." SeqCst => ir::Ordering::SeqCst,
    }
}

mirror! {
    /// What [`Builder::atomic_rmw`] makes of the old value and its operand.
    AtomicOp => RmwOp {
        "The operand." Swap => RmwOp::Xchg,
        "The wrapped sum." Add => RmwOp::Add,
        "The wrapped difference." Sub => RmwOp::Sub,
        "The bits set in both." And => RmwOp::And,
        "The bits not set in both." Nand => RmwOp::Nand,
        "The bits set in either." Or => RmwOp::Or,
        "The bits set in just one." Xor => RmwOp::Xor,
        "The signed minimum." SMin => RmwOp::Min,
        "The signed maximum." SMax => RmwOp::Max,
        "The unsigned minimum." UMin => RmwOp::UMin,
        "The unsigned maximum." UMax => RmwOp::UMax,
        "The sum of floats." FAdd => RmwOp::FAdd,
        "The difference of floats." FSub => RmwOp::FSub,
    }
}

/// How memory is accessed. By default the address is a multiple of the type's size, up to 16 bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
#[must_use]
pub struct Access {
    align: Option<u64>,
    operand: MemOperand,
    class: Option<AliasClass>,
    is_length: bool,
}

impl Access {
    /// An ordinary, aligned access.
    pub fn new() -> Access {
        Access::default()
    }

    /// The address is a multiple of `bytes`.
    pub fn align(self, bytes: u64) -> Access {
        Access { align: Some(bytes), ..self }
    }

    /// The access is neither removed, merged nor split.
    pub fn volatile(self) -> Access {
        Access { operand: self.operand.with_volatile(true), ..self }
    }

    /// The access is atomic.
    pub fn atomic(self, ordering: Ordering) -> Access {
        Access { operand: self.operand.with_ordering(ordering.inner()), ..self }
    }

    /// The memory that is loaded never changes.
    pub fn invariant(self) -> Access {
        Access { operand: self.operand.with_invariant(true), ..self }
    }

    /// No access of another class touches this memory.
    pub fn class(self, class: AliasClass) -> Access {
        Access { class: Some(class), ..self }
    }

    /// The integer that is loaded is not negative, as a length isn't.
    pub fn non_negative(self) -> Access {
        Access { is_length: true, ..self }
    }
}

/// # The stack
impl Builder<'_> {
    /// The address of `size` bytes in the function's frame.
    #[track_caller]
    pub fn stack_slot(&mut self, size: u64, align: u64) -> Value {
        if size > ir::Variable::MAX_SIZE {
            return self.fail("a stack slot can have at most 2^46 bytes");
        }
        let shape = StackShape::new(size, self.align(align));
        let slot = self.f.add_alloca(shape, self.module.origins.here());
        self.wrap(slot)
    }

    /// Takes `size` more bytes of stack, an `i64`, each time that it runs. They last until the function returns.
    #[track_caller]
    pub fn stack_allocate(&mut self, size: Value, align: u64) -> Value {
        let shape = StackShape::new(1, self.align(align));
        self.emit(NodeData::stack(Op::DynAlloca, shape), &[size])
    }

    /// A mark for [`stack_restore`](Self::stack_restore).
    #[track_caller]
    pub fn stack_save(&mut self) -> Value {
        self.emit(NodeData::new(Op::StackSave, ir::Type::PTR), &[])
    }

    /// Gives back what [`stack_allocate`](Self::stack_allocate) has taken since the mark.
    #[track_caller]
    pub fn stack_restore(&mut self, mark: Value) {
        self.emit(NodeData::new(Op::StackRestore, ir::Type::VOID), &[mark]);
    }

    /// The function's frame pointer.
    #[track_caller]
    pub fn frame_address(&mut self) -> Value {
        let depth = self.int(Type::I32, 0);
        self.emit(NodeData::new(Op::FrameAddress, ir::Type::PTR), &[depth])
    }

    /// Where the function will return to.
    #[track_caller]
    pub fn return_address(&mut self) -> Value {
        let depth = self.int(Type::I32, 0);
        self.emit(NodeData::new(Op::ReturnAddress, ir::Type::PTR), &[depth])
    }
}

/// # Memory
impl Builder<'_> {
    /// The address `base + bytes`.
    #[track_caller]
    pub fn offset(&mut self, base: Value, bytes: i64) -> Value {
        let ty = self.type_of(base);
        let bytes = self.int(Type(ty.0.with_element(ir::Type::I64)), bytes);
        self.emit(NodeData::ptr_add(ty.0, 1), &[base, bytes])
    }

    /// The address `base + index * stride`, for a signed `index` of any width.
    #[track_caller]
    pub fn index(&mut self, base: Value, index: Value, stride: u64) -> Value {
        let ty = self.type_of(base);
        let index = self.resize(Op::SExt, index, 64);
        let inner = self.own(index);
        let has_index_type = self.f.ty(inner) == ty.0.with_element(ir::Type::I64);
        let constant = if has_index_type { self.f.const_signed(inner) } else { None };
        match constant {
            Some(index) => self.offset(base, index.wrapping_mul(stride as i64)),
            None if stride == 0 => base,
            None if self.f.is_constant(inner) => {
                let stride = self.int(Type(ty.0.with_element(ir::Type::I64)), stride as i64);
                let bytes = self.mul(index, stride);
                self.emit(NodeData::ptr_add(ty.0, 1), &[base, bytes])
            }
            None => self.emit(NodeData::ptr_add(ty.0, stride), &[base, index]),
        }
    }

    /// The address with only the bits of an `i64` mask.
    #[track_caller]
    pub fn ptr_mask(&mut self, address: Value, mask: Value) -> Value {
        self.emit(NodeData::new(Op::PtrMask, self.type_of(address).0), &[address, mask])
    }

    /// Hints that data will be read, or written. `locality` goes from 0, for one use, to 3, for keeping it in all caches.
    #[track_caller]
    pub fn prefetch(&mut self, address: Value, is_for_writing: bool, locality: u8) {
        const DATA_CACHE: i64 = 1;
        if locality > 3 {
            self.fail("a locality goes from 0 to 3");
        }
        let [intent, locality, cache] =
            [is_for_writing.into(), locality.into(), DATA_CACHE].map(|it| self.int(Type::I32, it));
        self.emit(NodeData::new(Op::Prefetch, ir::Type::VOID), &[address, intent, locality, cache]);
    }

    /// An ordinary, aligned load.
    #[track_caller]
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        self.load_with(ty, address, Access::new())
    }

    /// An ordinary, aligned store.
    #[track_caller]
    pub fn store(&mut self, address: Value, value: Value) {
        self.store_with(address, value, Access::new());
    }

    /// Any load.
    #[track_caller]
    pub fn load_with(&mut self, ty: Type, address: Value, access: Access) -> Value {
        let operand = self.operand(access, ty);
        self.emit(NodeData::memory(Op::Load, ty.0, operand), &[address])
    }

    /// Any store.
    #[track_caller]
    pub fn store_with(&mut self, address: Value, value: Value, access: Access) {
        let ty = self.type_of(value);
        let operand = self.operand(access, ty).with_invariant(false).with_range(None);
        self.emit(NodeData::memory(Op::Store, ir::Type::VOID, operand), &[address, value]);
    }

    /// Loads the lanes that `mask` selects, and takes the others from `otherwise`. `address` may be a vector.
    #[track_caller]
    pub fn masked_load(&mut self, address: Value, mask: Value, otherwise: Value) -> Value {
        let ty = self.type_of(otherwise);
        let op = if self.type_of(address).0.is_vector() { Op::Gather } else { Op::MaskedLoad };
        self.emit(NodeData::memory(op, ty.0, MemOperand::default()), &[address, mask, otherwise])
    }

    /// Stores the lanes that `mask` selects. `address` may be a vector.
    #[track_caller]
    pub fn masked_store(&mut self, address: Value, value: Value, mask: Value) {
        let op = if self.type_of(address).0.is_vector() { Op::Scatter } else { Op::MaskedStore };
        self.emit(NodeData::memory(op, ir::Type::VOID, MemOperand::default()), &[address, value, mask]);
    }

    /// Copies `size` bytes, an `i64`, between places that don't overlap.
    #[track_caller]
    pub fn memcpy(&mut self, to: Value, from: Value, size: Value) {
        self.emit(NodeData::memory(Op::MemCopy, ir::Type::VOID, MemOperand::default()), &[to, from, size]);
    }

    /// Copies `size` bytes between places that may overlap.
    #[track_caller]
    pub fn memmove(&mut self, to: Value, from: Value, size: Value) {
        self.emit(NodeData::memory(Op::MemMove, ir::Type::VOID, MemOperand::default()), &[to, from, size]);
    }

    /// Fills `size` bytes with an `i8`.
    #[track_caller]
    pub fn memset(&mut self, to: Value, byte: Value, size: Value) {
        self.emit(NodeData::memory(Op::MemSet, ir::Type::VOID, MemOperand::default()), &[to, byte, size]);
    }

    /// Changes memory in one atomic step, and gives the old value.
    #[track_caller]
    pub fn atomic_rmw(&mut self, op: AtomicOp, address: Value, operand: Value, ordering: Ordering) -> Value {
        let ty = self.type_of(operand);
        let access = self.operand(Access::new().atomic(ordering), ty).with_rmw_op(op.inner());
        self.emit(NodeData::memory(Op::AtomicRmw, ty.0, access), &[address, operand])
    }

    /// Stores `new` if memory holds `expected`, in one atomic step. Gives the old value, and whether it was replaced.
    #[track_caller]
    pub fn compare_exchange(
        &mut self,
        address: Value,
        expected: Value,
        new: Value,
        ordering: Ordering,
    ) -> (Value, Value) {
        let ty = self.type_of(new);
        let on_failure = match ordering {
            Ordering::Release => Ordering::Relaxed,
            Ordering::AcqRel => Ordering::Acquire,
            _ => ordering,
        };
        let access = self.operand(Access::new().atomic(ordering), ty).with_failure_ordering(on_failure.inner());
        self.emit_pair(NodeData::memory(Op::CmpXchg, ty.0, access), &[address, expected, new], [ty.0, ir::Type::I1])
    }

    /// Orders the accesses around it.
    #[track_caller]
    pub fn fence(&mut self, ordering: Ordering) {
        let operand = MemOperand::default().with_ordering(ordering.inner());
        self.emit(NodeData::memory(Op::Fence, ir::Type::VOID, operand), &[]);
    }

    #[track_caller]
    fn operand(&mut self, access: Access, ty: Type) -> MemOperand {
        if access.class.is_some_and(|class| !self.module.has_alias_class(class)) {
            self.fail("the alias class belongs to another module");
        }
        let tag = access.class.map(|class| class.tag).filter(|tag| (tag.as_u32() as usize) < ir::AliasTag::LIMIT);
        let range = if access.is_length { self.non_negative_range(ty.0) } else { None };
        let align = match access.align {
            Some(bytes) => self.align(bytes),
            None => ty.natural_align(),
        };
        access.operand.with_alias_tag(tag).with_range(range).with_align(align)
    }

    /// The module's range for the non-negative integers of a type, if a memory operand can name one.
    fn non_negative_range(&mut self, ty: ir::Type) -> Option<ir::RangeId> {
        let bits = ty.bits();
        if !ty.is_scalar_int() || bits > 64 {
            return None;
        }
        let range = ir::values::IntRange::between(0, ir::low_mask(bits - 1), bits);
        let ranges = &mut self.module.unit.module.ranges;
        let id = match ranges.iter().find(|&(_, known)| *known == range) {
            Some((id, _)) => id,
            None => ranges.push(range),
        };
        ((id.as_u32() as usize) < ir::RangeId::LIMIT).then_some(id)
    }

    #[track_caller]
    fn align(&mut self, bytes: u64) -> Align {
        self.accept(alignment(bytes)).unwrap_or_default()
    }
}
