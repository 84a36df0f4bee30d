//! Induction variable widening: gives 64 bits to a narrow variable that is extended to index memory.
//!
//! Where arithmetic can't wrap, it commutes with extension. So an extension is pushed through the sums and products
//! above it, until it meets invariants, which are extended in the preheader, and induction variables, which become
//! wide. Each narrow node on the way turns into a truncation of its wide twin, flagged as losing nothing; that flag is
//! also how a later extension or comparison finds the twin.
//!
//! The kind of an extension is named by the flag that it needs: `NSW` for the sign, `NUW` for zeros.

use graver_ir::analysis::LoopShape;
use graver_ir::values::{Increment, is_non_negative};
use graver_ir::{Flags, Function, Module, NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::prepare::{prepare_loops, remove_dead_nodes};
use crate::analysis::scalar_evolution::{loop_increment, rises_from_non_negative};
use crate::edit::has_many_phis;
use crate::{Context, Pass, Rewrites};

/// How deep an expression between an induction variable and an extension may be.
const MAX_DEPTH: u32 = 4;
/// How far a sign is traced.
const SIGN_DEPTH: u32 = 6;
/// How many extended invariants a loop remembers for sharing.
const MAX_SHARED: usize = 16;

#[derive(Default)]
pub(crate) struct WidenInductionVariables {
    candidates: Vec<Value>,
}

impl Pass for WidenInductionVariables {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !prepare_loops(f, cx) {
            return;
        }
        let loops = cx.analyses.loops(f);
        for id in loops.iter() {
            let Some(shape) = LoopShape::of(f, loops, id).filter(|shape| !has_many_phis(f, shape.header)) else {
                continue;
            };
            let is_candidate = |&node: &Value| match f.op(node) {
                Op::SExt | Op::ZExt => f.ty(node) == Type::I64,
                op => op == Op::ICmp,
            };
            self.candidates.clear();
            self.candidates.extend(shape.own_nodes(f).filter(is_candidate));
            self.candidates.sort_by_key(|&node| f.op(node) == Op::ICmp);
            let mut widener = Widener { module: cx.module, shape, extended: SmallVec::new() };
            for &node in &self.candidates {
                match f.op(node) {
                    Op::ICmp => widener.widen_comparison(f, node, &mut cx.rewrites),
                    _ => widener.remove_extension(f, node, &mut cx.rewrites),
                }
            }
            for &block in shape.own_blocks().iter().rev() {
                remove_dead_nodes(f, block, &mut cx.rewrites);
            }
        }
    }
}

struct Widener<'a> {
    module: &'a Module,
    shape: LoopShape<'a>,
    extended: SmallVec<[ExtendedInvariant; 4]>,
}

struct ExtendedInvariant {
    narrow: Value,
    kind: Flags,
    wide: Value,
}

/// Whether the value is the truncation of an `i64` that is its extension of this kind.
fn has_twin(f: &Function, value: Value, kind: Flags) -> bool {
    f.op(value) == Op::Trunc && f.flags(value).contains(kind) && f.ty(f.operand(value, 0)) == Type::I64
}

impl Widener<'_> {
    fn remove_extension(&mut self, f: &mut Function, extension: Value, rewrites: &mut Rewrites) {
        let narrow = f.operand(extension, 0);
        if self.shape.is_invariant(f, narrow) {
            return;
        }
        let can_widen = |kind| self.can_widen(f, narrow, kind, 0);
        // Both extensions of a non-negative value are the same.
        let extends_sign = || {
            f.op(extension) == Op::SExt
                || f.flags(extension).contains(Flags::NNEG)
                || is_non_negative(f, self.module, narrow, SIGN_DEPTH)
        };
        let kind = if can_widen(Flags::NSW) && extends_sign() {
            Flags::NSW
        } else if f.op(extension) == Op::ZExt && can_widen(Flags::NUW) {
            Flags::NUW
        } else {
            return;
        };
        if rewrites.allow() {
            let wide = self.widen(f, narrow, kind);
            f.replace(extension, wide);
        }
    }

    fn widen_comparison(&mut self, f: &mut Function, compare: Value, rewrites: &mut Rewrites) {
        let operands: [Value; 2] = f.args(compare);
        let suits = |kind: &Flags| {
            let is_twinned = |operand| !self.shape.is_invariant(f, operand) && has_twin(f, operand, *kind);
            operands.into_iter().any(is_twinned)
                && operands.into_iter().all(|operand| is_twinned(operand) || self.shape.is_invariant(f, operand))
        };
        // Extending the sign keeps both orders, and extending with zeros only the unsigned one.
        let kinds: &[Flags] = if f.int_pred(compare).is_signed() { &[Flags::NSW] } else { &[Flags::NUW, Flags::NSW] };
        if let Some(kind) = kinds.iter().copied().find(suits)
            && rewrites.allow()
        {
            let wide = operands.map(|operand| self.widen(f, operand, kind));
            f.set_operands(compare, &wide);
        }
    }

    fn can_widen(&self, f: &Function, value: Value, kind: Flags, depth: u32) -> bool {
        if self.shape.is_invariant(f, value) || has_twin(f, value, kind) {
            return true;
        }
        let commutes = match f.op(value) {
            Op::Phi => return f.block(value) == self.shape.header && self.no_wrap(f, value).contains(kind),
            Op::Add | Op::Sub | Op::Mul => f.flags(value).contains(kind) || self.is_increment(f, value, kind),
            Op::Shl => f.flags(value).contains(kind) && f.is_constant(f.operand(value, 1)),
            Op::Or => f.flags(value).contains(Flags::DISJOINT),
            _ => false,
        };
        commutes
            && depth < MAX_DEPTH
            && f.operands(value).iter().all(|&operand| self.can_widen(f, operand, kind, depth + 1))
    }

    fn is_increment(&self, f: &Function, node: Value, kind: Flags) -> bool {
        let phi = f.operand(node, 0);
        f.op(phi) == Op::Phi
            && f.block(phi) == self.shape.header
            && self.shape.next_of(f, phi) == node
            && self.no_wrap(f, phi).contains(kind)
    }

    /// The ways in which a header phi is known not to wrap as it steps by an invariant.
    fn no_wrap(&self, f: &Function, phi: Value) -> Flags {
        loop_increment(f, &self.shape, phi).map_or(Flags::NONE, |increment| increment.no_wrap)
    }

    fn widen(&mut self, f: &mut Function, value: Value, kind: Flags) -> Value {
        if self.shape.is_invariant(f, value) {
            return self.extend_invariant(f, value, kind);
        }
        if f.op(value) == Op::Phi {
            self.widen_variable(f, value, kind);
        } else if f.op(value) != Op::Trunc {
            let left = self.widen(f, f.operand(value, 0), kind);
            // Widening an induction variable widens its increment too, which may be this node.
            if f.op(value) != Op::Trunc {
                let right = self.widen(f, f.operand(value, 1), kind);
                if f.op(value) != Op::Trunc {
                    add_twin(f, value, [left, right], kind);
                }
            }
        }
        f.operand(value, 0)
    }

    fn widen_variable(&mut self, f: &mut Function, phi: Value, kind: Flags) {
        let start = self.shape.start_of(f, phi);
        let next = self.shape.next_of(f, phi);
        let increment = Increment::of(f, phi, next).expect("only an induction variable is widened");
        let kinds = if rises_from_non_negative(f, start, increment) { Flags::WRAP } else { kind };
        let start = self.extend_invariant(f, start, kind);
        let step = self.extend_invariant(f, increment.step, kind);
        let wide = f.add_phi(self.shape.header, Type::I64, &[]);
        let wide_next = add_twin(f, next, [wide, step], kinds);
        self.shape.set_phi(f, wide, start, wide_next);
        f.move_before(f.first_ordinary_node(self.shape.header), phi);
        turn_into_truncation(f, phi, wide, kinds);
    }

    fn extend_invariant(&mut self, f: &mut Function, value: Value, kind: Flags) -> Value {
        let constant =
            if kind == Flags::NSW { f.const_signed(value).map(|bits| bits as u64) } else { f.const_bits(value) };
        if let Some(bits) = constant {
            return f.constant(Type::I64, bits);
        }
        if let Some(known) = self.extended.iter().find(|known| known.narrow == value && known.kind == kind) {
            return known.wide;
        }
        let wide =
            self.shape.in_preheader(f).cast(if kind == Flags::NSW { Op::SExt } else { Op::ZExt }, value, Type::I64);
        if self.extended.len() < MAX_SHARED {
            self.extended.push(ExtendedInvariant { narrow: value, kind, wide });
        }
        wide
    }
}

fn add_twin(f: &mut Function, narrow: Value, operands: [Value; 2], kinds: Flags) -> Value {
    let op = if f.op(narrow) == Op::Or { Op::Add } else { f.op(narrow) };
    let wide = f.before(narrow).node(NodeData::new(op, Type::I64).with_flags(kinds), &operands);
    turn_into_truncation(f, narrow, wide, kinds);
    wide
}

fn turn_into_truncation(f: &mut Function, narrow: Value, wide: Value, kinds: Flags) {
    f.set_data(narrow, NodeData::new(Op::Trunc, f.ty(narrow)).with_flags(kinds));
    f.set_operands(narrow, &[wide]);
}
