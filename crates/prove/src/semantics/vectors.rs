//! The operations that mix lanes, or that can stop poison.

use graver_ir::{NodeData, Op};

use super::{Lane, Symbolic, choose, floats};
use crate::terms::{Term, Terms};

/// `None` if the operation is not one of these.
pub(super) fn apply(t: &mut Terms, data: NodeData, operands: &[Symbolic]) -> Option<Symbolic> {
    let ty = data.ty;
    let first = &operands[0];
    let lanes = match data.op {
        Op::Bitcast if first.ty.lanes() == ty.lanes() => first.lanes.clone(),
        Op::Bitcast => regroup(t, &first.lanes, ty.bits()),
        Op::Freeze => first.lanes.iter().map(|&lane| freeze(t, lane)).collect(),
        Op::Select => (0..ty.lanes() as usize).map(|index| select(t, data, operands, index)).collect::<Option<_>>()?,
        Op::ExtractElement => vec![pick(t, &first.lanes, operands[1].lanes[0])],
        Op::InsertElement => insert(t, &first.lanes, operands[1].lanes[0], operands[2].lanes[0]),
        Op::Shuffle => {
            let both = [&first.lanes[..], &operands[1].lanes].concat();
            operands[2].lanes.iter().map(|&index| pick(t, &both, index)).collect()
        }
        _ => return None,
    };
    Some(Symbolic { ty, lanes })
}

/// The same bits in lanes of another width. A lane is poison if any of its bits was.
pub fn regroup(t: &mut Terms, lanes: &[Lane], width: u32) -> Vec<Lane> {
    let old_width = lanes[0].bits.bits;
    let whole = t.concat(&lanes.iter().map(|lane| lane.bits).collect::<Vec<_>>());
    let regrouped = |start: u32| {
        let sources = &lanes[(start / old_width) as usize..(start + width).div_ceil(old_width) as usize];
        Lane::new(t.extract(whole, start, width), t.any(sources.iter().map(|lane| lane.poison)))
    };
    (0..whole.bits).step_by(width as usize).map(regrouped).collect()
}

pub fn freeze(t: &mut Terms, lane: Lane) -> Lane {
    if lane.poison == Term::FALSE {
        return lane;
    }
    let chosen = t.choice(lane.bits.bits);
    Lane { bits: t.ite(lane.poison, chosen, lane.bits), poison: Term::FALSE, ..lane }
}

fn select(t: &mut Terms, data: NodeData, operands: &[Symbolic], index: usize) -> Option<Lane> {
    let condition = *operands[0].lanes.get(index).unwrap_or(&operands[0].lanes[0]);
    let holds = t.equal_to(condition.bits, 1);
    let mut chosen = choose(t, holds, operands[1].lanes[index], operands[2].lanes[index]);
    let mut is_excluded = Term::FALSE;
    if !data.flags.is_empty() {
        (chosen.bits, is_excluded) = floats::under_flags(t, data.flags, data.ty.element(), chosen.bits)?;
    }
    Some(Lane { poison: t.any([condition.poison, chosen.poison, is_excluded]), ..chosen })
}

fn names_lane(t: &mut Terms, index: Lane, position: usize) -> Term {
    let wide = t.resize(index.bits, index.bits.bits.max(32), false);
    let is_equal = t.equal_to(wide, position as u32);
    let is_defined = t.not(index.poison);
    t.and(is_defined, is_equal)
}

/// Poison unless the index names a lane.
fn pick(t: &mut Terms, lanes: &[Lane], index: Lane) -> Lane {
    let mut picked = Lane { poison: Term::TRUE, ..lanes[0] };
    for (position, &lane) in lanes.iter().enumerate() {
        let is_named = names_lane(t, index, position);
        picked = choose(t, is_named, lane, picked);
    }
    picked
}

fn insert(t: &mut Terms, lanes: &[Lane], element: Lane, index: Lane) -> Vec<Lane> {
    let named: Vec<Term> = (0..lanes.len()).map(|position| names_lane(t, index, position)).collect();
    let names_one = t.any(named.iter().copied());
    let names_none = t.not(names_one);
    let updated = |(&lane, &is_named): (&Lane, &Term)| {
        let chosen = choose(t, is_named, element, lane);
        Lane { poison: t.or(chosen.poison, names_none), ..chosen }
    };
    lanes.iter().zip(&named).map(updated).collect()
}
