//! Completes symbols, once types have layouts and globals have symbols.

use std::borrow::Cow;

use super::addresses::{ConstantEvaluator, RelocatableValue};
use super::data::DataWriter;
use super::{
    Const, ConstId, FunctionAttrs, FunctionType, GlobalDefinition, GlobalKind, LlvmType, Result, ValueAttrs, shown,
};
use crate::limits::MAX_OBJECT_SIZE;
use graver_ir::{
    Align, CallConv, Cpu, CpuId, Diagnostic, FnAttrs, Function, FunctionDecl, Linkage, Loc, Module, Param, ParamAttrs,
    Signature, Structor, SymbolId, SymbolKind, Variable, Visibility,
};
use rustc_hash::FxHashMap;

pub(super) struct SymbolCompleter<'a> {
    module: &'a mut Module,
    constants: ConstantEvaluator<'a>,
    data: DataWriter<'a>,
    value_attrs: &'a [ValueAttrs],
    /// What the module's flags give each defined function.
    default_attrs: FnAttrs,
    cpus: FxHashMap<(&'a str, Cow<'a, str>), CpuId>,
}

impl<'a> SymbolCompleter<'a> {
    pub fn new(
        module: &'a mut Module,
        constants: ConstantEvaluator<'a>,
        value_attrs: &'a [ValueAttrs],
        default_attrs: FnAttrs,
    ) -> SymbolCompleter<'a> {
        SymbolCompleter {
            module,
            constants,
            data: DataWriter::new(constants),
            value_attrs,
            default_attrs,
            cpus: FxHashMap::default(),
        }
    }

    pub fn fill(&mut self, id: SymbolId, definition: &'a GlobalDefinition) -> Result<()> {
        let loc = self.module.symbols[id].loc;
        let kind = match definition.entity {
            GlobalKind::Function { ty, conv, value_attrs, personality, prefix, is_defined } => {
                let signature = self.signature(ty, conv, value_attrs.of(self.value_attrs), &definition.attrs, loc);
                let function =
                    signature.and_then(|it| self.function(id, it, &definition.attrs, personality, is_defined, loc));
                let mut function = function.map_err(|error| error.in_function(&self.module.symbols[id].name))?;
                if let Some(size) = function.options.alloc_size {
                    let types = self.constants.types;
                    function.options.alloc_size = types.alloc_size_in_leaves(size, types.function(ty).params);
                }
                if let Some(prefix) = prefix.filter(|_| is_defined) {
                    function.prefix = Some(Box::new(self.prefix(prefix, loc)?));
                }
                SymbolKind::Function(function)
            }
            GlobalKind::Variable { ty, init, is_constant, is_externally_initialized, tls } => {
                definition.attrs.accept(FnAttrs::empty(), loc)?;
                let (size, init) = match init {
                    None => (self.constants.types.known_layout(ty).map_or(0, |layout| layout.size), None),
                    Some(init) => (self.place_variable(id, ty)?, Some(self.data.flatten(init, ty, loc)?)),
                };
                SymbolKind::Variable(Variable { size, init, is_constant, is_externally_initialized, tls })
            }
            GlobalKind::Alias(aliasee) => match self.constants.address(aliasee) {
                Some(RelocatableValue { target: Some(target), base: None, addend }) => {
                    SymbolKind::Alias { target, offset: addend }
                }
                _ => return Err(Diagnostic::unsupported(loc, "an alias of anything but a symbol plus an offset")),
            },
            GlobalKind::Ifunc(resolver) => SymbolKind::Ifunc { resolver: self.symbol(resolver, "a resolver", loc)? },
        };
        let symbol = &mut self.module.symbols[id];
        symbol.kind = kind;
        symbol.is_dso_local |= symbol.linkage.is_local()
            || symbol.visibility != Visibility::Default && symbol.linkage != Linkage::ExternWeak;
        // This section holds what only annotations refer to; no object file has it.
        symbol.section.take_if(|section| matches!(&**section, b"llvm.metadata" | b""));
        let is_for_declarations = symbol.linkage == Linkage::ExternWeak;
        if definition.entity.is_declaration() != is_for_declarations && symbol.linkage != Linkage::External {
            let what = if is_for_declarations { "a definition" } else { "a declaration" };
            return Err(Diagnostic::new(loc, format!("{what} can't have this linkage")));
        }
        Ok(())
    }

    /// Lets a complete symbol stand for `twin` too: a declaration with another spelling of its name.
    ///
    /// The restrictions of either bind the uses of both. A declaration's promises go, since each was made only for the
    /// uses of one spelling.
    pub fn add_twin(&mut self, id: SymbolId, twin: &GlobalDefinition) -> Result<()> {
        const RESTRICTIONS: FnAttrs =
            FnAttrs::RETURNS_TWICE.union(FnAttrs::NO_BUILTIN).union(FnAttrs::NO_DUPLICATE).union(FnAttrs::NO_MERGE);
        let restrictions = twin.attrs.accept_for_caller(twin.symbol.loc)? & RESTRICTIONS;
        let symbol = &mut self.module.symbols[id];
        symbol.is_unnamed_addr &= twin.symbol.is_unnamed_addr;
        let is_declaration = match &mut symbol.kind {
            SymbolKind::Function(function) if function.is_defined => {
                function.attrs |= restrictions;
                false
            }
            SymbolKind::Function(function) => {
                function.attrs = (function.attrs & RESTRICTIONS) | restrictions;
                function.options.alloc_size = None;
                function.signature.result_attrs = ParamAttrs::default();
                for param in &mut function.signature.params {
                    param.attrs = ParamAttrs::default();
                }
                true
            }
            SymbolKind::Variable(variable) if variable.init.is_none() => {
                variable.is_constant = false;
                true
            }
            _ => false,
        };
        if is_declaration && twin.symbol.linkage == Linkage::ExternWeak {
            symbol.linkage = Linkage::ExternWeak;
        }
        Ok(())
    }

    fn symbol(&self, id: ConstId, role: &str, loc: Loc) -> Result<SymbolId> {
        self.constants.symbol(id).ok_or_else(|| Diagnostic::unsupported(loc, format!("{role} that is not a symbol")))
    }

    fn prefix(&mut self, constant: ConstId, loc: Loc) -> Result<Variable> {
        let (ty, _) = self.constants.pool.get(constant);
        let size = self.constants.types.layout(ty, loc)?.size;
        let init = Some(self.data.flatten(constant, ty, loc)?);
        Ok(Variable { size, init, is_constant: true, ..Variable::default() })
    }

    /// Settles a defined variable's alignment, and returns its size.
    fn place_variable(&mut self, id: SymbolId, ty: LlvmType) -> Result<u64> {
        let symbol = &mut self.module.symbols[id];
        let layout = self.constants.types.layout(ty, symbol.loc)?;
        if layout.size > MAX_OBJECT_SIZE {
            return Err(Diagnostic::unsupported(symbol.loc, format!("a variable of {} bytes", layout.size)));
        }
        // As the x86-64 ABI has it for arrays, and LLVM for all large variables.
        let preferred = if layout.size > 16 && symbol.section.is_none() { Align::new(16) } else { Align::BYTE };
        symbol.align.get_or_insert(layout.align.max(preferred));
        Ok(layout.size)
    }

    fn signature(
        &self,
        ty: u32,
        conv: CallConv,
        attrs: &[ValueAttrs],
        written: &FunctionAttrs,
        loc: Loc,
    ) -> Result<Signature> {
        let types = self.constants.types;
        let FunctionType { result, params, is_variadic } = types.function(ty);
        let mut signature = Signature { conv, is_variadic, ..Signature::default() };
        signature.params.reserve_exact(params.len());
        for (&param, attrs) in params.iter().zip(&attrs[1..]) {
            attrs.for_each_leaf(param, types, loc, |ty, attrs| signature.params.push(Param { ty, attrs }))?;
        }
        types.for_each_leaf(result, loc, |ty, _| signature.results.push(ty))?;
        if signature.results.len() > Function::MAX_RESULTS {
            return Err(Diagnostic::unsupported(loc, format!("returning more than {} scalars", Function::MAX_RESULTS)));
        }
        if let LlvmType::Value(ty) = result {
            signature.result_attrs = attrs[0].resolve(ty, types, loc)?;
        }
        let stated = written.result_layout.as_deref();
        signature.result_layout = types.result_layout(result, &signature.results, stated, loc)?;
        Ok(signature)
    }

    fn function(
        &mut self,
        id: SymbolId,
        signature: Signature,
        written: &'a FunctionAttrs,
        personality: Option<ConstId>,
        is_defined: bool,
        loc: Loc,
    ) -> Result<FunctionDecl> {
        let attrs: FnAttrs =
            if is_defined { written.accept(self.default_attrs, loc)? } else { written.accept_for_caller(loc)? };
        let name = written.cpu.as_deref().unwrap_or("");
        let mut features = Cow::from(written.features.as_deref().unwrap_or(""));
        if written.is_integer_only {
            features += if features.is_empty() { "+soft-float" } else { ",+soft-float" };
        }
        let cpu = if name.is_empty() && features.is_empty() {
            None
        } else {
            let add = || self.module.cpus.push(Cpu { name: name.into(), features: features.to_string() });
            Some(*self.cpus.entry((name, features.clone())).or_insert_with(add))
        };
        let personality = personality.map(|id| self.symbol(id, "a personality", loc)).transpose()?;
        let operation = written.operation(&self.module.symbols[id].name, is_defined, loc)?;
        Ok(FunctionDecl {
            code_references: Box::default(),
            signature,
            attrs,
            options: written.options.clone(),
            cpu,
            personality,
            prefix: None,
            is_defined,
            operation,
        })
    }

    /// Takes in one of the variables through which a module speaks to the compiler.
    pub fn take_list(&mut self, definition: &GlobalDefinition) -> Result<()> {
        let name = &*definition.symbol.name;
        let loc = definition.symbol.loc;
        let GlobalKind::Variable { init: Some(init), .. } = definition.entity else { return Ok(()) };
        let pool = self.constants.pool;
        let entries = match pool.elements(init) {
            Some(entries) => entries,
            None if matches!(pool.get(init), (_, Const::Zero | Const::Undef | Const::Poison)) => &[],
            None => return Err(Diagnostic::unsupported(loc, format!("`{}` with this initializer", shown(name)))),
        };
        match name {
            b"llvm.used" | b"llvm.compiler.used" => {
                for &entry in entries {
                    let id = self.symbol(entry, "an entry", loc)?;
                    self.module.symbols[id].is_retained = true;
                    self.module.symbols[id].is_retained_by_linker |= name == b"llvm.used";
                }
            }
            b"llvm.global_ctors" | b"llvm.global_dtors" => {
                for &entry in entries.iter().filter(|&&entry| !matches!(pool.get(entry), (_, Const::Zero))) {
                    let Some(&[priority, function, ref key @ ..]) = pool.elements(entry) else {
                        return Err(Diagnostic::new(loc, "each entry must have a priority and a function"));
                    };
                    // LLVM ends the list at a null function.
                    if self.constants.address(function).and_then(RelocatableValue::as_number) == Some(0) {
                        break;
                    }
                    let priority = self.constants.address(priority).and_then(RelocatableValue::as_number);
                    let structor = Structor {
                        priority: priority.ok_or_else(|| Diagnostic::new(loc, "a priority must be a number"))? as u32,
                        function: self.symbol(function, "a constructor or destructor", loc)?,
                        key: key.first().and_then(|&key| self.constants.symbol(key)),
                    };
                    let Module { constructors, destructors, .. } = &mut *self.module;
                    let list = if name == b"llvm.global_ctors" { constructors } else { destructors };
                    list.push(structor);
                }
            }
            b"llvm.global.annotations" => {}
            _ => return Err(Diagnostic::unsupported(loc, format!("the variable `{}`", shown(name)))),
        }
        Ok(())
    }
}
