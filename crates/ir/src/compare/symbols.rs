//! Compares all of a module but its bodies.

use super::{Agreement, ModuleComparison, same};
use crate::{Data, DataReloc, FnAttrs, FunctionDecl, Loc, Module, Structor, Symbol, SymbolId, SymbolKind, Variable};

impl ModuleComparison<'_> {
    pub(super) fn module_properties(&mut self) -> Agreement {
        let [left, right] = self.modules;
        let Module {
            triple,
            data_layout,
            constructors,
            destructors,
            assembly,
            is_executable,
            options,
            command_lines,
            producers: _,
            dependent_libraries,
            linker_options,
            managed,
            source_name: _,
            debug: _,
            // The tables are compared where they are used.
            symbols: _,
            comdats: _,
            cpus: _,
            alias_tags: _,
            ranges: _,
            position_count: _,
            is_linked: _,
            hot_count: _,
            counters: _,
        } = left;
        same(*triple == right.triple, "targets")?;
        same(*data_layout == right.data_layout, "data layouts")?;
        same(*assembly == right.assembly, "lines of module-level assembly")?;
        same(*is_executable == right.is_executable && *managed == right.managed, "module flags")?;
        same(*options == right.options, "module flags")?;
        same(*command_lines == right.command_lines, "command lines")?;
        same(*dependent_libraries == right.dependent_libraries, "dependent libraries")?;
        same(*linker_options == right.linker_options, "linker options")?;
        same(self.same_structors(constructors, &right.constructors), "constructors")?;
        same(self.same_structors(destructors, &right.destructors), "destructors")
    }

    fn same_structors(&mut self, left: &[Structor], right: &[Structor]) -> bool {
        left.len() == right.len()
            && left.iter().zip(right).all(|(&Structor { priority, function, key }, other)| {
                priority == other.priority
                    && self.same_symbol(function, other.function)
                    && self.same_optional_symbol(key, other.key)
            })
    }

    pub(super) fn definitions(&mut self, pair: [SymbolId; 2]) -> Result<(), (String, [Loc; 2])> {
        let symbols = [0, 1].map(|side| &self.modules[side].symbols[pair[side]]);
        let bodies = [0, 1].map(|side| self.bodies[side][pair[side]].as_deref());
        // A body's own signature and attributes supersede its declaration's.
        let headers = [0, 1].map(|side| {
            let declared =
                symbols[side].as_function().map(|function| (&function.signature, function.attrs - FnAttrs::MANAGED));
            bodies[side].map(|body| (&body.signature, body.attrs - FnAttrs::MANAGED)).or(declared)
        });
        let [signature, other_signature] = headers.map(|header| header.map(|(signature, _)| signature));
        self.properties(symbols)
            .and_then(|()| same(signature == other_signature, "signatures"))
            .and_then(|()| same(headers[0] == headers[1], "attributes"))
            .and_then(|()| same(bodies[0].is_some() == bodies[1].is_some(), "bodies"))
            .map_err(|message| (message, symbols.map(|symbol| symbol.loc)))?;
        match bodies {
            [Some(left), Some(right)] => self.function_bodies([left, right]),
            _ => Ok(()),
        }
    }

    fn properties(&mut self, [left, right]: [&Symbol; 2]) -> Agreement {
        let Symbol {
            name: _,
            kind,
            linkage,
            visibility,
            is_dso_local,
            dll_storage,
            is_unnamed_addr,
            is_retained,
            is_retained_by_linker,
            is_dead: _,
            align,
            section,
            comdat,
            loc: _,
        } = left;
        same(*linkage == right.linkage, "linkages")?;
        same((*visibility, *is_dso_local) == (right.visibility, right.is_dso_local), "visibilities")?;
        same(*dll_storage == right.dll_storage, "DLL storage classes")?;
        same((*is_unnamed_addr, *is_retained) == (right.is_unnamed_addr, right.is_retained), "attributes")?;
        same(*is_retained_by_linker == right.is_retained_by_linker, "attributes")?;
        same(*align == right.align, "alignments")?;
        same(*section == right.section, "sections")?;
        let [left_comdats, right_comdats] = self.modules.map(|module| &module.comdats);
        same(comdat.map(|id| &left_comdats[id]) == right.comdat.map(|id| &right_comdats[id]), "comdats")?;
        match (kind, &right.kind) {
            (SymbolKind::Function(left), SymbolKind::Function(right)) => self.functions(left, right),
            (SymbolKind::Variable(left), SymbolKind::Variable(right)) => self.variables(left, right),
            (&SymbolKind::Alias { target, offset }, &SymbolKind::Alias { target: other, offset: other_offset }) => {
                same(offset == other_offset && self.same_symbol(target, other), "aliased addresses")
            }
            (&SymbolKind::Ifunc { resolver: left }, &SymbolKind::Ifunc { resolver: right })
            | (&SymbolKind::Label { function: left }, &SymbolKind::Label { function: right }) => {
                same(self.same_symbol(left, right), "functions")
            }
            _ => same(false, "kinds of symbol"),
        }
    }

    fn functions(&mut self, left: &FunctionDecl, right: &FunctionDecl) -> Agreement {
        let FunctionDecl {
            signature: _,
            attrs: _,
            ref options,
            cpu,
            personality,
            ref prefix,
            is_defined: _,
            ref operation,
            code_references: _,
        } = *left;
        same(*options == right.options, "attributes")?;
        let [own, other] =
            [operation, &right.operation].map(|it| it.as_ref().map(|it| (it.role, it.header_bytes, &it.folds)));
        same(own == other, "roles")?;
        let [left_cpus, right_cpus] = self.modules.map(|module| &module.cpus);
        same(cpu.map(|id| &left_cpus[id]) == right.cpu.map(|id| &right_cpus[id]), "processors or their features")?;
        match (prefix, &right.prefix) {
            (Some(own), Some(other)) => self.variables(own, other)?,
            (own, other) => same(own.is_some() == other.is_some(), "prefixes")?,
        }
        same(self.same_optional_symbol(personality, right.personality), "personalities")
    }

    fn variables(&mut self, left: &Variable, right: &Variable) -> Agreement {
        let Variable { size, ref init, is_constant, is_externally_initialized, tls } = *left;
        same(size == right.size, "sizes")?;
        same(
            is_constant == right.is_constant && is_externally_initialized == right.is_externally_initialized,
            "attributes",
        )?;
        same(tls == right.tls, "models of thread-local storage")?;
        let (Some(Data { bytes, relocs }), Some(other)) = (init, &right.init) else {
            return same(init.is_some() == right.init.is_some(), "initializers");
        };
        same(*bytes == other.bytes && relocs.len() == other.relocs.len(), "initializers")?;
        relocs.iter().zip(&other.relocs).try_for_each(|(&DataReloc { offset, size, target, addend, base }, other)| {
            let is_same = (offset, size, addend) == (other.offset, other.size, other.addend)
                && self.same_symbol(target, other.target)
                && self.same_optional_symbol(base, other.base);
            same(is_same, "addresses in the initializers")
        })
    }
}
