//! Java's arithmetic, on values as registers hold them.

use crate::code::Binary;
use crate::kind::Kind;

fn float(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

/// Any integer, exactly.
pub fn integer(kind: Kind, bits: u64) -> i64 {
    if kind == Kind::Int { (bits as i32).into() } else { bits as i64 }
}

/// Any float, exactly.
fn real(kind: Kind, bits: u64) -> f64 {
    if kind == Kind::Float { float(bits).into() } else { f64::from_bits(bits) }
}

/// A `double` has enough digits that rounding twice gives the right `float`.
fn rounded(kind: Kind, value: f64) -> u64 {
    if kind == Kind::Float { (value as f32).to_bits().into() } else { value.to_bits() }
}

/// `None` for a division of integers by zero.
#[inline]
pub fn binary(op: Binary, kind: Kind, x: u64, y: u64) -> Option<u64> {
    if kind.is_float() {
        let x = real(kind, x);
        let y = real(kind, y);
        let value = match op {
            Binary::Add => x + y,
            Binary::Sub => x - y,
            Binary::Mul => x * y,
            Binary::Div => x / y,
            _ => x % y,
        };
        return Some(rounded(kind, value));
    }
    let shift = y % (8 * kind.size());
    let x = integer(kind, x);
    let y = integer(kind, y);
    Some(match op {
        Binary::Add => x.wrapping_add(y),
        Binary::Sub => x.wrapping_sub(y),
        Binary::Mul => x.wrapping_mul(y),
        Binary::Div | Binary::Rem if y == 0 => return None,
        Binary::Div => x.wrapping_div(y),
        Binary::Rem => x.wrapping_rem(y),
        Binary::And => x & y,
        Binary::Or => x | y,
        Binary::Xor => x ^ y,
        Binary::Shl => x << shift,
        Binary::Shr => x >> shift,
        Binary::Ushr if kind == Kind::Int => (x as u32 >> shift).into(),
        Binary::Ushr => (x as u64 >> shift) as i64,
    } as u64)
}

pub fn negate(kind: Kind, x: u64) -> u64 {
    if kind.is_float() { x ^ (1 << (8 * kind.size() - 1)) } else { x.wrapping_neg() }
}

pub fn compare(kind: Kind, x: u64, y: u64, unordered: i32) -> i32 {
    if kind.is_float() {
        real(kind, x).partial_cmp(&real(kind, y)).map_or(unordered, |order| order as i32)
    } else {
        integer(kind, x).cmp(&integer(kind, y)) as i32
    }
}

pub fn convert(from: Kind, to: Kind, x: u64) -> u64 {
    match (from.is_float(), to) {
        (true, Kind::Int) => real(from, x) as i32 as u64,
        (true, Kind::Long) => real(from, x) as i64 as u64,
        (true, _) => rounded(to, real(from, x)),
        (false, Kind::Byte) => x as i8 as u64,
        (false, Kind::Char) => (x as u16).into(),
        (false, Kind::Short) => x as i16 as u64,
        (false, Kind::Float) => (integer(from, x) as f32).to_bits().into(),
        (false, Kind::Double) => (integer(from, x) as f64).to_bits(),
        (false, _) => integer(from, x) as u64,
    }
}
