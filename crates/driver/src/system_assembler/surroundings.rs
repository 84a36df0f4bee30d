//! What a statement may take from outside itself: the macros, variables and register aliases of the module's assembly
//! and of other statements.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use graver_codegen::inline_asm::{Definitions, Line, StatementText, TemplatePiece, lines, pieces, with_gnu_syntax};
use graver_ir::InlineAsm;
use graver_platform::Dialect;

/// Takes the code of all that comes before and after a statement that is measured.
const ELSEWHERE: &str = ".section .graver.elsewhere,\"ax\"\n";

#[derive(Default, Debug)]
pub(super) struct Surroundings {
    module_text: Vec<u8>,
    module_names: HashSet<String>,
    /// The module's assembly changes how macros are read, or defines names that its text doesn't show.
    is_opaque: bool,
    /// The statements that leave something defined, in the module's order.
    definers: Vec<Vec<u8>>,
    /// The first of those that defines each name.
    definer_of: HashMap<String, usize>,
}

/// What a statement needs around it to be measured.
pub(super) struct Setting {
    pub before: Vec<u8>,
    pub after: Vec<u8>,
    /// The names that it takes from other statements.
    pub borrowed: Vec<String>,
}

/// The text of a statement that has no operands.
fn fixed_text(asm: &InlineAsm) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    for piece in pieces(&asm.template, asm.is_intel_syntax.into())? {
        let TemplatePiece::Text(own) = piece else { return None };
        text.extend_from_slice(own);
    }
    Some(text)
}

impl Surroundings {
    pub fn new(module_text: &[u8], statements: &[&Arc<InlineAsm>], dialect: &Dialect) -> Surroundings {
        let module_text = with_gnu_syntax(module_text, dialect);
        let module_lines = lines(&module_text, dialect);
        let module_names: HashSet<String> = Definitions::left_by(&module_lines).into_names().into_iter().collect();
        let is_opaque = module_lines.iter().any(|line| matches!(&*line.word, ".altmacro" | ".include"));
        let mut surroundings = Surroundings { module_text, module_names, is_opaque, ..Surroundings::default() };
        let mut seen = HashSet::new();
        for text in statements.iter().filter(|asm| seen.insert(&asm.template)).filter_map(|asm| fixed_text(asm)) {
            let names = Definitions::left_by(&lines(&text, dialect)).into_names();
            if !names.is_empty() {
                for name in names {
                    surroundings.definer_of.entry(name).or_insert(surroundings.definers.len());
                }
                surroundings.definers.push(with_gnu_syntax(&text, dialect));
            }
        }
        surroundings
    }

    /// Why a statement might assemble otherwise alone, or not at all. It completes "inline assembly …".
    pub fn influence_on(&self, text: &[u8], dialect: &Dialect) -> Option<String> {
        if self.is_opaque {
            return Some("after an `.altmacro` or an `.include` of the module's".into());
        }
        if self.module_names.is_empty() && self.definers.is_empty() {
            return None;
        }
        let lines = lines(&with_gnu_syntax(text, dialect), dialect);
        let of_module = lines.iter().flat_map(Line::words).find(|&word| self.module_names.contains(word));
        let name = of_module.map(String::from).or_else(|| self.borrowed_by(&lines).into_iter().next())?;
        Some(format!("that uses `{name}` from outside the statement"))
    }

    /// The names that only other statements define.
    fn borrowed_by(&self, lines: &[Line]) -> Vec<String> {
        let own = Definitions::made_by(lines);
        let is_borrowed = |word: &&str| self.definer_of.contains_key(*word) && !own.iter().any(|name| name == word);
        lines.iter().flat_map(Line::words).filter(is_borrowed).map(String::from).collect()
    }

    pub fn setting_for(&self, source: &StatementText, dialect: &Dialect) -> Setting {
        let own_lines = lines(&source.text, dialect);
        let mut pending = self.borrowed_by(&own_lines);
        let mut borrowed = Vec::new();
        let mut is_needed = vec![false; self.definers.len()];
        while let Some(name) = pending.pop() {
            let definer = self.definer_of[&name];
            if !std::mem::replace(&mut is_needed[definer], true) {
                pending.extend(self.borrowed_by(&lines(&self.definers[definer], dialect)));
                borrowed.push(name);
            }
        }

        // A statement may refer to another's numeric label, as in `1b`.
        let mut labels = ELSEWHERE.to_owned();
        let numbers = own_lines.iter().flat_map(Line::words).filter_map(|word| word.strip_suffix(['b', 'f']));
        labels.extend(numbers.filter_map(|number| number.parse::<u16>().ok()).map(|number| format!("{number}:\n")));

        let mut before = self.module_text.clone();
        let needed = self.definers.iter().zip(is_needed).filter(|&(_, is_needed)| is_needed);
        for (text, _) in needed {
            before.extend(format!("\n{}{ELSEWHERE}", dialect.initial_modes).bytes());
            before.extend_from_slice(text);
        }
        before.extend(format!("\n{}{labels}", dialect.initial_modes).bytes());
        Setting { before, after: labels.into_bytes(), borrowed }
    }
}
