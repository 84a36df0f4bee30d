//! The names in a module's assembly, which reaches symbols by their names alone.

use rustc_hash::FxHashSet;

use crate::mover::TargetIndex;
use crate::{Bodies, Diagnostic, Loc, Module, Op, defined};

type Names = FxHashSet<Box<[u8]>>;

#[derive(Default)]
pub struct AssemblyNames {
    /// Every word, since any may be a symbol.
    mentioned: Names,
    /// The module's local symbols among those.
    locals: Names,
    /// The labels, variables and macros that it defines, and that no other object would see.
    private: Names,
}

/// The words of a text that could be names of symbols.
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    // `$` may be part of a name, or may mark an immediate operand.
    let between = |extra: &'static [u8]| {
        text.split(move |byte| byte.is_ascii() && !byte.is_ascii_alphanumeric() && !extra.contains(byte))
    };
    between(b"_.").chain(between(b"_.$").filter(|word| word.contains(&b'$'))).filter(|word| !word.is_empty())
}

/// Adds each name as the IR spells it, without the platform's prefix.
fn add_unprefixed(names: &mut Names, prefix: &[u8]) {
    let unprefixed: Vec<Box<[u8]>> = names.iter().filter_map(|name| name.strip_prefix(prefix)).map(Box::from).collect();
    names.extend(unprefixed);
}

impl AssemblyNames {
    pub fn of(module: &Module, bodies: &Bodies) -> AssemblyNames {
        let mut texts: FxHashSet<&[u8]> = FxHashSet::from_iter([&module.assembly[..]]);
        for (_, f) in defined(bodies) {
            let statements = f.values().filter(|&node| f.op(node).is_call() && f.op(node) != Op::Intrinsic);
            texts.extend(statements.filter_map(|node| Some(&f.call_site(node).asm.as_ref()?.template[..])));
        }
        let mut names = AssemblyNames::default();
        let mut global = Names::default();
        for text in texts {
            names.mentioned.extend(words(text).map(Box::from));
            for statement in text.split(|&byte| byte == b'\n' || byte == b';').map(<[u8]>::trim_ascii) {
                names.read_statement(statement, &mut global);
            }
        }
        names.private.retain(|name| !global.contains(name));
        let prefix = module.symbol_prefix();
        if !prefix.is_empty() {
            add_unprefixed(&mut names.mentioned, prefix);
            add_unprefixed(&mut names.private, prefix);
        }
        let locals = module.symbols.values().filter(|symbol| symbol.linkage.is_local() && !symbol.is_dead);
        names.locals = locals.filter(|it| names.mentioned.contains(&it.name)).map(|it| it.name.clone()).collect();
        names
    }

    fn read_statement(&mut self, statement: &[u8], global: &mut Names) {
        let mut words = words(statement);
        let Some(first) = words.next().filter(|word| statement.starts_with(word)) else { return };
        match (first, statement[first.len()..].trim_ascii_start().first()) {
            // Numbers may label many places.
            (_, Some(b':' | b'=')) if first[0].is_ascii_digit() => {}
            (_, Some(b':' | b'=')) => _ = self.private.insert(first.into()),
            (b".macro" | b".set" | b".equ" | b".equiv" | b".lcomm" | b".local", _) => {
                self.private.extend(words.next().map(Box::from));
            }
            (b".globl" | b".global" | b".weak", _) => global.extend(words.map(Box::from)),
            _ => {}
        }
    }

    pub fn mentions(&self, name: &[u8]) -> bool {
        self.mentioned.contains(name)
    }

    /// Whether the assembly means the same in any larger module.
    pub fn is_self_contained(&self) -> bool {
        self.locals.is_empty() && self.private.is_empty()
    }

    /// Refuses to join modules if a name in the assembly of one would come to mean something of the other's.
    pub(super) fn check_joining(
        &self,
        target: &Module,
        index: &TargetIndex,
        theirs: &AssemblyNames,
        source: &Module,
    ) -> Result<(), Diagnostic> {
        let source_names = source.symbols.values().filter(|symbol| !symbol.is_dead).map(|symbol| &symbol.name);
        let is_ours = |name: &[u8]| self.locals.contains(name) || self.private.contains(name);
        let taken_by_target = source_names.chain(&theirs.private).find(|name| is_ours(name));
        let is_target_name = |name: &[u8]| index.symbol(name).is_some_and(|id| !target.symbols[id].is_dead);
        let taken_by_source = theirs.locals.iter().chain(&theirs.private).filter(|name| is_target_name(name)).min();
        match taken_by_target.or(taken_by_source) {
            Some(name) => {
                let what =
                    format!("linking a module that has `{}` with assembly that has its own", name.escape_ascii());
                Err(Diagnostic::unsupported(Loc::UNKNOWN, what))
            }
            None => Ok(()),
        }
    }

    pub(super) fn extend(&mut self, other: AssemblyNames) {
        self.mentioned.extend(other.mentioned);
        self.locals.extend(other.locals);
        self.private.extend(other.private);
    }
}
