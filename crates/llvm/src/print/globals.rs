//! A module's symbols, and the headers of its functions.

use std::collections::BTreeSet;
use std::fmt::{Display, from_fn};

use graver_ir::{
    Bodies, Comdat, DataReloc, DllStorage, FnAttrs, Linkage, Op, Signature, Structor, Symbol, SymbolId, SymbolKind,
    TlsModel, Type, Variable, Visibility,
};

use super::attributes::{
    convention, function_attrs, function_options, operation_attrs, result_layout, result_type, value_attrs,
};
use super::{FunctionPrinter, ModulePrinter, emit, identifier, list, quoted, when};
use crate::import::COLLECTORS;

/// Zeros past this many are printed as `zeroinitializer`.
const LONGEST_PADDING: u64 = 16;

impl ModulePrinter<'_> {
    pub(super) fn write_module(&mut self, out: &mut String, bodies: &Bodies) {
        let module = self.module;
        let live = || module.symbols.iter().filter(|(_, symbol)| !symbol.is_dead);
        self.survey(bodies);
        self.write_preamble(out);
        for comdat in live().filter_map(|(_, symbol)| symbol.comdat).collect::<BTreeSet<_>>() {
            let kind = match module.comdats[comdat] {
                Comdat { deduplicates: false, .. } => "nodeduplicate",
                Comdat { prefers_largest: true, .. } => "largest",
                Comdat { .. } => "any",
            };
            emit!(*out, "${} = comdat {kind}\n", identifier(&module.comdats[comdat].name));
        }
        for (id, _) in live() {
            self.write_data_symbol(out, id);
        }
        self.write_structors(out, "llvm.global_ctors", &module.constructors);
        self.write_structors(out, "llvm.global_dtors", &module.destructors);
        for (name, is_for_linker) in [("llvm.used", true), ("llvm.compiler.used", false)] {
            let retained = live().filter(|(_, it)| it.is_retained && it.is_retained_by_linker == is_for_linker);
            let retained: Vec<_> = retained.map(|(id, _)| format!("ptr {}", self.symbol(id))).collect();
            write_special_list(out, name, "ptr", &retained, ", section \"llvm.metadata\"");
        }
        for (id, declaration) in live().filter_map(|(id, symbol)| Some((id, symbol.as_function()?))) {
            out.push_str(when(!out.is_empty(), "\n"));
            match &bodies[id] {
                Some(body) => FunctionPrinter::write(self, out, id, body),
                None => self.write_header(out, id, &declaration.signature, declaration.attrs, None),
            }
        }
        for declaration in &self.declarations {
            emit!(*out, "\n{declaration}\n");
        }
        if let Some(mut printer) = self.debug_printer() {
            printer.finish();
        }
        let mut metadata = String::new();
        self.write_metadata(&mut metadata);
        emit!(*out, "{}{metadata}", when(!metadata.is_empty(), "\n"));
    }

    /// Finds the labels that no block carries, and the runtime functions that the module doesn't declare.
    fn survey(&mut self, bodies: &Bodies) {
        let symbols = &self.module.symbols;
        self.lost_labels.extend(symbols.keys());
        let mut runtime = BTreeSet::new();
        for f in symbols.iter().filter(|(_, symbol)| !symbol.is_dead).filter_map(|(id, _)| bodies[id].as_deref()) {
            for block in f.blocks() {
                if let Some(label) = f.label(block) {
                    self.lost_labels.remove(label);
                }
                let operands = f.nodes(block).flat_map(|node| f.operands(node));
                let functions = operands.filter(|&&it| f.op(it) == Op::Runtime).filter_map(|&it| f.as_runtime(it));
                runtime.extend(functions.map(|function| function.name().as_bytes()));
            }
        }
        for symbol in symbols.values().filter(|symbol| !symbol.is_dead) {
            runtime.remove(&*symbol.name);
        }
        self.declarations.extend(runtime.into_iter().map(|name| format!("declare void @{}()", identifier(name))));
    }

    fn write_preamble(&self, out: &mut String) {
        let module = self.module;
        if !module.source_name.is_empty() {
            emit!(*out, "source_filename = {}\n", quoted(&module.source_name));
        }
        for (key, value) in [("datalayout", &module.data_layout), ("triple", &module.triple)] {
            if let Some(value) = value {
                emit!(*out, "target {key} = {}\n", quoted(value.as_bytes()));
            }
        }
        for line in module.assembly.split_inclusive(|&byte| byte == b'\n') {
            emit!(
                *out,
                "module asm {}\n",
                quoted(line.strip_suffix(b"\n").filter(|it| !it.is_empty()).unwrap_or(line))
            );
        }
    }

    fn write_structors(&self, out: &mut String, name: &str, structors: &[Structor]) {
        const TYPE: &str = "{ i32, ptr, ptr }";
        let entries = structors.iter().map(|&Structor { priority, function, key }| {
            let key = key.map_or("null".into(), |key| self.symbol(key).to_string());
            format!("{TYPE} {{ i32 {priority}, ptr {}, ptr {key} }}", self.symbol(function))
        });
        write_special_list(out, name, TYPE, &entries.collect::<Vec<_>>(), "");
    }

    fn write_data_symbol(&mut self, out: &mut String, id: SymbolId) {
        let symbol = &self.module.symbols[id];
        let tls = match &symbol.kind {
            SymbolKind::Function(_) | SymbolKind::Label { .. } => return,
            SymbolKind::Variable(variable) => variable.tls,
            _ => self.module.is_thread_local(id).then_some(TlsModel::GeneralDynamic),
        };
        let is_declaration = symbol.as_variable().is_some_and(|variable| variable.init.is_none());
        let external = when(is_declaration && symbol.linkage == Linkage::External, " external");
        emit!(*out, "{} ={external}{}", self.symbol(id), prefix(symbol, symbol.linkage));
        out.push_str(match tls {
            None => "",
            Some(TlsModel::GeneralDynamic) => " thread_local",
            Some(TlsModel::LocalDynamic) => " thread_local(localdynamic)",
            Some(TlsModel::InitialExec) => " thread_local(initialexec)",
            Some(TlsModel::LocalExec) => " thread_local(localexec)",
        });
        out.push_str(when(symbol.is_unnamed_addr, " unnamed_addr"));
        match symbol.kind {
            SymbolKind::Variable(ref variable) => {
                out.push_str(when(variable.is_externally_initialized, " externally_initialized"));
                out.push_str(if variable.is_constant { " constant " } else { " global " });
                self.write_contents(out, variable);
                self.write_placement(out, symbol, ",");
                if let Some(mut printer) = self.debug_printer() {
                    printer.write_global(out, id);
                }
            }
            SymbolKind::Alias { target, offset } => {
                let ty = if self.module.symbols[target].as_function().is_some() { "void ()" } else { "i8" };
                emit!(*out, " alias {ty}, {}{}", when(offset == 0, "ptr "), self.address(target, offset));
            }
            SymbolKind::Ifunc { resolver } => emit!(*out, " ifunc void (), ptr {}", self.symbol(resolver)),
            SymbolKind::Function(_) | SymbolKind::Label { .. } => {}
        }
        out.push('\n');
    }

    fn write_placement(&self, out: &mut String, symbol: &Symbol, separator: &str) {
        if let Some(section) = &symbol.section {
            emit!(*out, "{separator} section {}", quoted(section));
        }
        if let Some(comdat) = symbol.comdat {
            emit!(*out, "{separator} comdat(${})", identifier(&self.module.comdats[comdat].name));
        }
        if let Some(align) = symbol.align {
            emit!(*out, "{separator} align {}", align.bytes());
        }
    }

    /// The type and the initializer: runs of bytes, and the addresses between them.
    fn write_contents(&self, out: &mut String, variable: &Variable) {
        let Some(data) = &variable.init else { return emit!(*out, "[{} x i8]", variable.size) };
        let mut pieces = Vec::new();
        let mut offset = 0;
        for reloc in &data.relocs {
            push_bytes(&mut pieces, &data.bytes, offset, reloc.offset);
            pieces.push(self.relocated(reloc));
            offset = reloc.offset + u64::from(reloc.size);
        }
        push_bytes(&mut pieces, &data.bytes, offset, variable.size);
        match &pieces[..] {
            [] => out.push_str("[0 x i8] zeroinitializer"),
            [(ty, value)] => emit!(*out, "{ty} {value}"),
            _ => {
                let values = pieces.iter().map(|(ty, value)| from_fn(move |out| write!(out, "{ty} {value}")));
                emit!(*out, "<{{ {} }}> <{{ {} }}>", list(pieces.iter().map(|(ty, _)| ty)), list(values));
            }
        }
    }

    fn relocated(&self, reloc: &DataReloc) -> (String, String) {
        let ty = Type::int(8 * u32::from(reloc.size));
        let target = self.address(reloc.target, reloc.addend);
        let Some(base) = reloc.base else {
            return match ty {
                Type::I64 => ("ptr".into(), target.to_string()),
                _ => (ty.to_string(), format!("ptrtoint (ptr {target} to {ty})")),
            };
        };
        let base = self.symbol(base);
        let distance = format!("sub (i64 ptrtoint (ptr {target} to i64), i64 ptrtoint (ptr {base} to i64))");
        (ty.to_string(), if ty == Type::I64 { distance } else { format!("trunc (i64 {distance} to {ty})") })
    }

    /// `names` are those of the parameters, for a definition.
    pub(super) fn write_header(
        &self,
        out: &mut String,
        id: SymbolId,
        signature: &Signature,
        attrs: FnAttrs,
        names: Option<&[String]>,
    ) {
        let symbol = &self.module.symbols[id];
        let (keyword, linkage) = match names {
            Some(_) => ("define", symbol.linkage),
            None if symbol.linkage == Linkage::ExternWeak => ("declare", symbol.linkage),
            None => ("declare", Linkage::External),
        };
        emit!(*out, "{keyword}{}{}", prefix(symbol, linkage), convention(signature.conv));
        if let [ty] = signature.results[..] {
            emit!(*out, "{}", value_attrs(ty, signature.result_attrs, false));
        }
        let params = signature.params.iter().enumerate().map(|(index, param)| {
            let name = names.and_then(|names| names.get(index)).map_or(String::new(), |name| format!(" {name}"));
            format!("{}{}{name}", param.ty, value_attrs(param.ty, param.attrs, false))
        });
        let params = list(params.chain(signature.is_variadic.then(|| "...".into())));
        emit!(*out, " {} {}({params})", result_type(&signature.results), self.symbol(id));
        emit!(*out, "{}{}", when(symbol.is_unnamed_addr, " unnamed_addr"), function_attrs(attrs));
        out.push_str(when(names.is_some() && !attrs.contains(FnAttrs::NO_UNWIND_TABLE), " uwtable"));
        emit!(*out, "{}", result_layout(signature.result_layout.as_deref()));
        let declaration = symbol.as_function();
        if let Some(declaration) = declaration {
            emit!(*out, "{}", function_options(&declaration.options));
        }
        if let Some(operation) = declaration.and_then(|declaration| declaration.operation.as_deref()) {
            emit!(*out, "{}", operation_attrs(operation));
        }
        let collector = COLLECTORS.iter().find(|&&(_, attr)| attrs.contains(attr));
        let collector = collector.map_or(String::new(), |(name, _)| format!(" gc \"{name}\""));
        if let Some(cpu) = declaration.and_then(|declaration| declaration.cpu) {
            let cpu = &self.module.cpus[cpu];
            for (key, value) in [("cpu", &cpu.name), ("features", &cpu.features)] {
                if !value.is_empty() {
                    emit!(*out, " \"target-{key}\"={}", quoted(value.as_bytes()));
                }
            }
        }
        if names.is_none() {
            self.write_placement(out, &Symbol { comdat: None, ..symbol.clone() }, "");
            return emit!(*out, "{collector}\n");
        }
        self.write_placement(out, symbol, "");
        out.push_str(&collector);
        if let Some(prefix) = declaration.and_then(|declaration| declaration.prefix.as_deref()) {
            out.push_str(" prefix ");
            self.write_contents(out, prefix);
        }
        if let Some(personality) = declaration.and_then(|declaration| declaration.personality) {
            emit!(*out, " personality ptr {}", self.symbol(personality));
        }
    }
}

fn write_special_list(out: &mut String, name: &str, ty: &str, entries: &[String], suffix: &str) {
    if !entries.is_empty() {
        emit!(*out, "@{name} = appending global [{} x {ty}] [{}]{suffix}\n", entries.len(), list(entries));
    }
}

/// Adds the type and the value for the part of a variable from `start` to `end`. Past `bytes`, it is zero.
fn push_bytes(pieces: &mut Vec<(String, String)>, bytes: &[u8], start: u64, end: u64) {
    let known = bytes.get(start as usize..bytes.len().min(end as usize)).unwrap_or_default();
    let mut text = known[..known.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)].to_vec();
    let mut zeros = end - start - text.len() as u64;
    if !text.is_empty() {
        if zeros <= LONGEST_PADDING {
            text.resize(text.len() + zeros as usize, 0);
            zeros = 0;
        }
        pieces.push((format!("[{} x i8]", text.len()), format!("c{}", quoted(&text))));
    }
    if zeros > 0 {
        pieces.push((format!("[{zeros} x i8]"), "zeroinitializer".into()));
    }
}

fn prefix(symbol: &Symbol, linkage: Linkage) -> impl Display {
    from_fn(move |out| {
        out.write_str(match linkage {
            Linkage::External => "",
            Linkage::Internal => return out.write_str(" internal"),
            Linkage::Private => return out.write_str(" private"),
            Linkage::AvailableExternally => " available_externally",
            Linkage::LinkOnce => " linkonce",
            Linkage::LinkOnceOdr => " linkonce_odr",
            Linkage::Weak => " weak",
            Linkage::WeakOdr => " weak_odr",
            Linkage::Common => " common",
            Linkage::ExternWeak => " extern_weak",
        })?;
        let is_implied = symbol.visibility != Visibility::Default && linkage != Linkage::ExternWeak;
        out.write_str(when(symbol.is_dso_local && !is_implied, " dso_local"))?;
        out.write_str(match symbol.visibility {
            Visibility::Default => "",
            Visibility::Hidden => " hidden",
            Visibility::Protected => " protected",
        })?;
        out.write_str(match symbol.dll_storage {
            DllStorage::Default => "",
            DllStorage::Import => " dllimport",
            DllStorage::Export => " dllexport",
        })
    })
}
