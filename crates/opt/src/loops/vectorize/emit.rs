//! Builds the vector form of a loop, and the ways into and out of it.

use graver_ir::{Block, Builder, Edge, Flags, Function, IntPred, NodeData, Op, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cost::Choice;
use super::dependences::Dependences;
use super::exits::Exits;
use super::plan::{Carried, Plan, Stream};
use super::widths::{Widths, is_resize};
use crate::lanes::{shuffle, splat};
use crate::loops::induction::{Induction, Linear};
use crate::loops::shape::{Shape, expect_few_trips};

/// How often, out of eight entries, the scalar loop is taken to do all the work.
const BYPASS_EIGHTHS: u32 = 2;

pub(super) fn vectorize(f: &mut Function, plan: &Plan, widths: &Widths, dependences: &Dependences, choice: Choice) {
    let shape = plan.induction.shape;
    let lanes = choice.lanes;
    let loc = f.loc(f.terminator(shape.header));
    let mut b = shape.in_preheader(f);
    let count = plan.exits.emit_count(&mut b);
    let last_iteration = b.binary_imm(Op::Add, count, -1);
    let mut must_bypass = b.icmp_imm(IntPred::Ult, count, choice.min_trips.into());
    if let Some(has_hazard) = dependences.emit_check(&mut b, lanes, last_iteration) {
        // An address that the loop never comes to use may be poison.
        let has_hazard = b.op(Op::Freeze, &[has_hazard]);
        must_bypass = b.binary(Op::Or, must_bypass, has_hazard);
    }

    let resume = f.split_block(f.terminator(shape.preheader));
    let exit = if let Exits::Counted(trips) = plan.exits { Some(f.split_edge(trips.exit)) } else { None };
    let [entry, body, middle] = [(); 3].map(|()| f.add_block());
    f.at_end(shape.preheader, loc).branch(must_bypass, resume, entry);
    f.set_weight(Edge::new(shape.preheader, 0), BYPASS_EIGHTHS);
    f.set_weight(Edge::new(shape.preheader, 1), 8 - BYPASS_EIGHTHS);
    let done = f.at_end(entry, loc).binary_imm(Op::And, count, -i64::from(lanes));
    f.at_end(entry, loc).jump(body);
    let zero = f.constant(Type::I64, 0);
    let index = f.add_phi(body, Type::I64, &[zero]);
    let mut b = f.at_end(body, loc);
    let next_index = b.binary_imm(Op::Add, index, lanes.into());
    let goes_on = b.icmp(IntPred::Ne, next_index, done);
    b.branch(goes_on, body, middle);
    f.push_operand(index, next_index);
    let mut b = f.at_end(middle, loc);
    if let Some(exit) = exit {
        let is_finished = b.icmp(IntPred::Eq, done, count);
        b.branch(is_finished, exit, resume);
    } else {
        b.jump(resume);
    }

    let shape = Shape { preheader: resume, ..shape };
    let (vectors, bases) = Default::default();
    let mut widener = Widener { plan, widths, shape, lanes, entry, body, index, next_index, vectors, bases };
    plan.widened.iter().for_each(|&node| widener.widen(f, node));
    widener.close_phis(f);
    widener.connect(f, middle, exit, done);
    expect_few_trips(f, &shape);
}

struct Widener<'a> {
    plan: &'a Plan<'a>,
    widths: &'a Widths,
    /// Of the scalar loop.
    shape: Shape<'a>,
    lanes: u32,
    /// The vector loop's preheader, and its one block.
    entry: Block,
    body: Block,
    /// The iteration of the first lane.
    index: Value,
    next_index: Value,
    /// A scalar, and the type of the lanes that it is held in.
    vectors: FxHashMap<(Value, Type), Value>,
    /// The addresses that streams start from.
    bases: SmallVec<[(Linear, Value); 4]>,
}

fn reverse(b: &mut Builder, vector: Value) -> Value {
    let ty = b.f.ty(vector);
    let poison = b.f.poison(b.f.ty(vector));
    shuffle(b, [vector, poison], (0..ty.lanes()).rev())
}

impl Widener<'_> {
    fn in_entry<'f>(&self, f: &'f mut Function) -> Builder<'f> {
        f.before(f.terminator(self.entry))
    }

    fn in_body<'f>(&self, f: &'f mut Function, like: Value) -> Builder<'f> {
        Builder { loc: f.loc(like), ..f.before(self.next_index) }
    }

    /// The vector form of a node that has been widened, or of an invariant.
    fn vector(&mut self, f: &mut Function, scalar: Value) -> Value {
        self.vector_in(f, scalar, f.ty(scalar))
    }

    fn vector_in(&mut self, f: &mut Function, scalar: Value, lane: Type) -> Value {
        if let Some(&vector) = self.vectors.get(&(scalar, lane)) {
            return vector;
        }
        let vector = if self.plan.widened.contains(&scalar) {
            let own = self.vectors[&(scalar, self.widths.lane(f, scalar))];
            let op = if lane.bits() < f.ty(own).bits() { Op::Trunc } else { self.widths.extension(scalar) };
            self.in_body(f, scalar).cast(op, own, lane.vector(self.lanes))
        } else {
            let mut b = self.in_entry(f);
            let scalar = match b.f.const_bits(scalar) {
                Some(bits) => b.f.constant(lane, bits),
                None if lane == b.f.ty(scalar) => scalar,
                None => b.resize(Op::SExt, scalar, lane),
            };
            splat(&mut b, scalar, self.lanes)
        };
        self.vectors.insert((scalar, lane), vector);
        vector
    }

    fn widen(&mut self, f: &mut Function, node: Value) {
        let vector = match f.op(node) {
            Op::Phi => self.widen_phi(f, node),
            Op::Load => self.widen_load(f, self.plan.stream(node)),
            Op::Store => self.widen_store(f, self.plan.stream(node)),
            _ if is_resize(f, node) && self.shape.is_invariant(f, f.operand(node, 0)) => self.resize_invariant(f, node),
            _ if is_resize(f, node) => self.operand(f, node, 0),
            _ => {
                let operands: SmallVec<[Value; 3]> =
                    (0..f.operands(node).len()).map(|index| self.operand(f, node, index)).collect();
                let data = self.widths.operation(f, node);
                self.in_body(f, node).node(NodeData { ty: data.ty.vector(self.lanes), ..data }, &operands)
            }
        };
        self.vectors.insert((node, f.ty(vector).element()), vector);
    }

    /// Only here may an invariant get wider lanes than its type, and the node says how to fill them.
    fn resize_invariant(&mut self, f: &mut Function, node: Value) -> Value {
        let extension = f.op(node);
        let lane = self.widths.lane(f, node);
        let invariant = f.operand(node, 0);
        let mut b = self.in_entry(f);
        let resized = b.resize(extension, invariant, lane);
        splat(&mut b, resized, self.lanes)
    }

    fn operand(&mut self, f: &mut Function, node: Value, index: usize) -> Value {
        let operand = f.operand(node, index);
        self.vector_in(f, operand, self.widths.operand_lane(f, node, operand))
    }

    fn widen_phi(&mut self, f: &mut Function, phi: Value) -> Value {
        let lanes = self.lanes;
        let ty = f.ty(phi).vector(self.lanes);
        let start = self.shape.start_of(f, phi);
        match self.plan.carried(phi) {
            Carried::Counter(step) => {
                let offset = |lane: u32| f.signed_constant(ty.element(), step.wrapping_mul(lane.into()));
                let offsets: SmallVec<[Value; 16]> = (0..lanes).map(offset).collect();
                let operands = [self.vector(f, start), f.vector_constant(&offsets)];
                let first = self.in_entry(f).op(Op::Add, &operands);
                let vector = f.add_phi(self.body, ty, &[first]);
                let mut b = f.before(f.next(self.next_index).expect("the loop's test"));
                let next = b.binary_imm(Op::Add, vector, step.wrapping_mul(lanes.into()));
                f.push_operand(vector, next);
                vector
            }
            Carried::Reduction(combiner) => {
                let first = match combiner {
                    Op::ReduceAdd | Op::ReduceXor | Op::ReduceFAdd => {
                        let neutral = neutral(f, ty);
                        self.in_entry(f).insert_lane(neutral, start, 0)
                    }
                    // The others don't mind meeting a value again.
                    _ => self.vector(f, start),
                };
                f.add_phi(self.body, ty, &[first])
            }
            Carried::Delay => {
                let operands = [self.vector(f, start), self.vector(f, self.shape.next_of(f, phi))];
                let previous = f.add_phi(self.body, ty, &operands);
                shuffle(&mut self.in_body(f, phi), [previous, operands[1]], lanes - 1..2 * lanes - 1)
            }
        }
    }

    /// The address that a stream has in the first lane, plus some elements.
    fn address(&mut self, f: &mut Function, stream: &Stream, elements: i64) -> Value {
        let start = Linear { constant: 0, ..stream.address.start.clone() };
        let step = stream.address.step;
        let base = self.bases.iter().find(|known| known.0 == start).map(|known| known.1).unwrap_or_else(|| {
            let base = start.emit(&mut self.in_entry(f), Type::PTR);
            self.bases.push((start, base));
            base
        });
        let mut address = Linear::default().offset(stream.address.start.constant).offset(elements * stream.size());
        address.add_term(base, 1);
        address.add_term(self.index, step);
        address.emit(&mut self.in_body(f, stream.node), Type::PTR)
    }

    fn load_at(&mut self, f: &mut Function, stream: &Stream, ty: Type, elements: i64) -> Value {
        let address = self.address(f, stream, elements);
        let operand = f.mem(stream.node).piece(stream.size() as u64);
        // The elements in between may have any type.
        let operand = if stream.stride() > 1 { operand.with_alias_tag(None).with_invariant(false) } else { operand };
        self.in_body(f, stream.node).load(ty, address, operand)
    }

    fn widen_load(&mut self, f: &mut Function, stream: &Stream) -> Value {
        let lanes = self.lanes;
        let ty = stream.ty.vector(self.lanes);
        let last = i64::from(self.lanes) - 1;
        match stream.stride() {
            1 => self.load_at(f, stream, ty, 0),
            0 => {
                // No store of the loop reaches it, or the checks would have chosen the scalar loop.
                let operand = f.mem(stream.node);
                let mut b = self.in_entry(f);
                let address = stream.address.start.emit(&mut b, Type::PTR);
                let scalar = b.load(stream.ty, address, operand);
                splat(&mut b, scalar, lanes)
            }
            -1 => {
                let backwards = self.load_at(f, stream, ty, -last);
                reverse(&mut self.in_body(f, stream.node), backwards)
            }
            _ => {
                // The halves share an element, so as not to read past the last lane's.
                let halves = [self.load_at(f, stream, ty, 0), self.load_at(f, stream, ty, last)];
                let indices = (0..lanes).map(|lane| 2 * lane + u32::from(2 * lane >= lanes));
                shuffle(&mut self.in_body(f, stream.node), halves, indices)
            }
        }
    }

    fn widen_store(&mut self, f: &mut Function, stream: &Stream) -> Value {
        let mut vector = self.vector(f, f.operand(stream.node, 1));
        let is_backwards = stream.stride() < 0;
        if is_backwards && !self.shape.is_invariant(f, f.operand(stream.node, 1)) {
            vector = reverse(&mut self.in_body(f, stream.node), vector);
        }
        let address = self.address(f, stream, if is_backwards { 1 - i64::from(self.lanes) } else { 0 });
        let operand = f.mem(stream.node).piece(stream.size() as u64);
        self.in_body(f, stream.node).store(address, vector, operand)
    }

    /// Gives the reductions their back edges.
    fn close_phis(&mut self, f: &mut Function) {
        for &(phi, _) in self.plan.phis.iter().filter(|phi| matches!(phi.1, Carried::Reduction(_))) {
            let [vector, last] = [phi, self.shape.next_of(f, phi)].map(|value| self.vector(f, value));
            f.push_operand(vector, last);
        }
    }

    /// What a value of the scalar loop was in the last iteration that the vector loop did.
    fn final_value(&mut self, f: &mut Function, middle: Block, value: Value, last_iteration: Value) -> Value {
        let combiner = self.plan.phis.iter().find_map(|&(phi, carried)| match carried {
            Carried::Reduction(combiner) if self.shape.next_of(f, phi) == value => Some(combiner),
            _ => None,
        });
        let vector = self.plan.widened.contains(&value).then(|| self.vector(f, value));
        let ty = f.ty(value);
        let mut b = f.before(f.terminator(middle));
        let induction = Induction { shape: self.shape, counters: self.plan.induction.counters.clone() };
        match (combiner, vector, induction.evolution(b.f, value)) {
            _ if self.shape.is_invariant(b.f, value) => value,
            (Some(Op::ReduceFAdd), Some(vector), _) => {
                let neutral = neutral(b.f, ty);
                b.node(NodeData::new(Op::ReduceFAdd, ty).with_flags(Flags::REASSOC), &[neutral, vector])
            }
            (Some(combiner), Some(vector), _) => b.node(NodeData::new(combiner, ty), &[vector]),
            (_, _, Some(evolution)) => evolution.emit_at(&mut b, last_iteration, ty),
            (_, vector, _) => b.extract_lane(vector.expect("the plan widens what it can't count"), self.lanes - 1),
        }
    }

    /// Hands the vector loop's results to the scalar loop, and to what follows that.
    fn connect(&mut self, f: &mut Function, middle: Block, exit: Option<Block>, done: Value) {
        let shape = self.shape;
        let plan = self.plan;
        let last_iteration = f.before(f.terminator(middle)).binary_imm(Op::Add, done, -1);
        let nexts: SmallVec<[Value; 4]> = plan.phis.iter().map(|&(phi, _)| shape.next_of(f, phi)).collect();
        let mut finals: SmallVec<[(Value, Value); 8]> = SmallVec::new();
        for &value in nexts.iter().chain(&plan.escaping) {
            let known = finals.iter().find(|pair| pair.0 == value).map(|pair| pair.1);
            finals.push((value, known.unwrap_or_else(|| self.final_value(f, middle, value, last_iteration))));
        }
        let (resumed, escaping) = finals.split_at(nexts.len());
        for (&(phi, _), &(next, value)) in plan.phis.iter().zip(resumed) {
            let start = f.add_phi(shape.preheader, f.ty(phi), &[shape.start_of(f, phi), value]);
            shape.set_phi(f, phi, start, next);
        }
        let Some(exit) = exit else { return };
        for &(scalar, value) in escaping {
            let uses: SmallVec<[_; 4]> = f.uses(scalar).filter(|&slot| f.block(f.user(slot)) != shape.header).collect();
            let merged = f.add_phi(exit, f.ty(scalar), &[scalar, value]);
            uses.into_iter().for_each(|slot| f.set_use(slot, merged));
        }
    }
}

/// What changes nothing when it is added: zero, which for floats is the negative one.
fn neutral(f: &mut Function, ty: Type) -> Value {
    f.constant(ty, u64::from(ty.is_float()) << (ty.bits() - 1))
}
