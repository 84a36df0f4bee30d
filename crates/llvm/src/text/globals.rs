//! Variables, aliases and the headers of functions.

use graver_ir::{DllStorage, Linkage, Loc, Symbol, TlsModel, Visibility};

use super::Parser;
use super::cursor::Cursor;
use super::module::{BodyText, GroupUse, ModuleScope, next_number};
use super::names::WrittenName;
use crate::import::{
    Annotation, ConstId, FunctionAttrs, GlobalDefinition, GlobalId, GlobalKind, LlvmType, NodeId, Result, Span,
    default_address_space, shown,
};

/// What the words before a global's type say, beyond its symbol.
#[derive(Default)]
struct GlobalPrefix {
    is_declaration: bool,
    is_appending: bool,
    is_externally_initialized: bool,
    tls: Option<TlsModel>,
}

fn linkage(word: &[u8]) -> Option<Linkage> {
    Some(match word {
        b"external" => Linkage::External,
        b"internal" => Linkage::Internal,
        b"private" => Linkage::Private,
        b"available_externally" => Linkage::AvailableExternally,
        b"linkonce" => Linkage::LinkOnce,
        b"linkonce_odr" => Linkage::LinkOnceOdr,
        b"weak" => Linkage::Weak,
        b"weak_odr" => Linkage::WeakOdr,
        b"common" => Linkage::Common,
        b"extern_weak" => Linkage::ExternWeak,
        _ => return None,
    })
}

impl Cursor<'_> {
    fn global_prefix(&mut self, symbol: &mut Symbol) -> Result<GlobalPrefix> {
        let mut prefix = GlobalPrefix::default();
        if let Some(linkage) = self.keyword(linkage) {
            symbol.linkage = linkage;
            prefix.is_declaration = matches!(linkage, Linkage::External | Linkage::ExternWeak);
        }
        loop {
            let start = *self;
            match self.word() {
                b"appending" => prefix.is_appending = true,
                b"dso_local" => symbol.is_dso_local = true,
                b"hidden" => symbol.visibility = Visibility::Hidden,
                b"protected" => symbol.visibility = Visibility::Protected,
                b"unnamed_addr" => symbol.is_unnamed_addr = true,
                b"externally_initialized" => prefix.is_externally_initialized = true,
                b"thread_local" => prefix.tls = Some(self.tls_model()?),
                b"addrspace" => self.default_address_space()?,
                b"dllimport" => symbol.dll_storage = DllStorage::Import,
                b"dllexport" => symbol.dll_storage = DllStorage::Export,
                b"dso_preemptable" | b"default" | b"local_unnamed_addr" => {}
                _ => {
                    *self = start;
                    return Ok(prefix);
                }
            }
        }
    }

    fn tls_model(&mut self) -> Result<TlsModel> {
        if !self.eat(b'(') {
            return Ok(TlsModel::GeneralDynamic);
        }
        let model = self.keyword(|word| match word {
            b"localdynamic" => Some(TlsModel::LocalDynamic),
            b"initialexec" => Some(TlsModel::InitialExec),
            b"localexec" => Some(TlsModel::LocalExec),
            _ => None,
        });
        let model = model.ok_or_else(|| self.expected("a model of thread-local storage"))?;
        self.expect(b')')?;
        Ok(model)
    }

    /// What follows `addrspace` on a global, a call or an `alloca`.
    pub(super) fn default_address_space(&mut self) -> Result<()> {
        let start = *self;
        default_address_space(self.address_space()?, start.loc())
    }

    /// What follows the word `addrspace`.
    pub(super) fn address_space(&mut self) -> Result<u64> {
        self.expect(b'(')?;
        // These name the data layout's spaces for the stack, globals and code, which must all be 0.
        let is_symbolic = self.eat_bytes(b"\"A\"") || self.eat_bytes(b"\"G\"") || self.eat_bytes(b"\"P\"");
        let space = if is_symbolic { 0 } else { self.number()? };
        self.expect(b')')?;
        Ok(space)
    }
}

impl Parser<'_, ModuleScope> {
    fn define_global(&mut self, name: WrittenName<'_>, loc: Loc, symbol: &mut Symbol) -> Result<GlobalId> {
        symbol.name = name.text().into();
        symbol.loc = loc;
        self.scope.globals.define(name, loc, || next_number(&mut self.scope.global_count))
    }

    pub(super) fn variable_or_alias(&mut self) -> Result<()> {
        let loc = self.text.loc();
        let name = self.text.name()?;
        self.text.expect(b'=')?;
        let mut symbol = GlobalDefinition::blank_symbol(loc);
        let global = self.define_global(name, loc, &mut symbol)?;
        let GlobalPrefix { is_declaration, is_appending, is_externally_initialized, tls } =
            self.text.global_prefix(&mut symbol)?;
        let start = self.text;
        let entity = match self.text.word() {
            kind @ (b"global" | b"constant") => {
                let ty = self.ty()?;
                let init = if is_declaration { None } else { Some(self.constant(ty)?) };
                GlobalKind::Variable { ty, init, is_constant: kind == b"constant", is_externally_initialized, tls }
            }
            b"alias" => GlobalKind::Alias(self.aliasee()?),
            b"ifunc" => GlobalKind::Ifunc(self.aliasee()?),
            _ => return Err(start.expected("`global`, `constant`, `alias` or `ifunc`")),
        };
        while self.text.eat(b',') {
            if self.text.peek() == b'!' {
                if let Some(node) = self.global_attachment(Annotation::Place)? {
                    self.scope.importer.described.push((global, node));
                }
            } else if !self.placement(&mut symbol)? {
                return Err(self.text.expected("a property of a variable"));
            }
        }
        let mut attrs = FunctionAttrs::default();
        while self.function_attr_or_group(&mut attrs)? {}
        self.scope.importer.definitions.push(GlobalDefinition { global, symbol, entity, attrs, is_appending });
        Ok(())
    }

    fn aliasee(&mut self) -> Result<ConstId> {
        self.ty()?;
        self.text.expect(b',')?;
        match self.text.peek_word() {
            b"getelementptr" | b"bitcast" | b"inttoptr" | b"addrspacecast" => self.constant(LlvmType::PTR),
            _ => self.typed_constant(),
        }
    }

    fn function_attr_or_group(&mut self, attrs: &mut FunctionAttrs) -> Result<bool> {
        let loc = self.text.loc();
        let Some(group) = self.text.group_number() else { return self.text.function_attr(attrs) };
        let definition = self.scope.importer.definitions.len();
        self.scope.group_uses.push(GroupUse { definition, group, loc });
        Ok(true)
    }

    /// Takes one property that both variables and functions have, if one comes next.
    fn placement(&mut self, symbol: &mut Symbol) -> Result<bool> {
        let start = self.text;
        match self.text.word() {
            b"align" => symbol.align = Some(self.text.alignment()?),
            b"section" => symbol.section = Some(self.text.string()?.into()),
            b"comdat" => {
                let mut loc = symbol.loc;
                let mut name = WrittenName::Plain(&symbol.name);
                if self.text.eat(b'(') {
                    loc = self.text.loc();
                    name = self.text.name_after(b'$')?;
                    self.text.expect(b')')?;
                }
                let ModuleScope { comdats, importer, .. } = &mut self.scope;
                symbol.comdat = Some(comdats.mention(name, loc, || importer.add_comdat(&name.text())));
            }
            b"unnamed_addr" => symbol.is_unnamed_addr = true,
            b"addrspace" => self.text.default_address_space()?,
            b"local_unnamed_addr" | b"no_sanitize_address" | b"no_sanitize_hwaddress" | b"sanitize_address_dyninit" => {
            }
            word @ (b"partition" | b"code_model" | b"sanitize_memtag" | b"prologue") => {
                return Err(start.unsupported(format!("`{}`", shown(word))));
            }
            _ => {
                self.text = start;
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns the node if it is of the kind `wanted`.
    fn global_attachment(&mut self, wanted: Annotation) -> Result<Option<NodeId>> {
        let loc = self.text.loc();
        let kind = self.text.name()?;
        let annotation = Annotation::named(&kind.text(), loc)?;
        let node = self.metadata_item()?.as_node();
        Ok(if annotation == Some(wanted) { node } else { None })
    }

    pub(super) fn function(&mut self, is_defined: bool) -> Result<()> {
        while !is_defined && self.text.peek() == b'!' {
            self.global_attachment(Annotation::Profile)?;
        }
        let mut symbol = GlobalDefinition::blank_symbol(Loc::UNKNOWN);
        let GlobalPrefix { is_appending, .. } = self.text.global_prefix(&mut symbol)?;
        let conv = self.text.convention()?;
        let first_attrs = self.scope.importer.value_attrs.len();
        let result_attrs = self.value_attrs()?;
        self.scope.importer.value_attrs.push(result_attrs);
        let result = self.ty()?;
        let loc = self.text.loc();
        let name = self.text.name_after(b'@')?;
        let global = self.define_global(name, loc, &mut symbol)?;
        let parameters = self.text.position();
        let ty = self.parameters(result).map_err(|error| error.in_function(&symbol.name))?;
        let value_attrs = Span::new(first_attrs, self.scope.importer.value_attrs.len());
        let mut attrs = FunctionAttrs::default();
        let [prefix, personality] =
            self.function_properties(&mut symbol, &mut attrs).map_err(|error| error.in_function(&symbol.name))?;
        if is_defined {
            let mut profile = None;
            while self.text.peek() == b'!' {
                profile = self.global_attachment(Annotation::Profile)?.or(profile);
            }
            let brace = self.text.position() as u32;
            self.skip_body().map_err(|error| error.in_function(&symbol.name))?;
            self.scope.bodies.push(BodyText { span: Span::new(parameters, self.text.position()), brace, profile });
        }
        let entity = GlobalKind::Function { ty, conv, value_attrs, personality, prefix, is_defined };
        self.scope.importer.definitions.push(GlobalDefinition { global, symbol, entity, attrs, is_appending });
        Ok(())
    }

    /// Returns the function's type.
    fn parameters(&mut self, result: LlvmType) -> Result<u32> {
        self.function_type(result, |parser| {
            let attrs = parser.value_attrs()?;
            parser.scope.importer.value_attrs.push(attrs);
            if parser.text.peek() == b'%' {
                parser.text.name()?;
            }
            Ok(())
        })
    }

    /// Returns the prefix and the personality.
    fn function_properties(&mut self, symbol: &mut Symbol, attrs: &mut FunctionAttrs) -> Result<[Option<ConstId>; 2]> {
        while self.placement(symbol)? || self.function_attr_or_group(attrs)? {}
        if self.text.eat_word(b"gc") {
            let loc = self.text.loc();
            let name = self.text.string()?;
            attrs.add_collector(&name, loc)?;
            self.placement(symbol)?;
        }
        let prefix = if self.text.eat_word(b"prefix") { Some(self.typed_constant()?) } else { None };
        if self.text.peek_word() == b"prologue" {
            return Err(self.text.unsupported("`prologue`"));
        }
        let personality = if self.text.eat_word(b"personality") { Some(self.typed_constant()?) } else { None };
        Ok([prefix, personality])
    }
}
