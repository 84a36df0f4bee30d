//! Fills in a template, in the syntax of AT&T or of Intel.

use graver_codegen::inline_asm::{Piece, alignment_only, pieces, symbol_name};
use graver_codegen::{Body, Class, Emission, Location, Move, Operand, Reg, RelocTarget, VRegData};
use graver_ir::SymbolId;

use super::names::{self, class_of};
use super::{Argument, Statement};
use crate::backend::X64Backend;
use crate::encode::bytes::Place;
use crate::encode::reg;
use crate::opcodes::XCHG;

const COMMENT: &str = "#";

/// Makes sure that every operand of the template can be printed.
pub(super) fn check(
    statement: &Statement,
    template: &[Piece],
    operands: &[Operand],
    body: &Body,
) -> Result<(), String> {
    for piece in template {
        let &Piece::Operand { number, modifier } = piece else { continue };
        let allowed: &[u8] = match statement.arguments.get(number).ok_or(format!("without its operand {number}"))? {
            Argument::Register(index, _) if body.vregs[operands[*index].vreg].class == Class::General => b"bhwkqaAVP",
            Argument::Register(..) | Argument::X87(_) => b"xtgVP",
            Argument::Memory(..) => b"bhwkqHPa",
            Argument::Number(_) => b"bhwkqacnPp",
            Argument::Symbol(..) => b"bhwkqacPp",
        };
        if let Some(modifier) = modifier.filter(|modifier| !allowed.contains(modifier)) {
            return Err(format!("with the modifier `{}` on its operand {number}", modifier.escape_ascii()));
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Syntax {
    is_intel: bool,
}

impl Syntax {
    fn register(self, name: &str) -> String {
        if self.is_intel { name.into() } else { format!("%{name}") }
    }

    fn memory(self, place: Place, extra: i32) -> String {
        let name = |reg: Reg| self.register(&names::name(reg, 8));
        match (place, self.is_intel) {
            (Place::Memory { base, index, offset, .. }, true) => {
                let index = index.map_or(String::new(), |(index, shift)| format!("+{}*{}", name(index), 1 << shift));
                format!("[{}{index}{:+}]", base.map_or(String::new(), name), offset + extra)
            }
            (Place::Memory { base, index, offset, .. }, false) => {
                let index = index.map_or(String::new(), |(index, shift)| format!(",{},{}", name(index), 1 << shift));
                // A template may put a displacement of its own in front, as in `8+$0`.
                format!("{}({}{index})", offset + extra, base.map_or(String::new(), name))
            }
            (Place::Relative { target: RelocTarget::Symbol(symbol), offset, .. }, is_intel) => {
                let address = sum(symbol, offset + extra);
                if is_intel { format!("[rip+{address}]") } else { format!("{address}(%rip)") }
            }
            _ => unreachable!("an address has registers or a symbol"),
        }
    }
}

fn sum(symbol: SymbolId, offset: i32) -> String {
    if offset == 0 { symbol_name(symbol) } else { format!("{}{offset:+}", symbol_name(symbol)) }
}

impl X64Backend<'_> {
    pub fn encode_statement(&self, e: &mut Emission, inst: &graver_codegen::Inst, number: u32, at: &[Location]) {
        let statement = &self.statements[number as usize];
        let data = |operand: usize| e.body.vregs[e.body.operands[inst.operands.start as usize + operand].vreg];
        let ties = statement.ties.iter().map(|&(to, from)| (reg(at[to]), at[from], data(from))).collect();
        self.copy_at_once(e, ties);

        let syntax = Syntax { is_intel: statement.asm.is_intel_syntax };
        let mut text = Vec::new();
        for piece in pieces(&statement.asm.template, syntax.is_intel.into()).expect("selection has read the template") {
            match piece {
                Piece::Text(own) => text.extend_from_slice(own),
                Piece::Comment => text.extend(COMMENT.bytes()),
                Piece::Operand { number, modifier } => {
                    text.extend(self.argument(e, syntax, &statement.arguments[number], modifier, at).bytes());
                }
            }
        }
        for (operand, condition) in &statement.flags {
            let [byte, word] = [1, 4].map(|bytes| names::name(reg(at[*operand]), bytes));
            text.extend(format!("\n.att_syntax\nset{condition} %{byte}\nmovzbl %{byte}, %{word}").bytes());
        }
        if alignment_only(&text, COMMENT).is_none() {
            // A template may change the syntax too, which must not affect the next.
            let opening = if syntax.is_intel { ".intel_syntax noprefix\n" } else { "" };
            text = [opening.as_bytes(), &text, b"\n.att_syntax"].concat();
        }
        e.asm.text(text, COMMENT, inst.loc);
    }

    fn argument(
        &self,
        e: &Emission,
        syntax: Syntax,
        argument: &Argument,
        modifier: Option<u8>,
        at: &[Location],
    ) -> String {
        let immediate = |value: String, prefix: &str| match modifier {
            Some(b'a' | b'c' | b'n' | b'P' | b'p') => value,
            _ => format!("{}{value}", if syntax.is_intel { prefix } else { "$" }),
        };
        match *argument {
            Argument::Register(index, ty) => {
                let reg = reg(at[index]);
                let bytes = match modifier {
                    Some(b'a') => return syntax.memory(Place::at(reg, 0), 0),
                    Some(b'b') => 1,
                    Some(b'w') => 2,
                    Some(b'k') => 4,
                    Some(b'q') => 8,
                    Some(b'x') => 16,
                    Some(b't') => 32,
                    Some(b'g') => 64,
                    _ => ty.store_size(),
                };
                let name = names::name(reg, bytes);
                match modifier {
                    Some(b'V') => name,
                    Some(b'A') => format!("*{}", syntax.register(&name)),
                    // No other register has such a byte, and the assembler will say so.
                    Some(b'h') => syntax.register(&names::high_byte(reg).map_or(format!("{name}h"), String::from)),
                    _ => syntax.register(&name),
                }
            }
            Argument::Memory(mem, ref operands) => {
                syntax.memory(self.rm(e, Some(mem), &at[..operands.end]), if modifier == Some(b'H') { 8 } else { 0 })
            }
            Argument::Number(number) if modifier == Some(b'n') => number.wrapping_neg().to_string(),
            Argument::Number(number) => immediate(number.to_string(), ""),
            Argument::Symbol(symbol, offset) if modifier == Some(b'a') => {
                syntax.memory(Place::Relative { kind: 0, target: RelocTarget::Symbol(symbol), offset }, 0)
            }
            Argument::Symbol(symbol, offset) => immediate(sum(symbol, offset), "offset "),
            Argument::X87(depth) => syntax.register(&format!("st({depth})")),
        }
    }

    /// Makes copies into distinct registers as if all ran together.
    fn copy_at_once(&self, e: &mut Emission, mut copies: Vec<(Reg, Location, VRegData)>) {
        loop {
            copies.retain(|&(to, from, _)| from != Location::Reg(to));
            let is_read = |reg: Reg| copies.iter().any(|copy| copy.1 == Location::Reg(reg));
            if let Some(free) = copies.iter().position(|copy| !is_read(copy.0)) {
                let (to, from, VRegData { class, width, .. }) = copies.remove(free);
                self.encode_move(e, Move { from, to: Location::Reg(to), class, width }, false);
                continue;
            }
            // Only cycles are left.
            let width = copies.iter().map(|copy| copy.2.width).max();
            let (Some((to, from, _)), Some(width)) = (copies.pop(), width) else { return };
            match class_of(to) {
                Class::General => self.put(e, XCHG.sized(64), to, Place::Reg(reg(from))),
                class => self.swap_vectors(e, class, width.into(), [to, reg(from)]),
            }
            copies.iter_mut().filter(|copy| copy.1 == Location::Reg(to)).for_each(|copy| copy.1 = from);
        }
    }
}
