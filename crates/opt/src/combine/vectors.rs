//! Moving lanes. A front end's shuffles usually match instructions, so rules seldom make a mask that wasn't there.

use graver_ir::{NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::engine::{Combiner, Node};
use super::patterns::require;

/// How many insertions and shuffles a lane is followed through.
const MAX_MOVES: usize = 80;
/// Longer vectors are left alone, since each lane is followed separately.
const MAX_LANES: u32 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum LaneOrigin {
    Poison,
    Scalar(Value),
    Lane(Value, u32),
}

impl Combiner<'_, '_> {
    fn lane_index(&self, index: Value, vector: Value) -> Option<u32> {
        self.small(index).filter(|&lane| lane < self.ty(vector).lanes().into()).map(|lane| lane as u32)
    }

    /// Which of its two operands' lanes a shuffle puts in `lane`; `None` for poison.
    fn shuffled_index(&self, shuffle: Value, lane: u32) -> Option<u32> {
        let mask = self.f.operand(shuffle, 2);
        let index = if self.op(mask) == Op::ConstVector { self.f.operand(mask, lane as usize) } else { mask };
        self.imm(index).map(|index| index as u32)
    }

    /// Where a lane came from, one insertion or shuffle earlier.
    fn step_back(&self, vector: Value, lane: u32) -> Option<LaneOrigin> {
        Some(match (self.op(vector), self.f.operands(vector)) {
            (Op::Poison, _) => LaneOrigin::Poison,
            (Op::InsertElement, &[rest, scalar, index]) => {
                if self.lane_index(index, vector)? == lane {
                    LaneOrigin::Scalar(scalar)
                } else {
                    LaneOrigin::Lane(rest, lane)
                }
            }
            (Op::Shuffle, sources) => self.shuffled_index(vector, lane).map_or(LaneOrigin::Poison, |index| {
                let count = self.ty(sources[0]).lanes();
                LaneOrigin::Lane(sources[(index / count) as usize], index % count)
            }),
            _ => return None,
        })
    }

    fn origin(&self, vector: Value, lane: u32) -> LaneOrigin {
        let earlier = |origin: &LaneOrigin| match *origin {
            LaneOrigin::Lane(vector, lane) => self.step_back(vector, lane),
            LaneOrigin::Scalar(scalar) => {
                let (vector, index) = self.binary(Op::ExtractElement, scalar)?;
                Some(LaneOrigin::Lane(vector, self.lane_index(index, vector)?))
            }
            LaneOrigin::Poison => None,
        };
        std::iter::successors(Some(LaneOrigin::Lane(vector, lane)), earlier)
            .take(MAX_MOVES)
            .last()
            .unwrap_or(LaneOrigin::Poison)
    }

    fn shuffle(&mut self, sources: [Value; 2], indices: &[Option<u32>]) -> Value {
        let index = |index: &Option<u32>| match *index {
            Some(index) => self.f.constant(Type::I32, index.into()),
            None => self.f.poison(Type::I32),
        };
        let mask: SmallVec<[Value; 16]> = indices.iter().map(index).collect();
        let mask = self.f.vector_constant(&mask);
        let ty = self.ty(sources[0]).vector(indices.len() as u32);
        self.build(NodeData::new(Op::Shuffle, ty), &[sources[0], sources[1], mask])
    }

    /// The scalar in every lane of a broadcast or a splat constant.
    fn splat_value(&mut self, vector: Value) -> Option<Value> {
        if self.op(vector) == Op::Const {
            return Some(self.f.constant_lane(vector, 0));
        }
        require(self.op(vector) == Op::Shuffle && self.op(self.f.operand(vector, 2)) == Op::Const)?;
        let LaneOrigin::Lane(source, lane) = self.step_back(vector, 0)? else { return None };
        if let LaneOrigin::Scalar(scalar) = self.step_back(source, lane)? { Some(scalar) } else { None }
    }
}

/// A splat with undefined lanes => one without, which the rules for scalars know.
pub(super) fn complete_splat(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.op(n.b) == Op::ConstVector && !matches!(n.op, Op::Shuffle | Op::Phi))?;
    let bits = c.f.splat(n.b)?.bits;
    let whole = c.f.constant(c.ty(n.b), bits);
    Some(c.set_operand(n.value, 1, whole))
}

/// A lane of an insertion or a shuffle => what was put there.
pub(super) fn extract_from_origin(c: &mut Combiner, n: &Node) -> Option<Value> {
    let Some(lane) = c.lane_index(n.b, n.a) else { return c.splat_value(n.a) };
    Some(match c.origin(n.a, lane) {
        LaneOrigin::Poison => c.f.poison(n.ty),
        LaneOrigin::Scalar(scalar) => scalar,
        // Going on from where the search gave up would walk a long chain once for each of its links.
        LaneOrigin::Lane(vector, lane) if vector == n.a || c.step_back(vector, lane).is_some() => return None,
        LaneOrigin::Lane(vector, lane) => c.f.before(n.value).extract_lane(vector, lane),
    })
}

/// An insertion that a later one overwrites goes.
pub(super) fn overwrite_lane(c: &mut Combiner, n: &Node) -> Option<Value> {
    let earlier = c.unary(Op::InsertElement, n.a)?;
    require(c.f.operand(n.a, 2) == c.f.operand(n.value, 2))?;
    Some(c.set_operand(n.value, 0, earlier))
}

/// Insertions and shuffles that leave each lane where it was => the vector. Insertions of the lanes of two vectors =>
/// one shuffle, and of one scalar everywhere => a broadcast.
pub(super) fn gather_lanes(c: &mut Combiner, n: &Node) -> Option<Value> {
    let continues = |user: Value| n.op == Op::InsertElement && c.op(user) == Op::InsertElement;
    require(n.ty.lanes() <= MAX_LANES && !(c.has_one_use(n.value) && c.f.users(n.value).all(continues)))?;
    let origins: SmallVec<[LaneOrigin; 16]> = (0..n.ty.lanes()).map(|lane| c.origin(n.value, lane)).collect();
    let first = match origins.iter().find(|&&origin| origin != LaneOrigin::Poison) {
        None => return Some(c.f.poison(n.ty)),
        Some(&LaneOrigin::Lane(vector, _)) => vector,
        Some(&LaneOrigin::Scalar(scalar)) if n.op == Op::InsertElement && origins.len() > 2 => {
            require(origins.iter().all(|&origin| origin == LaneOrigin::Scalar(scalar)))?;
            let nothing = c.f.poison(n.ty);
            let single = c.f.before(n.value).insert_lane(nothing, scalar, 0);
            return Some(c.shuffle([single, nothing], &vec![Some(0); origins.len()]));
        }
        _ => return None,
    };
    let count = c.ty(first).lanes();
    let mut second = None;
    let index = |origin: &LaneOrigin| match *origin {
        LaneOrigin::Poison => Some(None),
        LaneOrigin::Lane(vector, lane) if vector == first => Some(Some(lane)),
        LaneOrigin::Lane(vector, lane) if *second.get_or_insert(vector) == vector => Some(Some(count + lane)),
        _ => None,
    };
    let indices: SmallVec<[Option<u32>; 16]> = origins.iter().map(index).collect::<Option<_>>()?;
    require(first != n.value && second.is_none_or(|second| second != n.value && c.ty(second) == c.ty(first)))?;
    if c.ty(first) == n.ty && (0..).zip(&indices).all(|(lane, index)| index.is_none_or(|index| index == lane)) {
        return Some(first);
    }
    require(n.op == Op::InsertElement && c.ty(first) == n.ty)?;
    let second = second.unwrap_or_else(|| c.f.poison(n.ty));
    Some(c.shuffle([first, second], &indices))
}

/// An operand that gives a shuffle no lane => poison, so that it can die.
pub(super) fn unused_shuffle_operand(c: &mut Combiner, n: &Node) -> Option<Value> {
    let count = c.ty(n.a).lanes();
    let gives_lane =
        |side: u32| (0..n.ty.lanes()).any(|lane| c.shuffled_index(n.value, lane).is_some_and(|i| i / count == side));
    let side = (0..2).find(|&side| c.op(c.f.operand(n.value, side as usize)) != Op::Poison && !gives_lane(side))?;
    let nothing = c.f.poison(c.ty(n.a));
    Some(c.set_operand(n.value, side as usize, nothing))
}
