//! Integer and floating-point literals of any width.

use graver_ir::{Kind, Type};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};
use smallvec::{SmallVec, smallvec};

use super::cursor::Cursor;
use crate::import::Result;

/// Low word first.
pub type WideWords = SmallVec<[u64; 2]>;

/// More than any integer type can hold.
const MAX_DIGITS: usize = Type::MAX_INT_BITS as usize;

impl Cursor<'_> {
    /// An integer, wrapped to at least `bits` bits.
    pub fn integer(&mut self, bits: u32) -> Result<WideWords> {
        self.keyword(|word| parse_integer(word, bits)).ok_or_else(|| self.expected("an integer"))
    }

    pub fn float(&mut self, ty: Type) -> Result<WideWords> {
        let rest = self.rest();
        let length = rest.iter().position(|&byte| !byte.is_ascii_alphanumeric() && !b"+-.".contains(&byte));
        let literal = str::from_utf8(&rest[..length.unwrap_or(rest.len())]).unwrap_or_default();
        let Some(bits) = parse_float(literal, ty) else {
            return Err(self.expected(&format!("a number that `{ty}` holds exactly")));
        };
        self.skip(literal.len());
        Ok(smallvec![bits as u64, (bits >> 64) as u64])
    }
}

fn parse_integer(word: &[u8], bits: u32) -> Option<WideWords> {
    let (radix, digits) = match word {
        [b'u' | b's', b'0', b'x', digits @ ..] => (16, digits),
        [b'-', digits @ ..] | digits => (10, digits),
    };
    if digits.is_empty() || digits.len() > MAX_DIGITS {
        return None;
    }
    let mut words: WideWords = smallvec![0; bits.div_ceil(64) as usize];
    for &digit in digits {
        multiply_add(&mut words, radix.into(), char::from(digit).to_digit(radix)?.into());
    }
    if word[0] == b'-' {
        for word in &mut words {
            *word = !*word;
        }
        multiply_add(&mut words, 1, 1);
    } else if word[0] == b's'
        && let Some(top) = words.iter().rposition(|&word| word != 0)
    {
        // The highest bit that is set is the sign.
        words[top] |= u64::MAX << words[top].ilog2();
        words[top + 1..].fill(u64::MAX);
    }
    Some(words)
}

fn multiply_add(words: &mut [u64], factor: u64, mut carry: u64) {
    for word in words {
        let product = u128::from(*word) * u128::from(factor) + u128::from(carry);
        *word = product as u64;
        carry = (product >> 64) as u64;
    }
}

fn parse_float(literal: &str, ty: Type) -> Option<u128> {
    let Some(hex) = literal.strip_prefix("0x") else {
        if !literal.contains('.') {
            return None;
        }
        return from_double(literal.parse::<f64>().ok()?.to_bits(), ty);
    };
    match (hex.split_at_checked(1)?, ty.kind()) {
        (("H", digits), Kind::Half) | (("R", digits), Kind::BFloat) => hex_field(digits, 4),
        // The sign and the exponent come first.
        (("K", digits), Kind::X87) => {
            let (high, low) = digits.split_at_checked(digits.len().min(4))?;
            Some(hex_field(high, 4)? << 64 | hex_field(low, 16)?)
        }
        // The low half comes first, unless there are too few digits for it.
        (("L", digits), Kind::Quad) => {
            let (low, high) = digits.split_at_checked(16).unwrap_or(("", digits));
            Some(hex_field(high, 16)? << 64 | hex_field(low, 16)?)
        }
        _ => from_double(u64::from_str_radix(hex, 16).ok()?, ty),
    }
}

/// Up to `most` hexadecimal digits. None at all are zero.
fn hex_field(digits: &str, most: usize) -> Option<u128> {
    if digits.len() > most {
        return None;
    }
    digits.chars().try_fold(0, |bits, digit| Some(bits << 4 | u128::from(digit.to_digit(16)?)))
}

/// The same value in another format, if that holds it.
fn from_double(bits: u64, ty: Type) -> Option<u128> {
    match ty.kind() {
        Kind::Half => convert::<Half>(bits),
        Kind::BFloat => convert::<BFloat>(bits),
        Kind::Float => convert::<Single>(bits),
        Kind::X87 => convert::<X87DoubleExtended>(bits),
        Kind::Quad => convert::<Quad>(bits),
        _ => Some(bits.into()),
    }
}

fn convert<T: Float>(bits: u64) -> Option<u128>
where
    Double: FloatConvert<T>,
{
    let double = Double::from_bits(bits.into());
    let mut is_inexact = false;
    let converted: T = double.convert(&mut is_inexact).value;
    // Converting makes a NaN quiet, and a literal must not.
    let quiet_bit = u128::from(double.is_signaling()) << (T::PRECISION - 2);
    (!is_inexact).then(|| converted.to_bits() & !quiet_bit)
}
