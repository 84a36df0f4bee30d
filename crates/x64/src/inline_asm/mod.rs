//! Inline assembly: `select` gives each operand a place, and `print` writes the template once places have registers.
//!
//! A statement is one instruction. Its operands are the outputs, then the inputs that are tied to outputs, then the
//! others. The allocator never promises that two operands share a register, so `print` first copies each tied input to
//! its output; whenever something is written that early, the other inputs are read late.

mod names;
mod print;
mod select;

use std::ops::Range;
use std::sync::Arc;

use graver_ir::{InlineAsm, SymbolId, Type};

use crate::inst::Mem;

pub struct Statement {
    asm: Arc<InlineAsm>,
    /// As the template numbers them.
    arguments: Vec<AsmArgument>,
    /// The operands to be copied first: to, from.
    ties: Vec<(usize, usize)>,
}

impl Statement {
    /// Whether `v` is its only letter for vector registers. The others mean the first sixteen.
    pub fn takes_upper_registers(&self) -> bool {
        self.asm
            .constraints
            .split(',')
            .all(|constraint| constraint.contains('{') || !constraint.contains(['x', 'Y', 'X', 'g']))
    }
}

/// What the template prints for one of its operands. Indices count the instruction's operands.
#[derive(Clone)]
enum AsmArgument {
    Register(usize, Type),
    Memory(Mem, Range<usize>),
    Number(i64),
    Symbol(SymbolId, i32),
    X87(u8),
    /// The label of an `asm goto` with this number.
    Label(usize),
    /// A condition or a discarded output, which no template can name.
    Unnamed,
}
