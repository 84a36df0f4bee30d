//! Walks the frames of generated code, and changes where they go on.
//!
//! A walk starts from the registers that a call into the runtime saved, and keeps for each register the address where
//! its value now lies. It ends at a return address that has no stack map, and starts again from the next older call.
//! All those addresses are in frames that wait for the call that a [`Stack`] stands for, which is why they can be used.
//!
//! Abandoning frames rewrites the saved registers. What earlier walks found is then stale, and is not used again.

use std::ops::Range;
use std::sync::{Arc, MutexGuard};

use graver_codegen::{StackMap, StackMapLocation};
use graver_ir::{CallConv, Type};

use super::calls::{Activation, Exit};
use super::machine::{self, FLOAT_RESULT, INTEGER_RESULT, LINK_REGISTER, REGISTERS, STACK_POINTER};
use super::tables::{ManagedFunction, SafepointSite};
use super::{Arguments, Runtime, RuntimeCall, State};
use crate::lock;
use crate::system::unwinder;

/// A thread's stack, during a call from generated code into the runtime.
pub struct Stack<'r> {
    runtime: &'r Runtime,
    activation: &'r Activation,
}

// SAFETY: The frames that it reaches wait while anyone borrows it, and each activation's lock guards them.
unsafe impl Send for Stack<'_> {}

/// A frame of generated code that waits for a call with a stack map.
///
/// It becomes stale when [`Frame::return_to_caller`] or [`Frame::unwind_to_handler`] succeeds on it, or on any frame
/// from which no frame of the runtime's separates it. A stale frame has no caller and no state, and can't be changed. A
/// new walk finds the frames that are left.
#[derive(Clone)]
pub struct Frame<'s> {
    at: UnwindCursor<'s>,
    function: Arc<ManagedFunction>,
    site: usize,
    is_invalidated: bool,
}

/// Where a call will return to, and where each register's value for that frame is kept.
#[derive(Clone, Copy)]
struct UnwindCursor<'s> {
    stack: &'s Stack<'s>,
    /// The call into the runtime that this part of the stack has made.
    activation: &'s Activation,
    /// That of the activation when the walk began.
    resumptions: u64,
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

impl<'r> Stack<'r> {
    pub(super) fn new(runtime: &'r Runtime, activation: &'r Activation) -> Stack<'r> {
        Stack { runtime, activation }
    }

    /// The call's arguments, first to last. References among them are not roots.
    pub fn arguments(&self) -> Arguments<'_> {
        Arguments::new(self)
    }

    /// Where the call in an [invalidated](Frame::invalidate) frame has just returned, the bits of its result.
    pub fn returned(&self, is_float: bool) -> u64 {
        self.register(if is_float { FLOAT_RESULT } else { INTEGER_RESULT })
    }

    /// Sets the bits of the result, be it an integer, a pointer or a float. Without this, a call with a stack map in
    /// the C convention gives zero, and so does [`Frame::return_to_caller`].
    ///
    /// # Safety
    ///
    /// The code that gets the result must be able to use it: a reference must be null or an object's address, and no
    /// collection may move that object before the closure ends. A `PreserveMost` call that returns must have a
    /// result.
    pub unsafe fn set_result(&self, bits: u64) {
        self.activation.result.set(Some(bits));
    }

    /// The thread's generated frames, newest first, including those beyond any frames of the runtime's own.
    pub fn frames(&self) -> impl Iterator<Item = Frame<'_>> {
        // SAFETY: An older call ends after this one.
        let activations = std::iter::successors(Some(self.activation), |newer| unsafe { newer.older.as_ref() });
        activations.flat_map(|activation| std::iter::successors(self.newest_frame(activation), Frame::caller))
    }

    /// The frame that made the call, if that has a stack map.
    pub fn top(&self) -> Option<Frame<'_>> {
        self.newest_frame(self.activation)
    }

    /// Replaces each root of each frame by what `visit` gives for it. Derived pointers move with their objects. An
    /// object may be visited more than once, but each time with its old address.
    ///
    /// # Safety
    ///
    /// `visit` must give the same value, or one that refers to where the same object now is. Nothing else may use
    /// the thread's frames meanwhile.
    pub unsafe fn update_roots(&self, mut visit: impl FnMut(RootKind, u64) -> u64) {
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

    pub(super) fn register(&self, index: usize) -> u64 {
        read(self.activation.register(index))
    }

    /// The addresses of the frame that made the call. They are none if its end can't be found.
    pub(super) fn callers_frame(&self) -> Range<usize> {
        let start = self.register(STACK_POINTER) as usize;
        match self.top() {
            Some(frame) => start..frame.caller_position().stack_pointer,
            None => start..unwinder::end_of_frame(start).unwrap_or(start),
        }
    }

    /// Settles how generated code goes on, when the closure has ended. `is_return` says that it ran for an invalidated
    /// frame, whose call has given a result already.
    pub(super) fn finish(&self, is_return: bool) {
        let activation = self.activation;
        let result = activation.result.get();
        let give = |register, bits| write(activation.register(register), bits);
        // Without a result, what is left in the register must not pass for a reference.
        let bits = result.unwrap_or(0);
        match activation.exit.get() {
            Exit::Return => {
                // Other conventions may preserve the register.
                let is_c_call = || self.top().is_some_and(|frame| frame.map().conv == CallConv::C);
                if result.is_some() || !is_return && is_c_call() {
                    give(INTEGER_RESULT, bits);
                    give(FLOAT_RESULT, bits);
                }
            }
            Exit::FrameReturn { result_register: Some(register) } => give(register, bits),
            Exit::FrameReturn { result_register: None } => {}
            Exit::LandingPad(address) => {
                give(INTEGER_RESULT, bits);
                write(activation.return_address(), address);
            }
        }
    }

    fn newest_frame<'s>(&'s self, activation: &'s Activation) -> Option<Frame<'s>> {
        let resumptions = lock(&activation.resumptions);
        let position = UnwindCursor {
            stack: self,
            activation,
            resumptions: *resumptions,
            return_address: activation.return_address(),
            stack_pointer: read(activation.register(STACK_POINTER)) as usize,
            registers: std::array::from_fn(|index| activation.register(index)),
        };
        position.frame()
    }
}

impl Activation {
    fn register(&self, index: usize) -> *mut u64 {
        // SAFETY: The context outlives the activation.
        unsafe { &raw mut (*self.context).registers[index] }
    }

    fn return_address(&self) -> *mut usize {
        // SAFETY: The context outlives the activation.
        unsafe { &raw mut (*self.context).pc }
    }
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

impl<'s> UnwindCursor<'s> {
    fn frame(self) -> Option<Frame<'s>> {
        let runtime = self.stack.runtime;
        let address = read(self.return_address);
        if let Some((function, site)) = runtime.find(address) {
            return Some(Frame { at: self, function, site, is_invalidated: false });
        }
        let (function, site) = runtime.find(runtime.original_return_address(self.stack_pointer, address)?)?;
        Some(Frame { at: self, function, site, is_invalidated: true })
    }

    /// Keeps this part of the stack as it is, unless the position is stale.
    fn hold(&self) -> Option<MutexGuard<'s, u64>> {
        let resumptions = lock(&self.activation.resumptions);
        (*resumptions == self.resumptions).then_some(resumptions)
    }

    fn register(&self, index: usize) -> usize {
        if index == STACK_POINTER { self.stack_pointer } else { read(self.registers[index]) as usize }
    }

    fn address(&self, place: StackMapLocation) -> *mut u64 {
        match place {
            StackMapLocation::Register(register) => self.registers[machine::index_of(register)],
            StackMapLocation::Memory { register, offset } => {
                self.register(machine::index_of(register)).wrapping_add_signed(offset as isize) as *mut u64
            }
            StackMapLocation::Constant(_) | StackMapLocation::Dead => unreachable!("such a value is nowhere"),
        }
    }

    /// As [`UnwindCursor::hold`], if the call into the runtime can end by going on here.
    fn hold_to_resume(&self) -> Option<MutexGuard<'s, u64>> {
        if std::ptr::eq(self.activation, self.stack.activation) { self.hold() } else { None }
    }

    /// Has the call into the runtime end by returning to `pc`, with this position's registers. The invalidations of
    /// the frames below `abandoned_end` are withdrawn.
    fn resume_at(&self, mut resumptions: MutexGuard<u64>, pc: usize, abandoned_end: usize) {
        let activation = self.activation;
        let abandoned = read(activation.register(STACK_POINTER)) as usize..abandoned_end;
        for index in 0..REGISTERS {
            write(activation.register(index), self.register(index) as u64);
        }
        write(activation.return_address(), pc);
        *resumptions += 1;
        drop(resumptions);
        self.stack.runtime.remove_redirections(abandoned);
    }
}

impl<'s> Frame<'s> {
    fn site(&self) -> &SafepointSite {
        &self.function.sites[self.site]
    }

    fn map(&self) -> &StackMap {
        &self.site().map
    }

    /// Where its call returns to, unless it is invalidated.
    fn own_return_address(&self) -> usize {
        self.function.start + self.map().offset as usize
    }

    /// The address of the function.
    pub fn function(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.function.start)
    }

    /// The frame that called this one, if that call has a stack map.
    pub fn caller(&self) -> Option<Frame<'s>> {
        let _held = self.at.hold()?;
        self.caller_position().frame()
    }

    fn caller_position(&self) -> UnwindCursor<'s> {
        let rule = &self.site().rule;
        let (register, offset) = rule.frame_address;
        let mut caller = self.at;
        caller.stack_pointer = self.at.register(register).wrapping_add_signed(offset as isize);
        for &(register, offset) in &rule.saved {
            caller.registers[register] = caller.stack_pointer.wrapping_add_signed(offset as isize) as *mut u64;
        }
        caller.return_address = match LINK_REGISTER {
            Some(link) => caller.registers[link].cast(),
            None => (caller.stack_pointer - 8) as *mut usize,
        };
        caller
    }

    /// The values that the call's state has now. A collection makes the references among them stale.
    pub fn state(&self) -> Option<State> {
        let _held = self.at.hold()?;
        let value = |&(ty, place): &(Type, StackMapLocation)| match place {
            StackMapLocation::Dead => (ty, None),
            StackMapLocation::Constant(bits) => (ty, Some(bits)),
            StackMapLocation::Register(_) | StackMapLocation::Memory { .. } => (ty, Some(read(self.at.address(place)))),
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
    /// [result](Stack::set_result) as its exception.
    ///
    /// Returns false, and does nothing, if the call has no handler, the frame is stale, or a frame of the runtime's
    /// lies in between.
    #[must_use]
    pub fn unwind_to_handler(&self) -> bool {
        let Some(landing_pad) = self.site().handler else { return false };
        let Some(held) = self.at.hold_to_resume() else { return false };
        self.at.activation.exit.set(Exit::LandingPad(self.function.start + landing_pad as usize));
        // This frame's own invalidation goes too, since its call will not return.
        self.at.resume_at(held, self.own_return_address(), self.at.stack_pointer + 1);
        true
    }

    /// Abandons this frame and all newer ones: when the runtime is done, its function returns the
    /// [result](Stack::set_result).
    ///
    /// Returns false, and does nothing, if the frame is stale or a frame of the runtime's lies in between; or if the
    /// function returns more than a scalar of 64 bits, or has the convention `Tail` or one that the builder lacks.
    /// LLVM's `x86_64_sysvcc` will do, and so will its `coldcc` if the caller has a stack map.
    #[must_use]
    pub fn return_to_caller(&self) -> bool {
        let Some(held) = self.at.hold_to_resume() else { return false };
        let caller = self.caller_position();
        let can_imitate_return = match self.function.conv {
            CallConv::C | CallConv::SysV64 | CallConv::Fast | CallConv::PreserveMost | CallConv::PreserveNone => true,
            // Another compiler's code counts on registers that the unwind steps don't locate.
            CallConv::Cold => caller.frame().is_some(),
            // It pops its arguments.
            CallConv::Tail => false,
            // They keep other registers, or return in others.
            CallConv::PreserveAll | CallConv::Win64 | CallConv::Ghc | CallConv::Swift | CallConv::FastTls => false,
        };
        if !can_imitate_return || self.function.has_wide_results {
            return false;
        }
        self.at.activation.exit.set(Exit::FrameReturn { result_register: self.function.result_register });
        caller.resume_at(held, read(caller.return_address), caller.stack_pointer);
        true
    }

    /// When this frame's call returns, the closure of `call` runs before the frame goes on. It finds this frame on
    /// [top](Stack::top), and will usually read its state, finish its work, and return to its caller. Until then the
    /// system's unwinder can't pass the frame. If the frame does go on, its call's results keep only 64 bits each.
    ///
    /// Returns false, and does nothing, if `call` is another JIT's, or the frame is stale or about to enter its landing
    /// pad.
    #[must_use]
    pub fn invalidate(&self, call: &RuntimeCall) -> bool {
        let UnwindCursor { stack, activation, return_address, stack_pointer, .. } = self.at;
        let Some(held) = self.at.hold() else { return false };
        let is_unwinding =
            matches!(activation.exit.get(), Exit::LandingPad(_)) && return_address == activation.return_address();
        if !call.belongs_to(stack.runtime) || is_unwinding {
            return false;
        }
        write(return_address, call.return_address());
        let replaced = stack.runtime.add_redirection(stack_pointer, call, self.own_return_address());
        // Dropping a call may run the user's code.
        drop(held);
        drop(replaced);
        true
    }
}
