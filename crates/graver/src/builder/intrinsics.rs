//! LLVM's intrinsics, by name.
//!
//! One of a target is a call. Any other means whatever the reader makes of it, so the builder has the reader read a
//! function with just that call, and copies its body.

use graver_ir::{self as ir, FnAttrs, Op, SymbolKind};

use super::{Builder, Value};
use crate::{Signature, Type};

/// # Intrinsics
impl Builder<'_> {
    /// Any intrinsic that graver reads, by LLVM's name for it, such as `llvm.x86.sse42.crc32.64.64` or `llvm.smul.fix`.
    /// Suffixes for types are needed only for a target's. Those that take metadata, tokens or labels can't be built, and
    /// all but a target's need the cargo feature `llvm`.
    #[track_caller]
    pub fn intrinsic(&mut self, name: &str, signature: &Signature, args: &[Value]) -> Vec<Value> {
        let Some(checked) = self.accept(signature.plain()) else { return self.stand_ins() };
        if !name.starts_with("llvm.x86.") && !name.starts_with("llvm.aarch64.") {
            let expanded = self.expand_intrinsic(name, checked, args);
            return self.accept(expanded).unwrap_or_else(|| self.stand_ins());
        }
        self.declare_intrinsic(name, checked);
        let callee = match self.module.symbol(name) {
            Some(symbol) => symbol.into(),
            None => (self.poison(Type::PTR), signature).into(),
        };
        self.emit_call(Op::Intrinsic, callee, args, FnAttrs::empty(), None)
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

    #[cfg(not(feature = "llvm"))]
    fn expand_intrinsic(&mut self, name: &str, _: &ir::Signature, _: &[Value]) -> Result<Vec<Value>, String> {
        Err(format!("`{name}` is not an intrinsic of a target, so it needs the cargo feature `llvm`"))
    }
}

/// The reader makes plain instructions of these, but not the same for every target.
#[cfg(feature = "llvm")]
const DEPEND_ON_TARGET: [&str; 3] = ["llvm.addressofreturnaddress", "llvm.init.trampoline", "llvm.va_copy"];

#[cfg(feature = "llvm")]
impl Builder<'_> {
    #[track_caller]
    fn expand_intrinsic(
        &mut self,
        name: &str,
        signature: &ir::Signature,
        args: &[Value],
    ) -> Result<Vec<Value>, String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '_';
        if !name.starts_with("llvm.") || !name.chars().all(is_plain) {
            return Err(format!("`{name}` is not an intrinsic"));
        }
        let mut operands = Vec::new();
        for &arg in args {
            operands.push(self.own(arg));
        }
        if !operands.iter().map(|&arg| self.f.ty(arg)).eq(signature.params.iter().map(|param| param.ty)) {
            return Err(format!("the arguments of `{name}` don't have the types of its signature"));
        }
        if self.is_terminated() {
            return Err(format!("`{name}` follows the end of its block"));
        }
        // The reader takes an unknown triple without complaint.
        self.module.platform()?;
        let text = self.wrapper_text(name, &operands, &signature.results);
        let unit = graver_driver::Session::read(text.as_bytes());
        let unit = unit.map_err(|failure| format!("`{name}`: {}", failure.diagnostic.message()))?;
        let (_, body) = ir::defined(&unit.bodies).next().expect("the text defines a function");
        if body.symbols().any(|(address, _)| body.has_uses(address)) {
            return Err(format!("`{name}` can only be read from LLVM IR"));
        }
        let has_calls = body.values().any(|node| matches!(body.op(node), Op::Asm | Op::Call | Op::Intrinsic));
        if has_calls || DEPEND_ON_TARGET.iter().any(|prefix| name.starts_with(prefix)) {
            self.module.bind_to_target()?;
        }
        self.module.unit.module.options.needs_executable_stack |= unit.module.options.needs_executable_stack;
        Ok(self.copy_in(body, &operands))
    }

    /// A function that returns what the intrinsic gives for its parameters. Constants are spelled out, as some must be.
    fn wrapper_text(&self, name: &str, args: &[ir::Value], results: &[ir::Type]) -> String {
        let mut params = Vec::new();
        let mut operands = Vec::new();
        for (index, &arg) in args.iter().enumerate() {
            let ty = self.f.ty(arg);
            params.push(format!("{ty} %p{index}"));
            operands.push(match (self.f.const_signed(arg), self.f.const_bits(arg)) {
                (Some(number), _) if ty.is_scalar_int() => format!("{ty} {number}"),
                (_, Some(bits)) if ty == ir::Type::F64 => format!("{ty} {bits:#018x}"),
                _ => format!("{ty} %p{index}"),
            });
        }
        let leaves = results.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let (ty, definition, returned) = match results {
            [] => ("void".into(), "", ""),
            [_] => (leaves, "%r = ", "%r"),
            _ => (format!("{{ {leaves} }}"), "%r = ", "%r"),
        };
        let (params, operands) = (params.join(", "), operands.join(", "));
        // An architecture alone means the host's system.
        let triple = self.module.unit.module.triple.as_deref().unwrap_or(std::env::consts::ARCH);
        format!(
            "target triple = \"{triple}\"\ndefine {ty} @f({params}) {{\n\
             {definition}call {ty} @{name}({operands})\nret {ty} {returned}\n}}\n"
        )
    }

    /// Continues the current block with a body that has one return, and gives what that returns.
    #[track_caller]
    fn copy_in(&mut self, body: &ir::Function, args: &[ir::Value]) -> Vec<Value> {
        let loc = self.here();
        let mut order = ir::analysis::BlockOrder::default();
        order.compute(body);
        let first_value = self.f.value_count();
        ir::Copier::default().copy_body(body, order.blocks(), &mut self.f, self.current, args);
        self.block_locs.resize(self.f.block_count(), loc);
        self.f.attrs |= body.attrs;
        let mut results = Vec::new();
        for node in self.f.values().skip(first_value) {
            if self.f.is_constant(node) {
                continue;
            }
            self.f.set_loc(node, loc);
            match self.f.op(node) {
                Op::Alloca => {
                    self.f.unlink(node);
                    self.f.prepend(ir::Function::ENTRY, node);
                }
                Op::Return => {
                    results.extend(self.f.operands(node).iter().map(|&result| self.wrap(result)));
                    self.current = self.f.block(node);
                    self.f.remove(node);
                }
                _ => {}
            }
        }
        results
    }
}
