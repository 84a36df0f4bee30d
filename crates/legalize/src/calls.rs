//! Parameters, arguments and results of illegal types, which are passed as their parts; and calls of the library.

use graver_ir::{
    CallSite, Diagnostic, Edge, FnAttrs, Function, Op, Param, ParamAttrs, ParamFlags, RuntimeFn, Signature, Type, Value,
};

use crate::build::extension;
use crate::layout::{Layout, passed_mask};
use crate::rewriter::{Outcome, Rewriter, Values};

const EXTENSIONS: ParamFlags = ParamFlags::ZERO_EXT.union(ParamFlags::SIGN_EXT);

fn is_mask(ty: Type) -> bool {
    ty.lanes() > 1 && ty.element() == Type::I1
}

impl Rewriter<'_> {
    #[inline]
    pub fn is_passed_whole(&self, ty: Type) -> bool {
        self.is_legal(ty) && self.passed_half(ty).is_none()
    }

    /// The type of each half of a legal vector that is too long to be passed whole.
    #[inline]
    fn passed_half(&self, ty: Type) -> Option<Type> {
        let is_too_long = ty.is_vector() && ty.total_bits() > self.legality.widest_passed_vector() && self.is_legal(ty);
        is_too_long.then(|| ty.vector(ty.lanes() / 2))
    }

    /// The float that stands for a vector of one integer, where those travel in vector registers.
    fn passed_float(&self, ty: Type) -> Option<Type> {
        (ty == Type::I64.vector(1) && self.legality.passes_one_lane_as_vector()).then_some(Type::F64)
    }

    /// Appends the pieces, of legal types, in which a parameter is passed.
    fn flatten(&self, param: Param, pieces: &mut Vec<Param>) {
        let layout = self.layout(param.ty);
        if is_mask(param.ty) {
            return self.flatten(Param { ty: passed_mask(param.ty), ..param }, pieces);
        }
        if let Some(ty) = self.passed_float(param.ty) {
            return pieces.push(Param { ty, ..param });
        }
        if let Some(ty) = self.passed_half(param.ty) {
            return (0..2).for_each(|_| self.flatten(Param { ty, ..param }, pieces));
        }
        if matches!(layout, Layout::Legal | Layout::Unsupported) {
            return pieces.push(param);
        }
        let (ty, count) = layout.parts(param.ty);
        for index in 1..=count {
            let mut attrs = param.attrs;
            if let Layout::Words(_) = layout {
                attrs.flags = attrs.flags.difference(EXTENSIONS) | ParamFlags::INT_PIECE;
                attrs.flags.set(ParamFlags::CONTINUES, index < count || attrs.flags.contains(ParamFlags::CONTINUES));
            }
            self.flatten(Param { ty, attrs }, pieces);
        }
    }

    fn flatten_results(&self, results: impl Iterator<Item = Type>, attrs: ParamAttrs) -> (Vec<Type>, ParamAttrs) {
        let mut pieces = Vec::new();
        results.for_each(|ty| self.flatten(ty.into(), &mut pieces));
        (pieces.iter().map(|piece| piece.ty).collect(), if pieces.len() == 1 { attrs } else { ParamAttrs::default() })
    }

    /// The value of the type `ty` that arrives in the next pieces.
    fn receive(&mut self, ty: Type, pieces: &mut dyn Iterator<Item = Value>) -> Value {
        let layout = self.layout(ty);
        if is_mask(ty) {
            let lanes = self.receive(passed_mask(ty), pieces);
            return self.cast(Op::Trunc, lanes, ty);
        }
        if let Some(float) = self.passed_float(ty) {
            let bits = self.receive(float, pieces);
            return self.cast(Op::Bitcast, bits, ty);
        }
        if let Some(half) = self.passed_half(ty) {
            let (low, high) = (self.receive(half, pieces), self.receive(half, pieces));
            return self.shuffle(low, high, (0..ty.lanes()).map(Some));
        }
        if matches!(layout, Layout::Legal | Layout::Unsupported) {
            return pieces.next().expect("as many pieces as `flatten` gave");
        }
        let (part, count) = layout.parts(ty);
        let parts: Values = (0..count).map(|_| self.receive(part, pieces)).collect();
        self.bundle(ty, &parts)
    }

    /// Takes one step towards the pieces of an argument or a returned value. The new call or return takes the next.
    fn send(&mut self, value: Value, attrs: ParamAttrs, values: &mut Values) {
        let ty = self.ty(value);
        if is_mask(ty) {
            return values.push(self.cast(Op::SExt, value, passed_mask(ty)));
        }
        if let Some(float) = self.passed_float(ty) {
            return values.push(self.cast(Op::Bitcast, value, float));
        }
        if let Some(half) = self.passed_half(ty) {
            return values.extend([0, half.lanes()].map(|start| self.slice(value, start, half.lanes())));
        }
        match self.layout(ty) {
            Layout::Promoted(wider) if attrs.flags.intersects(EXTENSIONS) && !self.is_extended(value, attrs) => {
                let extend = extension(attrs.flags.contains(ParamFlags::SIGN_EXT));
                values.push(self.cast(extend, value, wider));
            }
            _ => values.extend(self.parts(value)),
        }
    }

    /// Whether a callee has extended the value as `attrs` ask, so that nothing need follow a tail call.
    fn is_extended(&mut self, value: Value, attrs: ParamAttrs) -> bool {
        let part = self.parts(value)[0];
        self.f.op(part) == Op::Call
            && self.f.call_site(part).attrs.contains(FnAttrs::MUST_TAIL)
            && self.f.call_site(part).result_attrs.flags.contains(attrs.flags & EXTENSIONS)
    }

    /// Changes the signature, results included.
    pub fn split_parameters(&mut self) -> Result<(), Diagnostic> {
        let old = &self.f.signature;
        if old.params.iter().map(|param| &param.ty).chain(&old.results).all(|&ty| self.is_passed_whole(ty)) {
            return Ok(());
        }
        let mut params = Vec::new();
        old.params.iter().for_each(|&param| self.flatten(param, &mut params));
        let (results, result_attrs) = self.flatten_results(old.results.iter().copied(), old.result_attrs);
        self.state.result_attrs = old.result_attrs;
        let new = Signature { params, results, result_attrs, ..*old };
        self.move_before(self.f.first_ordinary_node(Function::ENTRY));
        if let Some(ty) = new.params.iter().map(|param| &param.ty).chain(&new.results).find(|&&ty| !self.is_legal(ty)) {
            return Err(Diagnostic::unsupported(self.loc, format_args!("on this target, the type `{ty}`")));
        }
        let old_params = Values::from(self.f.params());
        self.f.replace_signature(&new);
        let mut pieces = Values::from(self.f.params()).into_iter();
        for param in old_params {
            let value = self.receive(self.ty(param), &mut pieces);
            self.f.replace_uses(param, value);
        }
        Ok(())
    }

    pub fn split_return(&mut self, node: Value) -> Outcome {
        if self.types_of(node).all(|ty| self.is_passed_whole(ty)) {
            return None;
        }
        let mut values = Values::new();
        for value in Values::from(self.f.operands(node)) {
            self.send(value, self.state.result_attrs, &mut values);
        }
        self.plain().terminate(Op::Return, &values, &[]);
        Some(Values::new())
    }

    pub fn split_call(&mut self, node: Value) -> Outcome {
        if self.types_of(node).all(|ty| self.is_passed_whole(ty)) {
            return None;
        }
        let (op, mut site) = (self.f.op(node), self.f.call_site(node).clone());
        let (mut operands, mut attrs) = (Values::from(&self.f.operands(node)[..1]), Vec::new());
        let fixed_args = site.fixed_args;
        for index in 0..self.f.call_args(node).len() {
            self.send_argument(self.f.call_args(node)[index], self.f.arg_attrs(node, index), &mut operands, &mut attrs);
            if fixed_args == Some(index as u32 + 1) {
                site.fixed_args = Some(attrs.len() as u32);
            }
        }
        operands.extend_from_slice(self.f.state_values(node));
        let results;
        (results, site.result_attrs) =
            self.flatten_results(self.f.results(node).map(|result| self.ty(result)), site.result_attrs);
        if results.len() > Function::MAX_RESULTS {
            return None;
        }
        let data = self.f.call_data(op, site, &attrs);
        let call = self.plain().node_with_results(data, &operands, &results);
        if op == Op::Invoke && self.f.results(node).any(|result| self.ty(result).is_vector()) {
            let landing = self.f.split_edge(Edge::new(self.f.block(node), 0));
            self.move_before(self.f.terminator(landing));
        }
        let mut pieces = self.f.results(call);
        Some(self.f.results(node).map(|result| self.receive(self.ty(result), &mut pieces)).collect())
    }

    fn send_argument(&mut self, value: Value, attrs: ParamAttrs, values: &mut Values, all_attrs: &mut Vec<ParamAttrs>) {
        let ty = self.ty(value);
        self.send(value, attrs, values);
        if let Layout::Words(_) = self.layout(ty) {
            let mut pieces = Vec::new();
            self.flatten(Param { ty, attrs }, &mut pieces);
            all_attrs.extend(pieces.iter().map(|piece| piece.attrs));
        }
        all_attrs.resize(values.len() - 1, attrs);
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
        let is_pure = !args.iter().any(|&arg| self.ty(arg).is_ptr());
        let attrs = if is_pure { FnAttrs::NO_READ | FnAttrs::NO_WRITE | FnAttrs::TAIL } else { FnAttrs::empty() };
        Some(self.call(RuntimeFn::named(name)?, args, result, attrs))
    }
}
