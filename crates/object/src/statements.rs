//! Places what inline assembly adds besides its bytes in line: relocations, subsections and other sections.

use graver_codegen::CompiledFunction;
use graver_codegen::inline_asm::{
    self, Assembled, AssembledPart, Declaration, LineKind, PartHome, PartReferent, Statement,
};
use graver_ir::{Diagnostic, Loc, SymbolId, Visibility};
use graver_platform::{RelocKind, SymbolType};
use rustc_hash::FxHashSet;

use crate::layout::{ModuleCode, ObjectBuilder, OutputForm};
use crate::model::{Definition, Passage, Reloc, SectionId, SymbolBinding};

fn refusal(loc: Loc, why: std::fmt::Arguments) -> Diagnostic {
    Diagnostic::unsupported(loc, format_args!("inline assembly that {why}"))
}

impl ObjectBuilder<'_> {
    /// The function `id` has just been placed at `start`, so its subsections come right after it.
    pub fn place_statements(
        &mut self,
        id: SymbolId,
        function: &CompiledFunction,
        (text, start): (SectionId, u64),
    ) -> Result<(), Diagnostic> {
        for statement in &function.statements {
            let assembled = &statement.assembled;
            let offset = start + u64::from(statement.offset);
            let is_verbatim = self.options.form == OutputForm::Assembly && self.can_stay_text(assembled);
            if self.options.form == OutputForm::Assembly {
                let passage = Passage { function: start, offset, assembled: assembled.clone(), is_verbatim };
                self.object.sections[text].passages.push(passage);
            }
            if is_verbatim {
                self.mention_symbols(assembled);
            } else {
                self.place_parts(id, statement, (text, offset))?;
            }
            self.assembly_names.extend(assembled.source.names.iter().cloned());
        }
        Ok(())
    }

    /// Whether the text means the same in the module's assembly as it did alone.
    fn can_stay_text(&self, assembled: &Assembled) -> bool {
        let source = &assembled.source;
        // Inlining and unrolling copy statements, labels and all.
        let redefines = source.has_fixed_names && source.names.iter().any(|name| self.assembly_names.contains(name));
        // Only these have a name that is sure to read as a name.
        let has_local_name =
            |id: SymbolId| self.object.symbols.get(id).is_some_and(|symbol| symbol.is_temporary || symbol.is_final);
        !redefines
            && str::from_utf8(&source.text)
                .is_ok_and(|text| inline_asm::placeholders(text).all(|(_, symbol)| has_local_name(symbol)))
    }

    /// The assembler will make the relocations, but must still be told which symbols are weak or hidden.
    fn mention_symbols(&mut self, assembled: &Assembled) {
        for reloc in assembled.parts.iter().flat_map(|part| &part.relocs) {
            if let PartReferent::Named { name, .. } = &reloc.target {
                let symbol = self.named_symbol(name);
                self.object.symbols[symbol].is_mentioned = true;
            }
        }
    }

    fn place_parts(
        &mut self,
        id: SymbolId,
        statement: &Statement,
        in_line: (SectionId, u64),
    ) -> Result<(), Diagnostic> {
        let Statement { assembled, loc, .. } = statement;
        let (text, _) = in_line;
        let mut places = Vec::with_capacity(assembled.parts.len());
        for part in &assembled.parts {
            let section = match &part.home {
                PartHome::InLine => {
                    places.push(in_line);
                    continue;
                }
                PartHome::Subsection(_) => text,
                PartHome::Section { name, .. } if **name == *self.object.sections[text].name => {
                    return Err(refusal(*loc, format_args!("switches to its own function's section by name")));
                }
                PartHome::Section { name, kind, flags } => {
                    let group = if belongs_with_code(assembled, part) { self.groups[id] } else { None };
                    self.declared_section(name, *kind, *flags, group)
                }
            };
            places.push((section, self.append(section, &part.bytes, part.size, part.align, *loc)?));
        }
        for (part, &(section, start)) in assembled.parts.iter().zip(&places) {
            let data = part.data.iter().map(|range| start + range.start..start + range.end);
            self.object.sections[section].data.extend(data);
            for reloc in &part.relocs {
                let kind = reloc.kind;
                if let RelocKind::Foreign(number) = kind
                    && self.object.reloc_name(kind).is_none()
                {
                    return Err(refusal(*loc, format_args!("has a relocation of type {number}")));
                }
                let symbol = self.referent(&reloc.target, &places, *loc)?;
                let offset = start as u32 + reloc.offset;
                self.object.sections[section].relocs.push(Reloc { offset, kind, symbol, addend: reloc.addend });
            }
        }
        assembled.declarations.iter().try_for_each(|declaration| self.apply(declaration, &places, *loc))
    }

    fn apply(&mut self, declaration: &Declaration, places: &[(SectionId, u64)], loc: Loc) -> Result<(), Diagnostic> {
        let id = match inline_asm::placeholder_symbol(&declaration.name) {
            Some(id) => self.referent(&PartReferent::Symbol(id), places, loc)?,
            None => self.named_symbol(&declaration.name),
        };
        let is_in_module = self.module.symbols.get(id).is_some_and(|symbol| symbol.is_defined());
        let symbol = &mut self.object.symbols[id];
        let name = symbol.name.escape_ascii().to_string();
        if symbol.is_local() {
            return Err(refusal(loc, format_args!("declares the local symbol `{name}`")));
        }
        if let Some(definition) = &declaration.definition {
            let (section, start) = places[definition.part];
            let place = Definition::At(section, start.wrapping_add(definition.offset));
            if is_in_module || symbol.definition != Definition::Undefined && symbol.definition != place {
                return Err(Diagnostic::new(loc, format!("this inline assembly defines `{name}` a second time")));
            }
            symbol.definition = place;
            symbol.size = definition.size;
            symbol.kind = definition.kind;
            // The module took it for another file's, and it may yet be replaced.
            symbol.is_final = false;
        }
        if declaration.is_weak {
            symbol.binding = SymbolBinding::Weak;
        }
        if symbol.visibility == Visibility::Default {
            symbol.visibility = declaration.visibility;
        }
        symbol.is_mentioned = true;
        Ok(())
    }

    fn referent(
        &mut self,
        target: &PartReferent,
        places: &[(SectionId, u64)],
        loc: Loc,
    ) -> Result<SymbolId, Diagnostic> {
        match *target {
            PartReferent::Symbol(symbol) if self.module.symbols.is_valid(symbol) => Ok(symbol),
            PartReferent::Symbol(_) => Err(refusal(loc, format_args!("uses a name that graver reserves"))),
            PartReferent::Named { ref name, is_thread_local } => {
                let symbol = self.named_symbol(name);
                if is_thread_local && !self.module.symbols.is_valid(symbol) {
                    self.object.symbols[symbol].kind = SymbolType::ThreadLocal;
                }
                Ok(symbol)
            }
            PartReferent::Place { part, offset } => {
                let (section, start) = places[part];
                Ok(self.add_temporary(section, start.wrapping_add(offset)))
            }
        }
    }

    /// Each statement was assembled alone, so none may count on a name or a macro from outside itself.
    pub fn check_statements(&mut self, code: &ModuleCode) -> Result<(), Diagnostic> {
        let statements = || code.values().flatten().flat_map(|function| &function.statements);
        if statements().next().is_none() {
            return Ok(());
        }
        let dialect = self.object.platform.arch.dialect();
        let mut macros = FxHashSet::default();
        macros.extend(inline_asm::macros_left_by(&inline_asm::lines(&self.module.assembly, dialect)));
        macros.extend(statements().flat_map(|statement| statement.assembled.source.macros.iter().cloned()));
        for Statement { assembled, loc, .. } in statements() {
            let source = &assembled.source;
            let mut local_names = source.names.iter().filter(|name| !source.declared.contains(name));
            if let Some(name) = local_names.find(|name| self.has_symbol(name.as_bytes())) {
                return Err(refusal(*loc, format_args!("defines `{name}` for use outside the statement")));
            }
            if macros.is_empty() {
                continue;
            }
            let lines = inline_asm::lines(&source.text, dialect);
            let own = inline_asm::macros_defined_by(&lines);
            let mut operations = lines.iter().filter(|line| line.kind == LineKind::Operation).map(|line| &line.word);
            if let Some(name) = operations.find(|&word| macros.contains(word) && !own.contains(word)) {
                return Err(refusal(*loc, format_args!("uses the macro `{name}` from outside the statement")));
            }
        }
        Ok(())
    }
}

/// Whether a part must go when the linker drops the function's group: some other section refers to the code, and this
/// one refers to something of the statement's.
fn belongs_with_code(assembled: &Assembled, part: &AssembledPart) -> bool {
    let is_code = |part: &AssembledPart| !matches!(part.home, PartHome::Section { .. });
    let referents = |part: &AssembledPart| -> Vec<&AssembledPart> {
        let places = part.relocs.iter().filter_map(|reloc| match reloc.target {
            PartReferent::Place { part, .. } => Some(&assembled.parts[part]),
            PartReferent::Symbol(_) | PartReferent::Named { .. } => None,
        });
        places.collect()
    };
    let is_code_needed = assembled.parts.iter().any(|it| !is_code(it) && referents(it).into_iter().any(is_code));
    is_code_needed && !referents(part).is_empty()
}
