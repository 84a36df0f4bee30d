//! Calls. A reader starts one with its callee, adds the arguments, and finishes it.

use std::sync::Arc;

use graver_ir::{
    AllocSize, Block, CallConv, CallSite, Flags, FnAttrs, Function, FunctionDecl, InlineAsm, Loc, Op, ParamAttrs,
    ParamFlags, Type, Value,
};
use smallvec::SmallVec;

use super::body::CallArgument;
use super::{
    BodyBuffers, BodyImporter, FunctionAttrs, FunctionType, InputValue, KnownIntrinsic, LlvmType, Result, ValueAttrs,
};

#[derive(Clone)]
pub enum InputCallee {
    Value(Value),
    Intrinsic(KnownIntrinsic),
    Asm { asm: Arc<InlineAsm>, may_unwind: bool },
}

impl InputCallee {
    #[inline]
    pub fn is_strict(&self) -> bool {
        matches!(self, InputCallee::Intrinsic(KnownIntrinsic::Strict(_)))
    }

    /// Its first argument is a node of metadata, for [`BodyImporter::add_register_name`].
    #[inline]
    pub fn names_register(&self) -> bool {
        matches!(self, InputCallee::Intrinsic(KnownIntrinsic::Register))
    }

    #[inline]
    pub fn takes_values(&self) -> bool {
        !matches!(self, InputCallee::Intrinsic(KnownIntrinsic::Ignored | KnownIntrinsic::Variable(_)))
            && !self.starts_scopes()
    }

    /// Its argument is metadata, which a reader gives to [`BodyImporter::start_scopes`].
    #[inline]
    pub fn starts_scopes(&self) -> bool {
        matches!(self, InputCallee::Intrinsic(KnownIntrinsic::Op(Op::ScopeStart)))
    }

    /// On an assumption, operand bundles only say more of what may be assumed.
    pub fn ignores_bundles(&self) -> bool {
        matches!(self, InputCallee::Intrinsic(KnownIntrinsic::Op(Op::Assume)))
    }
}

/// All of a call but its callee and its arguments.
#[derive(Default)]
pub struct Call {
    pub conv: CallConv,
    pub attrs: FnAttrs,
    pub alloc_size: Option<AllocSize>,
    pub flags: Flags,
    /// The function type or, for a call that is not variadic, just the result's.
    pub ty: LlvmType,
    pub result_attrs: ValueAttrs,
    /// As an attribute states it.
    pub result_layout: Option<Arc<str>>,
    /// For an `invoke`, where it returns to and where it unwinds to.
    pub successors: Option<[Block; 2]>,
    /// For a `callbr`, how many labels it may jump to.
    pub label_count: usize,
}

impl Call {
    #[inline]
    pub fn add_attrs(&mut self, attrs: &FunctionAttrs, loc: Loc) -> Result<()> {
        self.attrs |= attrs.accept_for_caller(loc)?;
        self.alloc_size = self.alloc_size.or(attrs.options.alloc_size);
        if let Some(layout) = &attrs.result_layout {
            self.result_layout = Some(layout.clone());
        }
        Ok(())
    }
}

impl BodyImporter<'_> {
    #[inline]
    pub fn start_call(&mut self) {
        let BodyBuffers { call_operands, arg_attrs, args, .. } = &mut *self.buffers;
        call_operands.clear();
        // The callee's place, which `finish_call` fills.
        call_operands.push(Value::from_u32(0));
        arg_attrs.clear();
        args.clear();
        self.buffers.bundles.clear();
        self.buffers.state_values.clear();
    }

    pub fn add_predicate(&mut self, number: u8) {
        let number = self.f.constant(Type::I8, number.into());
        self.add_plain_argument(number);
    }

    /// An argument without attributes.
    #[inline(always)]
    pub fn add_plain_argument(&mut self, value: Value) {
        self.add_scalar_argument(value, ParamAttrs::default());
    }

    #[inline(always)]
    fn add_scalar_argument(&mut self, value: Value, attrs: ParamAttrs) {
        let BodyBuffers { call_operands, arg_attrs, args, .. } = &mut *self.buffers;
        args.push(CallArgument { ty: LlvmType::Value(self.f.ty(value)), first_leaf: arg_attrs.len() as u32 });
        arg_attrs.push(attrs);
        call_operands.push(value);
    }

    #[inline(always)]
    pub fn add_argument(&mut self, value: InputValue, attrs: &ValueAttrs) -> Result<()> {
        let InputValue::Value(value) = value else { return self.add_leaves(value, attrs) };
        self.add_scalar_argument(value, attrs.resolve(self.f.ty(value), self.types(), self.loc)?);
        Ok(())
    }

    fn add_leaves(&mut self, value: InputValue, attrs: &ValueAttrs) -> Result<()> {
        let ty = self.type_of(value);
        let BodyBuffers { types, arg_attrs, args, .. } = &mut *self.buffers;
        args.push(CallArgument { ty, first_leaf: arg_attrs.len() as u32 });
        attrs.for_each_leaf(ty, types, self.loc, |_, attrs| arg_attrs.push(attrs))?;
        for index in 0..self.leaves(&value).len() {
            self.buffers.call_operands.push(self.leaves(&value)[index]);
        }
        Ok(())
    }

    pub fn finish_call(&mut self, callee: InputCallee, call: &Call) -> Result<InputValue> {
        // Half of all calls in unoptimized C.
        if let InputCallee::Intrinsic(KnownIntrinsic::Op(op @ (Op::LifetimeStart | Op::LifetimeEnd))) = callee
            && let ([_, object], None) = (&self.buffers.call_operands[..], call.successors)
            && self.result_of(call.ty) == LlvmType::VOID
        {
            self.lifetime(op, None, *object);
            return Ok(InputValue::Void);
        }
        if let InputCallee::Intrinsic(KnownIntrinsic::Coroutine(kind)) = callee {
            return self.coroutine_call(kind, call);
        }
        let (result, fixed_args) = match call.ty {
            // The arguments of these were not all read.
            _ if !callee.takes_values() || callee.is_strict() || callee.names_register() => {
                (self.result_of(call.ty), None)
            }
            LlvmType::Function(id) => self.check_arguments(id)?,
            result => (result, None),
        };
        let mut results = SmallVec::<[Type; 4]>::new();
        self.types().for_each_leaf(result, self.loc, |leaf, _| results.push(leaf))?;
        let leaf_count = results.len();
        results.resize(leaf_count + call.label_count, Type::I1);
        if results.len() > Function::MAX_RESULTS {
            return Err(self.unsupported(format!("a call that returns more than {} scalars", Function::MAX_RESULTS)));
        }
        let mut site = CallSite {
            conv: call.conv,
            attrs: call.attrs,
            alloc_size: call.alloc_size.and_then(|size| self.alloc_size_in_leaves(size)),
            fixed_args,
            ..CallSite::default()
        };
        if let LlvmType::Value(ty) = result {
            site.result_attrs = call.result_attrs.resolve(ty, self.types(), self.loc)?;
        }
        let (op, callee) = match callee {
            InputCallee::Value(callee) => {
                let stated = call.result_layout.as_deref();
                site.result_layout = self.types().result_layout(result, &results, stated, self.loc)?;
                (if call.successors.is_some() { Op::Invoke } else { Op::Call }, callee)
            }
            InputCallee::Asm { may_unwind: true, .. } => return Err(self.unsupported("inline assembly that unwinds")),
            _ if !self.buffers.bundles.is_empty() => {
                return Err(self.unsupported("a state on an intrinsic or assembly"));
            }
            _ if call.successors.is_some() => return Err(self.unsupported("`invoke` of an intrinsic or of assembly")),
            InputCallee::Intrinsic(KnownIntrinsic::Target(symbol)) => (Op::Intrinsic, self.f.symbol(symbol, 0)),
            InputCallee::Intrinsic(intrinsic) => return self.intrinsic(intrinsic, call.flags, result, &results),
            InputCallee::Asm { mut asm, .. } => {
                if call.label_count > 0 {
                    asm = Arc::new(self.with_labels(&asm, call.label_count)?);
                }
                site.attrs |= FnAttrs::NO_UNWIND;
                if asm.has_side_effects {
                    site.attrs -= FnAttrs::NO_READ | FnAttrs::NO_WRITE | FnAttrs::ARG_MEMORY_ONLY;
                }
                site.asm = Some(asm);
                (Op::Asm, self.f.poison(Type::PTR))
            }
        };
        self.buffers.call_operands[0] = callee;
        let mut has_role = false;
        if let Some((symbol, 0)) = self.f.as_symbol(callee)
            && let Some(declaration) = self.module.symbols[symbol].as_function()
        {
            self.inherit(declaration, &mut site, &results);
            has_role = declaration.operation.is_some();
        }
        let data = self.f.call_data(op, site, &self.buffers.arg_attrs).with_flags(call.flags & op.info().flags);
        let node = self.f.create_with_results(data, &self.buffers.call_operands, &results, self.loc);
        self.build().place(node);
        if has_role || !self.buffers.bundles.is_empty() {
            self.f.set_state(node, &self.buffers.bundles, &self.buffers.state_values);
        }
        if let Some(successors) = call.successors {
            for successor in successors {
                self.f.add_edge(self.block, successor);
            }
            self.buffers.invokes.push(self.block);
            self.is_open = false;
        }
        self.subject = Some(node);
        Ok(self.adjacent_leaves(result, node, leaf_count))
    }

    #[inline]
    pub(super) fn result_of(&self, call_type: LlvmType) -> LlvmType {
        if let LlvmType::Function(id) = call_type { self.types().function(id).result } else { call_type }
    }

    fn alloc_size_in_leaves(&self, size: AllocSize) -> Option<AllocSize> {
        let args: SmallVec<[LlvmType; 8]> = self.buffers.args.iter().map(|arg| arg.ty).collect();
        self.types().alloc_size_in_leaves(size, &args)
    }

    /// Returns the result's type and, for a variadic call, how many leaves are named.
    fn check_arguments(&self, function_type: u32) -> Result<(LlvmType, Option<u32>)> {
        let FunctionType { result, params, is_variadic } = self.types().function(function_type);
        let args = &self.buffers.args;
        if args.len() < params.len() || args.len() > params.len() && !is_variadic {
            return Err(self.error(format!("the call's type asks for {} arguments, not {}", params.len(), args.len())));
        }
        if let Some((found, &expected)) = args.iter().zip(params).find(|&(arg, &param)| arg.ty != param) {
            return Err(self.types().mismatch("an argument", found.ty, expected, self.loc));
        }
        let named = args
            .get(params.len())
            .map_or(self.buffers.arg_attrs.len() as u32, |first_unnamed| first_unnamed.first_leaf);
        Ok((result, is_variadic.then_some(named)))
    }

    /// Copies what the callee's declaration promises to the call, so that passes need look only there.
    fn inherit(&mut self, callee: &FunctionDecl, site: &mut CallSite, results: &[Type]) {
        site.attrs |= callee.attrs & FnAttrs::INHERITED;
        let BodyBuffers { call_operands, arg_attrs, .. } = &mut *self.buffers;
        let signature = &callee.signature;
        let args = &call_operands[1..];
        if signature.results == results {
            merge(&mut site.result_attrs, signature.result_attrs);
        }
        let named = site.fixed_args.map_or(args.len(), |count| count as usize);
        let agrees = signature.params.iter().zip(args).all(|(param, &arg)| param.ty == self.f.ty(arg));
        if named == signature.params.len() && agrees {
            for (attrs, param) in arg_attrs.iter_mut().zip(&signature.params) {
                merge(attrs, param.attrs);
            }
        }
    }
}

#[inline]
fn merge(own: &mut ParamAttrs, declared: ParamAttrs) {
    const SIZED: ParamFlags = ParamFlags::BY_VALUE.union(ParamFlags::STRUCT_RETURN);
    if !own.flags.intersects(ParamFlags::ABI) && declared.flags.intersects(SIZED) {
        own.align = declared.align;
        own.bytes = declared.bytes;
    } else if !(own.flags | declared.flags).intersects(SIZED) {
        own.align = own.align.max(declared.align);
        own.bytes = own.bytes.max(declared.bytes);
    }
    own.flags |= if own.flags.intersects(ParamFlags::ABI) { declared.flags - ParamFlags::ABI } else { declared.flags };
}
