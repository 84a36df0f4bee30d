//! Constants, and the addresses of symbols.

use std::fmt::{self, Display, Formatter, from_fn};

use graver_ir::{EntityRef, Function, Kind, Op, SymbolId, SymbolKind, Type, Value, low_mask, sign_extend};

use super::{ModulePrinter, identifier, list};

impl ModulePrinter<'_> {
    pub(super) fn symbol(&self, id: SymbolId) -> impl Display {
        from_fn(move |out| match self.module.symbols[id].kind {
            SymbolKind::Label { .. } if self.lost_labels.contains(id) => out.write_str("inttoptr (i64 1 to ptr)"),
            SymbolKind::Label { function } => {
                write!(out, "blockaddress(@{}, %label{})", identifier(&self.module.symbols[function].name), id.index())
            }
            _ => write!(out, "@{}", identifier(&self.module.symbols[id].name)),
        })
    }

    pub(super) fn address(&self, id: SymbolId, offset: i64) -> impl Display {
        from_fn(move |out| match offset {
            0 => self.symbol(id).fmt(out),
            _ => write!(out, "getelementptr (i8, ptr {}, i64 {offset})", self.symbol(id)),
        })
    }

    pub(super) fn write_constant(&self, out: &mut Formatter<'_>, f: &Function, constant: Value) -> fmt::Result {
        let ty = f.ty(constant);
        if let Some((symbol, offset)) = f.as_symbol(constant) {
            return self.address(symbol, offset.into()).fmt(out);
        }
        if let Some(function) = f.as_runtime(constant) {
            return write!(out, "@{}", function.name());
        }
        match f.const_words(constant) {
            Some(_) if ty.is_vector() && f.is_zero(constant) => out.write_str("zeroinitializer"),
            Some(words) if ty.is_vector() => write!(out, "splat ({} {})", ty.element(), scalar(ty.element(), words)),
            Some(words) => scalar(ty, words).fmt(out),
            None if f.op(constant) == Op::ConstVector => {
                let lanes = f.operands(constant).iter().map(|&lane| {
                    from_fn(move |out| {
                        write!(out, "{} ", ty.element())?;
                        self.write_constant(out, f, lane)
                    })
                });
                write!(out, "<{}>", list(lanes))
            }
            None => out.write_str(f.op(constant).name()),
        }
    }
}

fn scalar(ty: Type, words: &[u64]) -> impl Display {
    from_fn(move |out| match (ty.kind(), words) {
        (Kind::Ptr, [0]) => out.write_str("null"),
        (Kind::Ptr, &[bits]) => write!(out, "inttoptr (i64 {} to {ty})", bits as i64),
        (Kind::Half, [bits]) => write!(out, "0xH{bits:04X}"),
        (Kind::BFloat, [bits]) => write!(out, "0xR{bits:04X}"),
        (Kind::Float, &[bits]) => write_double(out, widen(bits as u32)),
        (Kind::Double, &[bits]) => write_double(out, bits),
        (Kind::X87, [low, high]) => write!(out, "0xK{high:04X}{low:016X}"),
        (Kind::Quad, [low, high]) => write!(out, "0xL{low:016X}{high:016X}"),
        (_, [bit]) if ty == Type::I1 => (*bit != 0).fmt(out),
        (_, &[bits]) => sign_extend(bits, ty.bits()).fmt(out),
        (_, &[low, high]) => {
            let unused = 128 - ty.bits();
            ((i128::from(high) << 64 | i128::from(low)) << unused >> unused).fmt(out)
        }
        _ => {
            out.write_str("u0x")?;
            words.iter().rev().try_for_each(|word| write!(out, "{word:016X}"))
        }
    })
}

/// The `double` that stands for a `float`. A NaN keeps its bits, which the host's conversion need not do.
fn widen(bits: u32) -> u64 {
    match f32::from_bits(bits) {
        nan if nan.is_nan() => {
            let sign = u64::from(nan.is_sign_negative()) << 63;
            let fraction = u64::from(bits) & low_mask(f32::MANTISSA_DIGITS - 1);
            sign | f64::INFINITY.to_bits() | fraction << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)
        }
        number => f64::from(number).to_bits(),
    }
}

fn write_double(out: &mut Formatter<'_>, bits: u64) -> fmt::Result {
    const LONGEST_DECIMAL: usize = 14;
    match format!("{:?}", f64::from_bits(bits)) {
        decimal if decimal.len() <= LONGEST_DECIMAL && decimal.contains('.') => out.write_str(&decimal),
        _ => write!(out, "0x{bits:016X}"),
    }
}
