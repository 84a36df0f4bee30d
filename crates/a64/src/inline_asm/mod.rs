//! Inline assembly: `select` gives each operand a place, and the template is filled in once places have registers.
//!
//! A statement is one instruction, whose outputs come first. The allocator never promises that two operands share a
//! register, so each tied input is first copied to its output; all inputs but the first of those are then read late.
//! An operand in `x16`, `x17` or `x30`, which are never allocated, is copied from or to a register that is.

mod names;
mod select;

use std::sync::Arc;

use graver_codegen::inline_asm::{TemplatePiece, exit_name, pieces};
use graver_codegen::{Emission, Reg, ValueLocation};
use graver_ir::{InlineAsm, Loc, SymbolId};

use crate::encode::reg;
use crate::encode::words::WordWriter;
use crate::registers::{VECTOR, number};

const COMMENT: &str = "//";

pub struct Statement {
    asm: Arc<InlineAsm>,
    /// As the template numbers them.
    arguments: Vec<AsmArgument>,
    /// The operands to be copied first, in this order: to, from.
    ties: Vec<(usize, usize)>,
    /// The operands that the text reads from a register that is never allocated, each with that register.
    unallocated_inputs: Vec<(usize, Reg)>,
    /// Those that it writes to one.
    unallocated_outputs: Vec<(usize, Reg)>,
    /// What the text calls each argument that is a symbol, by the argument's number.
    symbol_names: Vec<String>,
}

/// What the template prints for one of its operands. Indices count the instruction's operands.
#[derive(Clone, Copy)]
enum AsmArgument {
    General(usize),
    Vector(usize),
    /// A general register that is never allocated.
    Unallocated(Reg),
    /// The operand holds its address.
    Memory(usize),
    Number(i64),
    /// The zero register.
    Zero,
    Symbol(SymbolId, i32),
    /// The label of an `asm goto` with this number.
    Label(usize),
    /// A condition or a discarded output, which no template can name.
    Unnamed,
}

impl AsmArgument {
    /// The modifiers that it may be printed with.
    fn modifiers(self) -> &'static [u8] {
        match self {
            AsmArgument::General(_) | AsmArgument::Unallocated(_) => b"wxa",
            AsmArgument::Vector(_) => b"bhsdq",
            AsmArgument::Memory(_) => b"a",
            AsmArgument::Number(_) => b"wxcn",
            AsmArgument::Unnamed => b"",
            AsmArgument::Zero => b"wx",
            AsmArgument::Symbol(..) | AsmArgument::Label(_) => b"cl",
        }
    }

    fn text(self, modifier: Option<u8>, at: &[ValueLocation], symbol_name: &str) -> String {
        let letter = modifier.map(char::from);
        match (self, letter) {
            (AsmArgument::Memory(index), _) | (AsmArgument::General(index), Some('a')) => {
                format!("[x{}]", number(reg(at[index])))
            }
            (AsmArgument::General(index) | AsmArgument::Vector(index), _) => {
                let whole = if VECTOR.contains(reg(at[index])) { 'v' } else { 'x' };
                format!("{}{}", letter.unwrap_or(whole), number(reg(at[index])))
            }
            (AsmArgument::Unallocated(own), Some('a')) => format!("[x{}]", number(own)),
            (AsmArgument::Unallocated(own), _) => format!("{}{}", letter.unwrap_or('x'), number(own)),
            (AsmArgument::Zero, _) | (AsmArgument::Number(0), Some('w' | 'x')) => {
                format!("{}zr", letter.unwrap_or('x'))
            }
            (AsmArgument::Number(value), Some('n')) => value.wrapping_neg().to_string(),
            (AsmArgument::Number(value), _) => value.to_string(),
            (AsmArgument::Unnamed, _) => unreachable!("`check` lets no template name it"),
            (AsmArgument::Label(label), _) => exit_name(label),
            (AsmArgument::Symbol(_, 0), _) => symbol_name.into(),
            (AsmArgument::Symbol(_, offset), _) => format!("{symbol_name}{offset:+}"),
        }
    }
}

impl Statement {
    pub fn encode(&self, e: &mut Emission, loc: Loc, at: &[ValueLocation]) {
        // These go first, since a tie may overwrite their sources.
        for &(from, to) in &self.unallocated_inputs {
            e.asm.copy(to, reg(at[from]));
        }
        for &(to, from) in &self.ties {
            e.asm.copy(reg(at[to]), reg(at[from]));
        }
        let mut text = Vec::new();
        for piece in pieces(&self.asm.template, 0).expect("selection has read the template") {
            match piece {
                TemplatePiece::Text(own) => text.extend_from_slice(own),
                TemplatePiece::Comment => text.extend(COMMENT.bytes()),
                TemplatePiece::Operand { number, modifier } => {
                    text.extend(self.arguments[number].text(modifier, at, &self.symbol_names[number]).bytes());
                }
            }
        }
        e.statement(text, COMMENT, loc);
        for &(to, from) in &self.unallocated_outputs {
            e.asm.copy(reg(at[to]), from);
        }
    }
}
