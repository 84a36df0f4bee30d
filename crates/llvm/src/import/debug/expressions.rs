//! What a `DIExpression` says.

#![expect(non_upper_case_globals, reason = "DWARF's own names")]

use gimli::constants::*;
use graver_ir::debug::{Arithmetic, ExpressionStep, Steps, join_steps};

use super::records::flag;

/// Some bytes of a variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fragment {
    pub offset: u32,
    pub size: u32,
}

pub enum Computation {
    Location(Steps),
    /// It ends in `DW_OP_stack_value`.
    Value(Steps),
    Unknown,
}

pub struct SourceExpression {
    pub computation: Computation,
    pub fragment: Option<Fragment>,
}

impl SourceExpression {
    pub fn parse(numbers: &[u64]) -> SourceExpression {
        let &[ref operations @ .., flag::FRAGMENT, first_bit, bits] = numbers else {
            return SourceExpression { computation: computation(numbers), fragment: None };
        };
        let end = u32::try_from(first_bit.saturating_add(bits).div_ceil(8));
        let Some(end) = end.ok().filter(|_| bits != 0) else {
            return SourceExpression { computation: Computation::Unknown, fragment: None };
        };
        let offset = (first_bit / 8) as u32;
        let is_whole_bytes = first_bit.is_multiple_of(8) && bits.is_multiple_of(8);
        let computation = if is_whole_bytes { computation(operations) } else { Computation::Unknown };
        SourceExpression { computation, fragment: Some(Fragment { offset, size: end - offset }) }
    }
}

fn computation(mut numbers: &[u64]) -> Computation {
    let mut steps = Steps::new();
    while !numbers.is_empty() {
        if numbers == [u64::from(DW_OP_stack_value.0)] {
            return Computation::Value(steps);
        }
        let more = take_conversion(&mut numbers).or_else(|| Some(Steps::from_elem(take_step(&mut numbers)?, 1)));
        let Some(longer) = more.and_then(|more| join_steps(&steps, &more)) else { return Computation::Unknown };
        steps = longer;
    }
    Computation::Location(steps)
}

/// A pair of conversions, from one width to another.
fn take_conversion(numbers: &mut &[u64]) -> Option<Steps> {
    let [flag::CONVERT, from @ 1..=64, encoding, flag::CONVERT, to @ 1..=64, _, ref rest @ ..] = **numbers else {
        return None;
    };
    *numbers = rest;
    let spare = 64 - from.min(to);
    let shift_back =
        if encoding == DW_ATE_signed.0.into() { Arithmetic::ShiftRightSigned } else { Arithmetic::ShiftRight };
    Some([Arithmetic::ShiftLeft, shift_back].into_iter().map(|shift| ExpressionStep::Apply(shift, spare)).collect())
}

/// How many of the low bits of the result are right, if only `bits` of the operand's register are.
pub fn valid_bits(steps: &[ExpressionStep], bits: u64) -> u64 {
    steps.iter().fold(bits, |valid, &step| match step {
        _ if valid >= 64 => 64,
        ExpressionStep::Load => 0,
        ExpressionStep::Apply(Arithmetic::And, mask) if mask >> valid == 0 => 64,
        ExpressionStep::Apply(Arithmetic::ShiftLeft, distance) => valid.saturating_add(distance),
        ExpressionStep::Apply(Arithmetic::ShiftRight | Arithmetic::ShiftRightSigned, distance) => {
            valid.saturating_sub(distance)
        }
        ExpressionStep::Add(_) | ExpressionStep::Apply(..) => valid,
    })
}

fn take_step(numbers: &mut &[u64]) -> Option<ExpressionStep> {
    let mut next = || numbers.split_off_first().copied();
    let operation = |number: u64| number.try_into().ok().map(DwOp);
    let constant = match operation(next()?)? {
        DW_OP_deref => return Some(ExpressionStep::Load),
        DW_OP_plus_uconst => return next().map(ExpressionStep::Add),
        DW_OP_constu | DW_OP_consts => next()?,
        _ => return None,
    };
    let arithmetic = match operation(next()?)? {
        DW_OP_plus => return Some(ExpressionStep::Add(constant)),
        DW_OP_minus => return Some(ExpressionStep::Add(constant.wrapping_neg())),
        DW_OP_mul => Arithmetic::Multiply,
        DW_OP_and => Arithmetic::And,
        DW_OP_or => Arithmetic::Or,
        DW_OP_xor => Arithmetic::Xor,
        DW_OP_shl => Arithmetic::ShiftLeft,
        DW_OP_shr => Arithmetic::ShiftRight,
        DW_OP_shra => Arithmetic::ShiftRightSigned,
        _ => return None,
    };
    Some(ExpressionStep::Apply(arithmetic, constant))
}
