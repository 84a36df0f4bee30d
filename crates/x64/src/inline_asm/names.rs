//! The names of the registers, and the letters that constrain an operand.

use graver_codegen::{Class, Reg};

use crate::opcodes::CondCode;
use crate::registers::*;

/// In an instruction, the number of `k0` means no mask.
const WRITE_MASKS: [Reg; 7] = [mask(1), mask(2), mask(3), mask(4), mask(5), mask(6), mask(7)];

/// Each general register's names, for 1, 2, 4 and 8 bytes.
const GENERAL: [[&str; 4]; 16] = [
    ["al", "ax", "eax", "rax"],
    ["cl", "cx", "ecx", "rcx"],
    ["dl", "dx", "edx", "rdx"],
    ["bl", "bx", "ebx", "rbx"],
    ["spl", "sp", "esp", "rsp"],
    ["bpl", "bp", "ebp", "rbp"],
    ["sil", "si", "esi", "rsi"],
    ["dil", "di", "edi", "rdi"],
    ["r8b", "r8w", "r8d", "r8"],
    ["r9b", "r9w", "r9d", "r9"],
    ["r10b", "r10w", "r10d", "r10"],
    ["r11b", "r11w", "r11d", "r11"],
    ["r12b", "r12w", "r12d", "r12"],
    ["r13b", "r13w", "r13d", "r13"],
    ["r14b", "r14w", "r14d", "r14"],
    ["r15b", "r15w", "r15d", "r15"],
];

pub fn class_of(reg: Reg) -> Class {
    match reg {
        _ if reg < xmm(0) => Class::General,
        _ if reg < mask(0) => Class::Vector,
        _ => Class::Mask,
    }
}

/// The name of the smallest part of a register that has so many bytes.
pub fn name(reg: Reg, bytes: u32) -> String {
    match (class_of(reg), bytes.next_power_of_two()) {
        (Class::General, bytes) => GENERAL[usize::from(reg.0)][bytes.min(8).ilog2() as usize].into(),
        (Class::Vector, ..=16) => format!("xmm{}", number(reg)),
        (Class::Vector, 32) => format!("ymm{}", number(reg)),
        (Class::Vector, _) => format!("zmm{}", number(reg)),
        _ => format!("k{}", number(reg)),
    }
}

/// The name of the second byte of one of the first four registers.
pub fn high_byte(reg: Reg) -> Option<&'static str> {
    ["ah", "ch", "dh", "bh"].get(usize::from(reg.0)).copied()
}

/// The register of which this names a part.
pub fn register(name: &str) -> Option<Reg> {
    let numbered = |prefixes: &[&str], count: u8| {
        prefixes
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix)?.parse::<u8>().ok())
            .filter(|&number| number < count)
    };
    if let Some(number) = numbered(&["xmm", "ymm", "zmm"], 32) {
        return Some(xmm(number));
    }
    if let Some(number) = numbered(&["k"], 8) {
        return Some(mask(number));
    }
    (0..16).map(Reg).find(|&reg| high_byte(reg) == Some(name) || GENERAL[usize::from(reg.0)].contains(&name))
}

/// The depth of a register of the x87 stack.
pub fn x87_register(name: &str) -> Option<u8> {
    match name.as_bytes() {
        b"st" => Some(0),
        [b's', b't', b'(', depth @ b'0'..=b'7', b')'] => Some(depth - b'0'),
        _ => None,
    }
}

/// Whether this is state in which graver keeps nothing from one instruction to the next.
pub fn is_never_live(name: &str) -> bool {
    let others = ["memory", "cc", "dirflag", "fpsr", "fpcr", "fpcw", "fpsw", "flags", "eflags", "mxcsr", "redzone"];
    let is_numbered = |prefix| name.strip_prefix(prefix).is_some_and(|digits| digits.parse::<u8>().is_ok());
    others.contains(&name) || is_numbered("mm") || is_numbered("tmm")
}

/// Whether Intel's syntax might read a name as a register, a size or an operator.
pub fn is_intel_keyword(name: &str) -> bool {
    #[rustfmt::skip]
    const WORDS: &[&str] = &[
        "and", "byte", "cs", "ds", "dword", "eip", "eiz", "eq", "es", "far", "flat", "fs", "fword", "ge", "gs", "gt",
        "le", "lt", "mmword", "mod", "ne", "near", "not", "offset", "or", "oword", "ptr", "qword", "rip", "riz", "shl",
        "short", "shr", "ss", "st", "tbyte", "word", "xmmword", "xor", "ymmword", "zmmword",
    ];
    const FILES: [&str; 7] = ["bnd", "cr", "db", "dr", "mm", "tmm", "tr"];
    let name = name.to_ascii_lowercase();
    register(&name).is_some()
        || WORDS.contains(&name.as_str())
        || FILES.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit()))
}

/// The condition that `set` or `j` with this suffix tests.
fn condition(name: &str) -> Option<CondCode> {
    if let Some(opposite) = name.strip_prefix('n').filter(|rest| !rest.starts_with('n')) {
        return condition(opposite).map(CondCode::inverse);
    }
    Some(match name {
        "o" => CondCode::OVERFLOW,
        "b" | "c" => CondCode::BELOW,
        "ae" => CondCode::ABOVE_OR_EQUAL,
        "e" | "z" => CondCode::EQUAL,
        "be" => CondCode::BELOW_OR_EQUAL,
        "a" => CondCode::ABOVE,
        "s" => CondCode::SIGN,
        "p" | "pe" => CondCode::PARITY,
        "po" => CondCode::PARITY.inverse(),
        "l" => CondCode::LESS,
        "ge" => CondCode::GREATER_OR_EQUAL,
        "le" => CondCode::LESS_OR_EQUAL,
        "g" => CondCode::GREATER,
        _ => return None,
    })
}

/// What one constraint code allows.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ConstraintCode {
    /// An integer from the first to the second, signed or unsigned.
    Number(i64, i64),
    /// 0xff, 0xffff or 0xffffffff.
    LowBytes,
    /// A symbol, and perhaps any integer too.
    Symbolic {
        takes_numbers: bool,
    },
    Memory,
    /// The value is an address, and is printed as the memory there.
    Address,
    Any(Class),
    OneOf(&'static [Reg]),
    Exactly(Reg),
    /// The register at this depth of the x87 stack, or any.
    X87(Option<u8>),
    /// Whether the condition holds afterwards.
    Flag(CondCode),
    Anything,
}

pub fn code(text: &str) -> Option<ConstraintCode> {
    if let Some(name) = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        if let Some(name) = name.strip_prefix("@cc") {
            return condition(name).map(ConstraintCode::Flag);
        }
        let name = name.to_ascii_lowercase();
        if let Some(depth) = x87_register(&name) {
            return Some(ConstraintCode::X87(Some(depth)));
        }
        // An operand always lies at the bottom of its register.
        return register(&name).filter(|&reg| high_byte(reg) != Some(name.as_str())).map(ConstraintCode::Exactly);
    }
    Some(match text {
        "p" => ConstraintCode::Address,
        "r" | "q" | "l" => ConstraintCode::Any(Class::General),
        "x" | "v" | "Yi" | "Yt" | "Y2" => ConstraintCode::Any(Class::Vector),
        "k" => ConstraintCode::Any(Class::Mask),
        "Yk" => ConstraintCode::OneOf(&WRITE_MASKS),
        "Q" => ConstraintCode::OneOf(&[RAX, RCX, RDX, RBX]),
        "R" => ConstraintCode::OneOf(&[RAX, RCX, RDX, RSI, RDI, RBX]),
        "a" | "A" => ConstraintCode::Exactly(RAX),
        "b" => ConstraintCode::Exactly(RBX),
        "c" => ConstraintCode::Exactly(RCX),
        "d" => ConstraintCode::Exactly(RDX),
        "S" => ConstraintCode::Exactly(RSI),
        "D" => ConstraintCode::Exactly(RDI),
        "Yz" => ConstraintCode::Exactly(xmm(0)),
        "t" => ConstraintCode::X87(Some(0)),
        "u" => ConstraintCode::X87(Some(1)),
        "f" => ConstraintCode::X87(None),
        "m" | "o" | "V" => ConstraintCode::Memory,
        "i" => ConstraintCode::Symbolic { takes_numbers: true },
        "s" | "Ws" => ConstraintCode::Symbolic { takes_numbers: false },
        "n" => ConstraintCode::Number(i64::MIN, i64::MAX),
        "I" => ConstraintCode::Number(0, 31),
        "J" => ConstraintCode::Number(0, 63),
        "K" => ConstraintCode::Number(-128, 127),
        "M" => ConstraintCode::Number(0, 3),
        "N" => ConstraintCode::Number(0, 255),
        "O" => ConstraintCode::Number(0, 127),
        "e" => ConstraintCode::Number(i32::MIN.into(), i32::MAX.into()),
        "L" => ConstraintCode::LowBytes,
        "Z" => ConstraintCode::Number(0, u32::MAX.into()),
        "g" | "X" => ConstraintCode::Anything,
        _ => return None,
    })
}
