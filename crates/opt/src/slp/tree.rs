//! The SLP tree: what computes the lanes of a chain of stores, grouped into bundles that one instruction each can make.

use graver_ir::{CostKind, Flags, Function, NodeData, Op, Props, Type, Value};
use smallvec::SmallVec;

use super::region::{Lanes, SchedulingRegion};
use crate::analysis::cost::CostModel;
use crate::lanes::{is_lane_type, shuffle, splat};
use crate::memory::alias::Aliases;

/// Also bounds the depth of the recursion.
const MAX_BUNDLES: usize = 48;
/// How far into their operands two values are compared, to line up the operands of commutative operations.
const LOOKAHEAD: u32 = 2;
/// The estimates are rough, so the vector form may cost at most this share of the scalar one.
const MAX_COST_PERCENT: u32 = 75;

enum BundleKind {
    Constants,
    /// The same value in every lane.
    Splat,
    /// Loads of neighbouring places, listed here by rising address.
    Loads(Lanes),
    /// The same operation, on these bundles.
    Operation(SmallVec<[usize; 3]>),
    /// Lanes that have nothing in common are inserted one by one.
    Scalars,
}

struct Bundle {
    lanes: Lanes,
    kind: BundleKind,
}

pub(super) struct Tree {
    stores: Lanes,
    /// Each after its operands, so the stored values last.
    bundles: Vec<Bundle>,
    cost: u32,
}

struct TreeBuilder<'a, 'm> {
    f: &'a Function,
    aliases: &'a mut Aliases<'m>,
    region: &'a SchedulingRegion,
    costs: CostModel<'a>,
    tree: Tree,
    budget: usize,
}

impl Tree {
    /// `None` unless it would pay.
    pub fn build(
        f: &Function,
        aliases: &mut Aliases,
        region: &SchedulingRegion,
        costs: CostModel,
        stores: &[Value],
    ) -> Option<Tree> {
        let tree = Tree { stores: stores.into(), bundles: Vec::new(), cost: 1 };
        let mut builder = TreeBuilder { f, aliases, region, costs, tree, budget: MAX_BUNDLES };
        builder.add(stores.iter().map(|&store| f.operand(store, 1)).collect())?;
        let tree = builder.tree;
        // A wide load of what was just stored in pieces stalls, which two lanes of integers don't make up for.
        let has_loads = tree.bundles.iter().any(|bundle| matches!(bundle.kind, BundleKind::Loads(_)));
        let computes_floats =
            |bundle: &Bundle| matches!(bundle.kind, BundleKind::Operation(_)) && f.ty(bundle.lanes[0]).is_float();
        let may_stall = stores.len() == 2 && has_loads && !tree.bundles.iter().any(computes_floats);
        (!may_stall && 100 * tree.cost <= MAX_COST_PERCENT * tree.saving(f, costs)).then_some(tree)
    }

    /// The cost of the scalar instructions that would die.
    fn saving(&self, f: &Function, costs: CostModel) -> u32 {
        let mut dead: Vec<Value> = self.stores.to_vec();
        for bundle in self.bundles.iter().rev() {
            if !matches!(bundle.kind, BundleKind::Loads(_) | BundleKind::Operation(_)) {
                continue;
            }
            for &lane in &bundle.lanes {
                if !dead.contains(&lane) && f.users(lane).all(|user| dead.contains(&user)) {
                    dead.push(lane);
                }
            }
        }
        dead.iter().map(|&node| costs.of_node(f, node, CostKind::Throughput)).sum()
    }

    /// Replaces the stores, and returns how many they were.
    pub fn emit(
        self,
        f: &mut Function,
        aliases: &mut Aliases,
        region: &mut SchedulingRegion,
        released: &mut Vec<Value>,
    ) -> usize {
        let count = self.stores.len() as u32;
        let mut vectors: Vec<Option<Value>> = Vec::new();
        for Bundle { lanes, kind } in &self.bundles {
            let ty = f.ty(lanes[0]).vector(count);
            vectors.push(match kind {
                BundleKind::Loads(loads) => {
                    Some(region.schedule(f, aliases, loads, |b, address, operand| b.load(ty, address, operand)))
                }
                _ => None,
            });
        }
        region.schedule(f, aliases, &self.stores, |b, address, operand| {
            let mut made: Vec<Value> = Vec::new();
            for (Bundle { lanes, kind }, loaded) in self.bundles.iter().zip(vectors) {
                let ty = b.f.ty(lanes[0]).vector(count);
                let nothing = b.f.poison(ty);
                let vector = match kind {
                    BundleKind::Constants => b.f.vector_constant(lanes),
                    BundleKind::Splat => splat(b, lanes[0], count),
                    BundleKind::Loads(loads) if loads == lanes => loaded.expect("it was loaded"),
                    BundleKind::Loads(loads) => {
                        let places = lanes.iter().filter_map(|lane| loads.iter().position(|load| load == lane));
                        shuffle(b, [loaded.expect("it was loaded"), nothing], places.map(|place| place as u32))
                    }
                    BundleKind::Operation(operands) => {
                        let flags = lanes.iter().fold(Flags::all(), |flags, &lane| flags & b.f.flags(lane));
                        let operands: SmallVec<[Value; 3]> = operands.iter().map(|&operand| made[operand]).collect();
                        b.node(NodeData { ty, flags, ..b.f.data(lanes[0]) }, &operands)
                    }
                    BundleKind::Scalars => {
                        (0..).zip(lanes).fold(nothing, |vector, (lane, &scalar)| b.insert_lane(vector, scalar, lane))
                    }
                };
                made.push(vector);
            }
            b.store(address, *made.last().expect("the stored values"), operand)
        });
        region.remove(&self.stores);
        for &store in &self.stores {
            released.extend_from_slice(f.operands(store));
            f.remove(store);
        }
        self.stores.len()
    }
}

impl TreeBuilder<'_, '_> {
    /// Returns the bundle's place. `None` if the tree gets too large.
    fn add(&mut self, lanes: Lanes) -> Option<usize> {
        if let Some(place) = self.tree.bundles.iter().position(|bundle| bundle.lanes == lanes) {
            return Some(place);
        }
        self.budget = self.budget.checked_sub(1)?;
        let f = self.f;
        let ty = self.f.ty(lanes[0]);
        let (kind, cost) = if lanes.iter().all(|&lane| f.op(lane) == Op::Const) {
            (BundleKind::Constants, u32::from(!lanes.iter().all(|&lane| f.is_zero(lane))))
        } else if lanes.iter().all(|&lane| lane == lanes[0]) {
            (BundleKind::Splat, 1 + u32::from(ty.is_int()))
        } else if let Some(loads) = self.neighbouring_loads(&lanes) {
            let reordering = if loads == lanes { 0 } else { self.vector_cost(Op::Shuffle, ty)? };
            (BundleKind::Loads(loads), self.vector_cost(Op::Load, ty)? + reordering)
        } else if let Some(cost) = self.operation_cost(&lanes) {
            let operands = self.operand_lanes(&lanes).into_iter().map(|operand| self.add(operand));
            (BundleKind::Operation(operands.collect::<Option<_>>()?), cost)
        } else {
            let insertion_cost = match ty {
                Type::F32 | Type::F64 => 1,
                Type::I8 => 4,
                _ => 2,
            };
            (BundleKind::Scalars, lanes.len() as u32 * insertion_cost)
        };
        self.tree.cost += cost;
        self.tree.bundles.push(Bundle { lanes, kind });
        Some(self.tree.bundles.len() - 1)
    }

    fn vector_cost(&self, op: Op, lane: Type) -> Option<u32> {
        self.costs.of_op(op, lane.vector(self.tree.stores.len() as u32), CostKind::Throughput)
    }

    fn registers(&self, lane: Type) -> u32 {
        (lane.bits() * self.tree.stores.len() as u32).div_ceil(self.costs.vector_bits())
    }

    fn neighbouring_loads(&mut self, lanes: &Lanes) -> Option<Lanes> {
        if lanes.iter().any(|&lane| self.f.op(lane) != Op::Load) {
            return None;
        }
        let distance = |&lane: &Value| Some((self.region.distance(lanes[0], lane)?, lane));
        let mut placed: SmallVec<[(i64, Value); 8]> = lanes.iter().map(distance).collect::<Option<_>>()?;
        placed.sort_unstable();
        let size = i64::from(self.f.ty(lanes[0]).store_size());
        let loads: Lanes = placed.iter().map(|&(_, load)| load).collect();
        let are_neighbours = placed.windows(2).all(|pair| pair[1].0.wrapping_sub(pair[0].0) == size);
        (are_neighbours && self.region.can_schedule(self.f, self.aliases, &loads, &self.tree.stores)).then_some(loads)
    }

    /// `None` unless the lanes are one operation, in the stores' block, that the target has for vectors.
    fn operation_cost(&self, lanes: &Lanes) -> Option<u32> {
        let f = self.f;
        let first = lanes[0];
        let block = f.block(self.tree.stores[0]);
        let op = f.op(first);
        let to = f.ty(first);
        let from = f.ty(*f.operands(first).first()?);
        let is_shift = matches!(op, Op::Shl | Op::LShr | Op::AShr);
        let is_alike = |&lane: &Value| {
            f.op(lane) == op
                && f.block(lane) == block
                && f.operands(lane).iter().all(|&operand| f.ty(operand) == from)
                && (!is_shift || f.operand(lane, 1) == f.operand(first, 1))
        };
        if !op.is_pure()
            || op.has(Props::TRAPS)
            || f.result_count(first) > 1
            || !is_lane_type(from)
            || !lanes.iter().all(is_alike)
        {
            return None;
        }
        let wider = if from.bits() > to.bits() { from } else { to };
        match op {
            // Lanes double or halve in each step.
            Op::Trunc | Op::ZExt | Op::SExt => {
                Some(self.vector_cost(op, wider)? * from.bits().ilog2().abs_diff(to.bits().ilog2()))
            }
            Op::SiToFp | Op::UiToFp => Some(self.vector_cost(op, from)? * self.registers(wider) / self.registers(from)),
            Op::FpToSi | Op::FpToUi => Some(self.vector_cost(op, to)? * self.registers(wider) / self.registers(to)),
            Op::FpTrunc => self.vector_cost(op, from),
            _ => self.vector_cost(op, to),
        }
    }

    fn operand_lanes(&self, lanes: &Lanes) -> SmallVec<[Lanes; 3]> {
        let f = self.f;
        let column = |index| lanes.iter().map(|&lane| f.operand(lane, index)).collect();
        let mut columns: SmallVec<[Lanes; 3]> = (0..f.operands(lanes[0]).len()).map(column).collect();
        if let (true, [left, right, ..]) = (f.op(lanes[0]).has(Props::COMMUTES), &mut columns[..]) {
            for lane in 1..lanes.len() {
                let fit = |a, b| {
                    self.lookahead_score(left[lane - 1], a, LOOKAHEAD)
                        + self.lookahead_score(right[lane - 1], b, LOOKAHEAD)
                };
                if fit(right[lane], left[lane]) > fit(left[lane], right[lane]) {
                    std::mem::swap(&mut left[lane], &mut right[lane]);
                }
            }
        }
        columns
    }

    /// How well `next` would do in the lane after that of `value`.
    fn lookahead_score(&self, value: Value, next: Value, depth: u32) -> u32 {
        let f = self.f;
        match f.op(value) {
            _ if value == next => 3,
            op if op != f.op(next) => 0,
            Op::Load if self.region.distance(value, next) == Some(f.ty(value).store_size().into()) => 4,
            op if op.is_pure() && depth > 0 => {
                let pairs = f.operands(value).iter().zip(f.operands(next));
                let operand_score: u32 = pairs.map(|(&a, &b)| self.lookahead_score(a, b, depth - 1)).sum();
                1 + operand_score
            }
            _ => 1,
        }
    }
}
