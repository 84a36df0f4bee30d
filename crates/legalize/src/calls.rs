//! Rewrites signatures, calls and returns to the pieces of their values; and calls the library.

use graver_ir::{
    CallConv, CallSite, Diagnostic, Edge, FnAttrs, Function, MemOperand, NodeData, Op, Param, ParamFlags, RuntimeFn,
    Signature, StackShape, Type, Value,
};

use crate::passing::EXTENSIONS;
use crate::results::address_param;
use crate::rewriter::{Replacements, Rewriter, Values, one};

impl Rewriter<'_> {
    #[inline]
    pub fn is_legal_call(&self, call: Value) -> bool {
        self.f.operands(call).iter().all(|&operand| self.is_passed_whole(self.ty(operand)))
            && self.are_returned_whole(self.f.call_site(call).conv, self.f.results(call).map(|result| self.ty(result)))
            && !self.call_has_substitutes(call)
    }

    #[inline]
    pub fn is_legal_return(&self, node: Value) -> bool {
        self.are_returned_whole(self.f.signature.conv, self.f.operands(node).iter().map(|&value| self.ty(value)))
    }

    /// Gives each `BY_VALUE` parameter memory of its own, if the convention leaves that to the callee.
    pub fn copy_parameters(&mut self) {
        if !self.legality.callee_copies_arguments(self.f.signature.conv) {
            return;
        }
        for index in 0..self.f.params().len() {
            let attrs = self.f.signature.params[index].attrs;
            if !attrs.flags.contains(ParamFlags::BY_VALUE) {
                continue;
            }
            self.move_before(self.f.first_ordinary_node(Function::ENTRY));
            let original = self.f.params()[index];
            let copy = self.f.add_alloca(StackShape::new(attrs.bytes.into(), attrs.align), self.loc);
            self.f.replace_uses(original, copy);
            let size = self.constant(Type::I64, attrs.bytes);
            let operand = MemOperand::aligned(attrs.align);
            self.node(NodeData::memory(Op::MemCopy, Type::VOID, operand), &[copy, original, size]);
        }
    }

    /// Changes the signature, results included.
    pub fn split_parameters(&mut self) -> Result<(), Diagnostic> {
        let old = &self.f.signature;
        let substitute_of = |piece| self.substitute(old.conv, old.is_variadic, piece);
        if old.params.iter().all(|&param| self.is_passed_whole(param.ty) && substitute_of(param).is_none())
            && self.are_returned_whole(old.conv, old.results.iter().copied())
        {
            return Ok(());
        }
        let returning = self.returning(old.conv, &old.results);
        let is_in_memory = returning.is_in_memory;
        let mut params = Vec::new();
        if is_in_memory {
            params.push(address_param(&old.results, old.result_layout.as_deref()));
        }
        for &param in &old.params {
            self.flatten(param, &mut params);
        }
        let mut substituted = Vec::new();
        for (index, param) in params.iter_mut().enumerate() {
            if let Some(substitute) = substitute_of(*param) {
                substituted.push((index, substitute, *param));
                *param = substitute.param(*param);
            }
        }
        self.state.result_attrs = old.result_attrs;
        self.state.result_layout = old.result_layout.clone();
        let result_attrs = returning.attrs(old.result_attrs);
        let new = Signature { params, results: returning.registers, result_attrs, result_layout: None, ..*old };
        self.move_before(self.f.first_ordinary_node(Function::ENTRY));
        if let Some(ty) = new.params.iter().map(|param| &param.ty).chain(&new.results).find(|&&ty| !self.is_legal(ty)) {
            return Err(Diagnostic::unsupported(self.loc, format_args!("on this target, the type `{ty}`")));
        }
        let old_params = Values::from(self.f.params());
        self.f.replace_signature(&new);
        let mut pieces = Values::from(self.f.params());
        for (index, substitute, piece) in substituted {
            pieces[index] = self.receive_substitute(substitute, piece, pieces[index]);
        }
        let mut pieces = pieces.into_iter();
        if is_in_memory {
            self.state.result_address = pieces.next();
        }
        for param in old_params {
            let value = self.receive(self.ty(param), &mut pieces);
            self.f.replace_uses(param, value);
        }
        Ok(())
    }

    pub fn split_return(&mut self, node: Value) -> Replacements {
        if self.is_legal_return(node) {
            return None;
        }
        let pieces = match self.state.tail_calls.remove(&node) {
            Some(call) => self.f.results(call).collect(),
            None => self.send_results(&Values::from(self.f.operands(node))),
        };
        let legal = self.plain().terminate(Op::Return, &pieces, &[]);
        self.settle_if_on_x87(legal, pieces.iter().any(|&piece| self.ty(piece) == Type::F80));
        Some(Values::new())
    }

    pub fn split_call(&mut self, node: Value) -> Replacements {
        if self.is_legal_call(node) {
            return None;
        }
        let results: Vec<Type> = self.f.results(node).map(|result| self.ty(result)).collect();
        let returning = self.returning(self.f.call_site(node).conv, &results);
        if !returning.registers.iter().all(|&ty| self.is_legal(ty)) {
            return None;
        }
        let mut site = self.f.call_site(node).clone();
        if self.passes_copies(node) {
            // The copies lie in this frame.
            if site.attrs.contains(FnAttrs::MUST_TAIL) {
                return None;
            }
            site.attrs.remove(FnAttrs::TAIL | FnAttrs::NO_READ);
        }
        let is_tail_call = site.attrs.intersects(FnAttrs::TAIL | FnAttrs::MUST_TAIL);
        // Two conventions may have different numbers of registers for results.
        let returns_alike = || self.returning(self.f.signature.conv, &results).registers == returning.registers;
        let tail_return = self
            .return_after_tail_call(node)
            .filter(|&next| is_tail_call && !self.is_legal_return(next) && returns_alike());
        site.result_attrs = returning.attrs(site.result_attrs);
        let layout = site.result_layout.take();
        let mut operands = Values::from(&self.f.operands(node)[..1]);
        let mut params = Vec::new();
        let mut address = None;
        if returning.is_in_memory {
            site.attrs.remove(FnAttrs::NO_WRITE);
            address = if tail_return.is_some() {
                self.state.result_address
            } else {
                site.attrs.remove(FnAttrs::TAIL);
                Some(self.result_memory(&results, layout.as_deref()))
            };
            operands.extend(address);
            params.push(address_param(&results, layout.as_deref()));
        }

        let args = Values::from(self.f.call_args(node));
        let named = site.fixed_args;
        site.fixed_args = named.map(|_| params.len() as u32);
        for (index, arg) in args.into_iter().enumerate() {
            let attrs = self.f.arg_attrs(node, index);
            self.flatten(Param { ty: self.ty(arg), attrs }, &mut params);
            self.send(arg, attrs, &mut operands);
            if named.is_some_and(|named| index < named as usize) {
                site.fixed_args = Some(params.len() as u32);
            }
        }
        if !params.iter().all(|param| self.is_legal(param.ty)) {
            return None;
        }
        for (param, piece) in params.iter_mut().zip(&mut operands[1..]) {
            if let Some(substitute) = self.substitute(site.conv, named.is_some(), *param) {
                *piece = self.send_substitute(substitute, *param, *piece);
                *param = substitute.param(*param);
            }
        }
        operands.extend_from_slice(self.f.state_values(node));
        let op = self.f.op(node);
        let attrs: Vec<_> = params.iter().map(|param| param.attrs).collect();
        let data = self.f.call_data(op, site, &attrs);
        let call = self.plain().node_with_results(data, &operands, &returning.registers);
        self.settle_if_on_x87(call, returning.registers.contains(&Type::F80));

        if let Some(next) = tail_return {
            // Nothing may come between the two, so the pieces are returned as they arrive.
            self.state.tail_calls.insert(next, call);
            return Some(results.iter().map(|&ty| self.f.poison(ty)).collect());
        }
        if op == Op::Invoke && results != returning.registers {
            let landing = self.f.split_edge(Edge::new(self.f.block(node), 0));
            self.move_before(self.f.terminator(landing));
        }
        Some(match address {
            Some(address) => self.load_results(&results, layout.as_deref(), address),
            None => self.receive_results(&results, &returning, call),
        })
    }

    /// A `double` that is carried on the x87 stack must not be taken for an `x86_fp80`, which may be returned in memory.
    fn settle_if_on_x87(&mut self, node: Value, is_on_x87: bool) {
        if is_on_x87 {
            self.state.settled.insert(node);
        }
    }

    /// The `Return` whose place a call may take.
    fn return_after_tail_call(&self, call: Value) -> Option<Value> {
        let f = &*self.f;
        let site = f.call_site(call);
        let extends_alike = site.result_attrs.flags.contains(self.state.result_attrs.flags & EXTENSIONS);
        let lies_alike = site.result_layout == self.state.result_layout;
        if !site.attrs.intersects(FnAttrs::TAIL | FnAttrs::MUST_TAIL) || !extends_alike || !lies_alike {
            return None;
        }
        let mut following = std::iter::successors(f.next(call), |&node| f.next(node));
        let next = following.find(|&node| f.op(node) != Op::LifetimeEnd)?;
        (f.op(next) == Op::Return && f.operands(next).iter().copied().eq(f.results(call))).then_some(next)
    }

    /// An argument is fetched as the piece that it was passed in.
    pub fn fetch_va_arg(&mut self, node: Value) -> Replacements {
        let ty = self.ty(node);
        let mut pieces = Vec::new();
        self.piece_types(ty, &mut pieces);
        match pieces[..] {
            [piece] if piece != ty => {
                let fetched = self.node(NodeData::new(Op::VaArg, piece), &[self.f.operand(node, 0)]);
                one(self.receive(ty, &mut std::iter::once(fetched)))
            }
            _ => None,
        }
    }

    /// Calls a function that returns and doesn't unwind.
    pub fn call(&mut self, function: RuntimeFn, args: &[Value], result: Type, attrs: FnAttrs) -> Value {
        let site = CallSite { attrs: attrs | FnAttrs::NO_UNWIND | FnAttrs::WILL_RETURN, ..CallSite::default() };
        let callee = self.f.runtime(function);
        let results = if result == Type::VOID { &[] } else { std::slice::from_ref(&result) };
        self.plain().call(callee, args, results, site, &[])
    }

    /// Calls the library, if it has such a function. One without a pointer among its arguments touches no memory.
    pub fn call_runtime(&mut self, name: &str, args: &[Value], result: Type) -> Option<Value> {
        let function = RuntimeFn::named(name).filter(|_| self.legality.platform().has_runtime_function(name))?;
        let has_wide_integers = result == Type::I128 || args.iter().any(|&arg| self.ty(arg) == Type::I128);
        if has_wide_integers && self.is_win64(CallConv::C) {
            return self.call_with_wide_integers(function, args, result);
        }
        let is_pure = !args.iter().any(|&arg| self.ty(arg).is_ptr());
        let attrs = if is_pure { FnAttrs::NO_READ | FnAttrs::NO_WRITE | FnAttrs::TAIL } else { FnAttrs::empty() };
        Some(self.call(function, args, result, attrs))
    }

    /// On Windows, C passes an `__int128` by its address and returns it in a vector register.
    fn call_with_wide_integers(&mut self, function: RuntimeFn, args: &[Value], result: Type) -> Option<Value> {
        let returned = if result == Type::I128 { Type::I64.vector(2) } else { result };
        if returned.is_vector() && !self.is_legal(returned) {
            return None;
        }
        let mut passed = Values::new();
        for &arg in args {
            passed.push(if self.ty(arg) == Type::I128 { self.in_temporary(arg).0 } else { arg });
        }
        let value = self.call(function, &passed, returned, FnAttrs::empty());
        Some(if returned == result { value } else { self.reinterpret(value, result) })
    }
}
