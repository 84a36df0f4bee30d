//! What constraints call registers, conditions and constants.

use graver_codegen::Reg;
use graver_ir::{low_mask, sign_extend};

use crate::immediates;
use crate::opcodes::Cond;
use crate::registers::{FP, LR, SP, v, x};

/// `name` is in lower case.
pub fn register(name: &str) -> Option<Reg> {
    match name {
        "fp" => return Some(FP),
        "lr" => return Some(LR),
        "sp" | "wsp" => return Some(SP),
        _ => {}
    }
    let (letter, digits) = name.split_at_checked(1)?;
    let number: u8 = digits.parse().ok()?;
    match letter {
        "x" | "w" | "r" if number < 31 => Some(x(number)),
        "v" | "q" | "d" | "s" | "h" | "b" | "z" if number < 32 => Some(v(number)),
        _ => None,
    }
}

/// Whether a clobber names something in which graver keeps nothing from one node to the next.
pub fn is_never_live(name: &str) -> bool {
    matches!(name, "cc" | "nzcv" | "memory" | "ffr" | "fpcr" | "fpsr" | "fpmr")
        || name.strip_prefix('p').is_some_and(|digits| digits.parse::<u8>().is_ok())
}

/// Whether the assembler might read a name as a register.
pub fn is_keyword(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let stem = name.split('.').next().unwrap_or_default();
    register(stem).is_some() || is_never_live(stem) || matches!(stem, "xzr" | "wzr" | "ip0" | "ip1" | "za")
}

pub fn condition(name: &str) -> Option<Cond> {
    const NAMES: [&str; 14] = ["eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"];
    match name {
        "cs" => Some(Cond::HS),
        "cc" => Some(Cond::LO),
        _ => NAMES.iter().position(|&known| known == name).map(|number| Cond(number as u32)),
    }
}

/// Whether all set bits lie in one aligned halfword, so that one `movz` makes them.
fn has_one_halfword(bits: u64) -> bool {
    let lowest_halfword = bits.trailing_zeros() & 48;
    bits >> lowest_halfword < 1 << 16
}

/// What a code prints for a constant of `width` bits, if it takes it. A field without a sign gets no copies of one.
pub fn number(code: &str, bits: u64, width: u32) -> Option<i64> {
    let is_unsigned = width == 1 || matches!(code, "I" | "K" | "L" | "M" | "N");
    let value = if is_unsigned { bits as i64 } else { sign_extend(bits, width) };
    takes_number(code, value).then_some(value)
}

fn takes_number(code: &str, value: i64) -> bool {
    let wide = value as u64;
    let narrow = value as u64 & low_mask(32);
    let is_narrow = i32::try_from(value).is_ok() || wide == narrow;
    match code {
        "i" | "n" | "X" | "g" => true,
        "I" => immediates::arithmetic(wide).is_some(),
        "J" => immediates::arithmetic(wide.wrapping_neg()).is_some(),
        "K" => is_narrow && immediates::logical(narrow, 32).is_some(),
        "L" => immediates::logical(wide, 64).is_some(),
        "M" => is_narrow && immediates::integer(narrow).len() == 1,
        "N" => immediates::logical(wide, 64).is_some() || has_one_halfword(wide) || has_one_halfword(!wide),
        _ => false,
    }
}
