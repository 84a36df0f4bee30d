//! Fills in a template, in the syntax of AT&T or of Intel.

use graver_codegen::inline_asm::{TemplatePiece, alignment_only, exit_name, pieces, symbol_name};
use graver_codegen::{Class, Emission, MachineBody, MachineOperand, Move, Reg, RelocTarget, VRegData, ValueLocation};
use graver_ir::{Module, SymbolId};
use graver_platform::RelocKind;

use super::names::{self, class_of};
use super::{AsmArgument, Statement};
use crate::backend::X64Backend;
use crate::encode::bytes::ResolvedRm;
use crate::encode::reg;
use crate::opcodes::XCHG;

const COMMENT: &str = "#";

/// Makes sure that every operand of the template can be printed.
pub(super) fn check(
    statement: &Statement,
    template: &[TemplatePiece],
    operands: &[MachineOperand],
    body: &MachineBody,
) -> Result<(), String> {
    for piece in template {
        let &TemplatePiece::Operand { number, modifier } = piece else { continue };
        let allowed: &[u8] = match statement.arguments.get(number).ok_or(format!("without its operand {number}"))? {
            AsmArgument::Register(index, _) if body.vregs[operands[*index].vreg].class == Class::General => {
                b"bhwkqaAVP"
            }
            AsmArgument::Register(..) | AsmArgument::X87(_) => b"xtgVP",
            AsmArgument::Memory(..) => b"bhwkqHPa",
            AsmArgument::Number(_) => b"bhwkqacnPp",
            AsmArgument::Symbol(..) => b"bhwkqacPpl",
            AsmArgument::Label(_) => b"cPpl",
            AsmArgument::Unnamed => return Err(format!("that names its operand {number}, which has no register")),
        };
        if let Some(modifier) = modifier.filter(|modifier| !allowed.contains(modifier)) {
            return Err(format!("with the modifier `{}` on its operand {number}", modifier.escape_ascii()));
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Syntax<'m> {
    module: &'m Module,
    is_intel: bool,
    /// The statement, or some of it, is in Intel's syntax, where a short name may be a register or an operator.
    has_keywords: bool,
}

impl Syntax<'_> {
    fn sum(self, symbol: SymbolId, offset: i32) -> String {
        let name = symbol_name(self.module, symbol, |name| self.has_keywords && names::is_intel_keyword(name));
        if offset == 0 { name } else { format!("{name}{offset:+}") }
    }

    fn register(self, name: &str) -> String {
        if self.is_intel { name.into() } else { format!("%{name}") }
    }

    fn memory(self, place: ResolvedRm, extra: i32) -> String {
        let name = |reg: Reg| self.register(&names::name(reg, 8));
        match place {
            ResolvedRm::Memory { base, index, offset, segment } => {
                let segment = segment.map_or(String::new(), |segment| self.register(segment.name()) + ":");
                let offset = offset + extra;
                let base = base.map_or(String::new(), name);
                let index = index.map(|(index, shift)| (name(index), 1 << shift));
                // A template may put a displacement of its own in front, as in `8+$0`.
                match (index, self.is_intel) {
                    (Some((index, scale)), true) => format!("{segment}[{base}+{index}*{scale}{offset:+}]"),
                    (None, true) => format!("{segment}[{base}{offset:+}]"),
                    (Some((index, scale)), false) => format!("{segment}{offset}({base},{index},{scale})"),
                    (None, false) if base.is_empty() => format!("{segment}{offset}"),
                    (None, false) => format!("{segment}{offset}({base})"),
                }
            }
            ResolvedRm::Relative { target: RelocTarget::Symbol(symbol), offset, .. } => {
                let address = self.sum(symbol, offset + extra);
                if self.is_intel { format!("[rip+{address}]") } else { format!("{address}(%rip)") }
            }
            _ => unreachable!("an address has registers or a symbol"),
        }
    }
}

impl X64Backend<'_> {
    pub fn encode_statement(
        &self,
        e: &mut Emission,
        inst: &graver_codegen::MachineInst,
        number: u32,
        at: &[ValueLocation],
    ) {
        let statement = &self.statements[number as usize];
        let operands = &e.body.operands[inst.operands.range()];
        let mut ties = Vec::new();
        for &(to, from) in &statement.ties {
            let VRegData { class, width, .. } = e.body.vregs[operands[from].vreg];
            ties.push(Move { from: at[from], to: ValueLocation::Reg(reg(at[to])), class, width });
        }
        self.copy_at_once(e, ties);

        let is_intel = statement.asm.is_intel_syntax;
        let has_keywords = is_intel || String::from_utf8_lossy(&statement.asm.template).contains("intel_syntax");
        let syntax = Syntax { module: e.module, is_intel, has_keywords };
        let mut text = Vec::new();
        for piece in pieces(&statement.asm.template, syntax.is_intel.into()).expect("selection has read the template") {
            match piece {
                TemplatePiece::Text(own) => text.extend_from_slice(own),
                TemplatePiece::Comment => text.extend(COMMENT.bytes()),
                TemplatePiece::Operand { number, modifier } => {
                    text.extend(self.argument(e, syntax, &statement.arguments[number], modifier, at).bytes());
                }
            }
        }
        if is_intel && alignment_only(&text, COMMENT).is_none() {
            text.splice(..0, *b".intel_syntax noprefix\n\t");
        }
        e.statement(text, COMMENT, inst.loc);
    }

    fn argument(
        &self,
        e: &Emission,
        syntax: Syntax,
        argument: &AsmArgument,
        modifier: Option<u8>,
        at: &[ValueLocation],
    ) -> String {
        let immediate = |value: String, prefix: &str| match modifier {
            Some(b'a' | b'c' | b'l' | b'n' | b'P' | b'p') => value,
            _ => format!("{}{value}", if syntax.is_intel { prefix } else { "$" }),
        };
        match *argument {
            AsmArgument::Register(index, ty) => {
                let reg = reg(at[index]);
                let bytes = match modifier {
                    Some(b'a') => {
                        // The upper half of a register that holds 32 bits may be anything.
                        let base = syntax.register(&names::name(reg, ty.store_size().max(4)));
                        return if syntax.is_intel { format!("[{base}]") } else { format!("({base})") };
                    }
                    Some(b'b') => 1,
                    Some(b'w') => 2,
                    Some(b'k') => 4,
                    Some(b'q') => 8,
                    Some(b'x') => 16,
                    Some(b't') => 32,
                    Some(b'g') => 64,
                    None | Some(b'h' | b'A' | b'V' | b'P') => ty.store_size(),
                    Some(_) => unreachable!("`check` allows no other modifier"),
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
            AsmArgument::Memory(mem, ref operands) => {
                syntax.memory(self.rm(e, Some(mem), &at[..operands.end]), if modifier == Some(b'H') { 8 } else { 0 })
            }
            AsmArgument::Number(number) if modifier == Some(b'n') => number.wrapping_neg().to_string(),
            AsmArgument::Number(number) => immediate(number.to_string(), ""),
            AsmArgument::Symbol(symbol, offset) if modifier == Some(b'a') => {
                let target = RelocTarget::Symbol(symbol);
                syntax.memory(ResolvedRm::Relative { kind: RelocKind::RELATIVE_32, target, offset }, 0)
            }
            AsmArgument::Symbol(symbol, offset) => immediate(syntax.sum(symbol, offset), "offset "),
            AsmArgument::X87(depth) => syntax.register(&format!("st({depth})")),
            AsmArgument::Label(label) => immediate(exit_name(label), "offset "),
            AsmArgument::Unnamed => unreachable!("`check` lets no template name it"),
        }
    }

    /// Makes copies into distinct registers as if all ran together.
    fn copy_at_once(&self, e: &mut Emission, mut copies: Vec<Move>) {
        loop {
            copies.retain(|copy| copy.from != copy.to);
            let is_read = |location: ValueLocation| copies.iter().any(|copy| copy.from == location);
            if let Some(free) = copies.iter().position(|copy| !is_read(copy.to)) {
                self.encode_move(e, copies.remove(free), false);
                continue;
            }
            // Only cycles are left, and each swap shortens one.
            let Some(width) = copies.iter().map(|copy| copy.width).max() else { return };
            let Move { from, to, .. } = copies.pop().expect("a copy in a cycle");
            match class_of(reg(to)) {
                Class::General => self.put(e, XCHG.sized(64), reg(to), ResolvedRm::Reg(reg(from))),
                class => self.swap_vectors(e, class, width.into(), [reg(to), reg(from)]),
            }
            for copy in &mut copies {
                if copy.from == to {
                    copy.from = from;
                }
            }
        }
    }
}
