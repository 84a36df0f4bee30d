//! The cost model: what a node costs on the target, given its operands.
//!
//! The target prices operations. This module adds what holds for every target: markers are free, and so is what
//! instruction selection folds into a neighbour; a call costs more with each argument.

use graver_ir::{CostKind, CpuId, Function, Module, Op, SymbolId, TargetCosts, Type, Value};

/// A call, besides its arguments: the call itself, and the values that must be kept across it.
pub(crate) const CALL_SIZE: u32 = 4;
/// The time that an unknown callee is taken to run.
pub(crate) const CALLEE_TIME: u32 = 30;

/// The target's costs for one function's processor.
#[derive(Clone, Copy)]
pub(crate) struct CostModel<'a> {
    target: &'a dyn TargetCosts,
    cpu: Option<CpuId>,
}

impl<'a> CostModel<'a> {
    pub fn new(target: &'a dyn TargetCosts, module: &Module, function: SymbolId) -> CostModel<'a> {
        CostModel { target, cpu: module.cpu_of(function) }
    }

    /// The width of a vector register. Zero if vectors should not be used.
    pub fn vector_bits(self) -> u32 {
        self.target.vector_bits(self.cpu)
    }

    /// For code that is yet to be made: see [`TargetCosts::cost`].
    #[inline]
    pub fn of_op(self, op: Op, ty: Type, kind: CostKind) -> Option<u32> {
        self.target.cost(self.cpu, op, ty, kind)
    }

    #[inline]
    pub fn of_node(self, f: &Function, node: Value, kind: CostKind) -> u32 {
        use Op::*;
        let op = f.op(node);
        let callee_time = if kind == CostKind::Size { 0 } else { CALLEE_TIME };
        let ty = match op {
            Phi | Jump | Return | Unreachable | Alloca => return 0,
            Assume | LifetimeStart | LifetimeEnd | Expect | IsConstant | ObjectSize => return 0,
            PtrAdd if f.is_constant(f.operand(node, 1)) => return 0,
            ZExt | SExt if f.op(f.operand(node, 0)) == Load => return 0,
            Call | Invoke => return call_size(f, node) + callee_time,
            MemCopy | MemMove | MemSet => return CALL_SIZE + callee_time,
            Switch => return 2 + f.operands(node).len() as u32,
            ICmp | FCmp | Trunc | FpTrunc | SiToFp | UiToFp => f.ty(f.operand(node, 0)),
            _ => f.accessed_type(node),
        };
        // The source's own vector code was written for instructions that exist, even where the tables list none.
        self.of_op(op, ty, kind).or_else(|| self.of_op(op, ty.element(), kind)).expect("every scalar has a cost")
    }
}

/// The instructions that a call takes in its caller.
#[inline]
pub(crate) fn call_size(f: &Function, call: Value) -> u32 {
    CALL_SIZE + f.call_args(call).len() as u32
}
