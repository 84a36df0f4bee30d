//! Functions that generated code can call, or return to, and that are closures of the runtime's.
//!
//! A closure lives for as long as anything that graver knows of can reach it: its [`RuntimeCall`], a name, a module
//! that uses the name, an invalidated frame, or a call that is under way.

use std::cell::Cell;
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use super::machine::{self, STACK_POINTER, SavedContext};
use super::{Runtime, Stack};
use crate::pages::Pool;
use crate::{Entry, lock};

type ClosureBody = dyn Fn(&mut Stack) + Send + Sync;

struct Closure {
    runtime: Arc<Runtime>,
    /// A panic never leaves it, so what holds it stays safe to use after one.
    body: AssertUnwindSafe<Box<ClosureBody>>,
}

/// What a thunk points to. It jumps through the first field.
#[repr(C)]
pub(super) struct CallHandler {
    trampoline: unsafe extern "C" fn(),
    is_return: bool,
    closure: Arc<Closure>,
}

struct Thunk {
    /// Its slot holds the handler's address. It comes first, so that it goes first.
    entry: Entry,
    handler: Arc<CallHandler>,
}

impl Thunk {
    fn new(pool: &Arc<Pool>, handler: CallHandler) -> io::Result<Thunk> {
        let handler = Arc::new(handler);
        let address = Arc::as_ptr(&handler).expose_provenance();
        Ok(Thunk { entry: handler.closure.runtime.thunks.take(pool, machine::thunk, address)?, handler })
    }
}

pub(super) struct Thunks {
    on_call: Thunk,
    on_return: Thunk,
}

impl Drop for Thunks {
    fn drop(&mut self) {
        lock(&self.on_call.handler.closure.runtime.calls).remove(&self.on_call.entry.address());
    }
}

/// A closure that generated code can call like a function. A clone is the same function.
///
/// The `Jit` keeps it alive if its address is given to `Jit::define` or by a resolver, and while a frame waits to return
/// to it. Whoever passes the address on in another way must keep it.
#[derive(Clone)]
pub struct RuntimeCall(Arc<Thunks>);

impl RuntimeCall {
    pub(crate) fn new(runtime: &Arc<Runtime>, pool: &Arc<Pool>, body: Box<ClosureBody>) -> io::Result<RuntimeCall> {
        let closure = Arc::new(Closure { runtime: runtime.clone(), body: AssertUnwindSafe(body) });
        let thunk =
            |trampoline, is_return| Thunk::new(pool, CallHandler { trampoline, is_return, closure: closure.clone() });
        let on_call = thunk(machine::on_call, false)?;
        let on_return = thunk(machine::on_return, true)?;
        let thunks = Arc::new(Thunks { on_call, on_return });
        lock(&runtime.calls).insert(thunks.on_call.entry.address(), Arc::downgrade(&thunks));
        Ok(RuntimeCall(thunks))
    }

    /// What to call, with any signature of scalars, in the C convention or in `PreserveMost`.
    pub fn address(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.0.on_call.entry.address())
    }

    pub(super) fn return_address(&self) -> usize {
        self.0.on_return.entry.address()
    }

    pub(super) fn belongs_to(&self, runtime: &Runtime) -> bool {
        std::ptr::eq(&*self.0.on_call.handler.closure.runtime, runtime)
    }
}

impl Runtime {
    /// The call that has this address.
    pub fn call_at(&self, address: usize) -> Option<RuntimeCall> {
        lock(&self.calls).get(&address)?.upgrade().map(RuntimeCall)
    }
}

/// A call into the runtime that has not ended.
pub(super) struct Activation {
    /// The registers with which generated code will go on.
    pub context: *mut SavedContext,
    /// The one that this is nested in, or null.
    pub older: *const Activation,
    /// How often frames were abandoned. A frame that was found before the last time may be gone. The lock
    /// guards the frames and `exit`, which a nested call can reach while another thread has this one's `Stack`.
    pub resumptions: Mutex<u64>,
    pub exit: Cell<Exit>,
    /// It enters its register last, since only the exit tells which one that is.
    pub result: Cell<Option<u64>>,
}

/// How generated code goes on when a call into the runtime ends.
#[derive(Clone, Copy)]
pub(super) enum Exit {
    /// The call itself returns.
    Return,
    /// An abandoned frame returns. Its convention may preserve any register but that of its result.
    FrameReturn { result_register: Option<usize> },
    /// At this address. The context's return address stays in place, so that walks find the frame.
    LandingPad(usize),
}

thread_local! {
    /// The thread's latest call into a runtime that has not ended.
    static INNERMOST: Cell<*const Activation> = const { Cell::new(std::ptr::null()) };
}

/// A panic can't unwind through here: it aborts.
///
/// # Safety
///
/// Only the trampoline may call this.
pub(super) unsafe extern "C" fn dispatch(context: *mut SavedContext, handler: *const CallHandler) {
    // SAFETY: The thunk was just running. The closure may drop it, and the handler with it.
    let (closure, is_return) = unsafe { ((*handler).closure.clone(), (*handler).is_return) };
    if is_return {
        // SAFETY: The trampoline has filled in the context, and keeps it until we return.
        unsafe { (*context).pc = closure.runtime.take_redirection((*context).registers[STACK_POINTER] as usize) };
    }
    let activation = Activation {
        context,
        older: INNERMOST.get(),
        resumptions: Mutex::new(0),
        exit: Cell::new(Exit::Return),
        result: Cell::new(None),
    };
    INNERMOST.set(&raw const activation);
    let mut stack = Stack::new(&closure.runtime, &activation);
    (closure.body.0)(&mut stack);
    stack.finish(is_return);
    INNERMOST.set(activation.older);
}

impl std::fmt::Debug for RuntimeCall {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("RuntimeCall").field(&self.address()).finish()
    }
}
