//! Walks the frames of generated code, and changes where they go on.
//!
//! A walk starts from the registers that a call into the runtime saved, and keeps for each register the address where
//! its value now lies. It ends at a return address that has no stack map, and starts again from the next older call.
//! All those addresses are in frames that wait for the call that a [`Stack`] stands for, which is why they can be used.

use std::sync::Arc;

use graver_codegen::{Place, StackMap};
use graver_ir::Type;

use super::machine::{self, ARGUMENTS, Context, FLOATS, LINK_REGISTER, REGISTERS, STACK_POINTER};
use super::tables::{Function, Site};
use super::{Runtime, RuntimeCall, State};
use crate::lock;

/// A thread's stack, during a call from generated code into the runtime.
pub struct Stack<'r> {
    runtime: &'r Runtime,
    context: *mut Context,
}

// SAFETY: The thread whose stack this is waits while anyone borrows it.
unsafe impl Send for Stack<'_> {}

/// A frame of generated code that waits for a call with a stack map.
#[derive(Clone)]
pub struct Frame<'s> {
    at: Position<'s>,
    function: Arc<Function>,
    site: usize,
    is_invalidated: bool,
}

/// Where a call will return to.
#[derive(Clone, Copy)]
struct Position<'s> {
    stack: &'s Stack<'s>,
    /// The call into the runtime that this part of the stack has made.
    context: *mut Context,
    return_address: *mut usize,
    stack_pointer: usize,
    registers: [*mut u64; REGISTERS],
}

/// What a root holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum RootKind {
    /// The address of an object. Null is not reported.
    Reference,
    /// A dynamic value, which only the runtime can tell from a reference.
    Dynamic,
}

/// Reads the arguments of a call in the C convention, each of 64 bits at most. The bits above a narrow one mean nothing.
pub struct Arguments<'s> {
    stack: &'s Stack<'s>,
    integers: usize,
    floats: usize,
    in_memory: usize,
}

impl<'r> Stack<'r> {
    pub(super) fn new(runtime: &'r Runtime, context: *mut Context) -> Stack<'r> {
        Stack { runtime, context }
    }

    fn register(&self, index: usize) -> *mut u64 {
        register_in(self.context, index)
    }

    /// The call's arguments, first to last. References among them are not roots.
    pub fn arguments(&self) -> Arguments<'_> {
        Arguments { stack: self, integers: 0, floats: 0, in_memory: 0 }
    }

    /// Where the call in an [invalidated](Frame::invalidate) frame has just returned, the bits of its result.
    pub fn returned(&self, is_float: bool) -> u64 {
        read(self.register(if is_float { FLOATS } else { 0 }))
    }

    /// Sets the bits of the result, be it an integer, a pointer or a float.
    pub fn set_result(&self, bits: u64) {
        [0, FLOATS].into_iter().for_each(|index| write(self.register(index), bits));
    }

    /// The thread's generated frames, newest first, including those beyond any frames of the runtime's own.
    pub fn frames(&self) -> impl Iterator<Item = Frame<'_>> {
        // SAFETY: An older call ends after this one.
        let older = |&context: &*mut Context| Some(unsafe { (*context).older }).filter(|older| !older.is_null());
        std::iter::successors(Some(self.context), older)
            .flat_map(|context| std::iter::successors(self.start_at(context).frame(), Frame::caller))
    }

    /// The frame that made the call, if that has a stack map.
    pub fn top(&self) -> Option<Frame<'_>> {
        self.start_at(self.context).frame()
    }

    /// Replaces each root of each frame by what `visit` gives for it. Derived pointers move with their objects. An
    /// object may be visited more than once, but each time with its old address.
    pub fn update_roots(&self, mut visit: impl FnMut(RootKind, u64) -> u64) {
        let mut offsets = Vec::new();
        for frame in self.frames() {
            let roots = &frame.map().roots;
            let (bases, derived) = roots.split_at(roots.partition_point(|root| root.place == root.base));
            let value = |place| read(frame.at.address(place));
            offsets.clear();
            offsets.extend(derived.iter().map(|root| value(root.place).wrapping_sub(value(root.base))));
            for root in bases {
                let kind = if root.ty == Type::REFERENCE { RootKind::Reference } else { RootKind::Dynamic };
                if kind == RootKind::Dynamic || value(root.place) != 0 {
                    write(frame.at.address(root.place), visit(kind, value(root.place)));
                }
            }
            for (root, offset) in derived.iter().zip(&offsets) {
                write(frame.at.address(root.place), value(root.base).wrapping_add(*offset));
            }
        }
    }

    fn start_at(&self, context: *mut Context) -> Position<'_> {
        // SAFETY: The context is that of a call that has not ended.
        let return_address = unsafe { &raw mut (*context).pc };
        let registers = std::array::from_fn(|index| register_in(context, index));
        Position {
            stack: self,
            context,
            return_address,
            stack_pointer: read(registers[STACK_POINTER]) as usize,
            registers,
        }
    }
}

fn register_in(context: *mut Context, index: usize) -> *mut u64 {
    // SAFETY: The context is that of a call that has not ended.
    unsafe { &raw mut (*context).registers[index] }
}

/// Only for the addresses that a walk finds; the next likewise.
fn read<T: Copy>(address: *mut T) -> T {
    // SAFETY: See the module's comment.
    unsafe { address.read_unaligned() }
}

fn write<T>(address: *mut T, value: T) {
    // SAFETY: See the module's comment.
    unsafe { address.write_unaligned(value) }
}

impl Arguments<'_> {
    /// The next argument, which is an integer or a pointer.
    pub fn integer(&mut self) -> u64 {
        self.integers += 1;
        self.take(ARGUMENTS.get(self.integers - 1).copied())
    }

    /// The bits of the next argument, which is a float.
    pub fn float(&mut self) -> u64 {
        self.floats += 1;
        self.take((self.floats <= 8).then_some(FLOATS + self.floats - 1))
    }

    fn take(&mut self, register: Option<usize>) -> u64 {
        self.in_memory += usize::from(register.is_none());
        let in_memory = || (read(self.stack.register(STACK_POINTER)) as usize + 8 * (self.in_memory - 1)) as *mut u64;
        read(register.map_or_else(in_memory, |index| self.stack.register(index)))
    }
}

impl<'s> Position<'s> {
    fn frame(self) -> Option<Frame<'s>> {
        let (runtime, address) = (self.stack.runtime, read(self.return_address));
        let original =
            || lock(&runtime.redirections).get(&self.stack_pointer).filter(|it| it[0] == address).map(|it| it[1]);
        let found = runtime.find(address).map(|site| (site, false));
        let ((function, site), is_invalidated) = found.or_else(|| Some((runtime.find(original()?)?, true)))?;
        Some(Frame { at: self, function, site, is_invalidated })
    }

    fn register(&self, index: usize) -> usize {
        if index == STACK_POINTER { self.stack_pointer } else { read(self.registers[index]) as usize }
    }

    fn address(&self, place: Place) -> *mut u64 {
        match place {
            Place::Register(register) => self.registers[machine::index_of(register)],
            Place::Memory { register, offset } => {
                self.register(machine::index_of(register)).wrapping_add_signed(offset as isize) as *mut u64
            }
            Place::Constant(_) | Place::Dead => unreachable!("such a value is nowhere"),
        }
    }

    /// Has the call into the runtime end by going on at `pc`, with this position's registers.
    fn resume_at(&self, pc: usize) -> bool {
        let Stack { runtime, context } = *self.stack;
        if self.context != context {
            return false;
        }
        let abandoned = read(register_in(context, STACK_POINTER)) as usize..self.stack_pointer;
        lock(&runtime.redirections).extract_if(abandoned, |_, _| true).for_each(drop);
        // The result stays, though a convention that preserves its register may have saved that.
        for index in (1..REGISTERS).filter(|&index| index != FLOATS) {
            write(register_in(context, index), self.register(index) as u64);
        }
        write(self.stack.start_at(context).return_address, pc);
        true
    }
}

impl<'s> Frame<'s> {
    fn site(&self) -> &Site {
        &self.function.sites[self.site]
    }

    fn map(&self) -> &StackMap {
        &self.site().map
    }

    /// The address of the function.
    pub fn function(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.function.start)
    }

    /// The frame that called this one, if that call has a stack map.
    pub fn caller(&self) -> Option<Frame<'s>> {
        self.caller_position().frame()
    }

    fn caller_position(&self) -> Position<'s> {
        let (rule, mut caller) = (&self.site().rule, self.at);
        let (register, offset) = rule.frame_address;
        caller.stack_pointer = self.at.register(register).wrapping_add_signed(offset as isize);
        for &(register, offset) in &rule.saved {
            caller.registers[register] = caller.stack_pointer.wrapping_add_signed(offset as isize) as *mut u64;
        }
        caller.return_address =
            LINK_REGISTER.map_or((caller.stack_pointer - 8) as *mut usize, |link| caller.registers[link].cast());
        caller
    }

    /// The values that the call's state has now. A collection makes the references among them stale.
    pub fn state(&self) -> Option<State> {
        let value = |&(ty, place): &(Type, Place)| match place {
            Place::Dead => (ty, None),
            Place::Constant(bits) => (ty, Some(bits)),
            _ => (ty, Some(read(self.at.address(place)))),
        };
        Some(State::new(self.map().bundles.as_deref()?, self.map().state.iter().map(value)))
    }

    /// Whether the call was made by `invoke`.
    pub fn has_handler(&self) -> bool {
        self.site().handler.is_some()
    }

    /// Whether it had been invalidated when the walk found it.
    pub fn is_invalidated(&self) -> bool {
        self.is_invalidated
    }

    /// Abandons all newer frames: when the runtime is done, control enters this frame's landing pad, which gets the
    /// [result](Stack::set_result) as its exception. No other frames may be used afterwards.
    ///
    /// Returns false, and does nothing, if the call has no handler, or a frame of the runtime's lies in between.
    #[must_use]
    pub fn unwind_to_handler(&self) -> bool {
        let is_done = self.site().handler.is_some_and(|pad| self.at.resume_at(self.function.start + pad as usize));
        if is_done && self.is_invalidated {
            lock(&self.at.stack.runtime.redirections).remove(&self.at.stack_pointer);
        }
        is_done
    }

    /// Abandons this frame and all newer ones: when the runtime is done, its function returns the
    /// [result](Stack::set_result). No other frames may be used afterwards.
    ///
    /// Returns false, and does nothing, if a frame of the runtime's lies in between.
    #[must_use]
    pub fn return_to_caller(&self) -> bool {
        let caller = self.caller_position();
        caller.resume_at(read(caller.return_address))
    }

    /// When this frame's call returns, the closure of `call` runs before the frame goes on. It finds this frame on
    /// [top](Stack::top), and will usually read its state, finish its work, and return to its caller. Until then the
    /// system's unwinder can't pass the frame, and `call` must live.
    ///
    /// Returns false, and does nothing, if `call` is another JIT's.
    #[must_use]
    pub fn invalidate(&self, call: &RuntimeCall) -> bool {
        let (runtime, original) = (self.at.stack.runtime, self.function.start + self.map().offset as usize);
        if call.belongs_to(runtime) {
            lock(&runtime.redirections).insert(self.at.stack_pointer, [call.return_address(), original]);
            write(self.at.return_address, call.return_address());
        }
        call.belongs_to(runtime)
    }
}
