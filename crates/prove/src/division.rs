//! Functions that divide by a constant, whose expansion rests on a magic number.

use graver_ir::{FnAttrs, Function, Loc, Op, Param, Signature, Type, low_mask};

/// Every divisor at 8 bits. At other widths, those of up to `most` in magnitude, those beside each fourth power of two,
/// and the powers of ten.
pub fn cases(bits: u32, most: u64) -> Vec<Function> {
    let mut magnitudes: Vec<u64> = (3..=if bits == 8 { 128 } else { most }).collect();
    for exponent in (3..bits).step_by(4) {
        magnitudes.extend([(1 << exponent) - 1, (1 << exponent) + 1]);
    }
    magnitudes.extend((1..).map_while(|exponent| 10u64.checked_pow(exponent)).filter(|&it| it <= low_mask(bits)));
    magnitudes.sort_unstable();
    magnitudes.dedup();
    magnitudes.into_iter().flat_map(|magnitude| quotients(bits, magnitude)).collect()
}

/// Signed and unsigned, by the number and by its negation.
pub fn quotients(bits: u32, magnitude: u64) -> impl Iterator<Item = Function> {
    let by = move |divisor| [Op::UDiv, Op::SDiv].map(|op| quotient(op, Type::int(bits), divisor));
    [magnitude, magnitude.wrapping_neg()].into_iter().flat_map(by)
}

fn quotient(op: Op, ty: Type, divisor: u64) -> Function {
    let signature = Signature { params: vec![Param::from(ty)], results: vec![ty], ..Signature::default() };
    let mut f = Function::new(&signature, FnAttrs::empty());
    let dividend = f.params()[0];
    let divisor = f.constant(ty, divisor);
    let mut b = f.at_end(Function::ENTRY, Loc::UNKNOWN);
    let quotient = b.binary(op, dividend, divisor);
    b.terminate(Op::Return, &[quotient], &[]);
    f
}
