//! Builds the vector form of a loop, and the ways into and out of it.

use graver_ir::analysis::LoopShape;
use graver_ir::{Builder, Flags, Function, IntPred, NodeData, Op, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cost::VectorFactor;
use super::dependences::Dependences;
use super::exits::LoopExits;
use super::plan::{Carried, Stream, VectorPlan};
use super::widths::{Widths, is_resize};
use crate::analysis::scalar_evolution::{Linear, ScalarEvolution};
use crate::lanes::{shuffle, splat};
use crate::loops::main_loop::{IterationSplit, MainLoop};

pub(super) fn vectorize(
    f: &mut Function,
    plan: &VectorPlan,
    widths: &Widths,
    dependences: &Dependences,
    choice: VectorFactor,
) {
    let shape = plan.evolution.shape;
    let lanes = choice.lanes;

    let mut b = shape.in_preheader(f);
    let count = plan.exits.emit_count(&mut b);
    let last_iteration = b.binary_imm(Op::Add, count, -1);
    let mut must_bypass = b.icmp_imm(IntPred::Ult, count, choice.min_trips.into());
    if let Some(has_hazard) = dependences.emit_check(&mut b, lanes, last_iteration) {
        // An address that the loop never comes to use may be poison.
        let has_hazard = b.op(Op::Freeze, &[has_hazard]);
        must_bypass = b.binary(Op::Or, must_bypass, has_hazard);
    }

    let exit = match plan.exits {
        LoopExits::Counted(exit_test) => Some(exit_test.exit),
        LoopExits::Guarded(_) => None,
    };
    let main = MainLoop::build(f, &shape, IterationSplit { count, factor: lanes, must_bypass, exit });
    let mut widener = NodeWidener {
        plan,
        widths,
        shape: main.remainder,
        main,
        lanes,
        vectors: FxHashMap::default(),
        bases: SmallVec::new(),
    };
    for &node in &plan.widened {
        widener.widen(f, node);
    }
    widener.close_phis(f);
    widener.connect(f);
}

struct NodeWidener<'a> {
    plan: &'a VectorPlan<'a>,
    widths: &'a Widths,
    /// Of the scalar loop.
    shape: LoopShape<'a>,
    /// The vector loop. Its index is the iteration of the first lane.
    main: MainLoop<'a>,
    lanes: u32,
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

impl NodeWidener<'_> {
    fn in_entry<'f>(&self, f: &'f mut Function) -> Builder<'f> {
        f.before(f.terminator(self.main.entry))
    }

    fn in_body<'f>(&self, f: &'f mut Function, like: Value) -> Builder<'f> {
        Builder { loc: f.loc(like), ..self.main.in_body(f) }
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
            _ => match self.widths.operation(f, node) {
                Some(data) => {
                    let operands: SmallVec<[Value; 3]> =
                        (0..f.operands(node).len()).map(|index| self.operand(f, node, index)).collect();
                    self.in_body(f, node).node(NodeData { ty: data.ty.vector(self.lanes), ..data }, &operands)
                }
                None => self.operand(f, node, 0),
            },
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
            Carried::Induction(step) => {
                let offset = |lane: u32| f.signed_constant(ty.element(), step.wrapping_mul(lane.into()));
                let offsets: SmallVec<[Value; 16]> = (0..lanes).map(offset).collect();
                let operands = [self.vector(f, start), f.vector_constant(&offsets)];
                let first = self.in_entry(f).op(Op::Add, &operands);
                let vector = f.add_phi(self.main.body, ty, &[first]);
                let mut b = f.before(f.next(self.main.next_index).expect("the loop's test"));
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
                f.add_phi(self.main.body, ty, &[first])
            }
            Carried::FirstOrderRecurrence => {
                let operands = [self.vector(f, start), self.vector(f, self.shape.next_of(f, phi))];
                let previous = f.add_phi(self.main.body, ty, &operands);
                shuffle(&mut self.in_body(f, phi), [previous, operands[1]], lanes - 1..2 * lanes - 1)
            }
        }
    }

    /// The address that a stream has in the first lane, plus some elements.
    fn address(&mut self, f: &mut Function, stream: &Stream, elements: i64) -> Value {
        let start = Linear { constant: 0, ..stream.address.start.clone() };
        let step = stream.address.step;
        let base = match self.bases.iter().find(|(known, _)| *known == start) {
            Some(&(_, base)) => base,
            None => {
                let base = start.emit(&mut self.in_entry(f), Type::PTR);
                self.bases.push((start, base));
                base
            }
        };
        let mut address = Linear::default().offset(stream.address.start.constant).offset(elements * stream.size());
        address.add_term(base, 1);
        address.add_term(self.main.index, step);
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
        for &(phi, _) in self.plan.phis.iter().filter(|(_, carried)| matches!(carried, Carried::Reduction(_))) {
            let [vector, last] = [phi, self.shape.next_of(f, phi)].map(|value| self.vector(f, value));
            f.push_operand(vector, last);
        }
    }

    /// What a value of the scalar loop was in the last iteration that the vector loop did.
    fn final_value(&mut self, f: &mut Function, value: Value, last_iteration: Value) -> Value {
        let combiner = self.plan.phis.iter().find_map(|&(phi, carried)| match carried {
            Carried::Reduction(combiner) if self.shape.next_of(f, phi) == value => Some(combiner),
            _ => None,
        });
        let vector = self.plan.widened.contains(&value).then(|| self.vector(f, value));
        let ty = f.ty(value);
        let mut b = f.before(f.terminator(self.main.middle));
        let evolution = ScalarEvolution { shape: self.shape, variables: self.plan.evolution.variables.clone() };
        match (combiner, vector, evolution.add_rec(b.f, value)) {
            _ if self.shape.is_invariant(b.f, value) => value,
            (Some(Op::ReduceFAdd), Some(vector), _) => {
                let neutral = neutral(b.f, ty);
                b.node(NodeData::new(Op::ReduceFAdd, ty).with_flags(Flags::REASSOC), &[neutral, vector])
            }
            (Some(combiner), Some(vector), _) => b.node(NodeData::new(combiner, ty), &[vector]),
            (_, _, Some(add_rec)) => add_rec.emit_at(&mut b, last_iteration, ty),
            (_, vector, _) => b.extract_lane(vector.expect("the plan widens what it can't count"), self.lanes - 1),
        }
    }

    /// Hands the vector loop's results to the scalar loop, and to what follows that.
    fn connect(&mut self, f: &mut Function) {
        let shape = self.shape;
        let plan = self.plan;
        let last_iteration = f.before(f.terminator(self.main.middle)).binary_imm(Op::Add, self.main.done, -1);
        let nexts: SmallVec<[Value; 4]> = plan.phis.iter().map(|&(phi, _)| shape.next_of(f, phi)).collect();
        let mut finals: SmallVec<[(Value, Value); 8]> = SmallVec::new();
        for &value in nexts.iter().chain(&plan.escaping) {
            let last = match finals.iter().find(|&&(scalar, _)| scalar == value) {
                Some(&(_, known)) => known,
                None => self.final_value(f, value, last_iteration),
            };
            finals.push((value, last));
        }
        let (resumed, escaping) = finals.split_at(nexts.len());
        for (&(phi, _), &(_, value)) in plan.phis.iter().zip(resumed) {
            self.main.resume_with(f, phi, value);
        }
        let Some(exit) = self.main.exit else { return };
        for &(scalar, value) in escaping {
            let uses: SmallVec<[_; 4]> = f.uses(scalar).filter(|&slot| f.block(f.user(slot)) != shape.header).collect();
            let merged = f.add_phi(exit, f.ty(scalar), &[scalar, value]);
            for slot in uses {
                f.set_use(slot, merged);
            }
        }
    }
}

/// What changes nothing when it is added: zero, which for floats is the negative one.
fn neutral(f: &mut Function, ty: Type) -> Value {
    f.constant(ty, u64::from(ty.is_float()) << (ty.bits() - 1))
}
