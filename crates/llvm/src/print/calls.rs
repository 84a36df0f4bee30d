//! Calls, and the operations that LLVM spells as calls of intrinsics.

use std::fmt::{Display, from_fn};

use graver_ir::{
    Flags, FnAttrs, Function, InlineAsm, Kind, MemOperand, Op, ParamAttrs, ParamFlags, Props, Type, Value,
};

use super::attributes::{alloc_size, convention, function_attrs, result_layout, result_type, value_attrs};
use super::{FunctionPrinter, emit, list, quoted, when};

impl FunctionPrinter<'_, '_> {
    pub(super) fn write_call(&self, out: &mut String, node: Value) {
        let f = self.f;
        let op = f.op(node);
        let site = f.call_site(node);
        let args = f.call_args(node);
        let mut results = self.result_types(node);
        let labels = self.label_count(node);
        results.truncate(results.len() - labels);
        let markers = [(FnAttrs::MUST_TAIL, "musttail "), (FnAttrs::TAIL, "tail "), (FnAttrs::NO_TAIL, "notail ")];
        match op {
            Op::Invoke => out.push_str("invoke"),
            _ if labels > 0 => out.push_str("callbr"),
            _ => {
                let marker = markers.iter().find(|&&(attr, _)| site.attrs.contains(attr)).map_or("", |&(_, word)| word);
                emit!(*out, "{marker}call{}", self.flags(node));
            }
        }
        emit!(*out, "{}", convention(site.conv));
        if let [ty] = results[..] {
            emit!(*out, "{}", value_attrs(ty, site.result_attrs, false));
        }
        emit!(*out, " {} ", result_type(&results));
        if let Some(named) = site.fixed_args {
            out.push('(');
            for &arg in args.iter().take(named as usize) {
                emit!(*out, "{}, ", f.ty(arg));
            }
            out.push_str("...) ");
        }
        match &site.asm {
            Some(asm) => write_assembly(out, asm),
            None => emit!(*out, "{}", self.value(f.operand(node, 0))),
        }
        let in_memory: Vec<bool> = site.asm.iter().flat_map(|asm| memory_operands(&asm.constraints)).collect();
        // AArch64's exclusive accesses take their size from their pointer.
        let is_exclusive = f.op(node) == Op::Intrinsic && {
            let name = self.value(f.operand(node, 0)).to_string();
            ["ldxr", "ldaxr", "stxr", "stlxr"].iter().any(|access| name.contains(&format!("aarch64.{access}")))
        };
        let args = args.iter().enumerate().map(|(index, &arg)| {
            let attrs =
                value_attrs(f.ty(arg), printable_arg_attrs(f, node, index), in_memory.get(index) == Some(&true));
            let bits = 8 * u64::from(f.arg_attrs(node, index).bytes);
            from_fn(move |out| match f.ty(arg) {
                Type::PTR if is_exclusive => write!(out, "ptr elementtype(i{bits}) {}", self.value(arg)),
                ty => write!(out, "{ty}{attrs} {}", self.value(arg)),
            })
        });
        let forwards = site.fixed_args.is_some() && site.attrs.contains(FnAttrs::MUST_TAIL);
        let ellipsis = when(forwards, if f.call_args(node).is_empty() { "..." } else { ", ..." });
        emit!(*out, "({}{ellipsis}){}{}", list(args), function_attrs(site.attrs), alloc_size(site.alloc_size));
        emit!(*out, "{}", result_layout(site.result_layout.as_deref()));
        if site.state.is_some() {
            let bundle = |(kind, range): (graver_ir::BundleKind, std::ops::Range<usize>)| {
                format!("\"{}\"({})", kind.name(), list(f.operands(node)[range].iter().map(|&value| self.typed(value))))
            };
            emit!(*out, " [ {} ]", f.bundles(node).map(bundle).collect::<Vec<_>>().join(", "));
        }
        if op == Op::Invoke {
            emit!(*out, " to {} unwind {}", self.successor(node, 0), self.successor(node, 1));
        }
    }

    pub(super) fn label_count(&self, node: Value) -> usize {
        if self.f.op(node) == Op::Asm { self.f.label_flags(node).count() } else { 0 }
    }

    /// Each way out of the `callbr` is an empty block. They meet at `vN.next`, where phis tell which was taken.
    pub(super) fn write_asm_goto(&self, out: &mut String, node: Value) {
        let f = self.f;
        let name = self.value(node).to_string();
        let stem = name.trim_start_matches('%');
        let labels = self.label_count(node);
        let mut outputs = self.result_types(node);
        outputs.truncate(outputs.len() - labels);
        match outputs.len() {
            0 => out.push_str("  "),
            1 => emit!(*out, "  {name} = "),
            _ => emit!(*out, "  {name}.all = "),
        }
        self.write_call(out, node);
        let exits = (1..=labels).map(|exit| format!("label {name}.exit{exit}"));
        emit!(*out, " to label {name}.exit0 [{}]\n", list(exits));
        for exit in 0..=labels {
            emit!(*out, "{stem}.exit{exit}:\n  br label {name}.next\n");
        }
        emit!(*out, "{stem}.next:\n");
        for (own_exit, flag) in (1..).zip(f.label_flags(node)) {
            let entries = (0..=labels).map(|exit| format!("[ {}, {name}.exit{exit} ]", exit == own_exit));
            emit!(*out, "  {} = phi i1 {}\n", self.value(flag), list(entries));
        }
        if outputs.len() > 1 {
            for (index, output) in f.results(node).take(outputs.len()).enumerate() {
                emit!(*out, "  {} = extractvalue {} {name}.all, {index}\n", self.value(output), result_type(&outputs));
            }
        }
    }

    pub(super) fn write_intrinsic(&mut self, out: &mut String, node: Value) {
        let f = self.f;
        let op = f.op(node);
        let results = self.result_types(node);
        let mut args: Vec<String> = f.operands(node).iter().map(|&operand| self.typed(operand).to_string()).collect();
        let mut state_alignment = |index: usize, align: graver_ir::Align| {
            let address = f.operand(node, index);
            args[index] = format!("{} align {} {}", f.ty(address), align.bytes(), self.value(address));
        };
        if op.info().payload == graver_ir::Payload::Memory {
            state_alignment(0, f.mem(node).align());
            if matches!(op, Op::MemCopy | Op::MemMove) {
                state_alignment(1, f.mem(node).source_align());
            }
        }
        match op {
            Op::MemCopy | Op::MemMove | Op::MemSet => args.push(format!("i1 {}", f.mem(node).is_volatile())),
            Op::Abs | Op::Ctlz | Op::Cttz => args.push(format!("i1 {}", f.flags(node).contains(Flags::EDGE_POISON))),
            Op::MaskedStore | Op::Scatter => args.swap(0, 1),
            Op::ScopeStart => args.push(format!("metadata !{}", self.context.scope_list(1 << f.number(node)))),
            _ => {}
        }
        let mut name = format!("llvm.{}", op.name());
        if op.has(Props::GRAVER) {
            let types = f.operands(node).iter().map(|&operand| f.ty(operand));
            let subject = match f.operands(node) {
                &[first, ..] if op != Op::IntToRef => f.ty(first),
                _ => f.ty(node),
            };
            name = match (op, subject) {
                (Op::Thread | Op::LoopHints, _) | (Op::Publish, Type::REFERENCE) => format!("graver.{}", op.name()),
                (Op::LoadPair | Op::StorePair | Op::TruncSat | Op::TruncSatUnsigned, _) => {
                    let all = types.clone().chain(results.iter().copied());
                    all.fold(format!("graver.{}", op.name()), |name, ty| format!("{name}.{}", mangled(ty)))
                }
                _ => format!("graver.{}.{}", op.name(), mangled(subject)),
            };
            self.context.declarations.insert(match op {
                Op::UMulHigh | Op::SMulHigh => high_product_definition(&name, op, subject),
                Op::LoopHints => {
                    format!("define private void @{name}(i1 %first, i64 %hints) alwaysinline {{\n  ret void\n}}")
                }
                _ => format!("declare {} @{name}({})", result_type(&results), list(types)),
            });
        }
        emit!(*out, "call{} {} @{name}({})", self.flags(node), result_type(&results), list(&args));
        if op == Op::LoadPair {
            self.context.write_attachments(out, MemOperand::default().with_bytewise(f.mem(node).is_bytewise()));
        }
    }
}

/// LLVM rejects `writable` on an argument that the call is known not to write to.
fn printable_arg_attrs(f: &Function, call: Value, index: usize) -> ParamAttrs {
    let mut attrs = f.arg_attrs(call, index);
    if attrs.flags.contains(ParamFlags::READ_ONLY) || f.call_site(call).attrs.contains(FnAttrs::NO_WRITE) {
        attrs.flags -= ParamFlags::WRITABLE;
    }
    attrs
}

/// The optimizer makes these of ordinary divisions, and its output must still mean something to LLVM.
fn high_product_definition(name: &str, op: Op, ty: Type) -> String {
    let extension = if op == Op::SMulHigh { "sext" } else { "zext" };
    let bits = ty.bits();
    let (wide, shift) = if ty.is_vector() {
        (format!("<{} x i{}>", ty.lanes(), 2 * bits), format!("splat (i{} {bits})", 2 * bits))
    } else {
        (format!("i{}", 2 * bits), bits.to_string())
    };
    format!(
        "define private {ty} @{name}({ty} %a, {ty} %b) alwaysinline {{
  %x = {extension} {ty} %a to {wide}
  %y = {extension} {ty} %b to {wide}
  %product = mul {wide} %x, %y
  %shifted = lshr {wide} %product, {shift}
  %high = trunc {wide} %shifted to {ty}
  ret {ty} %high
}}"
    )
}

fn write_assembly(out: &mut String, asm: &InlineAsm) {
    emit!(*out, "asm{}{}", when(asm.has_side_effects, " sideeffect"), when(asm.aligns_stack, " alignstack"));
    let dialect = when(asm.is_intel_syntax, " inteldialect");
    emit!(*out, "{dialect} {}, {}", quoted(&asm.template), quoted(asm.constraints.as_bytes()));
}

/// For each argument of inline assembly, whether it is the address of the operand.
fn memory_operands(constraints: &str) -> impl Iterator<Item = bool> {
    constraints.split(',').filter_map(|constraint| match constraint.as_bytes() {
        [b'*', ..] | [b'=', b'*', ..] => Some(true),
        [b'=' | b'~' | b'!', ..] => None,
        _ => Some(false),
    })
}

/// A type as a suffix of a name.
fn mangled(ty: Type) -> impl Display {
    from_fn(move |out| {
        if ty.is_vector() {
            write!(out, "v{}", ty.lanes())?;
        }
        match ty.kind() {
            Kind::Ptr => write!(out, "p{}", ty.address_space()),
            Kind::BFloat => out.write_str("bf16"),
            Kind::Int | Kind::Void => write!(out, "i{}", ty.bits()),
            _ => write!(out, "f{}", ty.bits()),
        }
    })
}
