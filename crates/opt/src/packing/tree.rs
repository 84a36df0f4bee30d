//! What computes the lanes of a run of stores, grouped into bundles that one instruction each can make.

use graver_ir::{Flags, Function, NodeData, Op, Props, Type, Value};
use smallvec::SmallVec;

use super::Machine;
use super::stretch::{Lanes, Stretch};
use crate::lanes::{is_lane_type, shuffle, splat};
use crate::memory::alias::Aliases;

/// Also bounds the depth of the recursion.
const MAX_BUNDLES: usize = 48;
/// How far into their operands two values are compared, to line up the operands of commutative operations.
const LOOKAHEAD: u32 = 2;
/// The estimates are rough, so the vector form may cost at most this share of the scalar one.
const MAX_COST_PERCENT: u32 = 75;

enum Source {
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
    source: Source,
}

pub(super) struct Tree {
    stores: Lanes,
    /// Each after its operands, so the stored values last.
    bundles: Vec<Bundle>,
    cost: u32,
}

struct Grower<'a, 'm> {
    f: &'a Function,
    aliases: &'a mut Aliases<'m>,
    stretch: &'a Stretch,
    machine: Machine<'a>,
    tree: Tree,
    budget: usize,
}

impl Tree {
    /// `None` unless it would pay.
    pub fn grow(
        f: &Function,
        aliases: &mut Aliases,
        stretch: &Stretch,
        machine: Machine,
        stores: &[Value],
    ) -> Option<Tree> {
        let tree = Tree { stores: stores.into(), bundles: Vec::new(), cost: 1 };
        let mut grower = Grower { f, aliases, stretch, machine, tree, budget: MAX_BUNDLES };
        grower.add(stores.iter().map(|&store| f.operand(store, 1)).collect())?;
        let tree = grower.tree;
        // A wide load of what was just stored in pieces stalls, which two lanes of integers don't make up for.
        let is_risky = stores.len() == 2
            && tree.bundles.iter().any(|bundle| matches!(bundle.source, Source::Loads(_)))
            && !tree
                .bundles
                .iter()
                .any(|bundle| matches!(bundle.source, Source::Operation(_)) && f.ty(bundle.lanes[0]).is_float());
        (!is_risky && 100 * tree.cost <= MAX_COST_PERCENT * tree.saving(f)).then_some(tree)
    }

    /// How many scalar instructions would die.
    fn saving(&self, f: &Function) -> u32 {
        let mut dead: Vec<Value> = self.stores.to_vec();
        let mut saving = dead.len() as u32;
        for bundle in
            self.bundles.iter().rev().filter(|it| matches!(it.source, Source::Loads(_) | Source::Operation(_)))
        {
            for &lane in &bundle.lanes {
                if !dead.contains(&lane) && f.users(lane).all(|user| dead.contains(&user)) {
                    dead.push(lane);
                    saving += match f.op(lane) {
                        Op::Trunc | Op::ZExt | Op::SExt => 0,
                        Op::FMulAdd | Op::SMin | Op::SMax | Op::UMin | Op::UMax | Op::Abs => 2,
                        Op::FDiv | Op::Sqrt => 4,
                        _ => 1,
                    };
                }
            }
        }
        saving
    }

    /// Replaces the stores, and returns how many they were.
    pub fn emit(
        self,
        f: &mut Function,
        aliases: &mut Aliases,
        stretch: &mut Stretch,
        released: &mut Vec<Value>,
    ) -> usize {
        let count = self.stores.len() as u32;
        let mut vectors: Vec<Option<Value>> = Vec::new();
        for Bundle { lanes, source } in &self.bundles {
            let ty = f.ty(lanes[0]).vector(count);
            vectors.push(match source {
                Source::Loads(loads) => {
                    Some(stretch.gather(f, aliases, loads, |b, address, operand| b.load(ty, address, operand)))
                }
                _ => None,
            });
        }
        stretch.gather(f, aliases, &self.stores, |b, address, operand| {
            let mut made: Vec<Value> = Vec::new();
            for (Bundle { lanes, source }, loaded) in self.bundles.iter().zip(vectors) {
                let ty = b.f.ty(lanes[0]).vector(count);
                let nothing = b.f.poison(ty);
                let vector = match source {
                    Source::Constants => b.f.vector_constant(lanes),
                    Source::Splat => splat(b, lanes[0], count),
                    Source::Loads(loads) if loads == lanes => loaded.expect("it was loaded"),
                    Source::Loads(loads) => {
                        let places = lanes.iter().filter_map(|lane| loads.iter().position(|load| load == lane));
                        shuffle(b, [loaded.expect("it was loaded"), nothing], places.map(|place| place as u32))
                    }
                    Source::Operation(operands) => {
                        let flags = lanes.iter().fold(Flags::all(), |flags, &lane| flags & b.f.flags(lane));
                        let operands: SmallVec<[Value; 3]> = operands.iter().map(|&operand| made[operand]).collect();
                        b.node(NodeData { ty, flags, ..b.f.data(lanes[0]) }, &operands)
                    }
                    Source::Scalars => {
                        (0..).zip(lanes).fold(nothing, |vector, (lane, &scalar)| b.insert_lane(vector, scalar, lane))
                    }
                };
                made.push(vector);
            }
            b.store(address, *made.last().expect("the stored values"), operand)
        });
        stretch.remove(&self.stores);
        for &store in &self.stores {
            released.extend_from_slice(f.operands(store));
            f.remove(store);
        }
        self.stores.len()
    }
}

impl Grower<'_, '_> {
    /// Returns the bundle's place. `None` if the tree gets too large.
    fn add(&mut self, lanes: Lanes) -> Option<usize> {
        if let Some(place) = self.tree.bundles.iter().position(|bundle| bundle.lanes == lanes) {
            return Some(place);
        }
        self.budget = self.budget.checked_sub(1)?;
        let f = self.f;
        let ty = self.f.ty(lanes[0]);
        let (source, cost) = if lanes.iter().all(|&lane| f.op(lane) == Op::Const) {
            (Source::Constants, u32::from(!lanes.iter().all(|&lane| f.is_zero(lane))))
        } else if lanes.iter().all(|&lane| lane == lanes[0]) {
            (Source::Splat, 1 + u32::from(ty.is_int()))
        } else if let Some(loads) = self.neighbouring_loads(&lanes) {
            let reordering =
                if loads == lanes { 0 } else { self.machine.target.vector_cost(self.machine.cpu, Op::Shuffle, ty)? };
            (Source::Loads(loads), (1 + reordering) * self.registers(ty))
        } else if let Some(cost) = self.operation_cost(&lanes) {
            let operands = self.operand_lanes(&lanes).into_iter().map(|operand| self.add(operand));
            (Source::Operation(operands.collect::<Option<_>>()?), cost)
        } else {
            (
                Source::Scalars,
                lanes.len() as u32
                    * match ty {
                        Type::F32 | Type::F64 => 1,
                        Type::I8 => 4,
                        _ => 2,
                    },
            )
        };
        self.tree.cost += cost;
        self.tree.bundles.push(Bundle { lanes, source });
        Some(self.tree.bundles.len() - 1)
    }

    fn registers(&self, lane: Type) -> u32 {
        (lane.bits() * self.tree.stores.len() as u32).div_ceil(self.machine.register_bits)
    }

    fn neighbouring_loads(&mut self, lanes: &Lanes) -> Option<Lanes> {
        let distance = |&lane: &Value| {
            Some((self.stretch.distance(lanes[0], lane).filter(|_| self.f.op(lane) == Op::Load)?, lane))
        };
        let mut placed: SmallVec<[(i64, Value); 8]> = lanes.iter().map(distance).collect::<Option<_>>()?;
        placed.sort_unstable();
        let size = i64::from(self.f.ty(lanes[0]).store_size());
        let loads: Lanes = placed.iter().map(|&(_, load)| load).collect();
        let are_neighbours = placed.windows(2).all(|pair| pair[1].0.wrapping_sub(pair[0].0) == size);
        (are_neighbours && self.stretch.can_gather(self.aliases, &loads, &self.tree.stores)).then_some(loads)
    }

    /// `None` unless the lanes are one operation, in the stores' block, that the target has for vectors.
    fn operation_cost(&self, lanes: &Lanes) -> Option<u32> {
        let f = self.f;
        let first = lanes[0];
        let home = self.f.block(self.tree.stores[0]);
        let op = f.op(first);
        let to = f.ty(first);
        let from = f.ty(*f.operands(first).first()?);
        let is_shift = matches!(op, Op::Shl | Op::LShr | Op::AShr);
        let is_alike = |&lane: &Value| {
            f.op(lane) == op
                && f.block(lane) == home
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
        let (lane, steps) = match op {
            Op::Trunc | Op::ZExt | Op::SExt => (to, from.bits().ilog2().abs_diff(to.bits().ilog2())),
            Op::SiToFp | Op::UiToFp | Op::FpTrunc => (from, 1),
            _ => (to, 1),
        };
        let each = self.machine.target.vector_cost(self.machine.cpu, op, lane)?;
        Some(each * steps * self.registers(from).max(self.registers(to)))
    }

    fn operand_lanes(&self, lanes: &Lanes) -> SmallVec<[Lanes; 3]> {
        let f = self.f;
        let column = |index| lanes.iter().map(|&lane| f.operand(lane, index)).collect();
        let mut columns: SmallVec<[Lanes; 3]> = (0..f.operands(lanes[0]).len()).map(column).collect();
        if let (true, [left, right, ..]) = (f.op(lanes[0]).has(Props::COMMUTES), &mut columns[..]) {
            for lane in 1..lanes.len() {
                let fit =
                    |a, b| self.likeness(left[lane - 1], a, LOOKAHEAD) + self.likeness(right[lane - 1], b, LOOKAHEAD);
                if fit(right[lane], left[lane]) > fit(left[lane], right[lane]) {
                    std::mem::swap(&mut left[lane], &mut right[lane]);
                }
            }
        }
        columns
    }

    /// How well `next` would do in the lane after that of `value`.
    fn likeness(&self, value: Value, next: Value, depth: u32) -> u32 {
        let f = self.f;
        match f.op(value) {
            _ if value == next => 3,
            op if op != f.op(next) => 0,
            Op::Load if self.stretch.distance(value, next) == Some(f.ty(value).store_size().into()) => 4,
            op if op.is_pure() && depth > 0 => {
                1 + f
                    .operands(value)
                    .iter()
                    .zip(f.operands(next))
                    .map(|(&a, &b)| self.likeness(a, b, depth - 1))
                    .sum::<u32>()
            }
            _ => 1,
        }
    }
}
