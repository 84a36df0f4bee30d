//! The operations that mix lanes, or that can stop poison.

use graver_ir::{Flags, NodeData, Op};
use num_traits::{ToPrimitive, Zero};

use crate::floats::under_flags;
use crate::{Choices, Datum, Failure, Lane, evaluate_one};

/// `None` if the operation is not one of these.
pub(crate) fn evaluate(data: NodeData, operands: &[&Datum], choices: &mut Choices) -> Result<Option<Datum>, Failure> {
    let ty = data.ty;
    let first = operands[0];
    let position = |index: &Lane, count: usize| index.as_ref()?.to_usize().filter(|&index| index < count);
    Ok(Some(match data.op {
        Op::Bitcast => first.reinterpret(ty),
        Op::Freeze => {
            let mut frozen = first.clone();
            for lane in frozen.lanes.iter_mut().filter(|lane| lane.is_none()) {
                *lane = Some(choices.bits(ty.bits()));
            }
            frozen
        }
        Op::Select => {
            let choose = |index: usize| {
                let condition = first.lanes.get(index).unwrap_or(&first.lanes[0]).as_ref()?;
                let chosen = operands[if condition.is_zero() { 2 } else { 1 }].lanes[index].as_ref()?;
                under_flags(data.flags, ty, chosen, choices)
            };
            Datum::from_lanes(ty, (0..ty.lanes() as usize).map(choose))
        }
        Op::ExtractElement => {
            position(&operands[1].lanes[0], first.lanes.len()).map_or(Datum::poison(ty), |index| first.lane(index))
        }
        Op::InsertElement => position(&operands[2].lanes[0], first.lanes.len()).map_or(Datum::poison(ty), |index| {
            let mut vector = first.clone();
            vector.lanes[index].clone_from(&operands[1].lanes[0]);
            vector
        }),
        Op::Shuffle => {
            let count = first.lanes.len();
            let pick = |index| position(index, 2 * count).and_then(|i| operands[i / count].lanes[i % count].clone());
            Datum::from_lanes(ty, operands[2].lanes.iter().map(pick))
        }
        op => match op.reduction_step() {
            Some(step) => reduce(NodeData { op: step, ..data }, operands, choices)?,
            None => return Ok(None),
        },
    }))
}

/// Combines the lanes of all operands, the starting value first.
fn reduce(step: NodeData, operands: &[&Datum], choices: &mut Choices) -> Result<Datum, Failure> {
    let mut lanes: Vec<Datum> = operands.iter().flat_map(|x| (0..x.lanes.len()).map(|index| x.lane(index))).collect();
    if step.flags.contains(Flags::REASSOC) && choices.flip() {
        lanes.reverse();
    }
    lanes[1..].iter().try_fold(lanes[0].clone(), |total, lane| evaluate_one(step, &[&total, lane], choices))
}
