//! The ways to leave several frames at once: unwinding, the C++ runtime's calls around it, and `longjmp`.

use graver_eval::Datum;
use graver_ir::{Edge, EntityRef, FnAttrs, Function, Op, ParamFlags, Type, Value};

use crate::machine::CallFrame;
use crate::{ExternalCall, Machine, Stop, definite};

/// A call of `setjmp` that a frame has made.
#[derive(Clone, Copy)]
pub(crate) struct JumpTarget {
    /// What it wrote into its buffer, which no other call writes.
    token: u64,
    call: Value,
    stack_depth: usize,
}

impl Machine<'_> {
    /// Leaves frames up to the nearest `Invoke`.
    pub(crate) fn unwind(&mut self, exception: u64) -> Result<(), Stop> {
        while let Some(frame) = self.frames.last_mut() {
            let CallFrame { f, node, .. } = *frame;
            let attrs = if f.op(node).is_call() { f.call_site(node).attrs } else { FnAttrs::empty() };
            let is_caught = f.op(node) == Op::Invoke;
            if attrs.contains(FnAttrs::NO_UNWIND) || !is_caught && f.attrs.contains(FnAttrs::NO_UNWIND) {
                return Err(Stop::Undefined("unwinding through `nounwind`"));
            }
            if is_caught {
                frame.exception = exception;
                return self.follow(Edge::new(f.block(node), 1));
            }
            self.poison_dead_on_unwind(f);
            self.pop_frame();
        }
        Err(Stop::Unwind(exception))
    }

    fn poison_dead_on_unwind(&mut self, f: &Function) {
        for (&value, param) in f.params().iter().zip(&f.signature.params) {
            if param.attrs.flags.contains(ParamFlags::DEAD_ON_UNWIND)
                && let Some(address) = self.frame().values[value.index()].to_u64()
            {
                // Memory that can't be written has nothing to lose.
                _ = self.memory.fill(address, None, param.attrs.bytes.into());
            }
        }
    }

    /// The results of a `LandingPad`. An exception from the host has the type of whatever clause is met first.
    pub(crate) fn land(&mut self, f: &Function, pad: Value, descriptors: &[Datum]) -> Result<Vec<Datum>, Stop> {
        let exception = self.frame().exception;
        let clauses = f.landing_clauses(pad);
        let caught = descriptors[..clauses.catches as usize].first();
        if let Some(&thrown) = self.thrown_types.get(&exception) {
            let is_decided = match caught {
                Some(descriptor) => [0, thrown].contains(&definite(descriptor)?),
                None => !clauses.has_filter,
            };
            if !is_decided {
                return Err(Stop::Unsupported("a handler for another type than the one thrown".into()));
            }
        }
        let selector = caught.map_or(Ok(Datum::new(Type::I32, 0)), type_id)?;
        Ok(vec![Datum::new(f.ty(pad), exception), selector])
    }

    /// The result of a function that throws, catches or jumps; `None` for any other. `longjmp` goes back to the call of
    /// `setjmp`, so the result is that call's.
    pub(crate) fn call_nonlocal(&mut self, call: &ExternalCall) -> Result<Option<u64>, Stop> {
        let arg = |index: usize| definite(&call.args[index]);
        Ok(Some(match (call.name, call.args.len()) {
            (b"setjmp" | b"_setjmp", 1) | (b"sigsetjmp" | b"__sigsetjmp", 2) => self.set_jump(arg(0)?)?,
            (b"longjmp" | b"_longjmp" | b"siglongjmp", 2) => {
                self.long_jump(arg(0)?)?;
                arg(1)?.max(1)
            }
            (b"_Unwind_Resume", 1) => return Err(Stop::Unwind(arg(0)?)),
            // A host stands in for the C++ runtime too.
            _ if self.host.is_some() => return Ok(None),
            (b"__cxa_allocate_exception", 1) => self.allocate_on_heap(arg(0)?)?,
            (b"__cxa_throw", 3) if arg(2)? == 0 => {
                self.thrown_types.insert(arg(0)?, arg(1)?);
                return Err(Stop::Unwind(arg(0)?));
            }
            (b"__cxa_begin_catch", 1) => {
                self.caught.push(arg(0)?);
                arg(0)?
            }
            (b"__cxa_end_catch", 0) => {
                let exception = self.caught.pop().ok_or(Stop::Undefined("the end of a `catch` that never began"))?;
                self.thrown_types.remove(&exception);
                self.memory.free(exception)?;
                0
            }
            _ => return Ok(None),
        }))
    }

    fn set_jump(&mut self, buffer: u64) -> Result<u64, Stop> {
        self.jump_targets_made += 1;
        let token = self.jump_targets_made;
        self.memory.store(buffer, &Datum::new(Type::I64, token))?;
        let frame = self.frame();
        frame.jump_targets.push(JumpTarget { token, call: frame.node, stack_depth: frame.stack.len() });
        Ok(0)
    }

    fn long_jump(&mut self, buffer: u64) -> Result<(), Stop> {
        let token = definite(&self.memory.load(buffer, Type::I64)?)?;
        while let Some(frame) = self.frames.last_mut() {
            if let Some(&target) = frame.jump_targets.iter().rfind(|target| target.token == token) {
                frame.node = target.call;
                self.pop_stack_to(target.stack_depth);
                return Ok(());
            }
            self.pop_frame();
        }
        Err(Stop::Undefined("`longjmp` to no `setjmp` of a running function"))
    }
}

/// The selector that stands for a type's descriptor.
pub(crate) fn type_id(descriptor: &Datum) -> Result<Datum, Stop> {
    Ok(Datum::new(Type::I32, definite(descriptor)? as u32 >> 1 | 1))
}
