//! What each pure operation computes, poison and undefined behaviour included, for any type and on any host.
//!
//! Integers are computed as mathematical integers and then wrapped, so that each case reads like its definition in the
//! Language Reference. That is slow. The interpreter uses it for everything; the optimizer uses it for floats, vectors
//! and wide integers, and has machine arithmetic of its own for the rest, which is tested against this.
//!
//! This crate is internal to graver and makes no promise of stability.

mod choices;
mod datum;
mod floats;
mod integers;
#[cfg(test)]
mod tests;
mod vectors;

use graver_ir::{NodeData, Op, Type};
pub use num_bigint::{BigInt, BigUint};
use smallvec::{SmallVec, smallvec};

pub use choices::Choices;
pub use datum::{Datum, Lane};
pub use floats::is_nan;
pub use integers::{signed, wrap};

/// Why an operation has no result.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Failure {
    Undefined(&'static str),
    /// The result depends on more than the operands: on memory, or on the mathematical library.
    NotDetermined,
}

/// One operation on one lane of each operand, none of them poison.
struct LaneOp<'a> {
    data: NodeData,
    /// The first operand's lane type.
    input: Type,
    /// The last operand's.
    last_input: Type,
    /// The lane type of the second result, if any.
    second: Type,
    args: &'a [&'a BigUint],
}

/// The first result's lane, and the second's if there is one.
type LaneResults = (Lane, Lane);

/// The results of a pure node. `second` is the type of its second result, or `VOID`.
pub fn evaluate(
    data: NodeData,
    second: Type,
    operands: &[&Datum],
    choices: &mut Choices,
) -> Result<SmallVec<[Datum; 2]>, Failure> {
    // The compiler answers its questions, also those about poison.
    if !data.op.is_pure() || matches!(data.op, Op::IsConstant | Op::ObjectSize) {
        return Err(Failure::NotDetermined);
    }
    if let Some(whole) = vectors::evaluate(data, operands, choices)? {
        return Ok(smallvec![whole]);
    }
    let input = operands[0].ty.element();
    let last_input = operands[operands.len() - 1].ty.element();
    let mut results = [data.ty, second].map(|ty| Datum { ty, lanes: SmallVec::new() });
    for index in 0..data.ty.lanes() as usize {
        // A scalar operand of a vector operation serves every lane.
        let lanes = operands.iter().map(|operand| operand.lanes.get(index).unwrap_or(&operand.lanes[0]).as_ref());
        let lanes: SmallVec<[Option<&BigUint>; 3]> = lanes.collect();
        if matches!(data.op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem) {
            integers::check_division(data.op, input.bits(), lanes[0], lanes[1])?;
        }
        let (first, other) = match lanes.into_iter().collect::<Option<SmallVec<[&BigUint; 3]>>>() {
            Some(args) => {
                let op = LaneOp { data, input, last_input, second: second.element(), args: &args };
                if input.is_float() || data.ty.is_float() {
                    floats::evaluate(&op, choices)?
                } else {
                    integers::evaluate(&op)?
                }
            }
            None => (None, None),
        };
        results[0].lanes.push(first);
        results[1].lanes.push(other);
    }
    Ok(results.into_iter().filter(|result| result.ty != Type::VOID).collect())
}

/// The result of a pure node that has only one.
pub fn evaluate_one(data: NodeData, operands: &[&Datum], choices: &mut Choices) -> Result<Datum, Failure> {
    Ok(evaluate(data, Type::VOID, operands, choices)?.swap_remove(0))
}
