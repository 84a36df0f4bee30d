//! Moving lanes. A front end's shuffles usually match instructions, so rules seldom make a mask that wasn't there.

use graver_ir::{CostKind, Flags, NodeData, Op, Props, Type, Value, low_mask};
use smallvec::SmallVec;

use super::engine::{Combiner, Node};
use super::patterns::{either_way, require};

/// How many insertions and shuffles a lane is followed through.
const MAX_MOVES: usize = 80;
/// Longer vectors are left alone, since each lane is followed separately.
const MAX_LANES: u32 = 64;
/// How many operations may stand between two permutations that cancel.
const MAX_BETWEEN: usize = 32;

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

type Permutation = SmallVec<[u32; 16]>;

/// The operations that a permutation is moved up through, and the vectors that they start from.
#[derive(Default)]
struct LanewiseCone {
    /// Each after its operands.
    operations: SmallVec<[Value; 8]>,
    leaves: SmallVec<[Value; 8]>,
}

impl Combiner<'_, '_> {
    /// The source and the indices of a shuffle that takes each lane of one vector once.
    fn permutation(&self, shuffle: Value) -> Option<(Value, Permutation)> {
        let source = self.unary(Op::Shuffle, shuffle)?;
        let lanes = self.ty(shuffle).lanes();
        require(self.ty(source) == self.ty(shuffle) && lanes <= MAX_LANES)?;
        let index = |lane| self.shuffled_index(shuffle, lane).filter(|&index| index < lanes);
        let indices: Permutation = (0..lanes).map(index).collect::<Option<_>>()?;
        let taken = indices.iter().fold(0_u64, |taken, index| taken | 1 << index);
        (taken.count_ones() == lanes).then_some((source, indices))
    }

    /// What `indices` give back if they undo the permutation that made `value`.
    fn unpermuted(&self, value: Value, indices: &[u32]) -> Option<Value> {
        let (source, inner) = self.permutation(value)?;
        (0..).zip(indices).all(|(lane, &index)| inner[index as usize] == lane).then_some(source)
    }

    fn is_uniform(&self, value: Value) -> bool {
        let is_broadcast = self.op(value) == Op::Shuffle && self.op(self.f.operand(value, 2)) == Op::Const;
        !self.ty(value).is_vector() || self.op(value) == Op::Const || is_broadcast
    }

    /// The recursion ends with `budget`.
    fn collect_cone(&self, value: Value, cone: &mut LanewiseCone, budget: &mut usize) {
        if cone.operations.contains(&value) || cone.leaves.contains(&value) {
            return;
        }
        let op = self.op(value);
        let is_lanewise = (op.has(Props::INTEGER | Props::FLOAT | Props::CAST) && op != Op::Bitcast
            || op == Op::Select)
            && self.ty(value).is_vector()
            && self.f.result_count(value) == 1
            && self.f.block(value) == self.f.block(self.anchor);
        if !is_lanewise || *budget == 0 {
            return cone.leaves.push(value);
        }
        *budget -= 1;
        self.f.operands(value).iter().for_each(|&operand| self.collect_cone(operand, cone, budget));
        cone.operations.push(value);
    }
}

/// A permutation of what is computed lane by lane from its inverse => the same computation, on the lanes as they were.
pub(super) fn cancel_permutations(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (source, indices) = c.permutation(n.value)?;
    let mut cone = LanewiseCone::default();
    c.collect_cone(source, &mut cone, &mut { MAX_BETWEEN });
    let is_private = |value: Value| c.f.users(value).all(|user| user == n.value || cone.operations.contains(&user));
    require(!cone.operations.is_empty() && cone.operations.iter().all(|&operation| is_private(operation)))?;
    let varying = || cone.leaves.iter().copied().filter(|&leaf| !c.is_uniform(leaf) && !c.op(leaf).is_constant());
    let added = varying().filter(|&leaf| c.unpermuted(leaf, &indices).is_none()).count();
    let removed = varying().filter(|&leaf| c.unpermuted(leaf, &indices).is_some() && is_private(leaf)).count();
    require(added <= removed && varying().count() > added)?;

    let mask: SmallVec<[Option<u32>; 16]> = indices.iter().copied().map(Some).collect();
    let mut moved: SmallVec<[(Value, Value); 16]> = SmallVec::new();
    for &leaf in &cone.leaves {
        let new = match c.unpermuted(leaf, &indices) {
            Some(source) => source,
            None if c.is_uniform(leaf) => leaf,
            None => {
                let nothing = c.f.poison(c.ty(leaf));
                c.shuffle([leaf, nothing], &mask)
            }
        };
        moved.push((leaf, new));
    }
    for &operation in &cone.operations {
        let new_of = |old: &Value| moved.iter().find(|(known, _)| known == old).map(|&(_, new)| new);
        let operands: SmallVec<[Value; 3]> = c.f.operands(operation).iter().filter_map(new_of).collect();
        moved.push((operation, c.build(c.f.data(operation), &operands)));
    }
    moved.last().map(|&(_, new)| new)
}

/// A reduction of permuted integers => that of the integers.
pub(super) fn reduce_in_any_order(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (source, _) = c.permutation(n.a)?;
    Some(c.set_operand(n.value, 0, source))
}

/// An operation on extended bytes or words whose operands and result fit in 16 bits => the extension of one that narrow,
/// if that takes fewer registers.
pub(super) fn narrow_lanes(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.ty.is_vector() && matches!(n.bits(), 32 | 64) && n.ty.total_bits() > c.cx.costs().vector_bits())?;
    let words = n.ty.with_element(Type::I16);
    let is_narrow =
        |value: Value| c.is_number(value) || c.extension(value).is_some_and(|(_, x)| matches!(c.bits(x), 8 | 16));
    require(is_narrow(n.a) && is_narrow(n.b) && c.has_one_use(n.a))?;
    require(!matches!(n.op, Op::Shl | Op::LShr | Op::AShr) || c.amount(n.b).is_some_and(|amount| amount < 16))?;
    let least = if matches!(n.op, Op::LShr | Op::UMin | Op::UMax) { 0 } else { -i128::from(i16::MAX) };
    let bounds = [n.a, n.b, n.value].map(|value| c.known_bits(value).signed_bounds());
    require(bounds.iter().all(|&(low, high)| least <= low && high <= i16::MAX.into()))?;
    let operands = [n.a, n.b].map(|operand| match c.extension(operand) {
        Some((extension, x)) => c.resize(extension, x, words),
        None => c.cast(Op::Trunc, operand, words),
    });
    let narrow = c.apply(n.op, Flags::NONE, &operands[..c.f.operands(n.value).len()]);
    let (low, _) = bounds[2];
    let extension =
        if low >= 0 { NodeData::new(Op::ZExt, n.ty).with_flags(Flags::NNEG) } else { NodeData::new(Op::SExt, n.ty) };
    Some(c.build(extension, &[narrow]))
}

/// `trunc ((zext x + zext y + 1) >> 1)` => `(x | y) - ((x ^ y) >> 1)`, and without the 1, `(x & y) + ((x ^ y) >> 1)`.
/// These need no wider lanes, and targets have instructions for them.
pub(super) fn narrow_average(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.ty.is_vector() && n.bits() >= 8)?;
    let (sum, 1) = c.shift(Op::LShr, n.a)? else { return None };
    let narrow = |value: Value| c.unary(Op::ZExt, value).filter(|&x| c.ty(x) == n.ty);
    let plus_one = |value: Value| c.with_imm(Op::Add, value).filter(|&(_, term)| term == 1).map(|(rest, _)| rest);
    let both = |sum: Value| c.binary(Op::Add, sum).and_then(|(x, y)| Some((narrow(x)?, narrow(y)?)));
    let rounded = plus_one(sum).and_then(both);
    let rounded =
        rounded.or_else(|| either_way(c.binary(Op::Add, sum)?, |x, y| Some((narrow(plus_one(x)?)?, narrow(y)?))));
    let (x, y) = rounded.or_else(|| both(sum))?;
    let (common, join) = if rounded.is_some() { (Op::Or, Op::Sub) } else { (Op::And, Op::Add) };
    let common = c.make(common, x, y);
    let differing = c.make(Op::Xor, x, y);
    let half = c.make(Op::LShr, differing, 1);
    Some(c.make(join, common, half))
}

/// `trunc (clamp (ext x ± ext y))` => a saturating sum or difference of `x` and `y`.
pub(super) fn narrow_saturation(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.ty.is_vector() && matches!(n.bits(), 8 | 16) && c.bits(n.a) >= 2 * n.bits())?;
    let limited = |value: Value, ops: &[Op]| {
        let limit = ops.contains(&c.op(value)).then(|| c.signed_imm(c.f.operand(value, 1))).flatten()?;
        Some((c.f.operand(value, 0), limit))
    };
    let greatest = low_mask(n.bits()) as i64;
    let signed = || {
        let [floor, ceiling] = [(Op::SMax, -greatest / 2 - 1), (Op::SMin, greatest / 2)];
        [[floor, ceiling], [ceiling, floor]].into_iter().find_map(|[(outer, outer_limit), (inner, inner_limit)]| {
            let (rest, _) = limited(n.a, &[outer]).filter(|&(_, limit)| limit == outer_limit)?;
            limited(rest, &[inner]).filter(|&(_, limit)| limit == inner_limit)
        })
    };
    let (sum, extension, op) = match (signed(), limited(n.a, &[Op::SMin, Op::UMin]), limited(n.a, &[Op::SMax])) {
        (Some((sum, _)), ..) if c.op(sum) == Op::Add => (sum, Op::SExt, Op::SAddSat),
        (Some((sum, _)), ..) if c.op(sum) == Op::Sub => (sum, Op::SExt, Op::SSubSat),
        (_, Some((sum, limit)), _) if limit == greatest && c.op(sum) == Op::Add => (sum, Op::ZExt, Op::UAddSat),
        (.., Some((sum, 0))) if c.op(sum) == Op::Sub => (sum, Op::ZExt, Op::USubSat),
        _ => return None,
    };
    let [x, y] = c.f.args(sum).map(|operand| c.unary(extension, operand).filter(|&narrow| c.ty(narrow) == n.ty));
    Some(c.make(op, x?, y?))
}

/// `trunc (usub.sat (zext x), w)` => `usub.sat x, trunc (umin w, MAX)`, in the widths that vectors saturate in.
pub(super) fn narrow_saturated_difference(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (extended, wide) = c.binary(Op::USubSat, n.a)?;
    let x = c.unary(Op::ZExt, extended)?;
    require(c.ty(x) == n.ty && matches!(n.bits(), 8 | 16) && c.has_one_use(n.a))?;
    let clamped = c.make(Op::UMin, wide, n.mask());
    let limit = c.cast(Op::Trunc, clamped, n.ty);
    Some(c.make(Op::USubSat, x, limit))
}

/// `trunc ((ext x * ext y) >> bits)` => the upper half of the product of `x` and `y`, either of which may be a constant.
pub(super) fn narrow_high_product(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.ty.is_vector() && c.bits(n.a) >= 2 * n.bits() && c.has_one_use(n.a))?;
    let (product, amount) = c.shift(Op::LShr, n.a).or_else(|| c.shift(Op::AShr, n.a))?;
    let (left, right) = c.binary(Op::Mul, product).filter(|_| amount == n.bits() && c.has_one_use(product))?;
    let (extension, x) = c.extension(left).filter(|&(_, x)| c.ty(x) == n.ty)?;
    let op = if extension == Op::SExt { Op::SMulHigh } else { Op::UMulHigh };
    c.cx.costs().of_op(op, n.ty, CostKind::Throughput)?;
    let y = match c.unary(extension, right) {
        Some(y) => y,
        None => {
            let narrow = c.evaluate(NodeData::new(Op::Trunc, n.ty), &[right])?;
            require(c.evaluate(NodeData::new(extension, c.ty(right)), &[narrow])? == right)?;
            narrow
        }
    };
    (c.ty(y) == n.ty).then(|| c.make(op, x, y))
}

/// `zext mask << k` => `select mask, 2^k, 0`, which is one `and` of what a comparison leaves.
pub(super) fn shift_mask(c: &mut Combiner, n: &Node) -> Option<Value> {
    let mask = c.unary(Op::ZExt, n.a).filter(|&mask| n.ty.is_vector() && c.bits(mask) == 1 && n.bits() <= 64)?;
    let power = c.constant(n.ty, 1_u64 << c.amount(n.b)?);
    let zero = c.constant(n.ty, 0);
    Some(c.select(mask, power, zero))
}

/// A splat with undefined lanes => one without, which the rules for scalars know.
pub(super) fn complete_splat(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.op(n.b) == Op::ConstVector && !c.is_unary(n.value) && !matches!(n.op, Op::Shuffle | Op::Phi))?;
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
