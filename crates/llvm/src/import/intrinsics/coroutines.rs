//! `llvm.coro.*`, as clang emits them. What works on any coroutine's handle becomes ordinary code, and what needs the
//! layout of this one's frame becomes an operation that the optimizer's split removes.
//!
//! A frame starts with its resume function, its destroy function and its promise.

use graver_ir::{Align, CallSite, Flags, FnAttrs, IntPred, MemOperand, NodeData, Op, Type, Value};

use crate::import::{BodyImporter, Call, InputCallee, InputValue, KnownIntrinsic, LlvmType, Result};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum CoroutineIntrinsic {
    Id,
    Begin,
    Free,
    Save,
    End,
    /// `CoroSize` or `CoroAlign`.
    Measure(Op),
    Done,
    Promise,
    FunctionAddress,
    /// Calls the frame's function of this number.
    Call(u8),
    /// Calls its last argument, which wraps `await_suspend`.
    Await,
    /// The same, and resumes the coroutine that this returns.
    Transfer,
}

const RESUME: u8 = 0;
const DESTROY: u8 = 1;
const HEADER_BYTES: u64 = 16;

#[rustfmt::skip]
pub const NAMES: &[(&str, KnownIntrinsic)] = {
    use CoroutineIntrinsic::*;
    use KnownIntrinsic::{Constant, Coroutine};
    &[
        ("coro.align", Coroutine(Measure(Op::CoroAlign))),
        // The frame never moves to its caller's stack.
        ("coro.alloc", Constant(1)),
        ("coro.await.suspend.bool", Coroutine(Await)),
        ("coro.await.suspend.handle", Coroutine(Transfer)),
        ("coro.await.suspend.void", Coroutine(Await)),
        ("coro.begin", Coroutine(Begin)),
        ("coro.destroy", Coroutine(Call(DESTROY))),
        ("coro.done", Coroutine(Done)),
        ("coro.end", Coroutine(End)),
        ("coro.free", Coroutine(Free)),
        ("coro.id", Coroutine(Id)),
        ("coro.is_in_ramp", KnownIntrinsic::Op(Op::CoroInRamp)),
        ("coro.noop", KnownIntrinsic::Op(Op::CoroNoop)),
        ("coro.promise", Coroutine(Promise)),
        ("coro.resume", Coroutine(Call(RESUME))),
        ("coro.save", Coroutine(Save)),
        ("coro.size", Coroutine(Measure(Op::CoroSize))),
        ("coro.subfn.addr", Coroutine(FunctionAddress)),
        ("coro.suspend", KnownIntrinsic::Op(Op::CoroSuspend)),
    ]
};

impl BodyImporter<'_> {
    /// As [`BodyImporter::finish_call`]. Some of these may be invoked.
    pub(in crate::import) fn coroutine_call(&mut self, kind: CoroutineIntrinsic, call: &Call) -> Result<InputValue> {
        use CoroutineIntrinsic::*;
        let args = self.buffers.call_operands[1..].to_vec();
        let result = self.result_of(call.ty);
        let is_pointer = |value: Value| self.f.ty(value) == Type::PTR;
        let value = match (kind, &args[..]) {
            (Call(number), &[handle]) if is_pointer(handle) && result == LlvmType::VOID => {
                let callee = frame_function(&mut self.build(), handle, number);
                return self.forward(callee, &[handle], result, call);
            }
            (Await, &[awaiter, handle, wrapper]) => return self.forward(wrapper, &[awaiter, handle], result, call),
            (Transfer, &[awaiter, handle, wrapper]) if result == LlvmType::VOID => {
                let next = self.forward(wrapper, &[awaiter, handle], LlvmType::PTR, call)?;
                self.buffers.transfers.push(self.scalar(next)?);
                None
            }
            _ if call.successors.is_some() => return Err(self.error("this intrinsic can't be invoked")),
            (Id, &[align, promise, _, parts]) => {
                if !self.f.is_zero(parts) {
                    return Err(self.unsupported("a coroutine that LLVM has split but not cleaned up"));
                }
                self.coroutine_node(Op::CoroId, Type::VOID, &[promise, align]);
                Some(self.f.constant(LlvmType::TOKEN_BITS, 0))
            }
            (Begin, &[_, memory]) => Some(self.coroutine_node(Op::CoroBegin, Type::PTR, &[memory])),
            (Free, &[_, frame]) => Some(self.coroutine_node(Op::CoroFree, Type::PTR, &[frame])),
            (Save, [_]) => Some(self.coroutine_node(Op::CoroSave, LlvmType::TOKEN_BITS, &[])),
            // It had a result until LLVM 22.
            (End, &[_, unwinds, ..]) => {
                let is_resumed = self.coroutine_node(Op::CoroEnd, Type::I1, &[unwinds]);
                (result != LlvmType::VOID).then_some(is_resumed)
            }
            (Measure(op), []) if let LlvmType::Value(ty @ (Type::I32 | Type::I64)) = result => {
                let bytes = self.coroutine_node(op, Type::I64, &[]);
                Some(self.build().resize(Op::ZExt, bytes, ty))
            }
            (Done, &[handle]) => {
                let resume = frame_function(&mut self.build(), handle, RESUME);
                let null = self.f.constant(Type::PTR, 0);
                Some(self.build().icmp(IntPred::Eq, resume, null))
            }
            (Promise, &[pointer, align, is_from_promise]) => {
                let align = crate::import::alignment(self.immediate(align)?.max(1), self.loc)?;
                let distance = HEADER_BYTES.next_multiple_of(align.bytes()) as i64;
                let offset = if self.immediate(is_from_promise)? != 0 { -distance } else { distance };
                Some(self.build().offset(pointer, offset, Flags::INBOUNDS | Flags::NSW))
            }
            (FunctionAddress, &[handle, number]) if self.immediate(number)? <= DESTROY.into() => {
                let number = self.immediate(number)? as u8;
                Some(frame_function(&mut self.build(), handle, number))
            }
            _ => return Err(self.wrong_signature()),
        };
        let value = value.map_or(InputValue::Void, InputValue::Value);
        self.expect_type(value, result, "the intrinsic's result")?;
        Ok(value)
    }

    fn coroutine_node(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        self.f.attrs |= FnAttrs::COROUTINE;
        self.build().node(NodeData::new(op, ty), operands)
    }

    /// Calls or invokes a function in place of an intrinsic.
    fn forward(&mut self, callee: Value, args: &[Value], result: LlvmType, original: &Call) -> Result<InputValue> {
        self.start_call();
        for &arg in args {
            self.add_plain_argument(arg);
        }
        let attrs = original.attrs & FnAttrs::NO_UNWIND;
        let call = Call { attrs, ty: result, successors: original.successors, ..Call::default() };
        self.finish_call(InputCallee::Value(callee), &call)
    }

    /// Resumes the coroutine that each wrapper of `await_suspend` returned. What that one throws is not for this one's
    /// handlers. Each `invoke` has a normal successor of its own by now.
    pub(in crate::import) fn finish_transfers(&mut self) {
        let f = &mut *self.f;
        for &handle in &self.buffers.transfers {
            let anchor = f.next(handle).unwrap_or_else(|| f.first_ordinary_node(f.succs(f.block(handle))[0].block));
            let b = &mut f.before(anchor);
            let callee = frame_function(b, handle, RESUME);
            b.call(callee, &[handle], &[], CallSite::default(), &[]);
        }
    }

    /// Only a coroutine has a use for these marks.
    pub(in crate::import) fn mark_variables_outside_frame(&mut self) {
        if !self.f.attrs.contains(FnAttrs::COROUTINE) || self.f.values().all(|node| self.f.op(node) != Op::CoroId) {
            return;
        }
        for &variable in &self.buffers.outside_frame {
            let anchor = self.f.next(variable).expect("a terminator");
            self.f.before(anchor).node(NodeData::new(Op::CoroLocal, Type::VOID), &[variable]);
        }
    }
}

fn frame_function(b: &mut graver_ir::Builder, handle: Value, number: u8) -> Value {
    let address = b.offset(handle, 8 * i64::from(number), Flags::INBOUNDS | Flags::NSW);
    b.load(Type::PTR, address, MemOperand::aligned(Align::new(8)))
}
