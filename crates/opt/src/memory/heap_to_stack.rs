//! Heap-to-stack conversion: a small allocation that never leaves its function becomes a stack slot, which `sroa` may
//! then turn into values.
//!
//! The pointer must pass through no phi. Every use then means the latest allocation at that call, so one slot serves
//! all iterations of a loop.

use std::ops::ControlFlow;

use graver_ir::{Align, FnAttrs, Function, MemOperand, Module, NodeData, Op, StackShape, Type, Value};

use super::alias::ESCAPE_LIMITS;
use super::library::library_name;
use crate::analysis::pointer::{PointerWalker, UseKind};
use crate::edit::{direct_calls, stop_unwinding};
use crate::object_size::constant_allocation_size;
use crate::{Context, Pass};

/// The most bytes for one allocation, and for all of one run.
const MAX_BYTES: u64 = 256;
const MAX_TOTAL_BYTES: u64 = 1024;
/// What `malloc` and `operator new` promise.
const LEAST_ALIGN: u64 = 16;

#[derive(Default)]
pub(crate) struct HeapToStack {
    allocations: Vec<Value>,
    frees: Vec<Value>,
    walker: PointerWalker,
}

impl Pass for HeapToStack {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        self.allocations.clear();
        for (address, symbol) in f.symbols() {
            let symbol = &cx.module.symbols[symbol];
            let stated = symbol.as_function().map_or(FnAttrs::empty(), |function| function.attrs);
            if (stated | role_of_name(&symbol.name)).intersects(FnAttrs::ALLOCATES | FnAttrs::ALLOCATES_ZEROS) {
                self.allocations.extend(direct_calls(f, address));
            }
        }
        // `longjmp` keeps the contents of the heap, but not those of variables.
        if self.allocations.is_empty() || f.is_managed() || f.may_call_setjmp() {
            return;
        }
        self.allocations.sort_unstable();
        let mut room = MAX_TOTAL_BYTES;
        for index in 0..self.allocations.len() {
            let call = self.allocations[index];
            if let Some(shape) = shape_of(cx.module, f, call).filter(|shape| shape.size <= room)
                && self.find_frees(cx.module, f, call)
                && cx.rewrites.allow()
            {
                room -= shape.size;
                self.convert(cx.module, f, call, shape);
            }
        }
    }
}

impl HeapToStack {
    /// Returns false if the memory may outlive the function, or be freed by other code.
    fn find_frees(&mut self, module: &Module, f: &Function, allocation: Value) -> bool {
        self.frees.clear();
        let walk = self.walker.for_each_use(f, allocation, ESCAPE_LIMITS, |used| {
            let user = used.user;
            match used.kind {
                _ if is_free_of(module, f, user, allocation) => self.frees.push(user),
                _ if used.observes_address(f) => return ControlFlow::Break(()),
                UseKind::Offset | UseKind::Inspect | UseKind::Read | UseKind::Write | UseKind::ReadWrite => {}
                UseKind::Borrow { may_write: false }
                    if !f.call_site(user).attrs.intersects(FnAttrs::TAIL | FnAttrs::MUST_TAIL) => {}
                _ => return ControlFlow::Break(()),
            }
            ControlFlow::Continue(())
        });
        walk.is_continue()
    }

    fn convert(&self, module: &Module, f: &mut Function, call: Value, shape: StackShape) {
        let loc = f.loc(call);
        let slot = f.add_alloca(shape, loc);
        for &free in &self.frees {
            f.before(free).node(NodeData::new(Op::LifetimeEnd, Type::VOID), &[slot]);
            f.remove(free);
        }
        f.before(call).node(NodeData::new(Op::LifetimeStart, Type::VOID), &[slot]);
        if role_of(module, f, call).contains(FnAttrs::ALLOCATES_ZEROS) {
            let zero = f.constant(Type::I8, 0);
            let bytes = f.constant(Type::I64, shape.size);
            let fill = NodeData::memory(Op::MemSet, Type::VOID, MemOperand::aligned(shape.align));
            f.before(call).node(fill, &[slot, zero, bytes]);
        }
        let block = f.block(call);
        let is_invoke = f.op(call) == Op::Invoke;
        f.replace(call, slot);
        if is_invoke {
            stop_unwinding(f, block, loc);
        }
    }
}

/// Which of [`FnAttrs::HEAP_ROLES`] the standard libraries give a name.
fn role_of_name(name: &[u8]) -> FnAttrs {
    match name {
        b"malloc" | b"_Znwm" | b"_Znam" => FnAttrs::ALLOCATES,
        b"calloc" => FnAttrs::ALLOCATES_ZEROS,
        b"free" | b"_ZdlPv" | b"_ZdlPvm" | b"_ZdaPv" | b"_ZdaPvm" => FnAttrs::FREES,
        _ => FnAttrs::empty(),
    }
}

fn role_of(module: &Module, f: &Function, call: Value) -> FnAttrs {
    let declaration = f.callee(call).and_then(|callee| module.symbols[callee].as_function());
    let stated = declaration.map_or(FnAttrs::empty(), |function| function.attrs & FnAttrs::HEAP_ROLES);
    stated | library_name(module, f, call).map_or(FnAttrs::empty(), role_of_name)
}

fn is_free_of(module: &Module, f: &Function, node: Value, allocation: Value) -> bool {
    let pointers = || f.call_args(node).iter().copied().filter(|&arg| f.ty(arg).is_ptr());
    f.op(node) == Op::Call
        && f.result_count(node) == 0
        && !f.call_site(node).attrs.contains(FnAttrs::MUST_TAIL)
        && role_of(module, f, node) == FnAttrs::FREES
        && pointers().eq([allocation])
}

/// The slot that could take the place of what a call allocates.
fn shape_of(module: &Module, f: &Function, call: Value) -> Option<StackShape> {
    let allocates = role_of(module, f, call).intersects(FnAttrs::ALLOCATES | FnAttrs::ALLOCATES_ZEROS);
    if !allocates || f.ty(call) != Type::PTR || f.result_count(call) != 1 {
        return None;
    }
    let size = constant_allocation_size(module, f, call).filter(|size| (1..=MAX_BYTES).contains(size))?;
    // Any argument but a sole one may be the alignment.
    let mut align = LEAST_ALIGN.max(f.call_site(call).result_attrs.align.bytes());
    if let args @ [_, _, ..] = f.call_args(call) {
        let size_index = args.iter().position(|&arg| f.const_bits(arg) == Some(size));
        for (_, &arg) in args.iter().enumerate().filter(|&(index, _)| Some(index) != size_index) {
            align = align.max(f.const_bits(arg)?);
        }
    }
    (align <= LEAST_ALIGN).then(|| StackShape::new(size, Align::new(LEAST_ALIGN)))
}
