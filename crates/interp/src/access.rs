//! The nodes that touch memory or the frame.

use graver_eval::{Datum, evaluate_one};
use graver_ir::{Align, Function, MemOperand, NodeData, Op, RmwOp, Type, Value, ValueRange, low_mask};

use crate::memory::{Access, Byte, Memory};
use crate::{Machine, Stop, definite};

fn aligned(pointer: &Datum, align: Align) -> Result<u64, Stop> {
    let address = definite(pointer)?;
    if address % align.bytes() == 0 { Ok(address) } else { Err(Stop::Undefined("misaligned access")) }
}

impl Machine<'_> {
    /// Runs a node that is neither pure, nor a call, nor a terminator.
    pub(crate) fn run_effect(&mut self, f: &Function, node: Value, args: &[Datum]) -> Result<Vec<Datum>, Stop> {
        let (op, ty) = (f.op(node), f.ty(node));
        let address = || aligned(&args[0], f.mem(node).align());
        let pointer = |address: u64| Ok(vec![Datum::new(ty, address)]);
        let is_volatile = matches!(op, Op::Load | Op::Store) && f.mem(node).is_volatile();
        if let Some(host) = self.host.as_mut().filter(|_| is_volatile) {
            host.volatile_access(args);
        }
        match op {
            Op::Load => {
                let loaded = self.memory.load(address()?, ty)?;
                return Ok(vec![self.under_promises(loaded, f.mem(node))]);
            }
            Op::Store => self.memory.store(address()?, &args[1])?,
            Op::LoadPair => {
                let (low, high) = (address()?, address()?.wrapping_add(ty.store_size().into()));
                return Ok(vec![self.memory.load(low, ty)?, self.memory.load(high, f.ty(f.result(node, 1)))?]);
            }
            Op::StorePair => {
                self.memory.store(address()?, &args[1])?;
                self.memory.store(address()?.wrapping_add(args[1].ty.store_size().into()), &args[2])?;
            }
            Op::AtomicRmw => {
                let old = self.memory.load(address()?, ty)?;
                let new = self.modified(f.mem(node).rmw_op(), &old, &args[1]);
                self.memory.store(address()?, &new)?;
                return Ok(vec![old]);
            }
            Op::CmpXchg => {
                let old = self.memory.load(address()?, ty)?;
                let is_equal = old == args[1];
                self.memory.store(address()?, if is_equal { &args[2] } else { &old })?;
                return Ok(vec![old, Datum::new(Type::I1, is_equal)]);
            }
            Op::MemCopy | Op::MemMove | Op::MemSet if definite(&args[2])? == 0 => {}
            Op::MemSet => self.memory.fill(address()?, args[1].to_u64().map(|byte| byte as u8), definite(&args[2])?)?,
            Op::MemCopy | Op::MemMove => {
                let (to, from, size) =
                    (address()?, aligned(&args[1], f.mem(node).source_align())?, definite(&args[2])?);
                if op == Op::MemCopy && to != from && to.abs_diff(from) < size {
                    return Err(Stop::Undefined("overlapping `memcpy`"));
                }
                self.memory.copy(to, from, size)?;
            }
            Op::MaskedLoad | Op::Gather => {
                let mut result = args[2].clone();
                for (lane, address) in active_lanes(&args[0], &args[1], ty, f.mem(node).align())? {
                    result.lanes[lane] = self.memory.load(address, ty.element())?.lanes.swap_remove(0);
                }
                return Ok(vec![result]);
            }
            Op::MaskedStore | Op::Scatter => {
                for (lane, address) in active_lanes(&args[0], &args[2], args[1].ty, f.mem(node).align())? {
                    self.memory.store(address, &args[1].lane(lane))?;
                }
            }
            Op::Alloca | Op::DynAlloca => {
                let shape = f.stack_shape(node);
                let bytes = self.undefined_bytes(shape.size.saturating_mul(args.first().map_or(Ok(1), definite)?))?;
                let address = self.push_on_stack(bytes, shape.align);
                if f.users(node).any(|user| f.op(user) == Op::LifetimeStart) {
                    self.memory.set_access(address, Access::Dead);
                }
                return pointer(address);
            }
            Op::LifetimeStart | Op::LifetimeEnd => {
                if let Some((start, end)) = args[0].to_u64().and_then(|address| self.memory.bounds(address)) {
                    let bytes = self.undefined_bytes(end - start)?;
                    self.memory.place(start, bytes, if op == Op::LifetimeEnd { Access::Dead } else { Access::Write });
                }
            }
            Op::StackSave => return pointer(self.frame().stack.len() as u64),
            Op::StackRestore => self.pop_stack_to(definite(&args[0])? as usize),
            Op::FrameAddress | Op::ReturnAddress => return pointer(self.choices.word() | 1 << 62),
            Op::VaStart => self.start_varargs(definite(&args[0])?)?,
            Op::VaCopy => {
                self.memory.copy(definite(&args[0])?, definite(&args[1])?, self.va_list().len() as u64 * 8)?
            }
            Op::VaArg => return Ok(vec![self.next_vararg(definite(&args[0])?, ty)?]),
            Op::Assume if definite(&args[0])? == 0 => return Err(Stop::Undefined("a false assumption")),
            Op::Assume | Op::Fence | Op::Publish | Op::Prefetch | Op::VaEnd => {}
            Op::RefToInt | Op::IntToRef => return Ok(vec![Datum { ty, ..args[0].clone() }]),
            // An exception has the type of whatever clause is met first.
            Op::LandingPad => {
                let caught = args.first().filter(|_| f.landing_clauses(node).catches > 0);
                return Ok(vec![Datum::new(ty, self.frame().exception), type_id(caught)]);
            }
            Op::EhTypeId => return Ok(vec![type_id(args.first())]),
            _ => return Err(Stop::Unsupported(format!("`{}`", op.name()))),
        }
        Ok(Vec::new())
    }

    /// Makes poison of each lane that breaks a load's promises.
    fn under_promises(&self, mut loaded: Datum, mem: MemOperand) -> Datum {
        let range = mem.range().map(|range| self.program.module.ranges[range]);
        let in_range = |value: u64, ValueRange { bits, start, end }| {
            value.wrapping_sub(start) & low_mask(bits) < end.wrapping_sub(start) & low_mask(bits)
        };
        for lane in &mut loaded.lanes {
            let Some(value) = lane.as_ref().and_then(|bits| u64::try_from(bits).ok()) else { continue };
            if mem.is_nonnull() && value == 0 || range.is_some_and(|range| !in_range(value, range)) {
                *lane = None;
            }
        }
        loaded
    }

    fn modified(&mut self, rmw: RmwOp, old: &Datum, operand: &Datum) -> Datum {
        let mut apply = |op: Op, left: &Datum, right: &Datum| {
            evaluate_one(NodeData::new(op, old.ty), &[left, right], &mut self.choices).expect("a total operation")
        };
        let op = match rmw {
            RmwOp::Xchg => return operand.clone(),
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
        let new = apply(op, old, operand);
        if rmw == RmwOp::Nand { apply(Op::Xor, &new, &Datum::new(old.ty, -1)) } else { new }
    }

    pub(crate) fn undefined_bytes(&mut self, size: u64) -> Result<Vec<Byte>, Stop> {
        Ok((0..Memory::check_size(size)?).map(|_| Some(self.choices.word() as u8)).collect())
    }

    pub(crate) fn push_on_stack(&mut self, bytes: Vec<Byte>, align: Align) -> u64 {
        let address = self.memory.allocate_temporary(bytes, align, self.choices.seed());
        self.frame().stack.push(address);
        address
    }

    pub(crate) fn pop_stack_to(&mut self, depth: usize) {
        let stack = &mut self.frame().stack;
        for address in stack.split_off(depth.min(stack.len())) {
            self.memory.set_access(address, Access::Dead);
        }
    }

    /// The words of a `va_list` that says that all registers are used up. `None` is the pointer to the stack.
    fn va_list(&self) -> &'static [Option<u64>] {
        match &self.program.module.triple {
            Some(triple) if triple.starts_with("aarch64") => &[None, Some(0), Some(0), Some(0)],
            _ => &[Some(176 << 32 | 48), None, Some(0)],
        }
    }

    fn start_varargs(&mut self, list: u64) -> Result<(), Stop> {
        let varargs = self.frame().varargs;
        let words = self.va_list().iter().flat_map(|word| word.unwrap_or(varargs).to_le_bytes().map(Some));
        self.memory.write(list, &words.collect::<Vec<_>>())
    }

    fn next_vararg(&mut self, list: u64, ty: Type) -> Result<Datum, Stop> {
        let cursor = list + 8 * self.va_list().iter().position(Option::is_none).expect("a stack pointer") as u64;
        let size = u64::from(ty.store_size()).next_multiple_of(8);
        let address = definite(&self.memory.load(cursor, Type::PTR)?)?.next_multiple_of(size.min(16));
        self.memory.store(cursor, &Datum::new(Type::PTR, address + size))?;
        self.memory.load(address, ty)
    }
}

fn type_id(descriptor: Option<&Datum>) -> Datum {
    Datum::new(Type::I32, descriptor.and_then(Datum::to_u64).map_or(0, |address| address as u32 >> 1 | 1))
}

/// Each lane that `mask` turns on, with its address. `pointers` is one for each lane, or one for the whole vector.
fn active_lanes(pointers: &Datum, mask: &Datum, ty: Type, align: Align) -> Result<Vec<(usize, u64)>, Stop> {
    let mut active = Vec::new();
    for lane in 0..mask.lanes.len() {
        if definite(&mask.lane(lane))? != 0 {
            let offset = lane as u64 * u64::from(ty.element().store_size());
            let address = match pointers.ty.is_vector() {
                true => aligned(&pointers.lane(lane), align)?,
                false => aligned(pointers, align)?.wrapping_add(offset),
            };
            active.push((lane, address));
        }
    }
    Ok(active)
}
