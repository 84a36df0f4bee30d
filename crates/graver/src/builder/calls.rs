//! Calls, exceptions and variable arguments.

use std::sync::Arc;

use graver_ir::{self as ir, CallSite, FnAttrs, InlineAsm, LandingClauses, NodeData, Op, ParamAttrs, SymbolKind};

use super::{Block, Builder, Value};
use crate::managed::FrameState;
use crate::{Signature, Symbol, Type};

/// What a call goes to. A [`Symbol`] of a function converts into one, and so does an address with a signature.
#[derive(Clone, Copy, Debug)]
pub struct Callee<'s>(CallTarget<'s>, Option<&'s FrameState>);

impl<'s> Callee<'s> {
    /// Gives the call a state, which the runtime can read for as long as the call lasts.
    #[must_use]
    pub fn with_state(self, state: &'s FrameState) -> Callee<'s> {
        let Callee(target, _) = self;
        Callee(target, Some(state))
    }
}

#[derive(Clone, Copy, Debug)]
enum CallTarget<'s> {
    Direct(Symbol),
    Indirect(Value, &'s Signature),
}

impl From<Symbol> for Callee<'_> {
    fn from(function: Symbol) -> Self {
        Callee(CallTarget::Direct(function), None)
    }
}

impl<'s> From<(Value, &'s Signature)> for Callee<'s> {
    fn from((address, signature): (Value, &'s Signature)) -> Self {
        Callee(CallTarget::Indirect(address, signature), None)
    }
}

/// # Calls
impl Builder<'_> {
    /// Calls a function, and gives its results.
    #[track_caller]
    pub fn call<'s>(&mut self, callee: impl Into<Callee<'s>>, args: &[Value]) -> Vec<Value> {
        self.emit_call(Op::Call, callee.into(), args, FnAttrs::empty())
    }

    /// Returns what a function returns, after giving up this function's frame. The two must have the same convention
    /// and results and, unless that is [`Convention::Tail`](crate::Convention::Tail), the same parameters.
    #[track_caller]
    pub fn tail_call<'s>(&mut self, callee: impl Into<Callee<'s>>, args: &[Value]) {
        let results = self.emit_call(Op::Call, callee.into(), args, FnAttrs::TAIL | FnAttrs::MUST_TAIL);
        self.ret(&results);
    }

    /// Calls a function; an exception from it goes to `handler`, which starts with a
    /// [`landing_pad`](Self::landing_pad). Building goes on in a new block.
    #[track_caller]
    pub fn invoke<'s>(&mut self, callee: impl Into<Callee<'s>>, args: &[Value], handler: Block) -> Vec<Value> {
        let results = self.emit_call(Op::Invoke, callee.into(), args, FnAttrs::empty());
        let next = self.block();
        self.add_edges([next, handler]);
        self.switch_to(next);
        results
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

    /// An instruction of the target, by LLVM's name for it, such as `llvm.x86.sse42.crc32.64.64`.
    #[track_caller]
    pub fn intrinsic(&mut self, name: &str, signature: &Signature, args: &[Value]) -> Vec<Value> {
        if !name.starts_with("llvm.x86.") && !name.starts_with("llvm.aarch64.") {
            self.fail(format!("`{name}` is not an intrinsic of a target"));
        } else if let Some(signature) = self.accept(signature.checked()) {
            self.declare_intrinsic(name, signature);
        }
        let callee = match self.module.symbol(name) {
            Some(symbol) => symbol.into(),
            None => (self.poison(Type::PTR), signature).into(),
        };
        self.emit_call(Op::Intrinsic, callee, args, FnAttrs::empty())
    }

    #[track_caller]
    fn declare_intrinsic(&mut self, name: &str, signature: &ir::Signature) {
        let Some(known) = self.module.symbol(name) else {
            let attrs = FnAttrs::NO_UNWIND | FnAttrs::WILL_RETURN;
            let function = ir::FunctionDecl { signature: signature.clone(), attrs, ..Default::default() };
            self.module.add_unchecked(name, SymbolKind::Function(function));
            return;
        };
        if self.module.declaration(known).is_ok_and(|(_, known)| known.signature.results != signature.results) {
            self.fail(format!("`{name}` is already declared, with other results"));
        }
    }

    /// Inline assembly with side effects, in LLVM's notation for templates and constraints.
    #[track_caller]
    pub fn assembly(&mut self, template: &str, constraints: &str, args: &[Value], results: &[Type]) -> Vec<Value> {
        let signature = Signature::new(&[], results);
        let Some(signature) = self.accept(signature.checked()) else { return self.stand_ins() };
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
        self.emit(NodeData::new(Op::VaArg, ty.0), &[list])
    }

    #[track_caller]
    fn emit_call(&mut self, op: Op, callee: Callee, args: &[Value], attrs: FnAttrs) -> Vec<Value> {
        let Callee(target, state) = callee;
        let address = match target {
            CallTarget::Direct(function) => self.address(function),
            CallTarget::Indirect(address, _) => address,
        };
        let described = match target {
            CallTarget::Direct(function) => {
                let declaration = self.module.declaration(function);
                declaration.map(|(_, f)| (f.signature.clone(), f.attrs & FnAttrs::INHERITED))
            }
            CallTarget::Indirect(_, signature) => {
                signature.checked().map(|checked| (checked.clone(), FnAttrs::empty()))
            }
        };
        let Some((signature, inherited)) = self.accept(described) else { return self.stand_ins() };
        let named = signature.params.len();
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
        if let Some(state) = state {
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
        self.f.results(call.inner).map(|result| self.wrap(result)).collect()
    }

    /// As many results as any call has, so that indexing them after a mistake doesn't panic.
    fn stand_ins(&mut self) -> Vec<Value> {
        vec![self.poison(Type::I64); ir::Function::MAX_RESULTS]
    }
}
