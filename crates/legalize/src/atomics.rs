//! Atomic operations that the target lacks: as operations on integers, as loops, or as calls of libatomic.
//!
//! Libatomic may take a lock, which an instruction would ignore. So size and alignment alone decide between the two,
//! and decide as they do in LLVM.

use graver_ir::{IntPred, MemOperand, NodeData, Op, Ordering, RmwOp, Type, Value};
use smallvec::smallvec;

use crate::WideAtomics;
use crate::layout::WORD_BITS;
use crate::rewriter::{Replacements, Rewriter, Values, one};

#[derive(Clone, Copy, PartialEq, Eq)]
enum AtomicLowering {
    /// The target's instructions for integers up to a word.
    Word,
    /// `CmpXchgPair`.
    Pair,
    /// Libatomic's functions for 16 aligned bytes.
    SizedCall,
    /// Its functions for any size and alignment, which take their values in memory.
    GenericCall,
}

impl Rewriter<'_> {
    #[inline]
    pub fn is_underaligned_atomic(&self, node: Value) -> bool {
        let operand = self.f.mem(node);
        operand.ordering() != Ordering::NotAtomic
            && operand.align().bytes() < self.f.accessed_type(node).store_size().into()
    }

    /// `None` if it takes a call, and the library can't reach the memory.
    fn atomic_lowering(&self, node: Value) -> Option<AtomicLowering> {
        let lowering = match self.f.accessed_type(node).store_size() {
            _ if self.is_underaligned_atomic(node) => AtomicLowering::GenericCall,
            1 | 2 | 4 | 8 => return Some(AtomicLowering::Word),
            16 if self.legality.wide_atomics() != WideAtomics::Library => return Some(AtomicLowering::Pair),
            16 => AtomicLowering::SizedCall,
            _ => AtomicLowering::GenericCall,
        };
        (!self.is_in_segment(self.f.operand(node, 0))).then_some(lowering)
    }

    /// A load or a store.
    pub fn expand_atomic_access(&mut self, node: Value) -> Replacements {
        let lowering = self.atomic_lowering(node)?;
        let ty = self.f.accessed_type(node);
        let carrier = match lowering {
            AtomicLowering::Pair if self.legality.wide_atomics() == WideAtomics::ExchangeAndMoves => Type::F128,
            _ => Type::int(ty.total_bits()),
        };
        let address = self.f.operand(node, 0);
        let operand = self.f.mem(node);
        if self.f.op(node) == Op::Load {
            let loaded = if ty == carrier {
                self.atomic_load(lowering, ty, address, operand)?
            } else {
                self.load(carrier, address, 0, operand)
            };
            return one(self.reinterpret(loaded, ty));
        }
        let value = self.reinterpret(self.f.operand(node, 1), carrier);
        if ty == carrier {
            self.atomic_store(lowering, address, value, operand)?;
        } else {
            self.store(address, 0, value, operand);
        }
        Some(Values::new())
    }

    fn atomic_load(
        &mut self,
        lowering: AtomicLowering,
        ty: Type,
        address: Value,
        operand: MemOperand,
    ) -> Option<Value> {
        let order = self.memory_order(operand.ordering());
        match lowering {
            AtomicLowering::Word => None,
            AtomicLowering::Pair => {
                // Replacing zero by zero changes nothing, and gives the value.
                let zero = self.constant(ty, 0);
                let operand = at_least_monotonic(operand);
                Some(self.exchange_pair(address, zero, zero, operand.with_failure_ordering(operand.ordering())))
            }
            AtomicLowering::SizedCall => self.call_runtime("__atomic_load_16", &[address, order], ty),
            AtomicLowering::GenericCall => {
                let size = self.constant(Type::I64, ty.store_size());
                let (slot, plain) = self.temporary(ty);
                self.call_runtime("__atomic_load", &[size, address, slot, order], Type::VOID)?;
                Some(self.load(ty, slot, 0, plain))
            }
        }
    }

    fn atomic_store(
        &mut self,
        lowering: AtomicLowering,
        address: Value,
        value: Value,
        operand: MemOperand,
    ) -> Option<Value> {
        let ty = self.ty(value);
        let order = self.memory_order(operand.ordering());
        match lowering {
            AtomicLowering::Word => None,
            AtomicLowering::Pair => {
                let operand = at_least_monotonic(operand).with_rmw_op(RmwOp::Xchg);
                Some(self.node(NodeData::memory(Op::AtomicRmw, ty, operand), &[address, value]))
            }
            AtomicLowering::SizedCall => self.call_runtime("__atomic_store_16", &[address, value, order], Type::VOID),
            AtomicLowering::GenericCall => {
                let size = self.constant(Type::I64, ty.store_size());
                let (slot, _) = self.in_temporary(value);
                self.call_runtime("__atomic_store", &[size, address, slot, order], Type::VOID)
            }
        }
    }

    pub fn expand_compare_exchange(&mut self, node: Value) -> Replacements {
        let [address, expected, new] = self.f.args(node);
        let operand = self.f.mem(node);
        let ty = self.ty(node);
        let (name, mut args): (_, Values) = match self.atomic_lowering(node)? {
            AtomicLowering::Word => return None,
            AtomicLowering::Pair => {
                let found = self.exchange_pair(address, expected, new, operand);
                return Some(smallvec![found, self.icmp(IntPred::Eq, found, expected)]);
            }
            AtomicLowering::SizedCall => ("__atomic_compare_exchange_16", smallvec![address, new]),
            AtomicLowering::GenericCall => {
                let size = self.constant(Type::I64, ty.store_size());
                let (new, _) = self.in_temporary(new);
                ("__atomic_compare_exchange", smallvec![size, address, new])
            }
        };
        // The function replaces the expected value by the one that it finds.
        let (slot, plain) = self.in_temporary(expected);
        args.insert(args.len() - 1, slot);
        args.push(self.memory_order(operand.ordering()));
        args.push(self.memory_order(operand.failure_ordering()));
        let replaced = self.call_runtime(name, &args, Type::I8)?;
        Some(smallvec![self.load(ty, slot, 0, plain), self.icmp(IntPred::Ne, replaced, 0)])
    }

    /// Compares and exchanges an `i128`, and gives the old value.
    fn exchange_pair(&mut self, address: Value, expected: Value, new: Value, operand: MemOperand) -> Value {
        let mut operands: Values = smallvec![address];
        operands.extend(self.parts(expected));
        operands.extend(self.parts(new));
        let data = NodeData::memory(Op::CmpXchgPair, Type::I64, operand.without_value_facts().with_weak(false));
        let low = self.plain().node_with_results(data, &operands, &[Type::I64; 2]);
        self.bundle(Type::int(2 * WORD_BITS), &[low, self.f.result(low, 1)])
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

    pub fn expand_read_modify_write(&mut self, node: Value) -> Replacements {
        let [address, value] = self.f.args(node);
        let operand = self.f.mem(node);
        let ty = self.ty(node);
        let integer = Type::int(ty.total_bits());
        if self.atomic_lowering(node)? != AtomicLowering::Word {
            return one(self.compare_exchange_loop(node, integer));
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
        let [address, value] = self.f.args(node);
        let operand = self.f.mem(node);
        let ty = self.ty(node);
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
            RmwOp::USubSat => Op::USubSat,
            RmwOp::FMaximum => Op::Maximum,
            RmwOp::FMinimum => Op::Minimum,
            RmwOp::UIncWrap => {
                let zero = self.constant(self.ty(old), 0);
                let wraps = self.icmp(IntPred::Uge, old, value);
                let next = self.binary(Op::Add, old, 1);
                return self.select(wraps, zero, next);
            }
            // Below zero lies the greatest number, which is no less than any operand.
            RmwOp::UDecWrap => {
                let previous = self.binary(Op::Sub, old, 1);
                return self.binary(Op::UMin, previous, value);
            }
            RmwOp::USubCond => {
                let fits = self.icmp(IntPred::Uge, old, value);
                let difference = self.binary(Op::Sub, old, value);
                return self.select(fits, difference, old);
            }
        };
        let new = self.binary(op, old, value);
        if how == RmwOp::Nand { self.not(new) } else { new }
    }
}

/// Only loads and stores can be unordered.
fn at_least_monotonic(operand: MemOperand) -> MemOperand {
    if operand.ordering() == Ordering::Unordered { operand.with_ordering(Ordering::Monotonic) } else { operand }
}
