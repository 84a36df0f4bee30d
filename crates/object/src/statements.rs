//! Places what inline assembly adds besides its bytes in line: relocations, subsections and other sections.

use graver_codegen::CompiledFunction;
use graver_codegen::inline_asm::{
    self, Assembled, AssembledPart, Declaration, Line, PartHome, PartReferent, Statement,
};
use graver_ir::{Diagnostic, Loc, Module, SymbolId, Visibility};
use graver_platform::{Dialect, ObjectFormat, RelocKind, SymbolType};
use rustc_hash::FxHashSet;

use crate::layout::{ModuleCode, ObjectBuilder, OutputForm};
use crate::model::{Definition, Passage, Reloc, SectionId, SymbolBinding};

fn refusal(loc: Loc, why: std::fmt::Arguments) -> Diagnostic {
    Diagnostic::unsupported(loc, format_args!("inline assembly that {why}"))
}

/// The local labels, variables, macros and register aliases that a statement defines.
fn local_names(assembled: &Assembled) -> impl Iterator<Item = &String> {
    let source = &assembled.source;
    source.names.iter().chain(&source.definitions).filter(|name| !source.declared.contains(name))
}

/// Those local names of statements that other statements, the module or its assembly use.
pub(crate) fn shared_names(module: &Module, code: &ModuleCode, dialect: &Dialect) -> FxHashSet<String> {
    let statements = || code.values().flatten().flat_map(|function| &function.statements).map(|it| &*it.assembled);
    let defined: FxHashSet<&[u8]> = statements().flat_map(local_names).map(String::as_bytes).collect();
    if defined.is_empty() {
        return FxHashSet::default();
    }
    let module_lines = inline_asm::lines(&module.assembly, dialect);
    let in_assembly = module_lines.iter().flat_map(Line::words).map(str::as_bytes);
    let in_module = module.symbols.values().filter(|symbol| !symbol.is_dead).map(|symbol| &*symbol.name);
    let referred_to = statements().flat_map(Assembled::referents).filter_map(|referent| match referent {
        PartReferent::Named { name, .. } => Some(&**name),
        _ => None,
    });
    let borrowed = statements().flat_map(|it| &it.in_place).flat_map(|it| &it.borrowed).map(String::as_bytes);
    let used = in_assembly.chain(in_module).chain(referred_to).chain(borrowed);
    used.filter(|name| defined.contains(name)).map(|name| String::from_utf8_lossy(name).into_owned()).collect()
}

/// Where the things that a statement refers to by number are.
struct StatementPlaces<'s> {
    parts: Vec<(SectionId, u64)>,
    exits: &'s [SymbolId],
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
            let loc = statement.loc;
            let exits: Vec<SymbolId> =
                statement.exits.iter().map(|&exit| self.add_temporary(text, start + u64::from(exit))).collect();
            let is_bound = self.is_bound_to_place(assembled, loc)?;
            let is_for_reading = self.options.form == OutputForm::Assembly;
            let is_verbatim = is_bound || is_for_reading && self.can_stay_text(assembled);
            if is_verbatim {
                self.mention_symbols(assembled);
            } else {
                self.place_parts(id, statement, (text, offset), &exits)?;
            }
            if is_verbatim || is_for_reading {
                self.object.sections[text].passages.push(Passage {
                    function: start,
                    offset,
                    assembled: assembled.clone(),
                    is_verbatim,
                    keeps_definitions: is_bound,
                    exits,
                    loc,
                });
            }
            self.assembly_names.extend(assembled.source.names.iter().cloned());
        }
        Ok(())
    }

    /// Whether a statement must be assembled together with the rest of the object.
    fn is_bound_to_place(&self, assembled: &Assembled, loc: Loc) -> Result<bool, Diagnostic> {
        let shared = local_names(assembled).find(|&name| self.shared_names.contains(name));
        let reason = match (&assembled.in_place, shared) {
            (Some(in_place), _) => in_place.reason.clone(),
            (None, Some(name)) => format!("that defines `{name}` for use outside the statement"),
            (None, None) => return Ok(false),
        };
        if self.options.form == OutputForm::Memory {
            return Err(Diagnostic::unsupported(loc, format_args!("in memory, inline assembly {reason}")));
        }
        if self.object.platform.format != ObjectFormat::Elf {
            let system = self.object.platform.system_name();
            return Err(Diagnostic::unsupported(loc, format_args!("for {system}, inline assembly {reason}")));
        }
        let Ok(text) = str::from_utf8(&assembled.source.text) else {
            return Err(Diagnostic::unsupported(loc, format_args!("unless it is UTF-8, inline assembly {reason}")));
        };
        for (_, referent) in inline_asm::placeholders(text) {
            // A plain name has a placeholder only because it would read as something else.
            if let PartReferent::Symbol(id) = referent
                && !self.has_local_name(id)
                && let Some(symbol) = self.object.symbols.get(id)
                && symbol.name.iter().all(u8::is_ascii_alphanumeric)
            {
                let name = symbol.name.escape_ascii();
                return Err(Diagnostic::unsupported(
                    loc,
                    format_args!("the operand `{name}` in inline assembly {reason}"),
                ));
            }
        }
        Ok(true)
    }

    /// Only such a symbol has a name that is sure to read as a name.
    fn has_local_name(&self, id: SymbolId) -> bool {
        self.object.symbols.get(id).is_some_and(|symbol| symbol.is_temporary || symbol.is_final)
    }

    /// Whether the text means the same in the module's assembly as it did alone.
    fn can_stay_text(&self, assembled: &Assembled) -> bool {
        let source = &assembled.source;
        // Inlining and unrolling copy statements, labels and all.
        let redefines = source.has_fixed_names && source.names.iter().any(|name| self.assembly_names.contains(name));
        let can_be_spelled = |(_, referent)| !matches!(referent, PartReferent::Symbol(id) if !self.has_local_name(id));
        !redefines && str::from_utf8(&source.text).is_ok_and(|text| inline_asm::placeholders(text).all(can_be_spelled))
    }

    /// The assembler will make the relocations, but must still be told which symbols are weak or hidden.
    fn mention_symbols(&mut self, assembled: &Assembled) {
        for referent in assembled.referents() {
            let symbol = match *referent {
                PartReferent::Named { ref name, .. } => self.named_symbol(name),
                PartReferent::Symbol(symbol) if self.module.symbols.is_valid(symbol) => symbol,
                PartReferent::Symbol(_) | PartReferent::Place { .. } | PartReferent::Exit(_) => continue,
            };
            self.object.symbols[symbol].is_mentioned = true;
        }
    }

    fn place_parts(
        &mut self,
        id: SymbolId,
        statement: &Statement,
        in_line: (SectionId, u64),
        exits: &[SymbolId],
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
                // It was assembled for ELF.
                _ if self.object.platform.format != ObjectFormat::Elf => {
                    return Err(refusal(*loc, format_args!("switches sections, outside Linux,")));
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
        let places = StatementPlaces { parts: places, exits };
        for (part, &(section, start)) in assembled.parts.iter().zip(&places.parts) {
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

    fn apply(&mut self, declaration: &Declaration, places: &StatementPlaces, loc: Loc) -> Result<(), Diagnostic> {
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
            let (section, start) = places.parts[definition.part];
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

    fn referent(&mut self, target: &PartReferent, places: &StatementPlaces, loc: Loc) -> Result<SymbolId, Diagnostic> {
        match *target {
            PartReferent::Symbol(symbol) if self.module.symbols.is_valid(symbol) => Ok(symbol),
            PartReferent::Exit(label) if let Some(&symbol) = places.exits.get(label) => Ok(symbol),
            PartReferent::Symbol(_) | PartReferent::Exit(_) => {
                Err(refusal(loc, format_args!("uses a name that graver reserves")))
            }
            PartReferent::Named { ref name, is_thread_local } => {
                let symbol = self.named_symbol(name);
                if is_thread_local && !self.module.symbols.is_valid(symbol) {
                    self.object.symbols[symbol].kind = SymbolType::ThreadLocal;
                }
                Ok(symbol)
            }
            PartReferent::Place { part, offset } => {
                let (section, start) = places.parts[part];
                Ok(self.add_temporary(section, start.wrapping_add(offset)))
            }
        }
    }
}

/// Whether a part must go when the linker drops the function's group: some other section refers to the code, and this
/// one refers to something of the statement's.
fn belongs_with_code(assembled: &Assembled, part: &AssembledPart) -> bool {
    let is_code = |part: &AssembledPart| !matches!(part.home, PartHome::Section { .. });
    let referents = |part: &AssembledPart| -> Vec<&AssembledPart> {
        let places = part.relocs.iter().filter_map(|reloc| match reloc.target {
            PartReferent::Place { part, .. } => Some(&assembled.parts[part]),
            PartReferent::Exit(_) => Some(assembled.in_line()),
            PartReferent::Symbol(_) | PartReferent::Named { .. } => None,
        });
        places.collect()
    };
    let is_code_needed = assembled.parts.iter().any(|it| !is_code(it) && referents(it).into_iter().any(is_code));
    is_code_needed && !referents(part).is_empty()
}
