//! Functions that generated code can call, or return to, and that are closures of the runtime's.

use std::cell::Cell;
use std::io;
use std::sync::Arc;

use super::machine::{self, Context, STACK_POINTER};
use super::{Runtime, Stack};
use crate::Entry;
use crate::pages::Pool;

type Body = dyn Fn(&mut Stack) + Send + Sync;

/// What a thunk points to. It jumps through the first field.
#[repr(C)]
pub(super) struct Handler {
    trampoline: unsafe extern "C" fn(),
    is_return: bool,
    runtime: Arc<Runtime>,
    body: Arc<Body>,
}

struct Thunk {
    /// Its slot holds the handler's address. It comes first, so that it goes first.
    entry: Entry,
    handler: Box<Handler>,
}

impl Thunk {
    fn new(pool: &Arc<Pool>, handler: Handler) -> io::Result<Thunk> {
        let handler = Box::new(handler);
        let address = std::ptr::from_ref(&*handler).expose_provenance();
        Ok(Thunk { entry: handler.runtime.thunks.take(pool, machine::thunk, address)?, handler })
    }
}

/// A closure that generated code can call like a function. It must outlive all calls of it.
pub struct RuntimeCall {
    on_call: Thunk,
    on_return: Thunk,
}

impl RuntimeCall {
    pub(crate) fn new(runtime: &Arc<Runtime>, pool: &Arc<Pool>, body: Arc<Body>) -> io::Result<RuntimeCall> {
        let thunk = |trampoline, is_return| {
            Thunk::new(pool, Handler { trampoline, is_return, runtime: runtime.clone(), body: body.clone() })
        };
        Ok(RuntimeCall { on_call: thunk(machine::on_call, false)?, on_return: thunk(machine::on_return, true)? })
    }

    /// What to call, with any signature of scalars, in the C convention or in `PreserveMost`.
    pub fn address(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.on_call.entry.address())
    }

    pub(super) fn return_address(&self) -> usize {
        self.on_return.entry.address()
    }

    pub(super) fn belongs_to(&self, runtime: &Runtime) -> bool {
        std::ptr::eq(&*self.on_call.handler.runtime, runtime)
    }
}

thread_local! {
    /// The thread's latest call into a runtime that has not ended.
    static INNERMOST: Cell<*mut Context> = const { Cell::new(std::ptr::null_mut()) };
}

/// A panic can't unwind through here: it aborts.
///
/// # Safety
///
/// Only the trampoline may call this.
pub(super) unsafe extern "C" fn dispatch(context: *mut Context, handler: &Handler) {
    let older = INNERMOST.replace(context);
    // SAFETY: The trampoline has filled in the context but for this field, and keeps it until we return.
    unsafe {
        (*context).older = older;
        if handler.is_return {
            (*context).pc = handler.runtime.take_redirection((*context).registers[STACK_POINTER] as usize);
        }
    }
    (handler.body)(&mut Stack::new(&handler.runtime, context));
    INNERMOST.set(older);
}

impl std::fmt::Debug for RuntimeCall {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("RuntimeCall").field(&self.address()).finish()
    }
}
