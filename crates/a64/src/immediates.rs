//! Which constants fit into instructions. Each function gives the bits to add to an opcode.

use graver_ir::low_mask;
use smallvec::SmallVec;

use crate::opcodes::{MOVI, MOVK, MOVN, MOVZ, ORR_IMMEDIATE, Q, WIDE, size};

/// Register 31, which reads as zero, as the first source.
const FROM_ZERO_REGISTER: u32 = 31 << 5;

/// For `add` and `sub`: twelve bits, which may be shifted by twelve.
#[inline]
pub fn arithmetic(value: u64) -> Option<u32> {
    const SHIFTED: u32 = 1 << 22;
    let imm12 = |bits: u64| (bits as u32) << 10;
    match value {
        ..0x1000 => Some(imm12(value)),
        _ if value & !0xff_f000 == 0 => Some(SHIFTED | imm12(value >> 12)),
        _ => None,
    }
}

/// For `and`, `orr` and `eor` on `bits` bits: a rotated run of ones, repeated.
pub fn logical(value: u64, bits: u32) -> Option<u32> {
    let value = if bits == 32 { value << 32 | value & low_mask(32) } else { value };
    if value == 0 || value == u64::MAX {
        return None;
    }
    let rotation = (value & value.wrapping_add(1)).trailing_zeros() % 64;
    let upright = value.rotate_right(rotation);
    let ones = upright.trailing_ones();
    let period = upright.leading_zeros() + ones;
    let immr = rotation.wrapping_neg() & (period - 1);
    let imms = ((2 * period).wrapping_neg() | (ones - 1)) & 63;
    let n = u32::from(period == 64);
    (value.rotate_right(period) == value).then_some(n << 22 | immr << 16 | imms << 10)
}

/// The instructions that make an integer, without their destination.
pub fn integer(value: u64) -> SmallVec<[u32; 4]> {
    let bits = if value >> 32 == 0 { 32 } else { 64 };
    // The fields `hw` and `imm16`, for one 16-bit chunk of a value.
    let chunk = |value: u64, index: u32| index << 21 | u32::from((value >> (16 * index)) as u16) << 5;
    let unlike = |fill: u16| (0..bits / 16).filter(move |index| (value >> (16 * index)) as u16 != fill);
    let is_inverted = unlike(u16::MAX).count() < unlike(0).count();
    let mut chunks = unlike(if is_inverted { u16::MAX } else { 0 });
    let first = chunks.next().unwrap_or(0);
    let first = if is_inverted { MOVN | chunk(!value, first) } else { MOVZ | chunk(value, first) };
    let rest = chunks.map(|index| MOVK | chunk(value, index));
    let plain: SmallVec<_> = std::iter::once(first).chain(rest).map(|word| word | size(bits)).collect();
    if plain.len() > 1
        && let Some(pattern) = logical(value, bits)
    {
        return smallvec::smallvec![ORR_IMMEDIATE | size(bits) | pattern | FROM_ZERO_REGISTER];
    }
    if plain.len() > 2 {
        // A pattern but for one chunk, which then most likely repeats the chunk 32 bits away.
        for index in 0..4 {
            let mask = 0xffff << (16 * index);
            if let Some(pattern) = logical(value & !mask | value.rotate_left(32) & mask, 64) {
                return smallvec::smallvec![
                    ORR_IMMEDIATE | WIDE | pattern | FROM_ZERO_REGISTER,
                    MOVK | WIDE | chunk(value, index)
                ];
            }
        }
    }
    plain
}

/// The eight bits of `fmov` for a float of `bits` bits: a sign, three bits of exponent and four of fraction.
pub fn float(value: u64, bits: u32) -> Option<u32> {
    let copies = if bits == 32 { 5 } else { 8 };
    let low = bits - 8 - copies;
    let exponent = value >> (low + 6) & low_mask(copies + 1);
    let fits = value & low_mask(low) == 0 && (exponent == 1 << copies || exponent == low_mask(copies));
    fits.then_some((value >> (bits - 1) << 7 | value >> low & 0x7f) as u32)
}

/// The one instruction that fills a vector register with this pattern.
pub fn vector(pattern: u64) -> Option<u32> {
    const INVERTED: u32 = 1 << 29;
    // The fields `cmode`, `abc` and `defgh`.
    let word = |mode: u32, byte: u32| MOVI | Q | mode << 12 | byte >> 5 << 16 | (byte & 31) << 5;
    let bytes = pattern.to_le_bytes();
    if bytes.iter().all(|&byte| byte == 0 || byte == 0xff) {
        return Some(INVERTED | word(14, bytes.iter().rev().fold(0, |mask, &byte| mask << 1 | u32::from(byte & 1))));
    }
    if pattern.rotate_left(32) != pattern {
        return float(pattern, 64).map(|byte| INVERTED | word(15, byte));
    }
    if pattern.rotate_left(8) == pattern {
        return Some(word(14, bytes[0].into()));
    }
    let (lane, first_mode) = if pattern.rotate_left(16) == pattern { (16, 8) } else { (32, 0) };
    for (value, inversion) in [(pattern & low_mask(lane), 0), (!pattern & low_mask(lane), INVERTED)] {
        let zeros = value.trailing_zeros() / 8;
        let ones = (value.trailing_ones() / 8).min(2);
        if value >> (8 * zeros) < 256 {
            return Some(inversion | word(first_mode + 2 * zeros, (value >> (8 * zeros)) as u32));
        }
        if lane == 32 && ones > 0 && value >> (8 * ones) < 256 {
            return Some(inversion | word(11 + ones, (value >> (8 * ones)) as u32));
        }
    }
    float(pattern & low_mask(32), 32).map(|byte| word(15, byte))
}
