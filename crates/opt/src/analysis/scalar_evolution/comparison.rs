//! What a branch on a comparison says on each of its edges.

use graver_ir::{Edge, Function, IntPred, Op, Value};

/// The fact `left pred right`.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub pred: IntPred,
    pub left: Value,
    pub right: Value,
}

impl Comparison {
    /// What holds if `condition` is an `ICmp` with this outcome.
    pub fn of(f: &Function, condition: Value, outcome: bool) -> Option<Comparison> {
        let (Op::ICmp, &[left, right]) = (f.op(condition), f.operands(condition)) else { return None };
        let pred = if outcome { f.int_pred(condition) } else { f.int_pred(condition).inverse() };
        Some(Comparison { pred, left, right })
    }

    /// What holds of two integers whenever the edge is taken.
    pub fn on_edge(f: &Function, edge: Edge) -> Option<Comparison> {
        let branch = f.terminator(edge.block);
        if f.op(branch) != Op::Branch {
            return None;
        }
        Comparison::of(f, f.operand(branch, 0), edge.succ_index == 0).filter(|it| f.ty(it.left).is_scalar_int())
    }

    /// The same fact with its operands exchanged.
    #[must_use]
    pub fn swapped(self) -> Comparison {
        Comparison { pred: self.pred.swapped(), left: self.right, right: self.left }
    }

    /// The same fact with the lesser operand on the left.
    #[must_use]
    pub fn ascending(self) -> Comparison {
        let descends = matches!(self.pred, IntPred::Sgt | IntPred::Sge | IntPred::Ugt | IntPred::Uge);
        if descends { self.swapped() } else { self }
    }
}

/// The two conditions that must both have an outcome for `condition` to have it.
pub fn conjuncts(f: &Function, condition: Value, outcome: bool) -> Option<[Value; 2]> {
    match (f.op(condition), f.operands(condition), outcome) {
        (Op::And, &[first, second], true) | (Op::Or, &[first, second], false) => Some([first, second]),
        (Op::Select, &[first, second, no], true) if f.is_zero(no) => Some([first, second]),
        (Op::Select, &[first, yes, second], false) if f.const_bits(yes) == Some(1) => Some([first, second]),
        _ => None,
    }
}
