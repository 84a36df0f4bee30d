//! Calls, exceptions and variable arguments.

use std::borrow::Cow;
use std::sync::Arc;

use graver_ir::{self as ir, CallSite, FnAttrs, InlineAsm, LandingClauses, NodeData, Op, ParamAttrs};

use super::{Block, Builder, Value};
use crate::c_abi::Lowered;
use crate::managed::FrameState;
use crate::signature::Checked;
use crate::{CType, Signature, Symbol, Type};

/// What a call goes to. A [`Symbol`] of a function converts into one, and so does an address with a signature.
#[derive(Clone, Copy, Debug)]
pub struct Callee<'s> {
    target: CallTarget<'s>,
    state: Option<&'s FrameState>,
    unnamed: Option<&'s [CType]>,
}

impl<'s> Callee<'s> {
    /// Gives the call a state, which the runtime can read for as long as the call lasts.
    #[must_use]
    pub fn with_state(self, state: &'s FrameState) -> Callee<'s> {
        Callee { state: Some(state), ..self }
    }

    /// Gives the types of the unnamed arguments, for a variadic [C function](Signature::c). Only structs and unions need it.
    #[must_use]
    pub fn with_unnamed(self, types: &'s [CType]) -> Callee<'s> {
        Callee { unnamed: Some(types), ..self }
    }
}

struct CallPlan {
    signature: ir::Signature,
    /// How many of its parameters are named.
    named: usize,
    inherited: FnAttrs,
    c: Option<Lowered>,
}

#[derive(Clone, Copy, Debug)]
enum CallTarget<'s> {
    Direct(Symbol),
    Indirect(Value, &'s Signature),
}

impl From<Symbol> for Callee<'_> {
    fn from(function: Symbol) -> Self {
        Callee { target: CallTarget::Direct(function), state: None, unnamed: None }
    }
}

impl<'s> From<(Value, &'s Signature)> for Callee<'s> {
    fn from((address, signature): (Value, &'s Signature)) -> Self {
        Callee { target: CallTarget::Indirect(address, signature), state: None, unnamed: None }
    }
}

/// # Calls
impl Builder<'_> {
    /// Calls a function, and gives its results. A struct that a [C function](Signature::c) returns is the address of a copy,
    /// which lasts until this call runs again or the function returns.
    #[track_caller]
    pub fn call<'s>(&mut self, callee: impl Into<Callee<'s>>, args: &[Value]) -> Vec<Value> {
        self.emit_call(Op::Call, callee.into(), args, FnAttrs::empty(), None)
    }

    /// Returns what a function returns, after giving up this function's frame. The two must have the same convention
    /// and results and, unless that is [`Convention::Tail`](crate::Convention::Tail), the same parameters.
    #[track_caller]
    pub fn tail_call<'s>(&mut self, callee: impl Into<Callee<'s>>, args: &[Value]) {
        let results = self.emit_call(Op::Call, callee.into(), args, FnAttrs::TAIL | FnAttrs::MUST_TAIL, None);
        self.ret(&results);
    }

    /// Calls a function; an exception from it goes to `handler`, which starts with a
    /// [`landing_pad`](Self::landing_pad). Building goes on in a new block.
    #[track_caller]
    pub fn invoke<'s>(&mut self, callee: impl Into<Callee<'s>>, args: &[Value], handler: Block) -> Vec<Value> {
        self.emit_call(Op::Invoke, callee.into(), args, FnAttrs::empty(), Some(handler))
    }

    /// Starts a block that exceptions enter, and gives the exception and the selector of its type. `catches` lists type
    /// descriptors, where `None` catches all; any other exception enters too, and must be [resumed](Self::resume).
    /// A function has one `personality`, such as `__gxx_personality_v0`.
    #[track_caller]
    pub fn landing_pad(&mut self, personality: Symbol, catches: &[Option<Symbol>]) -> (Value, Value) {
        let personality = self.accept(self.module.declaration(personality).map(|(id, _)| id));
        let earlier = std::mem::replace(&mut self.personality, personality);
        if earlier.is_some() && earlier != personality {
            self.fail("a function has only one personality");
        }
        let mut descriptors = Vec::new();
        for &descriptor in catches {
            descriptors.push(match descriptor {
                Some(symbol) => self.address(symbol),
                None => self.int(Type::PTR, 0),
            });
        }
        let clauses = LandingClauses { catches: catches.len() as u32, has_filter: false, is_cleanup: true };
        self.emit_pair(NodeData::landing_pad(clauses), &descriptors, [ir::Type::PTR, ir::Type::I32])
    }

    /// The selector that a landing pad gives for the type with this descriptor.
    #[track_caller]
    pub fn selector_of(&mut self, descriptor: Symbol) -> Value {
        let descriptor = self.address(descriptor);
        self.emit(NodeData::new(Op::EhTypeId, ir::Type::I32), &[descriptor])
    }

    /// Goes on unwinding with what a landing pad gave.
    #[track_caller]
    pub fn resume(&mut self, exception: Value, selector: Value) {
        self.terminate(Op::Resume, &[exception, selector], []);
    }

    /// Inline assembly with side effects, in LLVM's notation for templates and constraints.
    #[track_caller]
    pub fn assembly(&mut self, template: &str, constraints: &str, args: &[Value], results: &[Type]) -> Vec<Value> {
        let signature = Signature::new(&[], results);
        let Some(signature) = self.accept(signature.plain()) else { return self.stand_ins() };
        let template = template.as_bytes().into();
        let constraints = constraints.into();
        let asm =
            InlineAsm { template, constraints, has_side_effects: true, aligns_stack: false, is_intel_syntax: false };
        let site = CallSite { attrs: FnAttrs::NO_UNWIND, asm: Some(Arc::new(asm)), ..CallSite::default() };
        let data = self.f.call_data(Op::Asm, site, &[]);
        let callee = self.poison(Type::PTR);
        self.emit_with_all_results(data, callee, args, &signature.results)
    }

    /// Starts the C `va_list` at `list` on the function's unnamed arguments.
    #[track_caller]
    pub fn va_start(&mut self, list: Value) {
        self.emit(NodeData::new(Op::VaStart, ir::Type::VOID), &[list]);
    }

    /// The next argument of a `va_list`.
    #[track_caller]
    pub fn va_arg(&mut self, list: Value, ty: Type) -> Value {
        if self.has_flat_va_list() {
            // Nothing narrower than an `int` is passed.
            let is_narrow = ty.0.is_scalar_int() && ty.bits() < 32;
            let value = self.c_va_arg(list, &if is_narrow { Type::I32 } else { ty }.into());
            return if is_narrow { self.trunc(value, ty) } else { value };
        }
        self.emit(NodeData::new(Op::VaArg, ty.0), &[list])
    }

    /// Makes the `va_list` at `copy` go on from where `list` is.
    #[track_caller]
    pub fn va_copy(&mut self, copy: Value, list: Value) {
        if self.has_flat_va_list() {
            let next = self.load(Type::PTR, list);
            return self.store(copy, next);
        }
        self.emit(NodeData::new(Op::VaCopy, ir::Type::VOID), &[copy, list]);
    }

    /// If so, the module is bound to its target.
    fn has_flat_va_list(&mut self) -> bool {
        let is_flat = self.module.platform().is_ok_and(|platform| ir::CallConv::C.has_flat_va_list(&platform));
        is_flat && self.module.bind_to_target().is_ok()
    }

    /// What a callee's declaration or signature says of a call with these arguments.
    #[track_caller]
    fn plan_call(&mut self, callee: Callee, args: &[Value]) -> Result<CallPlan, String> {
        let (described, inherited) = match callee.target {
            CallTarget::Direct(function) => {
                let (id, declared) = self.module.declaration(function)?;
                let described =
                    self.module.c_functions.get(&id).map_or(Checked::Plain(&declared.signature), Checked::C);
                (described, declared.attrs & FnAttrs::INHERITED)
            }
            CallTarget::Indirect(_, signature) => (signature.checked()?, FnAttrs::empty()),
        };
        let c = match described {
            Checked::Plain(_) if callee.unnamed.is_some() => return Err("the function has no C signature".into()),
            Checked::Plain(signature) => {
                return Ok(CallPlan {
                    signature: signature.clone(),
                    named: signature.params.len(),
                    inherited,
                    c: None,
                });
            }
            Checked::C(c) => c.clone(),
        };
        let mut unnamed = callee.unnamed.unwrap_or_default().to_vec();
        if callee.unnamed.is_none() && c.is_variadic {
            for &arg in args.iter().skip(c.params.len()) {
                unnamed.push(self.type_of(arg).into());
            }
        }
        if !unnamed.is_empty() && !c.is_variadic {
            return Err("the function is not variadic".into());
        }
        let lowered = c.lower(&self.module.bind_to_target()?, &unnamed)?;
        Ok(CallPlan { signature: lowered.signature.clone(), named: lowered.named, inherited, c: Some(lowered) })
    }

    /// `handler` is where an `Op::Invoke` unwinds to.
    #[track_caller]
    pub(super) fn emit_call(
        &mut self,
        op: Op,
        callee: Callee,
        args: &[Value],
        attrs: FnAttrs,
        handler: Option<Block>,
    ) -> Vec<Value> {
        let plan = self.plan_call(callee, args);
        let Some(plan) = self.accept(plan) else { return self.stand_ins() };
        if attrs.contains(FnAttrs::MUST_TAIL) && (plan.c.is_some() || self.c_signature.is_some()) {
            self.fail("a tail call can't be from or to a function with a C signature");
        }
        let sent = match &plan.c {
            Some(lowered) => Cow::Owned(self.send_c_args(lowered, args)),
            None => Cow::Borrowed(args),
        };
        let results = self.emit_planned_call(op, callee, &plan, &sent, attrs);
        if let Some(handler) = handler {
            let next = self.block();
            self.add_edges([next, handler]);
            self.switch_to(next);
        }
        match &plan.c {
            Some(lowered) => self.receive_c_result(lowered, &sent, results),
            None => results,
        }
    }

    #[track_caller]
    fn emit_planned_call(
        &mut self,
        op: Op,
        callee: Callee,
        plan: &CallPlan,
        args: &[Value],
        attrs: FnAttrs,
    ) -> Vec<Value> {
        let &CallPlan { ref signature, named, inherited, .. } = plan;
        let address = match callee.target {
            CallTarget::Direct(function) => self.address(function),
            CallTarget::Indirect(address, _) => address,
        };
        if args.len() < named || (args.len() > named && !signature.is_variadic) {
            self.fail(format!("the function takes {named} arguments, not {}", args.len()));
        }
        for (index, (param, &arg)) in signature.params.iter().zip(args).enumerate() {
            let ty = self.type_of(arg);
            if ty.0 != param.ty {
                self.fail(format!("argument {index} must be a `{}`, not a `{ty}`", param.ty));
            }
        }
        let own = &self.f.signature;
        let can_jump = own.conv == signature.conv && (own.conv == ir::CallConv::Tail || own.params == signature.params);
        if attrs.contains(FnAttrs::MUST_TAIL) && !can_jump {
            self.fail("a tail call needs its caller's convention and parameters");
        }
        let site = CallSite {
            conv: signature.conv,
            attrs: attrs | inherited,
            result_attrs: signature.result_attrs,
            result_layout: signature.result_layout.clone(),
            fixed_args: signature.is_variadic.then_some(named as u32),
            ..CallSite::default()
        };
        let arg_attrs: Vec<ParamAttrs> = signature.params.iter().take(args.len()).map(|param| param.attrs).collect();
        let data = self.f.call_data(op, site, &arg_attrs);
        let results = self.emit_with_all_results(data, address, args, &signature.results);
        if let Some(state) = callee.state {
            self.attach_state(self.f.last_node(self.current).expect("the call"), state);
        }
        results
    }

    #[track_caller]
    fn emit_with_all_results(
        &mut self,
        data: NodeData,
        callee: Value,
        args: &[Value],
        results: &[ir::Type],
    ) -> Vec<Value> {
        let call = self.emit_with_results(data, &[&[callee], args].concat(), results);
        let call = self.own(call);
        self.f.results(call).map(|result| self.wrap(result)).collect()
    }

    /// As many results as any call has, so that indexing them after a mistake doesn't panic.
    pub(super) fn stand_ins(&self) -> Vec<Value> {
        vec![self.poison(Type::I64); ir::Function::MAX_RESULTS]
    }
}
