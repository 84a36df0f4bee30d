//! Reads a constraint string, and matches it with the arguments and the results of its statement.

use graver_ir::{Diagnostic, Function, Op, SymbolId, Type, Value};

/// What the statement asks for one of the template's operands.
#[derive(Clone, Debug)]
pub struct OperandRequest<'a> {
    /// For a label of an `asm goto`, which one it is.
    pub label: Option<usize>,
    /// An argument or a result. If the operand is indirect, the address of its value.
    pub value: Value,
    /// Of the value, even if the operand is indirect; `VOID` if no register could hold that.
    pub ty: Type,
    pub is_output: bool,
    pub is_indirect: bool,
    /// The output is written before all inputs have been read.
    pub is_early: bool,
    pub tied: Tied,
    /// Any of these will do: a letter or two, or a register's name in braces.
    pub codes: Vec<&'a str>,
}

impl OperandRequest<'_> {
    /// For an input, the output whose place it must have.
    pub fn tied_output(&self) -> Option<usize> {
        if self.is_output { None } else { self.tied }
    }

    /// Whether it is an output that nobody reads, as Rust writes for each register that a statement overwrites.
    pub fn is_discarded(&self, f: &Function) -> bool {
        self.is_output && !self.is_indirect && self.tied.is_none() && !f.has_uses(self.value)
    }

    /// The symbol and the offset, if the value is a constant address, as a pointer or as an integer.
    pub fn symbol(&self, f: &Function) -> Option<(SymbolId, i32)> {
        let (base, addend) = match f.op(self.value) {
            Op::Add => (f.operand(self.value, 0), f.const_signed(f.operand(self.value, 1))?),
            _ => (self.value, 0),
        };
        let pointer = if f.op(base) == Op::PtrToInt { f.operand(base, 0) } else { base };
        let (symbol, offset) = f.as_symbol(pointer)?;
        Some((symbol, offset.checked_add(i32::try_from(addend).ok()?)?))
    }

    /// Completes "inline assembly …", for an operand that has no place.
    pub fn refusal(&self, f: &Function) -> String {
        let tie = self.tied_output().map(|output| output.to_string());
        format!("with the constraint `{}` on this `{}`", tie.unwrap_or_else(|| self.codes.concat()), f.ty(self.value))
    }
}

/// The operand that shares this one's place.
pub type Tied = Option<usize>;

pub struct Constraints<'a> {
    /// As the template numbers them.
    pub operands: Vec<OperandRequest<'a>>,
    /// Without their braces.
    pub clobbers: Vec<&'a str>,
}

/// Takes the first code off the text.
fn code<'a>(text: &mut &'a str) -> Option<&'a str> {
    let (start, end) = match text.as_bytes() {
        [b'{', ..] => (0, text.find('}')? + 1),
        [b'^', ..] => (1, 3),
        [b'@', length @ b'1'..=b'9', ..] => (2, 2 + usize::from(length - b'0')),
        [b'0'..=b'9', ..] => (0, text.bytes().take_while(u8::is_ascii_digit).count()),
        _ => (0, 1),
    };
    let code = text.get(start..end)?;
    *text = &text[end..];
    Some(code)
}

fn type_of_size(bytes: u32) -> Type {
    match bytes {
        1 | 2 | 4 | 8 => Type::int(8 * bytes),
        16 | 32 | 64 => Type::I8.vector(bytes),
        _ => Type::VOID,
    }
}

impl<'a> Constraints<'a> {
    /// Of several alternatives, this is the one with that number. An operand that has fewer repeats its last.
    pub fn of(f: &'a Function, node: Value, alternative: usize) -> Result<Constraints<'a>, Diagnostic> {
        let text = &*f.call_site(node).asm.as_ref().expect("assembly has a template").constraints;
        let mismatch = || Diagnostic::new(f.loc(node), format!("the constraints `{text}` don't fit this assembly"));
        Constraints::parse(f, node, text, alternative).ok_or_else(mismatch)
    }

    /// How many alternatives there are.
    pub fn alternatives(f: &Function, node: Value) -> usize {
        let entries = f.call_site(node).asm.iter().flat_map(|asm| asm.constraints.split(','));
        entries.map(|entry| entry.split('|').count()).max().unwrap_or(1)
    }

    fn parse(f: &Function, node: Value, text: &'a str, alternative: usize) -> Option<Constraints<'a>> {
        let mut args = f.call_args(node).iter().copied().enumerate();
        let mut results = f.results(node);
        let mut operands = Vec::<OperandRequest>::new();
        let mut clobbers = Vec::new();
        let mut labels = 0..;
        let entries = if text.is_empty() { Vec::new() } else { text.split(',').collect() };
        for entry in entries {
            if let Some(name) = entry.strip_prefix('~') {
                clobbers.push(name.strip_prefix('{')?.strip_suffix('}')?);
                continue;
            }
            let choices = entry.trim_start_matches(['!', '=', '*', '&', '%']);
            let marks = &entry[..entry.len() - choices.len()];
            let is_output = marks.contains('=');
            let is_indirect = marks.contains('*');
            let label = match marks {
                "!" => labels.next(),
                _ if marks.contains('!') || is_output && labels.start > 0 => return None,
                _ => None,
            };
            let is_result = is_output && !is_indirect || label.is_some();
            let (arg, value) = if is_result { (0, results.next()?) } else { args.next()? };
            let ty = if is_indirect { type_of_size(f.arg_attrs(node, arg).bytes) } else { f.ty(value) };
            let mut rest = choices.split('|').take(alternative + 1).last()?;
            let mut codes = Vec::new();
            let mut tied = None;
            while !rest.is_empty() {
                let code = code(&mut rest)?;
                match code.parse::<usize>() {
                    Ok(output) => tied = Some(output),
                    Err(_) => codes.push(code),
                }
            }
            if let Some(output) = tied {
                let number = operands.len();
                let output = operands.get_mut(output)?;
                if is_output || label.is_some() || !output.is_output || output.tied.is_some() {
                    return None;
                }
                output.tied = Some(number);
                // The input tells what kind of value the memory holds, but must not change how much is stored.
                if output.is_indirect && !is_indirect && (output.ty.store_size() == ty.store_size() || ty == Type::F80)
                {
                    output.ty = ty;
                }
            }
            let is_pointer = f.ty(value).is_ptr() && !f.ty(value).is_vector();
            if is_indirect && !is_pointer {
                return None;
            }
            operands.push(OperandRequest {
                label,
                value,
                ty,
                is_output,
                is_indirect,
                is_early: marks.contains('&'),
                tied,
                codes,
            });
        }
        (args.next().is_none() && results.next().is_none()).then_some(Constraints { operands, clobbers })
    }
}
