//! Atomic operations that the target lacks: as operations on integers, as loops, or as calls of libatomic.

use graver_ir::{IntPred, MemOperand, NodeData, Op, Ordering, RmwOp, Type, Value};
use smallvec::smallvec;

use crate::rewriter::{Outcome, Rewriter, Values, one};

impl Rewriter<'_> {
    /// A load, or a store of `stored`.
    pub fn atomic_access(&mut self, ty: Type, address: Value, stored: Option<Value>, operand: MemOperand) -> Outcome {
        let integer = Type::int(ty.total_bits());
        if ty.is_scalar_int() && ty != Type::I128 || !integer.bits().is_power_of_two() {
            return None;
        }
        let order = self.memory_order(operand.ordering());
        let Some(value) = stored else {
            let loaded = if ty == integer {
                self.call_runtime("__atomic_load_16", &[address, order], ty)?
            } else {
                self.load(integer, address, 0, operand)
            };
            return one(self.reinterpret(loaded, ty));
        };
        if ty == integer {
            self.call_runtime("__atomic_store_16", &[address, value, order], Type::VOID)?;
        } else {
            let value = self.reinterpret(value, integer);
            self.store(address, 0, value, operand);
        }
        Some(Values::new())
    }

    pub fn call_compare_exchange(&mut self, node: Value) -> Outcome {
        let ([address, expected, new], operand) = (self.f.args(node), self.f.mem(node));
        if self.ty(node) != Type::I128 {
            return None;
        }
        let (slot, plain) = self.temporary(Type::I128);
        self.store(slot, 0, expected, plain);
        let (success, failure) = (self.memory_order(operand.ordering()), self.memory_order(operand.failure_ordering()));
        let args = [address, slot, new, success, failure];
        let replaced = self.call_runtime("__atomic_compare_exchange_16", &args, Type::I8)?;
        Some(smallvec![self.load(Type::I128, slot, 0, plain), self.icmp(IntPred::Ne, replaced, 0)])
    }

    /// C's `memory_order`.
    fn memory_order(&mut self, ordering: Ordering) -> Value {
        let number = match ordering {
            Ordering::NotAtomic | Ordering::Unordered | Ordering::Monotonic => 0,
            Ordering::Acquire => 2,
            Ordering::Release => 3,
            Ordering::AcqRel => 4,
            Ordering::SeqCst => 5,
        };
        self.constant(Type::I32, number)
    }

    pub fn expand_read_modify_write(&mut self, node: Value) -> Outcome {
        let ([address, value], operand, ty) = (self.f.args(node), self.f.mem(node), self.ty(node));
        let integer = Type::int(ty.total_bits());
        if !matches!(integer.bits(), 8 | 16 | 32 | 64 | 128) {
            return None;
        }
        let (value, operand) = match operand.rmw_op() {
            RmwOp::Xchg if ty != integer => (self.reinterpret(value, integer), operand),
            RmwOp::Sub => (self.negate(value), operand.with_rmw_op(RmwOp::Add)),
            _ => return one(self.compare_exchange_loop(node, integer)),
        };
        let old = self.node(NodeData::memory(Op::AtomicRmw, integer, operand), &[address, value]);
        one(self.reinterpret(old, ty))
    }

    fn compare_exchange_loop(&mut self, node: Value, integer: Type) -> Value {
        let ([address, value], operand, ty) = (self.f.args(node), self.f.mem(node), self.ty(node));
        let done = self.split_before(node);
        // Only a guess, so it does no harm if it is torn.
        let guess = self.load(integer, address, 0, MemOperand::aligned(operand.align()));
        let attempt = self.enter_new_block();
        let expected = self.f.add_phi(attempt, integer, &[guess]);
        let old = self.reinterpret(expected, ty);
        let new = self.modified(operand.rmw_op(), old, value);
        let new = self.reinterpret(new, integer);
        let operand = operand.with_rmw_op(RmwOp::default()).with_failure_ordering(Ordering::Monotonic);
        let data = NodeData::memory(Op::CmpXchg, integer, operand);
        let found = self.plain().node_with_results(data, &[address, expected, new], &[integer, Type::I1]);
        let replaced = self.f.result(found, 1);
        self.plain().branch(replaced, done, attempt);
        self.f.push_operand(expected, found);
        self.move_before(node);
        self.reinterpret(found, ty)
    }

    fn modified(&mut self, how: RmwOp, old: Value, value: Value) -> Value {
        let op = match how {
            RmwOp::Xchg => return value,
            RmwOp::Add => Op::Add,
            RmwOp::Sub => Op::Sub,
            RmwOp::And | RmwOp::Nand => Op::And,
            RmwOp::Or => Op::Or,
            RmwOp::Xor => Op::Xor,
            RmwOp::Max => Op::SMax,
            RmwOp::Min => Op::SMin,
            RmwOp::UMax => Op::UMax,
            RmwOp::UMin => Op::UMin,
            RmwOp::FAdd => Op::FAdd,
            RmwOp::FSub => Op::FSub,
            RmwOp::FMax => Op::MaxNum,
            RmwOp::FMin => Op::MinNum,
        };
        let new = self.binary(op, old, value);
        if how == RmwOp::Nand { self.not(new) } else { new }
    }
}
