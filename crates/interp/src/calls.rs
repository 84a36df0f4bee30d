//! Calls and returns.

use graver_eval::Datum;
use graver_ir::{Align, EntityRef, FnAttrs, Function, Param, ParamAttrs, ParamFlags, Type, Value};

use crate::effects::AllowedEffects;
use crate::machine::CallFrame;
use crate::memory::{Byte, Memory, bytes_of};
use crate::provenance::{Direction, Origin};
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

/// What a call passes to a function of the program.
pub(crate) struct Argument {
    datum: Datum,
    attrs: ParamAttrs,
    origin: Origin,
}

impl Argument {
    pub fn plain(datum: Datum) -> Argument {
        Argument { datum, attrs: ParamAttrs::default(), origin: Origin::Unrelated }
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
        let program = self.program;
        let site = f.call_site(node);
        let callee = args.remove(0);
        args.truncate(f.call_args(node).len());
        if let Some(role) = program.module.role(f, node).filter(|role| role.is_built_in()) {
            return self.run_built_in(role, args);
        }
        if site.fixed_args.is_some() && site.attrs.contains(FnAttrs::MUST_TAIL) {
            return Err(Stop::Unsupported("forwarding variable arguments".into()));
        }
        let arg_attrs: Vec<ParamAttrs> = (0..args.len()).map(|index| f.arg_attrs(node, index)).collect();
        let args: Vec<Datum> = args.into_iter().zip(&arg_attrs).map(|(arg, &attrs)| under_attrs(arg, attrs)).collect();
        let name = match (&site.asm, f.as_runtime(f.operand(node, 0))) {
            (Some(asm), _) => &asm.template[..],
            (_, Some(runtime)) => runtime.name().as_bytes(),
            _ => match program.symbol_at(definite(&callee)?) {
                Some(symbol) => match program.body(symbol) {
                    Some(body) => {
                        let passed = args.into_iter().zip(arg_attrs).zip(f.call_args(node));
                        let argument = |((datum, attrs), &value)| Argument { datum, attrs, origin: self.origin(value) };
                        return self.enter(body, passed.map(argument).collect(), site.attrs);
                    }
                    None => &program.module.symbols[symbol].name,
                },
                None if definite(&callee)? == 0 => return Err(Stop::Undefined("call of null")),
                None => &format!("{callee:?}").into_bytes()[..],
            },
        };
        let results: Vec<Type> = f.results(node).map(|result| f.ty(result)).collect();
        let call = ExternalCall { name, args: &args, arg_attrs: &arg_attrs, results: &results, attrs: site.attrs };
        self.expose(f.call_args(node));
        if let Some(result) = self.call_nonlocal(&call)? {
            let CallFrame { f, node, .. } = *self.frame();
            return self.finish_call(f.results(node).map(|slot| Datum::new(f.ty(slot), result)).collect());
        }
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
        let CallFrame { f, node, .. } = *self.frame();
        let site = f.call_site(node);
        if site.attrs.contains(FnAttrs::NO_RETURN) {
            return Err(Stop::Undefined("a `noreturn` call returned"));
        }
        self.finish(results.into_iter().map(|result| under_attrs(result, site.result_attrs)))
    }

    /// Pushes a frame.
    pub(crate) fn enter(&mut self, f: &'a Function, args: Vec<Argument>, site_attrs: FnAttrs) -> Result<(), Stop> {
        if self.frames.len() == MAX_DEPTH {
            return Err(Stop::Limit);
        }
        let named = f.params().len();
        let has_its_type = |(arg, param): (&Argument, &Param)| arg.datum.ty == param.ty;
        if args.len() < named || !args.iter().zip(&f.signature.params).all(has_its_type) {
            return Err(Stop::Undefined("an argument of the wrong type"));
        }
        let older_objects_end = self.memory.objects_end();
        let outer_promises = self.provenance.depth();
        self.frames.push(CallFrame {
            f,
            node: f.first_node(Function::ENTRY).expect("a terminator"),
            values: vec![Datum::default(); f.value_count()],
            origins: vec![Origin::Unrelated; f.value_count()],
            outer_promises,
            allowed_effects: None,
            scopes: Default::default(),
            jump_targets: Vec::new(),
            stack: Vec::new(),
            varargs: 0,
            exception: 0,
        });
        // Copies are made by the caller, before the promises of any parameter begin.
        for ((&value, param), arg) in f.params().iter().zip(&f.signature.params).zip(&args) {
            let mut datum = arg.datum.clone();
            if param.attrs.flags.contains(ParamFlags::BY_VALUE) {
                let copy = self.copy_of_pointee(arg, param.attrs)?;
                datum = Datum::new(param.ty, self.push_on_stack(copy, param.attrs.align));
            }
            self.frame().values[value.index()] = under_attrs(datum, param.attrs);
        }
        if f.signature.is_variadic {
            self.frame().varargs = self.push_varargs(&args[named..])?;
        }
        let trusts_calls = self.program.has_operations;
        let mut attrs = if trusts_calls { FnAttrs::empty() } else { f.attrs | site_attrs };
        if f.signature.is_variadic {
            // Unnamed arguments are not followed.
            attrs -= FnAttrs::ARG_MEMORY_ONLY;
        }
        for ((&value, param), arg) in f.params().iter().zip(&f.signature.params).zip(&args) {
            let site_flags = if trusts_calls { ParamFlags::empty() } else { arg.attrs.flags & ParamFlags::READ_ONLY };
            let flags = param.attrs.flags | site_flags;
            self.frame().origins[value.index()] = self.bind_param(flags, attrs, &arg.datum, arg.origin);
        }
        let params = outer_promises..self.provenance.depth();
        self.frame().allowed_effects = AllowedEffects::new(attrs, older_objects_end, params);
        Ok(())
    }

    fn copy_of_pointee(&mut self, arg: &Argument, attrs: ParamAttrs) -> Result<Vec<Byte>, Stop> {
        let address = definite(&arg.datum)?;
        let bytes = self.visible_bytes(address, attrs.bytes.into())?;
        self.check_effects(arg.origin, address, attrs.bytes.into(), Direction::Read)?;
        self.provenance.check_access(arg.origin, address, attrs.bytes.into(), Direction::Read)?;
        Ok(bytes)
    }

    fn push_varargs(&mut self, args: &[Argument]) -> Result<u64, Stop> {
        let mut area = Vec::new();
        for arg in args {
            self.provenance.expose(arg.origin);
            let (bytes, align) = if arg.attrs.flags.contains(ParamFlags::BY_VALUE) {
                (self.copy_of_pointee(arg, arg.attrs)?, arg.attrs.align.bytes() as usize)
            } else {
                (bytes_of(&arg.datum), if arg.datum.ty.store_size() > 8 { 16 } else { 8 })
            };
            area.resize(area.len().next_multiple_of(align), Some(0));
            area.extend(bytes);
            area.resize(area.len().next_multiple_of(8), Some(0));
        }
        Ok(self.push_on_stack(area, Align::new(64)))
    }

    pub(crate) fn pop_frame(&mut self) {
        self.pop_stack_to(0);
        let frame = self.frames.pop().expect("a running function");
        self.provenance.truncate(frame.outer_promises);
    }

    pub(crate) fn return_with(&mut self, results: Vec<Datum>) -> Result<Option<Vec<Datum>>, Stop> {
        let CallFrame { f, node, outer_promises, .. } = *self.frame();
        let results = results.into_iter().map(|result| under_attrs(result, f.signature.result_attrs)).collect();
        let outer_origin = |&value: &Value| self.provenance.seen_from(outer_promises, self.origin(value));
        let origins: Vec<Origin> = f.operands(node).iter().map(outer_origin).collect();
        self.pop_frame();
        let Some(caller) = self.frames.last_mut() else { return Ok(Some(results)) };
        for (slot, origin) in caller.f.results(caller.node).zip(origins) {
            caller.origins[slot.index()] = origin;
        }
        self.finish_call(results)?;
        Ok(None)
    }
}
