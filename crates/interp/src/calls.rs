//! Calls, returns and unwinding.

use graver_eval::Datum;
use graver_ir::{Align, Edge, EntityRef, FnAttrs, Function, Op, ParamAttrs, ParamFlags, Type, Value};

use crate::machine::Frame;
use crate::memory::{Memory, bytes_of};
use crate::{Machine, Stop, definite};

const MAX_DEPTH: usize = 10_000;

/// A call of something that the program doesn't define: a declared function, a target's intrinsic, inline assembly, or
/// an unknown address.
pub struct ExternalCall<'a> {
    pub name: &'a [u8],
    pub args: &'a [Datum],
    /// As long as `args`.
    pub arg_attrs: &'a [ParamAttrs],
    pub results: &'a [Type],
    pub attrs: FnAttrs,
}

/// The world outside the program.
pub trait Host {
    fn call(&mut self, call: &ExternalCall, memory: &mut Memory) -> Result<Vec<Datum>, Stop>;

    /// Told of each volatile load and store, with the address and any stored value.
    fn volatile_access(&mut self, _operands: &[Datum]) {}
}

impl<F: FnMut(&ExternalCall, &mut Memory) -> Result<Vec<Datum>, Stop>> Host for F {
    fn call(&mut self, call: &ExternalCall, memory: &mut Memory) -> Result<Vec<Datum>, Stop> {
        self(call, memory)
    }
}

/// Makes poison of a pointer that breaks the promises of its attributes.
fn under_attrs(datum: Datum, attrs: ParamAttrs) -> Datum {
    let is_broken = |address: u64| {
        attrs.flags.contains(ParamFlags::NON_NULL) && address == 0
            || !attrs.flags.contains(ParamFlags::BY_VALUE) && !address.is_multiple_of(attrs.align.bytes())
    };
    if datum.ty.is_ptr() && datum.to_u64().is_some_and(is_broken) { Datum::poison(datum.ty) } else { datum }
}

impl<'a> Machine<'a> {
    pub(crate) fn run_call(&mut self, f: &Function, node: Value, mut args: Vec<Datum>) -> Result<(), Stop> {
        let (program, site, callee) = (self.program, f.call_site(node), args.remove(0));
        args.truncate(f.call_args(node).len());
        if let Some(role) = program.module.role(f, node).filter(|role| role.is_built_in()) {
            return self.run_built_in(role, args);
        }
        let arg_attrs: Vec<ParamAttrs> = (0..args.len()).map(|index| f.arg_attrs(node, index)).collect();
        let args: Vec<Datum> = args.into_iter().zip(&arg_attrs).map(|(arg, &attrs)| under_attrs(arg, attrs)).collect();
        let name = match (&site.asm, f.as_runtime(f.operand(node, 0))) {
            (Some(asm), _) => &asm.template[..],
            (_, Some(runtime)) => runtime.name().as_bytes(),
            _ => match program.symbol_at(definite(&callee)?) {
                Some(symbol) => match program.body(symbol) {
                    Some(body) => return self.enter(body, args, &arg_attrs),
                    None => &program.module.symbols[symbol].name,
                },
                None if definite(&callee)? == 0 => return Err(Stop::Undefined("call of null")),
                None => &format!("{callee:?}").into_bytes()[..],
            },
        };
        let results: Vec<Type> = f.results(node).map(|result| f.ty(result)).collect();
        let call = ExternalCall { name, args: &args, arg_attrs: &arg_attrs, results: &results, attrs: site.attrs };
        let results = match (self.call_library(&call)?, &mut self.host) {
            (Some(results), _) => results,
            (None, Some(host)) => host.call(&call, &mut self.memory)?,
            (None, None) if name == b"abort" => return Err(Stop::Trap),
            (None, None) if name == b"exit" => return Err(Stop::Exit(args.first().map_or(Ok(0), definite)?)),
            (None, None) => return Err(Stop::Unsupported(format!("a call of `{}`", String::from_utf8_lossy(name)))),
        };
        self.finish_call(results)
    }

    fn finish_call(&mut self, results: Vec<Datum>) -> Result<(), Stop> {
        let Frame { f, node, .. } = *self.frame();
        let site = f.call_site(node);
        if site.attrs.contains(FnAttrs::NO_RETURN) {
            return Err(Stop::Undefined("a `noreturn` call returned"));
        }
        self.finish(results.into_iter().map(|result| under_attrs(result, site.result_attrs)))
    }

    /// Pushes a frame. `arg_attrs` matters only for unnamed arguments.
    pub(crate) fn enter(&mut self, f: &'a Function, args: Vec<Datum>, arg_attrs: &[ParamAttrs]) -> Result<(), Stop> {
        if self.frames.len() == MAX_DEPTH {
            return Err(Stop::Limit);
        }
        let node = f.first_node(Function::ENTRY).expect("a terminator");
        let values = vec![Datum::default(); f.value_count()];
        self.frames.push(Frame { f, node, values, stack: Vec::new(), varargs: 0, exception: 0 });
        let mut args = args.into_iter().enumerate();
        for (&value, param) in f.params().iter().zip(&f.signature.params) {
            let arg = args.next().map(|(_, arg)| arg).filter(|arg| arg.ty == param.ty);
            let mut arg = arg.ok_or(Stop::Undefined("an argument of the wrong type"))?;
            if param.attrs.flags.contains(ParamFlags::BY_VALUE) {
                let copy = self.memory.read(definite(&arg)?, param.attrs.bytes.into())?.to_vec();
                arg = Datum::new(param.ty, self.push_on_stack(copy, param.attrs.align));
            }
            self.frame().values[value.index()] = under_attrs(arg, param.attrs);
        }
        if f.signature.is_variadic {
            let mut area = Vec::new();
            for (index, arg) in args {
                let (bytes, align) = match arg_attrs.get(index).filter(|a| a.flags.contains(ParamFlags::BY_VALUE)) {
                    Some(a) => (self.memory.read(definite(&arg)?, a.bytes.into())?.to_vec(), a.align.bytes() as usize),
                    None => (bytes_of(&arg), if arg.ty.store_size() > 8 { 16 } else { 8 }),
                };
                area.resize(area.len().next_multiple_of(align), Some(0));
                area.extend(bytes);
                area.resize(area.len().next_multiple_of(8), Some(0));
            }
            self.frame().varargs = self.push_on_stack(area, Align::new(64));
        }
        Ok(())
    }

    fn pop_frame(&mut self) {
        self.pop_stack_to(0);
        self.frames.pop();
    }

    pub(crate) fn return_with(&mut self, results: Vec<Datum>) -> Result<Option<Vec<Datum>>, Stop> {
        let attrs = self.frame().f.signature.result_attrs;
        let results = results.into_iter().map(|result| under_attrs(result, attrs)).collect();
        self.pop_frame();
        if self.frames.is_empty() { Ok(Some(results)) } else { self.finish_call(results).map(|()| None) }
    }

    /// Leaves frames up to the nearest `Invoke`.
    pub(crate) fn unwind(&mut self, exception: u64) -> Result<(), Stop> {
        while let Some(frame) = self.frames.last_mut() {
            let Frame { f, node, .. } = *frame;
            let attrs = if f.op(node).is_call() { f.call_site(node).attrs } else { FnAttrs::empty() };
            let is_caught = f.op(node) == Op::Invoke;
            if attrs.contains(FnAttrs::NO_UNWIND) || !is_caught && f.attrs.contains(FnAttrs::NO_UNWIND) {
                return Err(Stop::Undefined("unwinding through `nounwind`"));
            }
            if is_caught {
                frame.exception = exception;
                return self.follow(Edge::new(f.block(node), 1));
            }
            self.pop_frame();
        }
        Err(Stop::Unwind(exception))
    }
}
