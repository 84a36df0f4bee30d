//! What becomes of each node of a loop in its vector form.

use graver_ir::analysis::LoopShape;
use graver_ir::{Flags, Function, Op, Props, Type, Value};
use smallvec::SmallVec;

use super::exits::LoopExits;
use crate::analysis::scalar_evolution::{AddRec, NarrowIndex, ScalarEvolution};
use crate::lanes::is_lane_type;

const MAX_NODES: usize = 160;
const MAX_STREAMS: usize = 24;
/// How many elements apart the lanes of a load may be.
const MAX_STRIDE: i64 = 2;

/// A load or a store whose address moves by a constant, which may be zero for a load.
pub(super) struct Stream {
    pub node: Value,
    pub ty: Type,
    pub address: AddRec,
    /// The address is right only as long as this doesn't wrap.
    pub narrow_index: Option<NarrowIndex>,
}

impl Stream {
    pub fn size(&self) -> i64 {
        self.ty.store_size().into()
    }

    /// How many elements the address moves in an iteration.
    pub fn stride(&self) -> i64 {
        self.address.step / self.size()
    }
}

/// What a header phi is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Carried {
    /// An induction variable with this step.
    Induction(i64),
    /// It gathers values by an operation whose order doesn't matter. The lanes are combined by this one.
    Reduction(Op),
    /// It is what another node was an iteration earlier.
    FirstOrderRecurrence,
}

pub(super) struct VectorPlan<'a> {
    pub evolution: &'a ScalarEvolution<'a>,
    pub exits: &'a LoopExits,
    pub phis: SmallVec<[(Value, Carried); 4]>,
    /// In the order of the loop.
    pub streams: SmallVec<[Stream; 4]>,
    /// The nodes that get a vector form, in an order in which they can be computed.
    pub widened: Vec<Value>,
    /// The values that are used after the loop, if the vector loop may do its last iteration.
    pub escaping: SmallVec<[Value; 2]>,
}

/// A quick test that most loops fail.
pub(super) fn has_plain_nodes(f: &Function, shape: &LoopShape) -> bool {
    shape.own_nodes(f).enumerate().all(|(count, node)| match f.op(node) {
        _ if count == MAX_NODES || f.result_count(node) > 1 => false,
        Op::Phi => f.block(node) == shape.header,
        Op::Load | Op::Store | Op::Jump | Op::Branch | Op::Assume => true,
        op => op.is_pure(),
    })
}

impl<'a> VectorPlan<'a> {
    pub fn of(f: &Function, evolution: &'a ScalarEvolution<'a>, exits: &'a LoopExits) -> Option<VectorPlan<'a>> {
        let shape = &evolution.shape;
        let mut plan = VectorPlan {
            evolution,
            exits,
            phis: SmallVec::new(),
            streams: SmallVec::new(),
            widened: Vec::new(),
            escaping: SmallVec::new(),
        };
        let mut roots = SmallVec::<[Value; 8]>::new();
        let may_finish = matches!(exits, LoopExits::Counted(_));
        for node in shape.own_nodes(f) {
            match f.op(node) {
                _ if plan.streams.len() == MAX_STREAMS => return None,
                Op::Phi => {
                    let carried = classify(f, evolution, node, may_finish);
                    plan.phis.push((node, carried));
                    if !matches!(carried, Carried::Induction(_)) {
                        roots.push(shape.next_of(f, node));
                    }
                }
                Op::Load | Op::Store => {
                    plan.streams.push(stream(f, evolution, node)?);
                    roots.push(node);
                }
                _ => {}
            }
            if may_finish && shape.is_used_outside(f, node) {
                plan.escaping.push(node);
                if evolution.add_rec(f, node).is_none() {
                    roots.push(node);
                }
            }
        }
        let mut open = SmallVec::new();
        roots.sort_by_key(|&root| !matches!(f.op(root), Op::Load | Op::Store));
        for root in roots {
            plan.widen(f, root, &mut open)?;
        }
        // A recurrence may have pulled a load ahead of its turn; the dependences are judged in the order that results.
        let place = |stream: &Stream| plan.widened.iter().position(|&node| node == stream.node);
        let mut stores = plan.streams.iter().enumerate().filter(|(_, stream)| f.op(stream.node) == Op::Store);
        let is_in_order = stores.all(|(index, store)| plan.streams[index..].iter().all(|s| place(s) >= place(store)));
        is_in_order.then_some(plan)
    }

    pub fn carried(&self, phi: Value) -> Carried {
        let &(_, carried) = self.phis.iter().find(|&&(known, _)| known == phi).expect("a phi of the header");
        carried
    }

    pub fn stream(&self, node: Value) -> &Stream {
        self.streams.iter().find(|stream| stream.node == node).expect("an access of the loop")
    }

    /// Lists a node after those that it needs. `open` holds the nodes that wait for it; [`MAX_NODES`] bounds them.
    fn widen(&mut self, f: &Function, node: Value, open: &mut SmallVec<[Value; 16]>) -> Option<()> {
        let shape = self.evolution.shape;
        let op = f.op(node);
        let is_mask = f.ty(node) == Type::I1 && matches!(op, Op::ICmp | Op::FCmp | Op::And | Op::Or | Op::Xor);
        if shape.is_invariant(f, node) {
            return (is_lane_type(f.ty(node)) || f.ty(node) == Type::I1).then_some(());
        }
        if self.widened.contains(&node) {
            return Some(());
        }
        if open.contains(&node) || !(is_lane_type(f.ty(node)) || is_mask || op == Op::Store) {
            return None;
        }
        let next =
            (op == Op::Phi && self.carried(node) == Carried::FirstOrderRecurrence).then(|| shape.next_of(f, node));
        let inputs = match op {
            Op::Phi => next.as_slice(),
            Op::Load | Op::Store => &f.operands(node)[1..],
            Op::Shl | Op::LShr | Op::AShr if !shape.is_invariant(f, f.operand(node, 1)) => return None,
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem if f.is_speculatable(node) => f.operands(node),
            _ if op.has(Props::TRAPS | Props::LIBM) || matches!(op, Op::Opaque | Op::IsFpClass) => return None,
            _ => f.operands(node),
        };
        open.push(node);
        for &input in inputs {
            self.widen(f, input, open)?;
        }
        open.pop();
        self.widened.push(node);
        Some(())
    }
}

fn stream(f: &Function, evolution: &ScalarEvolution, node: Value) -> Option<Stream> {
    let is_store = f.op(node) == Op::Store;
    let ty = f.accessed_type(node);
    if !is_lane_type(ty) || !f.mem(node).is_simple() {
        return None;
    }
    let (address, narrow_index) = match evolution.add_rec(f, f.operand(node, 0)) {
        Some(address) => (address, None),
        None => {
            evolution.add_rec_unless_wrapping(f, f.operand(node, 0)).map(|(address, index)| (address, Some(index)))?
        }
    };
    let stream = Stream { node, ty, address, narrow_index };
    let is_regular =
        if is_store { matches!(stream.stride(), -1 | 1) } else { (-1..=MAX_STRIDE).contains(&stream.stride()) };
    (is_regular && stream.address.step % stream.size() == 0).then_some(stream)
}

fn classify(f: &Function, evolution: &ScalarEvolution, phi: Value, may_finish: bool) -> Carried {
    match evolution.variable(phi) {
        Some(variable) => Carried::Induction(variable.step),
        None => reduction(f, evolution, phi, may_finish).map_or(Carried::FirstOrderRecurrence, Carried::Reduction),
    }
}

/// Follows a phi round the loop through operations of one kind, whose partial results nothing else may see.
fn reduction(f: &Function, evolution: &ScalarEvolution, phi: Value, may_finish: bool) -> Option<Op> {
    let shape = &evolution.shape;
    let mut link = phi;
    let mut kind = None;
    let last = shape.next_of(f, phi);
    while link != last {
        let mut uses = f.uses(link).filter(|&slot| may_finish || !shape.is_invariant(f, f.user(slot)));
        let slot = uses.next()?;
        if uses.next().is_some() {
            return None;
        }
        let user = f.user(slot);
        let position = f.operand_index(slot);
        let may_reorder = f.flags(user).contains(Flags::REASSOC);
        let combiner = match (f.op(user), position) {
            _ if shape.is_invariant(f, user) => return None,
            (Op::Add, _) | (Op::Sub, 0) => Op::ReduceAdd,
            (Op::And, _) => Op::ReduceAnd,
            (Op::Or, _) => Op::ReduceOr,
            (Op::Xor, _) => Op::ReduceXor,
            (Op::SMin, _) => Op::ReduceSMin,
            (Op::SMax, _) => Op::ReduceSMax,
            (Op::UMin, _) => Op::ReduceUMin,
            (Op::UMax, _) => Op::ReduceUMax,
            (Op::FAdd, _) | (Op::FSub, 0) | (Op::FMulAdd, 2) if may_reorder => Op::ReduceFAdd,
            _ => return None,
        };
        if *kind.get_or_insert(combiner) != combiner {
            return None;
        }
        link = user;
    }
    let is_unobserved = f.users(last).all(|user| user == phi || shape.is_invariant(f, user));
    if is_lane_type(f.ty(phi)) && is_unobserved { kind } else { None }
}
