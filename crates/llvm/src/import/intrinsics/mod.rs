//! Intrinsics. Most are an operation of the same name in the opcode table; the rest are listed here, and expanded.

mod arithmetic;
mod coroutines;
mod environment;
mod jumps;
mod lanes;
mod machine;
mod matrices;
mod registers;
mod strict;

use std::sync::Arc;

use graver_ir::{
    Align, CallSite, Flags, FnAttrs, InlineAsm, IntPred, MemOperand, NodeData, Op, ParamAttrs, Props, SymbolId, Type,
    Value,
};
use smallvec::SmallVec;

pub use strict::predicate_named;

use super::debug::VariableRole;
use super::{BodyImporter, InputValue, LlvmType, Result};
use arithmetic::FixedPoint;
use coroutines::CoroutineIntrinsic;
use environment::FloatState;
use lanes::LaneIntrinsic;
use matrices::MatrixIntrinsic;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum KnownIntrinsic {
    Op(Op),
    /// An operation of one target, which the graph names by a symbol.
    Target(SymbolId),
    /// Says nothing that graver uses. A reader skips the arguments, which may be metadata.
    Ignored,
    /// Says where a variable of the source lives. Its arguments are metadata, which a reader takes in by itself.
    Variable(VariableRole),
    /// Gives its first argument.
    Identity,
    /// Gives this integer or pointer.
    Constant(u8),
    /// An operation whose last argument graver has no use for.
    WithoutLast(Op),
    /// `MemCopy` or `MemSet` that may not become a call.
    Inline(Op),
    /// A left shift that saturates; the right shift that undoes it.
    SaturatingShift(Op),
    LoadRelative,
    ReturnAddressSlot,
    SideEffect,
    Lanes(LaneIntrinsic),
    /// A row of [`strict::OPERATIONS`]. Of its arguments of metadata, a reader passes on just a predicate's number.
    Strict(u8),
    Fence,
    ClearCache,
    /// Reads or writes the register that its first argument names.
    Register,
    SetJump,
    LongJump,
    Coroutine(CoroutineIntrinsic),
    GetFloatState(FloatState),
    SetFloatState(FloatState),
    ResetFloatState(FloatState),
    FixedPoint(FixedPoint),
    CarrylessProduct,
    Matrix(MatrixIntrinsic),
    CycleCounter,
    SaveRegisters,
    EntryStackPointer,
    Trampoline,
    /// Conversions of a `half` that is held in an `i16`.
    FromHalfBits,
    ToHalfBits,
    Unknown,
}

const OTHERS: &[(&str, KnownIntrinsic)] = &[
    ("addressofreturnaddress", KnownIntrinsic::ReturnAddressSlot),
    ("adjust.trampoline", KnownIntrinsic::Identity),
    ("allow.runtime.check", KnownIntrinsic::Ignored),
    ("allow.sanitize.address", KnownIntrinsic::Constant(0)),
    ("allow.sanitize.hwaddress", KnownIntrinsic::Constant(0)),
    ("allow.sanitize.memory", KnownIntrinsic::Constant(0)),
    ("allow.sanitize.thread", KnownIntrinsic::Constant(0)),
    ("allow.ubsan.check", KnownIntrinsic::Constant(1)),
    ("annotation", KnownIntrinsic::Identity),
    ("arithmetic.fence", KnownIntrinsic::Fence),
    ("clear_cache", KnownIntrinsic::ClearCache),
    ("codeview.annotation", KnownIntrinsic::Ignored),
    ("convert.from.fp16", KnownIntrinsic::FromHalfBits),
    ("convert.to.fp16", KnownIntrinsic::ToHalfBits),
    ("dbg.addr", KnownIntrinsic::Ignored),
    ("dbg.assign", KnownIntrinsic::Variable(VariableRole::Assign)),
    ("dbg.declare", KnownIntrinsic::Variable(VariableRole::Declare)),
    ("dbg.label", KnownIntrinsic::Ignored),
    ("dbg.value", KnownIntrinsic::Variable(VariableRole::Value)),
    ("donothing", KnownIntrinsic::Ignored),
    ("eh.sjlj.longjmp", KnownIntrinsic::LongJump),
    ("eh.sjlj.setjmp", KnownIntrinsic::SetJump),
    ("eh.unwind.init", KnownIntrinsic::SaveRegisters),
    ("expect.with.probability", KnownIntrinsic::WithoutLast(Op::Expect)),
    ("fake.use", KnownIntrinsic::Ignored),
    ("init.trampoline", KnownIntrinsic::Trampoline),
    ("invariant.end", KnownIntrinsic::Ignored),
    ("invariant.start", KnownIntrinsic::Constant(0)),
    ("launder.invariant.group", KnownIntrinsic::Identity),
    ("load.relative", KnownIntrinsic::LoadRelative),
    ("lrint", KnownIntrinsic::Op(Op::RintToInt)),
    ("lround", KnownIntrinsic::Op(Op::RoundToInt)),
    ("memcpy.inline", KnownIntrinsic::Inline(Op::MemCopy)),
    ("memset.inline", KnownIntrinsic::Inline(Op::MemSet)),
    ("pcmarker", KnownIntrinsic::Ignored),
    ("pseudoprobe", KnownIntrinsic::Ignored),
    ("ptr.annotation", KnownIntrinsic::Identity),
    ("read_register", KnownIntrinsic::Register),
    ("read_volatile_register", KnownIntrinsic::Register),
    // Only an assumption uses it, and only for link-time optimization.
    ("public.type.test", KnownIntrinsic::Ignored),
    ("readcyclecounter", KnownIntrinsic::CycleCounter),
    // LLVM defines it as zero where there is no such counter, and knows none on these targets.
    ("readsteadycounter", KnownIntrinsic::Constant(0)),
    ("sideeffect", KnownIntrinsic::SideEffect),
    ("sponentry", KnownIntrinsic::EntryStackPointer),
    ("ssa.copy", KnownIntrinsic::Identity),
    ("sshl.sat", KnownIntrinsic::SaturatingShift(Op::AShr)),
    ("stackaddress", KnownIntrinsic::Op(Op::StackSave)),
    ("strip.invariant.group", KnownIntrinsic::Identity),
    ("ubsantrap", KnownIntrinsic::WithoutLast(Op::Trap)),
    ("ushl.sat", KnownIntrinsic::SaturatingShift(Op::LShr)),
    ("var.annotation", KnownIntrinsic::Ignored),
    ("write_register", KnownIntrinsic::Register),
    ("vector.reverse", KnownIntrinsic::Lanes(LaneIntrinsic::Reverse)),
    ("vector.extract", KnownIntrinsic::Lanes(LaneIntrinsic::Extract)),
    ("vector.insert", KnownIntrinsic::Lanes(LaneIntrinsic::Insert)),
    ("vector.splice", KnownIntrinsic::Lanes(LaneIntrinsic::Splice)),
    ("vector.splice.left", KnownIntrinsic::Lanes(LaneIntrinsic::Splice)),
    ("vector.splice.right", KnownIntrinsic::Lanes(LaneIntrinsic::SpliceRight)),
    ("vector.interleave2", KnownIntrinsic::Lanes(LaneIntrinsic::Interleave)),
    ("vector.deinterleave2", KnownIntrinsic::Lanes(LaneIntrinsic::Deinterleave)),
    ("vector.partial.reduce.add", KnownIntrinsic::Lanes(LaneIntrinsic::PartialSum)),
    // Its name before LLVM 22.
    ("experimental.vector.partial.reduce.add", KnownIntrinsic::Lanes(LaneIntrinsic::PartialSum)),
    ("stepvector", KnownIntrinsic::Lanes(LaneIntrinsic::Step)),
    ("get.active.lane.mask", KnownIntrinsic::Lanes(LaneIntrinsic::ActiveMask)),
    ("experimental.cttz.elts", KnownIntrinsic::Lanes(LaneIntrinsic::FirstActive)),
    ("experimental.vector.extract.last.active", KnownIntrinsic::Lanes(LaneIntrinsic::LastActive)),
    ("masked.expandload", KnownIntrinsic::Lanes(LaneIntrinsic::ExpandLoad)),
    ("masked.compressstore", KnownIntrinsic::Lanes(LaneIntrinsic::CompressStore)),
];

/// The longest `memcpy.inline` or `memset.inline`.
const MAX_INLINE_BYTES: u64 = 4096;

fn table(props: Props) -> impl Iterator<Item = (&'static str, KnownIntrinsic)> {
    let ops = Op::ALL.iter().filter(move |op| op.has(props)).map(|&op| (op.name(), KnownIntrinsic::Op(op)));
    const LISTS: &[&[(&str, KnownIntrinsic)]] =
        &[OTHERS, arithmetic::NAMES, coroutines::NAMES, environment::NAMES, matrices::NAMES];
    let lists = if props == Props::INTRINSIC { LISTS } else { &[] };
    ops.chain(lists.iter().copied().flatten().copied())
}

/// The target-independent intrinsics, without `llvm.` and the suffixes for types.
pub fn supported_intrinsics() -> impl Iterator<Item = String> {
    let strict = strict::OPERATIONS.iter().map(|&(name, _, _)| [strict::PREFIX, name].concat());
    table(Props::INTRINSIC).map(|(name, _)| name.into()).chain(strict)
}

impl KnownIntrinsic {
    /// `None` for an ordinary name. A target's intrinsic is unknown unless it is declared, and so has a `symbol`.
    pub fn named(name: &[u8], symbol: Option<SymbolId>) -> Option<KnownIntrinsic> {
        let (rest, props) = match name.strip_prefix(b"llvm.") {
            Some(rest) => (rest, Props::INTRINSIC),
            None => (name.strip_prefix(b"graver.")?, Props::GRAVER),
        };
        if graver_ir::Role::of_name(name).is_some() {
            return None;
        }
        if props == Props::INTRINSIC && (rest.starts_with(b"x86.") || rest.starts_with(b"aarch64.")) {
            return Some(symbol.map_or(KnownIntrinsic::Unknown, KnownIntrinsic::Target));
        }
        let stem_end = memchr::memchr_iter(b'.', rest).find(|&dot| names_a_type(&rest[dot + 1..]));
        let stem = &rest[..stem_end.unwrap_or(rest.len())];
        if let Some(name) = stem.strip_prefix(strict::PREFIX.as_bytes()) {
            let row = strict::OPERATIONS.iter().position(|(known, _, _)| known.as_bytes() == name);
            return Some(row.map_or(KnownIntrinsic::Unknown, |row| KnownIntrinsic::Strict(row as u8)));
        }
        Some(
            table(props)
                .find(|(name, _)| name.as_bytes() == stem)
                .map_or(KnownIntrinsic::Unknown, |(_, intrinsic)| intrinsic),
        )
    }
}

fn names_a_type(suffix: &[u8]) -> bool {
    matches!(suffix, [b'i' | b'f' | b'p' | b'v' | b'a', b'0'..=b'9', ..])
        || [&b"bf16"[..], b"s_", b"sl_"].iter().any(|prefix| suffix.starts_with(prefix))
}

impl BodyImporter<'_> {
    /// Imports the call whose arguments have been added. `results` are the leaves of `result`.
    pub(super) fn intrinsic(
        &mut self,
        intrinsic: KnownIntrinsic,
        flags: Flags,
        result: LlvmType,
        results: &[Type],
    ) -> Result<InputValue> {
        let args = SmallVec::<[Value; 8]>::from_slice(&self.buffers.call_operands[1..]);
        let value = match (intrinsic, &args[..], results) {
            (KnownIntrinsic::Ignored | KnownIntrinsic::Variable(_) | KnownIntrinsic::Op(Op::ScopeStart), _, []) => None,
            (KnownIntrinsic::Op(Op::ScopeStart), ..) => return Err(self.wrong_signature()),
            // The one that has a result asks whether a check may run.
            (KnownIntrinsic::Ignored, _, [Type::I1]) => Some(self.f.boolean(true)),
            (KnownIntrinsic::Identity, ..) if let LlvmType::Aggregate(_) = result => {
                if !matches!(self.buffers.args[..], [only] if only.ty == result) {
                    return Err(self.wrong_signature());
                }
                return Ok(self.operand_of(result, &args));
            }
            (KnownIntrinsic::Identity, &[value, ..], _) => Some(value),
            (KnownIntrinsic::Constant(number), _, &[ty]) => Some(self.f.constant(ty, number.into())),
            (KnownIntrinsic::WithoutLast(Op::Expect), &[value, _, chance], _) if !self.is_likely(chance) => Some(value),
            (KnownIntrinsic::WithoutLast(op), [args @ .., _], _) => {
                return Ok(self.plain(op, flags, args, result, results));
            }
            (KnownIntrinsic::Inline(op), &[target, source, length, is_volatile], []) => {
                self.inline_memory(op, target, source, length, is_volatile)?;
                None
            }
            (KnownIntrinsic::SaturatingShift(undo), &[value, amount], _) if self.f.ty(value).is_int() => {
                Some(self.saturating_shift(undo, value, amount))
            }
            (KnownIntrinsic::LoadRelative, &[table, offset], _) if self.f.ty(offset).is_scalar_int() => {
                let mut b = self.build();
                let offset = b.resize(Op::SExt, offset, Type::I64);
                let entry = b.ptr_add(table, offset, 1, Flags::NONE);
                let distance = b.load(Type::I32, entry, MemOperand::aligned(Align::new(4)));
                let distance = b.cast(Op::SExt, distance, Type::I64);
                let table = b.cast(Op::PtrToInt, table, Type::I64);
                let target = b.binary(Op::Add, table, distance);
                Some(b.cast(Op::IntToPtr, target, Type::PTR))
            }
            (KnownIntrinsic::ReturnAddressSlot, [], _) if self.is_for_windows() => {
                return Err(self.unsupported("on Windows, `llvm.addressofreturnaddress`"));
            }
            // The return address follows the saved frame pointer.
            (KnownIntrinsic::ReturnAddressSlot, [], _) => {
                let frame = self.own_frame_address();
                Some(self.build().offset(frame, 8, Flags::NONE))
            }
            (KnownIntrinsic::SideEffect, [], []) => {
                self.assembly("", "", FnAttrs::empty(), &[], &[]);
                None
            }
            (KnownIntrinsic::Lanes(kind), ..) => {
                let leaves = self.lanes(kind, &args, results);
                let fits =
                    |leaves: &SmallVec<_>| leaves.iter().map(|&leaf| self.f.ty(leaf)).eq(results.iter().copied());
                let leaves = leaves.filter(fits).ok_or_else(|| self.wrong_signature())?;
                return Ok(self.operand_of(result, &leaves));
            }
            (KnownIntrinsic::Strict(row), _, &[ty]) => Some(self.strict(row.into(), &args, ty)?),
            (KnownIntrinsic::Fence, &[value], _) => Some(self.fence_value(value)),
            (KnownIntrinsic::Register, &[name], &[ty]) => Some(self.read_register(name, ty)?),
            (KnownIntrinsic::Register, &[name, value], []) => {
                self.write_register(name, value)?;
                None
            }
            (KnownIntrinsic::Op(Op::VaCopy), &[copy, list], []) if self.flat_va_list_platform().is_some() => {
                let word = MemOperand::aligned(Align::new(8));
                let next = self.build().load(Type::PTR, list, word);
                self.build().store(copy, next, word);
                None
            }
            (KnownIntrinsic::SetJump, &[buffer], _) if self.f.ty(buffer) == Type::PTR => Some(self.set_jump(buffer)?),
            (KnownIntrinsic::LongJump, &[buffer], []) if self.f.ty(buffer) == Type::PTR => {
                self.long_jump(buffer)?;
                None
            }
            (KnownIntrinsic::ClearCache, &[start, end], []) => {
                self.clear_cache(start, end);
                None
            }
            (KnownIntrinsic::GetFloatState(state), [], &[ty]) => Some(self.get_float_state(state, ty)?),
            (KnownIntrinsic::SetFloatState(state), &[value], []) => {
                self.set_float_state(state, value)?;
                None
            }
            (KnownIntrinsic::ResetFloatState(state), [], []) => {
                self.reset_float_state(state)?;
                None
            }
            (KnownIntrinsic::FixedPoint(kind), &[left, right, scale], _) => {
                Some(self.fixed_point(kind, [left, right], scale)?)
            }
            (KnownIntrinsic::CarrylessProduct, &[left, right], _) => Some(self.carryless_product([left, right])?),
            (KnownIntrinsic::Matrix(kind), ..) => self.matrix(kind, flags, &args, results)?,
            (KnownIntrinsic::CycleCounter, [], _) => Some(self.cycle_counter()),
            (KnownIntrinsic::SaveRegisters, [], []) => {
                self.save_all_registers();
                None
            }
            (KnownIntrinsic::EntryStackPointer, [], _) => {
                let offset = self.f.constant(Type::I32, 0);
                Some(self.build().node(NodeData::new(Op::CallFrameAddress, Type::PTR), &[offset]))
            }
            (KnownIntrinsic::Trampoline, &[code, function, chain], []) => {
                self.write_trampoline(code, function, chain);
                None
            }
            (KnownIntrinsic::FromHalfBits, &[bits], &[ty]) => {
                let half = self.build().cast(Op::Bitcast, bits, Type::F16);
                Some(self.build().cast(Op::FpExt, half, ty))
            }
            (KnownIntrinsic::ToHalfBits, &[value], _) => {
                let half = self.build().cast(Op::FpTrunc, value, Type::F16);
                Some(self.build().cast(Op::Bitcast, half, Type::I16))
            }
            (KnownIntrinsic::Op(op), _, _) => return self.named_operation(op, flags, &args, result, results),
            _ => return Err(self.wrong_signature()),
        };
        let value = value.map_or(InputValue::Void, InputValue::Value);
        self.expect_type(value, result, "the intrinsic's result")?;
        Ok(value)
    }

    #[cold]
    fn wrong_signature(&self) -> graver_ir::Diagnostic {
        self.error("the call doesn't have the signature of its intrinsic")
    }

    fn plain(&mut self, op: Op, flags: Flags, args: &[Value], result: LlvmType, results: &[Type]) -> InputValue {
        let data = NodeData::new(op, Type::VOID).with_flags(flags & op.info().flags);
        let node = self.build().node_with_results(data, args, results);
        self.f.note_managed(self.module, node);
        if op.has(Props::COROUTINE) {
            self.f.attrs |= FnAttrs::COROUTINE;
        }
        self.adjacent_leaves(result, node, results.len())
    }

    fn immediate(&self, value: Value) -> Result<u64> {
        self.f.const_bits(value).ok_or_else(|| self.error("the intrinsic needs a constant for this argument"))
    }

    fn is_likely(&self, chance: Value) -> bool {
        self.f.const_bits(chance).is_some_and(|bits| f64::from_bits(bits) > 0.5)
    }

    /// The `align` attribute of an argument.
    fn stated_alignment(&self, index: usize) -> Align {
        self.buffers.arg_attrs[index].align
    }

    fn named_operation(
        &mut self,
        op: Op,
        flags: Flags,
        args: &[Value],
        result: LlvmType,
        results: &[Type],
    ) -> Result<InputValue> {
        let (operand, operands): (MemOperand, SmallVec<[Value; 3]>) = match (op, args) {
            (Op::Abs | Op::Ctlz | Op::Cttz, &[value, edge_is_poison]) => {
                let flags = if self.immediate(edge_is_poison)? != 0 { Flags::EDGE_POISON } else { Flags::NONE };
                return Ok(self.plain(op, flags, &[value], result, results));
            }
            (Op::PowInt, &[_, exponent]) if self.f.ty(exponent) != Type::I32 => {
                return Err(self.unsupported(format!("`llvm.powi` with an exponent of `{}`", self.f.ty(exponent))));
            }
            (Op::ThreadLocalAddress, &[address]) if self.f.op(address) == op && result == LlvmType::PTR => {
                return Ok(InputValue::Value(address));
            }
            // Before LLVM 22, a size came first.
            (Op::LifetimeStart | Op::LifetimeEnd, &[ref size @ .., object])
                if size.len() < 2 && result == LlvmType::VOID =>
            {
                self.lifetime(op, size.first().copied(), object);
                return Ok(InputValue::Void);
            }
            (Op::IsConstant, [] | [_, _, ..]) if result == LlvmType::Value(Type::I1) => {
                return Ok(InputValue::Value(self.f.boolean(false)));
            }
            (Op::MemCopy | Op::MemMove | Op::MemSet, &[target, source, length, is_volatile]) => {
                (self.bulk_operand(is_volatile)?, [target, source, self.length(length)].into())
            }
            (Op::MaskedLoad | Op::Gather, &[address, mask, rest]) => {
                (MemOperand::aligned(self.stated_alignment(0)), [address, mask, rest].into())
            }
            (Op::MaskedStore | Op::Scatter, &[value, address, mask]) => {
                (MemOperand::aligned(self.stated_alignment(1)), [address, value, mask].into())
            }
            (Op::LoadPair | Op::StorePair, [_, ..]) => (MemOperand::aligned(self.stated_alignment(0)), args.into()),
            // Before LLVM 22, the alignment was an argument.
            (Op::MaskedLoad | Op::Gather, &[address, align, second, third])
            | (Op::MaskedStore | Op::Scatter, &[second, address, align, third]) => {
                let align = super::alignment(self.immediate(align)?.max(1), self.loc)?;
                (MemOperand::aligned(align), [address, second, third].into())
            }
            _ if op.info().payload != graver_ir::Payload::None => return Err(self.wrong_signature()),
            _ => return Ok(self.plain(op, flags, args, result, results)),
        };
        let node = self.build().node_with_results(NodeData::memory(op, Type::VOID, operand), &operands, results);
        self.subject = Some(node);
        Ok(self.adjacent_leaves(result, node, results.len()))
    }

    fn bulk_operand(&self, is_volatile: Value) -> Result<MemOperand> {
        let operand = MemOperand::aligned(self.stated_alignment(0)).with_source_align(self.stated_alignment(1));
        Ok(operand.with_volatile(self.immediate(is_volatile)? != 0))
    }

    pub(super) fn lifetime(&mut self, op: Op, size: Option<Value>, object: Value) {
        let size = size.map_or(Some(u64::MAX), |size| self.f.const_bits(size));
        match self.f.op(object) {
            Op::Alloca if size.is_some_and(|size| size >= self.f.stack_shape(object).size) => {
                self.build().node(NodeData::new(op, Type::VOID), &[object]);
            }
            Op::DynAlloca | Op::Poison | Op::Undef => {}
            _ => self.has_partial_lifetime = true,
        }
    }

    /// Loads and stores of up to eight bytes. They are volatile, so that no pass can make a call of them again.
    fn inline_memory(&mut self, op: Op, target: Value, source: Value, length: Value, is_volatile: Value) -> Result<()> {
        let Some(length @ ..=MAX_INLINE_BYTES) = self.f.const_bits(length) else {
            return Err(self.unsupported(format!("an inline copy or fill that may exceed {MAX_INLINE_BYTES} bytes")));
        };
        let is_address = |value| self.f.ty(value).is_ptr() && !self.f.ty(value).is_vector();
        let fits = if op == Op::MemSet { self.f.ty(source) == Type::I8 } else { is_address(source) };
        if !fits || !is_address(target) {
            return Err(self.wrong_signature());
        }
        let operand = self.bulk_operand(is_volatile)?;
        let piece = |align: Align, offset| MemOperand::aligned(align.at_offset(offset)).with_volatile(true);
        let mut b = self.build();
        let pattern = if op == Op::MemSet {
            let byte = b.cast(Op::ZExt, source, Type::I64);
            Some(b.binary_imm(Op::Mul, byte, 0x0101_0101_0101_0101))
        } else {
            None
        };
        let mut offset = 0;
        while offset < length {
            let bytes = 1 << (length - offset).min(8).ilog2();
            let ty = Type::int(8 * bytes);
            let value = match pattern {
                Some(pattern) => b.resize(Op::ZExt, pattern, ty),
                None => {
                    let from = b.offset(source, offset as i64, Flags::NONE);
                    b.load(ty, from, piece(operand.source_align(), offset))
                }
            };
            let to = b.offset(target, offset as i64, Flags::NONE);
            b.store(to, value, piece(operand.align(), offset));
            offset += u64::from(ty.store_size());
        }
        Ok(())
    }

    fn saturating_shift(&mut self, undo: Op, value: Value, amount: Value) -> Value {
        let ty = self.f.ty(value);
        let mut b = self.build();
        let shifted = b.binary(Op::Shl, value, amount);
        let back = b.binary(undo, shifted, amount);
        let fits = b.icmp(IntPred::Eq, back, value);
        let mut limit = b.f.signed_constant(ty, -1);
        if undo == Op::AShr {
            let sign = b.binary_imm(Op::AShr, value, i64::from(ty.bits()) - 1);
            let greatest = b.binary_imm(Op::LShr, limit, 1);
            limit = b.binary(Op::Xor, sign, greatest);
        }
        b.select(fits, shifted, limit)
    }

    /// Assembly with side effects, which no pass removes.
    fn assembly(
        &mut self,
        template: &str,
        constraints: &str,
        attrs: FnAttrs,
        args: &[Value],
        results: &[Type],
    ) -> Value {
        let template = template.as_bytes().into();
        let constraints = constraints.into();
        let asm =
            InlineAsm { template, constraints, has_side_effects: true, aligns_stack: false, is_intel_syntax: false };
        let site = CallSite { attrs: attrs | FnAttrs::NO_UNWIND, asm: Some(Arc::new(asm)), ..CallSite::default() };
        let data = self.f.call_data(Op::Asm, site, &vec![ParamAttrs::default(); args.len()]);
        let operands = [&[self.f.poison(Type::PTR)], args].concat();
        self.build().node_with_results(data, &operands, results)
    }
}
