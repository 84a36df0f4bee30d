//! The cost model: what a node costs on the target, given its operands.
//!
//! The target prices operations. This module adds what holds for every target: markers are free, and so is what
//! instruction selection folds into a neighbour; a call costs more with each argument.

use graver_ir::{CostKind, CpuId, Function, Module, Op, ShuffleKind, SymbolId, TargetCosts, Type, Value};

/// A call, besides its arguments: the call itself, and the values that must be kept across it.
pub(crate) const CALL_SIZE: u32 = 4;
/// The time that an unknown callee is taken to run.
pub(crate) const CALLEE_TIME: u32 = 30;
/// How many simple instructions run in a cycle, which relates a latency to a throughput.
pub(crate) const ISSUE_WIDTH: u32 = 3;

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

    pub fn vector_registers(self) -> u32 {
        self.target.vector_registers(self.cpu)
    }

    /// For one register of type `ty`.
    pub fn of_shuffle(self, kind: ShuffleKind, ty: Type) -> u32 {
        self.target.shuffle_cost(self.cpu, kind, ty)
    }

    /// The throughput of a shift of each lane by a count of its own.
    pub fn of_varying_shift(self, op: Op, ty: Type) -> Option<u32> {
        Some(self.target.varying_shift_cost(self.cpu, op, ty.element())? * ty.total_bits().div_ceil(self.vector_bits()))
    }

    /// For code that is yet to be made: see [`TargetCosts::cost`].
    #[inline]
    pub fn of_op(self, op: Op, ty: Type, kind: CostKind) -> Option<u32> {
        self.target.cost(self.cpu, op, ty, kind)
    }

    #[inline(always)]
    pub fn of_node(self, f: &Function, node: Value, kind: CostKind) -> u32 {
        use Op::*;
        let op = f.op(node);
        let callee_time = if kind == CostKind::Size { 0 } else { CALLEE_TIME };
        let ty = match op {
            Phi | Jump | Return | Unreachable | Alloca => return 0,
            Assume | LoopHints | ScopeStart | LifetimeStart | LifetimeEnd | Expect | IsConstant | ObjectSize => {
                return 0;
            }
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

#[cfg(test)]
mod tests {
    use graver_ir::OpCosts;

    use super::*;

    /// Prices an operation at the bits of its type, which shows what it was asked. It has no vector division.
    struct Echo;

    impl TargetCosts for Echo {
        fn cost(&self, _: Option<CpuId>, op: Op, ty: Type, _: CostKind) -> Option<u32> {
            (op != Op::UDiv || !ty.is_vector()).then_some(ty.total_bits())
        }

        fn is_legal_type(&self, _: Type) -> bool {
            true
        }

        fn immediate_cost(&self, _: Op, _: usize, _: Type, _: i64) -> u32 {
            0
        }

        fn is_cheap_offset(&self, _: i64) -> bool {
            true
        }

        fn is_free_scale(&self, _: u64, _: Type) -> bool {
            true
        }

        fn integer_registers(&self) -> u32 {
            16
        }

        fn has_features_of(&self, _: Option<CpuId>, _: Option<CpuId>) -> bool {
            true
        }
    }

    #[test]
    fn a_node_is_priced_by_the_type_that_does_the_work() {
        let source = "define void @f(ptr %p, i32 %x, <4 x i16> %v) {
            %field = getelementptr i8, ptr %p, i64 8
            %byte = load i8, ptr %field
            %folded = zext i8 %byte to i32
            %wide = zext i32 %x to i64
            %narrow = trunc i32 %x to i16
            %test = icmp eq i32 %x, %folded
            store i16 %narrow, ptr %p
            %sum = add <4 x i16> %v, %v
            %quotient = udiv <4 x i16> %v, %v
            call void @f(ptr %p, i32 %x, <4 x i16> %sum)
            ret void
        }";
        let (_, bodies) = graver_llvm::read(source.as_bytes()).unwrap();
        let f = bodies.values().flatten().next().unwrap();
        let costs = CostModel { target: &Echo, cpu: None };
        let priced = |kind| -> Vec<u32> { f.nodes(Function::ENTRY).map(|node| costs.of_node(f, node, kind)).collect() };
        assert_eq!(priced(CostKind::Size), [0, 8, 0, 64, 32, 32, 16, 64, 16, CALL_SIZE + 3, 0]);
        assert_eq!(priced(CostKind::Latency)[9], CALL_SIZE + 3 + CALLEE_TIME);
    }

    #[test]
    fn more_registers_take_more_room_but_no_more_latency() {
        let product = |lanes, kind| OpCosts::on_vector(Op::Mul, Type::I32.vector(lanes), kind, 4, 128);
        assert_eq!([2, 4, 8].map(|lanes| product(lanes, CostKind::Throughput)), [4, 4, 8]);
        assert_eq!([2, 4, 8].map(|lanes| product(lanes, CostKind::Latency)), [4, 4, 4]);
        assert_eq!(OpCosts::typical(Op::Add).on_scalar(Type::int(128), CostKind::Size), 2);
    }
}
