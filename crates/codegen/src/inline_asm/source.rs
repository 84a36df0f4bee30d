//! Finds out whether a statement means, when assembled alone, what it would mean in its place.
//!
//! Each directive is known to act only within the statement, or has its reach recorded, or binds the statement to its
//! place among the module's other assembly, or is refused by name.

use std::ops::Range;

use graver_platform::Dialect;

use super::lexer::{Line, LineKind, is_name_byte, lines};
use super::syntax::{with_gnu_syntax, with_return_to_own_section};
use super::{PLACEHOLDER_PREFIX, UNIQUE};

/// These only add bytes where they stand, or steer the reading of the statement itself.
#[rustfmt::skip]
const LOCAL_DIRECTIVES: &[&str] = &[
    // Data and instructions.
    "2byte", "4byte", "8byte", "ascii", "asciz", "bfloat16", "byte", "dc", "dc.a", "dc.b", "dc.d", "dc.l", "dc.s",
    "dc.w", "double", "dword", "fill", "float", "float16", "hword", "incbin", "inst", "insn", "int", "long", "nop",
    "nops", "octa", "quad", "reloc", "short", "single", "skip", "sleb128", "space", "string", "string8", "string16",
    "string32", "string64", "tfloat", "tlsdescadd", "tlsdesccall", "tlsdescldr", "uleb128", "value", "word", "xword",
    "zero",
    // Conditions and repetitions.
    "if", "ifb", "ifc", "ifeq", "ifeqs", "ifge", "ifgt", "ifle", "iflt", "ifnb", "ifnc", "ifne", "ifnes", "else",
    "elseif", "endif", "irp", "irpc", "rep", "rept", "endr", "exitm",
    // Messages, and one that the assembler ignores.
    "err", "error", "print", "warning", "extern",
];
/// These act on the whole file, or ask what is in it, but leave the compiler's own text as it reads.
#[rustfmt::skip]
const FILE_DIRECTIVES: &[&str] = &[
    "altmacro", "noaltmacro", "comm", "lcomm", "local", "internal", "symver", "weakref", "ident", "include", "ifdef",
    "ifndef", "ifnotdef", "variant_pcs",
];
/// These add a row to the unwind table. The others that start with `.cfi_` change what functions share.
#[rustfmt::skip]
const FRAME_DIRECTIVES: &[&str] = &[
    "cfi_adjust_cfa_offset", "cfi_def_cfa", "cfi_def_cfa_offset", "cfi_def_cfa_register", "cfi_escape",
    "cfi_negate_ra_state", "cfi_offset", "cfi_register", "cfi_rel_offset", "cfi_remember_state", "cfi_restore",
    "cfi_restore_state", "cfi_same_value", "cfi_undefined", "cfi_val_offset", "cfi_window_save",
];
const ALIGNMENT_DIRECTIVES: &[&str] = &["align", "balign", "balignl", "balignw", "p2align", "p2alignl", "p2alignw"];

/// A statement with its operands filled in, and what it does besides making bytes.
#[derive(Clone, Default, Debug)]
pub struct StatementText {
    /// [`UNIQUE`] is still to be replaced.
    pub text: Vec<u8>,
    /// Directives that put the assembler back in the modes in which the statement found it.
    pub undoing: String,
    /// Directives that remove the macros and the register aliases that it leaves.
    pub forgetting: String,
    /// Why it can't be assembled alone, if its text shows that. It completes "inline assembly …".
    pub dependence: Option<String>,
    /// It changes which instructions the assembler takes, which no directive undoes everywhere.
    pub selects_processor: bool,
    /// Its labels and variables, but for those whose names are numbers or are made unique.
    pub names: Vec<String>,
    /// One of `names` can be defined only once in a file.
    pub has_fixed_names: bool,
    /// The symbols that it gives a binding or a visibility.
    pub declared: Vec<String>,
    /// The macros, variables and register aliases that it leaves defined.
    pub definitions: Vec<String>,
    /// Each directive in `text` that adds to its function's unwind table.
    pub frame_directives: Vec<Range<usize>>,
    /// Other statements in the same run of the assembler might change it, or be changed by it.
    pub needs_own_run: bool,
    /// Each `.subsection` in `text`, and its number.
    pub subsections: Vec<(Range<usize>, u32)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
enum CurrentSection {
    #[default]
    Own,
    Other,
    /// Whichever came before the function's.
    Unknown,
}

#[derive(Default)]
struct DirectiveChecker<'t> {
    source: StatementText,
    current: CurrentSection,
    previous: Option<CurrentSection>,
    stack: Vec<(CurrentSection, Option<CurrentSection>)>,
    /// The first operation in another section.
    opening: Option<&'t Line>,
    macro_depth: u32,
    /// It is between a `.cfi_startproc` of its own and the end of that.
    is_in_own_frame: bool,
    /// The symbols that it gives a type or a size.
    described: Vec<&'t Line>,
    changes_mode: bool,
    has_pending_literals: bool,
}

fn is_among(word: &str, directives: &[&str]) -> bool {
    word.strip_prefix('.').is_some_and(|name| directives.contains(&name))
}

pub(super) fn switches_section(word: &str) -> bool {
    is_among(word, &["section", "pushsection", "popsection", "previous", "subsection", "text", "data", "bss"])
}

fn strings(line: &Line) -> impl Iterator<Item = &str> {
    line.operands.split('"').skip(1).step_by(2)
}

/// Whether an expression counts from the current place or from a label. A number would count from a section's start.
fn is_relative(expression: &str) -> bool {
    let expression = expression.trim_start();
    let length = expression.bytes().take_while(|&byte| is_name_byte(byte)).count();
    let (first, rest) = expression.split_at(length);
    let is_label = first.ends_with('b') || first.starts_with(|c: char| !c.is_ascii_digit());
    first == "." || is_label && !first.starts_with("0x") && rest.trim_start().starts_with('+')
}

/// Whether [`UNIQUE`] is used for its value. It is unique only within one run of the assembler, which does for labels.
fn exposes_unique(line: &Line) -> bool {
    let is_number = |word: &str| word.contains('\0') && word.bytes().all(|byte| matches!(byte, 0 | b'$' | b'0'..=b'9'));
    strings(line).any(|string| string.contains('\0')) || line.words().skip(1).any(is_number)
}

fn macros_defined_by(lines: &[Line]) -> Vec<String> {
    lines.iter().filter(|line| line.word == ".macro").map(|line| line.first_operand().to_ascii_lowercase()).collect()
}

/// What a text leaves defined that can change how a later one assembles.
#[derive(Default)]
pub struct Definitions {
    macros: Vec<String>,
    register_aliases: Vec<String>,
    variables: Vec<String>,
}

impl Definitions {
    pub fn left_by(lines: &[Line]) -> Definitions {
        let mut all = Definitions::default();
        for line in lines.iter().filter(|line| line.kind != LineKind::Label) {
            let name = || line.first_operand().to_ascii_lowercase();
            match &*line.word {
                _ if line.kind == LineKind::Assignment => all.variables.push(line.word.clone()),
                ".set" | ".equ" | ".equiv" | ".eqv" => all.variables.push(line.first_operand().into()),
                ".macro" if !all.macros.contains(&name()) => all.macros.push(name()),
                ".purgem" => all.macros.retain(|known| *known != name()),
                ".unreq" => all.register_aliases.retain(|known| *known != name()),
                _ if line.operands.starts_with(".req") => all.register_aliases.push(line.word.clone()),
                _ => {}
            }
        }
        all.variables.retain(|name| name != ".");
        all
    }

    /// The names of all that a text defines, be it only for a while. Labels are among them.
    pub fn made_by(lines: &[Line]) -> Vec<String> {
        let mut names = Vec::new();
        for line in lines {
            if line.kind == LineKind::Label {
                names.push(line.word.clone());
            } else if line.word == ".macro" {
                names.push(line.first_operand().into());
            }
            names.extend(Definitions::left_by(std::slice::from_ref(line)).into_names());
        }
        names
    }

    pub fn into_names(self) -> Vec<String> {
        [self.macros, self.register_aliases, self.variables].concat()
    }
}

impl StatementText {
    /// An error completes "inline assembly …".
    pub fn read(text: &[u8], dialect: &Dialect) -> Result<StatementText, String> {
        let text = with_return_to_own_section(with_gnu_syntax(text, dialect), dialect);
        let lines = lines(&text, dialect);
        let own_macros = macros_defined_by(&lines);
        let mut checker = DirectiveChecker {
            source: StatementText { text, ..StatementText::default() },
            ..DirectiveChecker::default()
        };
        for line in &lines {
            if exposes_unique(line) {
                checker.depend("that uses `%=` outside a label");
            }
            if strings(line).any(|string| string.contains(PLACEHOLDER_PREFIX)) {
                checker.depend("that puts the name of a private or oddly named symbol in a string");
            }
            match line.kind {
                LineKind::Label => checker.define(&line.word, true),
                LineKind::Assignment => checker.assign(&line.word, &line.operands, line.operands.starts_with('='))?,
                LineKind::Operation if own_macros.contains(&line.word) => {}
                LineKind::Operation => checker.operation(line, dialect)?,
            }
        }
        checker.finish(Definitions::left_by(&lines), dialect)
    }

    /// The text, with a number that no other statement in its file has.
    pub fn numbered(text: &[u8], number: usize) -> Vec<u8> {
        // A template may use it as a numeric label, beside small ones of its own.
        let number = (100_000 + number).to_string();
        text.split(|byte| UNIQUE == [*byte]).collect::<Vec<_>>().join(number.as_bytes())
    }
}

impl<'t> DirectiveChecker<'t> {
    fn depend(&mut self, reason: impl Into<String>) {
        self.source.dependence.get_or_insert_with(|| reason.into());
    }

    fn define(&mut self, name: &str, is_fixed: bool) {
        if !name.contains(['\0', '\\']) && !name.bytes().all(|byte| byte.is_ascii_digit()) {
            self.source.names.push(name.into());
            self.source.has_fixed_names |= is_fixed;
        }
    }

    fn assign(&mut self, name: &str, value: &str, is_fixed: bool) -> Result<(), String> {
        if name == "." {
            return self.move_to(value);
        }
        self.define(name, is_fixed);
        self.source.needs_own_run = true;
        Ok(())
    }

    fn move_to(&self, place: &str) -> Result<(), String> {
        if is_relative(place) { Ok(()) } else { Err("with an `.org` that counts from the section's start".into()) }
    }

    fn operation(&mut self, line: &'t Line, dialect: &Dialect) -> Result<(), String> {
        let opening = *self.opening.get_or_insert(line);
        match &*line.word {
            word if is_among(word, LOCAL_DIRECTIVES) => {}
            word if is_among(word, ALIGNMENT_DIRECTIVES) => {
                // What a statement adds to a section starts at the largest alignment that it asks for.
                let is_as_opening = opening.word == word && opening.first_operand() == line.first_operand();
                if self.current == CurrentSection::Other && !is_as_opening {
                    self.depend(format!("with a `{word}` that differs from how its part of a section starts"));
                }
            }
            word if switches_section(word) => self.switch_section(line)?,
            word if is_among(word, FILE_DIRECTIVES) => self.depend(format!("with the directive `{word}`")),
            ".cfi_startproc" | ".cfi_endproc" => {
                self.is_in_own_frame = line.word == ".cfi_startproc";
                self.depend("with an unwind table of its own");
            }
            word if self.is_in_own_frame && word.starts_with(".cfi_") => {}
            word if is_among(word, FRAME_DIRECTIVES) => {
                self.source.frame_directives.push(line.range.clone());
                self.source.needs_own_run = true;
            }
            ".set" | ".equ" | ".equiv" | ".eqv" => {
                let value = line.operands.split_once(',').map_or("", |(_, value)| value);
                self.assign(line.first_operand(), value, matches!(&*line.word, ".equiv" | ".eqv"))?;
            }
            ".globl" | ".global" | ".weak" | ".hidden" | ".protected" => {
                if line.operands.contains(['\0', '\\']) {
                    self.depend(format!("with `{}` of a name that it computes", line.word));
                }
                self.source.declared.extend(line.operands.split(',').map(|name| name.trim().trim_matches('"').into()));
                self.source.needs_own_run = true;
            }
            ".org" => self.move_to(&line.operands)?,
            ".type" | ".size" => self.described.push(line),
            ".macro" => {
                self.macro_depth += 1;
                self.source.needs_own_run = true;
            }
            ".endm" => self.macro_depth = self.macro_depth.saturating_sub(1),
            ".purgem" => self.source.needs_own_run = true,
            ".arch" | ".arch_extension" | ".cpu" => {
                self.source.selects_processor = true;
                self.source.needs_own_run = true;
            }
            word if dialect.mode_directives.contains(&word) => self.changes_mode = true,
            ".ltorg" | ".pool" if dialect.jump_over_pool.is_some() => {
                self.has_pending_literals &= self.current != CurrentSection::Own || !self.source.subsections.is_empty();
            }
            ".unreq" if dialect.has_register_aliases => {}
            word if word.starts_with('.') => return Err(format!("with the directive `{word}`")),
            _ if dialect.has_register_aliases && line.operands.starts_with(".req") => {
                self.source.needs_own_run = true;
            }
            _ => self.has_pending_literals |= line.operands.contains('='),
        }
        Ok(())
    }

    fn switch_section(&mut self, line: &Line) -> Result<(), String> {
        let word = &*line.word;
        if self.macro_depth > 0 {
            self.depend(format!("with `{word}` in a macro"));
            return Ok(());
        }
        let second_operand = line.operands.split(',').nth(1).unwrap_or_default().trim_start();
        let has_subsection = match word {
            ".subsection" => self.current != CurrentSection::Own,
            ".text" | ".data" | ".bss" => !line.operands.is_empty(),
            _ => second_operand.starts_with(|c: char| c.is_ascii_digit()),
        };
        if has_subsection {
            self.depend("with a subsection of another section");
        }
        let left = Some(self.current);
        match word {
            ".popsection" => {
                let saved = self.stack.pop().ok_or("with a `.popsection` that has no `.pushsection`")?;
                (self.current, self.previous) = saved;
            }
            ".previous" => {
                self.current = self.previous.unwrap_or(CurrentSection::Unknown);
                self.previous = left;
            }
            ".subsection" if has_subsection => self.previous = left,
            ".subsection" => {
                let number = if line.operands.is_empty() { Ok(0) } else { line.operands.parse() };
                let number = number.map_err(|_| "with a `.subsection` that is not a plain number")?;
                self.source.subsections.push((line.range.clone(), number));
                self.previous = left;
            }
            _ => {
                if line.first_operand().contains('\0') {
                    self.depend("that uses `%=` outside a label");
                }
                if word == ".pushsection" {
                    self.stack.push((self.current, self.previous));
                }
                self.current = CurrentSection::Other;
                self.previous = left;
                self.source.needs_own_run = true;
            }
        }
        self.opening = None;
        if self.current == CurrentSection::Unknown {
            Err("with a `.previous` that follows no switch".into())
        } else {
            Ok(())
        }
    }

    fn finish(self, definitions: Definitions, dialect: &Dialect) -> Result<StatementText, String> {
        let mut source = self.source;
        if !self.stack.is_empty() {
            return Err("with a `.pushsection` that has no `.popsection`".into());
        }
        for line in self.described {
            let name = line.first_operand();
            if !name.contains(['\0', '\\']) && !source.names.iter().any(|own| own == name) {
                source.dependence.get_or_insert(format!("with `{}` of a symbol that it doesn't define", line.word));
            }
        }
        if self.has_pending_literals
            && let Some(jump) = dialect.jump_over_pool
        {
            // Beside its statement, a pool is in reach however large the section grows.
            source.text.extend(format!("\n\t{jump} .Lgraver.pool.\0\n\t.ltorg\n.Lgraver.pool.\0:").bytes());
        }
        if self.changes_mode {
            source.undoing += dialect.initial_modes;
        }
        if source.selects_processor {
            source.undoing += dialect.initial_processor;
        }
        source.forgetting.extend(definitions.macros.iter().map(|name| format!(".purgem {name}\n")));
        source.forgetting.extend(definitions.register_aliases.iter().map(|name| format!(".unreq {name}\n")));
        source.definitions = definitions.into_names();
        Ok(source)
    }
}
