//! The nodes that touch memory or the frame.

use graver_eval::{Datum, evaluate_one};
use graver_ir::{Align, CallConv, Function, IntPred, MemOperand, NodeData, Op, RmwOp, Type, Value};

use crate::alias_types::may_alias;
use crate::exceptions::type_id;
use crate::memory::{Byte, Memory, Permission, datum_of};
use crate::provenance::Direction;
use crate::{Machine, Stop, definite};

/// The values of `gp_offset` and `fp_offset` in an x86-64 `va_list` that has no register left.
const X64_GP_OFFSET_END: u64 = 48;
const X64_FP_OFFSET_END: u64 = 176;
/// No object's address has this bit.
const OUTSIDE_ALL_OBJECTS: u64 = 1 << 62;

fn aligned(pointer: &Datum, align: Align) -> Result<u64, Stop> {
    let address = definite(pointer)?;
    if address % align.bytes() == 0 { Ok(address) } else { Err(Stop::Undefined("misaligned access")) }
}

/// Whether a copy breaks the promise of `memcpy`. Its two ends may be the very same.
pub(crate) fn overlap(to: u64, from: u64, size: u64) -> bool {
    to != from && to.abs_diff(from) < size
}

impl Machine<'_> {
    /// Runs a node that is neither pure, nor a call, nor a terminator.
    pub(crate) fn run_effect(&mut self, f: &Function, node: Value, args: &[Datum]) -> Result<Vec<Datum>, Stop> {
        let op = f.op(node);
        let ty = f.ty(node);
        let address = || aligned(&args[0], f.mem(node).align());
        let pointer = |address: u64| Ok(vec![Datum::new(ty, address)]);
        let is_volatile = matches!(op, Op::Load | Op::Store) && f.mem(node).is_volatile();
        if is_volatile && let Some(host) = self.host.as_mut() {
            host.volatile_access(args);
        }
        match op {
            Op::Load => {
                let loaded = self.load(f, node, address()?, ty)?;
                return Ok(vec![self.under_promises(loaded, f.mem(node))]);
            }
            Op::Store => self.store(f, node, address()?, &args[1])?,
            Op::LoadPair => {
                let low = self.load(f, node, address()?, ty)?;
                let next = address()?.wrapping_add(ty.store_size().into());
                return Ok(vec![low, self.load(f, node, next, f.ty(f.result(node, 1)))?]);
            }
            Op::StorePair => {
                self.store(f, node, address()?, &args[1])?;
                self.store(f, node, address()?.wrapping_add(args[1].ty.store_size().into()), &args[2])?;
            }
            Op::AtomicRmw => {
                let old = self.load(f, node, address()?, ty)?;
                let new = self.modified(f.mem(node).rmw_op(), &old, &args[1]);
                self.store(f, node, address()?, &new)?;
                return Ok(vec![old]);
            }
            Op::CmpXchg => {
                let (old, is_equal) = self.compare_exchange(f, node, address()?, &args[1], &args[2])?;
                return Ok(vec![old, is_equal]);
            }
            Op::CmpXchgPair => {
                let join = |low: &Datum, high: &Datum| {
                    let words = [low, high].map(|word| word.lanes[0].clone());
                    Datum::from_lanes(Type::I64, words).reinterpret(Type::I128)
                };
                let expected = join(&args[1], &args[2]);
                let (old, _) = self.compare_exchange(f, node, address()?, &expected, &join(&args[3], &args[4]))?;
                return Ok(old.regroup(64, 2).map(|word| Datum::splat(Type::I64, word)).collect());
            }
            Op::MemCopy | Op::MemMove | Op::MemSet if definite(&args[2])? == 0 => {}
            Op::MemSet => {
                let size = definite(&args[2])?;
                self.memory.fill(address()?, args[1].to_u64().map(|byte| byte as u8), size)?;
                self.check_origin(f.operand(node, 0), address()?, size, Direction::Write)?;
            }
            Op::MemCopy | Op::MemMove => {
                let to = address()?;
                let from = aligned(&args[1], f.mem(node).source_align())?;
                let size = definite(&args[2])?;
                if op == Op::MemCopy && overlap(to, from, size) {
                    return Err(Stop::Undefined("overlapping `memcpy`"));
                }
                let bytes = self.visible_bytes(from, size)?;
                self.memory.write(to, &bytes)?;
                self.check_origin(f.operand(node, 1), from, size, Direction::Read)?;
                self.check_origin(f.operand(node, 0), to, size, Direction::Write)?;
            }
            Op::MaskedLoad | Op::Gather => {
                let mut result = args[2].clone();
                for (lane, address) in active_lanes(&args[0], &args[1], ty, f.mem(node).align())? {
                    result.lanes[lane] = self.load(f, node, address, ty.element())?.lanes.swap_remove(0);
                }
                return Ok(vec![result]);
            }
            Op::MaskedStore | Op::Scatter => {
                for (lane, address) in active_lanes(&args[0], &args[2], args[1].ty, f.mem(node).align())? {
                    self.store(f, node, address, &args[1].lane(lane))?;
                }
            }
            Op::Alloca | Op::DynAlloca => {
                let shape = f.stack_shape(node);
                let bytes = self.undefined_bytes(shape.size.saturating_mul(args.first().map_or(Ok(1), definite)?))?;
                let address = self.push_on_stack(bytes, shape.align);
                if f.users(node).any(|user| f.op(user) == Op::LifetimeStart) {
                    self.set_lifetime(address, Op::LifetimeEnd)?;
                }
                return pointer(address);
            }
            Op::LifetimeStart | Op::LifetimeEnd => {
                // A marker of poison does nothing.
                if let Some(address) = args[0].to_u64() {
                    self.set_lifetime(address, op)?;
                }
            }
            Op::ScopeStart => self.frame().scopes.restart(f.number(node)),
            Op::StackSave => return pointer(self.frame().stack.len() as u64),
            Op::StackRestore => self.pop_stack_to(definite(&args[0])? as usize),
            Op::FrameAddress | Op::ReturnAddress | Op::CallFrameAddress => {
                return pointer(self.choices.word() | OUTSIDE_ALL_OBJECTS);
            }
            Op::VaStart => self.start_varargs(definite(&args[0])?)?,
            Op::VaCopy => {
                self.memory.copy(definite(&args[0])?, definite(&args[1])?, self.va_list().len() as u64 * 8)?
            }
            Op::VaArg => return Ok(vec![self.next_vararg(definite(&args[0])?, ty)?]),
            Op::Assume if definite(&args[0])? == 0 => return Err(Stop::Undefined("a false assumption")),
            Op::Assume | Op::LoopHints | Op::Fence | Op::Publish | Op::Prefetch | Op::VaEnd => {}
            Op::RefToInt | Op::IntToRef => return Ok(vec![Datum { ty, ..args[0].clone() }]),
            Op::LandingPad => return self.land(f, node, args),
            Op::EhTypeId => return Ok(vec![type_id(&args[0])?]),
            _ => return Err(Stop::Unsupported(format!("`{}`", op.name()))),
        }
        Ok(Vec::new())
    }

    /// A load by `node`, through its first operand.
    fn load(&mut self, f: &Function, node: Value, address: u64, ty: Type) -> Result<Datum, Stop> {
        let size = ty.store_size().into();
        let mut bytes = self.visible_bytes(address, size)?;
        if f.mem(node).is_bytewise() {
            self.freeze_mixed_lanes(&mut bytes, ty);
        }
        self.check_origin(f.operand(node, 0), address, size, Direction::Read)?;
        if let Some(tag) = f.mem(node).alias_tag() {
            let tags = &self.program.module.alias_tags;
            if !self.memory.tags(address, size)?.all(|stored| may_alias(tags, stored, tag)) {
                return Err(Stop::Undefined("a load of another type than was stored, by their `!tbaa`"));
            }
        }
        Ok(datum_of(&bytes, ty))
    }

    /// A lane is poison only if all of its bytes are. In any other, a byte of poison reads as anything.
    fn freeze_mixed_lanes(&mut self, bytes: &mut [Byte], ty: Type) {
        for lane in bytes.chunks_mut(ty.element().store_size() as usize) {
            if lane.iter().any(Option::is_some) {
                for byte in lane.iter_mut().filter(|byte| byte.is_none()) {
                    *byte = Some(self.choices.word() as u8);
                }
            }
        }
    }

    /// A store by `node`, through its first operand. It gives the bytes its type, whichever they had.
    fn store(&mut self, f: &Function, node: Value, address: u64, value: &Datum) -> Result<(), Stop> {
        self.memory.store(address, value)?;
        let size = value.ty.store_size().into();
        if let Some(tag) = f.mem(node).alias_tag() {
            self.memory.set_tag(address, size, tag)?;
        }
        self.check_origin(f.operand(node, 0), address, size, Direction::Write)
    }

    /// The old value, and whether it was the one expected. If that is poison, so is what memory then holds.
    fn compare_exchange(
        &mut self,
        f: &Function,
        node: Value,
        address: u64,
        expected: &Datum,
        new: &Datum,
    ) -> Result<(Datum, Datum), Stop> {
        let old = self.load(f, node, address, expected.ty)?;
        if old.lanes[0].is_none() || expected.lanes[0].is_none() {
            self.store(f, node, address, &Datum::poison(old.ty))?;
            return Ok((old, Datum::poison(Type::I1)));
        }
        let is_equal = old == *expected;
        self.store(f, node, address, if is_equal { new } else { &old })?;
        Ok((old, Datum::new(Type::I1, is_equal)))
    }

    fn check_origin(&mut self, pointer: Value, address: u64, size: u64, direction: Direction) -> Result<(), Stop> {
        self.check_scopes(address, size, direction)?;
        let origin = self.origin(pointer);
        self.check_effects(origin, address, size, direction)?;
        self.provenance.check_access(origin, address, size, direction)
    }

    /// Does what a lifetime marker does: either kind discards the contents.
    fn set_lifetime(&mut self, address: u64, marker: Op) -> Result<(), Stop> {
        let is_on_stack = |&(start, _): &(u64, u64)| self.frames.iter().rev().any(|frame| frame.stack.contains(&start));
        let Some((start, end)) = self.memory.bounds(address).filter(is_on_stack) else {
            return Err(Stop::Unsupported("a lifetime marker of what is not on the stack".into()));
        };
        if marker == Op::LifetimeStart {
            let bytes = self.undefined_bytes(end - start)?;
            self.memory.place(start, bytes, Permission::Write);
        } else {
            self.memory.place(start, vec![None; (end - start) as usize], Permission::Dormant);
        }
        Ok(())
    }

    /// Makes poison of each lane that breaks a load's promises.
    fn under_promises(&self, mut loaded: Datum, mem: MemOperand) -> Datum {
        let range = mem.range().map(|range| self.program.module.ranges[range]);
        for lane in &mut loaded.lanes {
            let Some(value) = lane.as_ref().and_then(|bits| u64::try_from(bits).ok()) else { continue };
            if mem.is_nonnull() && value == 0 || range.is_some_and(|range| !range.contains(value)) {
                *lane = None;
            }
        }
        loaded
    }

    fn modified_or_wrapped(&mut self, rmw: RmwOp, old: &Datum, operand: &Datum) -> Datum {
        let mut apply = |data: NodeData, operands: &[&Datum]| {
            evaluate_one(data, operands, &mut self.choices).expect("a total operation")
        };
        let [add, subtract, select] = [Op::Add, Op::Sub, Op::Select].map(|op| NodeData::new(op, old.ty));
        let compare = |pred| NodeData::icmp(pred, old.ty);
        let zero = Datum::new(old.ty, 0);
        let one = Datum::new(old.ty, 1);
        let is_below = apply(compare(IntPred::Ult), &[old, operand]);
        match rmw {
            RmwOp::UIncWrap => {
                let next = apply(add, &[old, &one]);
                apply(select, &[&is_below, &next, &zero])
            }
            RmwOp::UDecWrap => {
                let is_zero = apply(compare(IntPred::Eq), &[old, &zero]);
                let is_above = apply(compare(IntPred::Ugt), &[old, operand]);
                let previous = apply(subtract, &[old, &one]);
                let unless_zero = apply(select, &[&is_above, operand, &previous]);
                apply(select, &[&is_zero, operand, &unless_zero])
            }
            _ => {
                let difference = apply(subtract, &[old, operand]);
                apply(select, &[&is_below, old, &difference])
            }
        }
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
            RmwOp::USubSat => Op::USubSat,
            RmwOp::FMaximum => Op::Maximum,
            RmwOp::FMinimum => Op::Minimum,
            RmwOp::UIncWrap | RmwOp::UDecWrap | RmwOp::USubCond => return self.modified_or_wrapped(rmw, old, operand),
        };
        let new = apply(op, old, operand);
        if rmw == RmwOp::Nand { apply(Op::Xor, &new, &Datum::new(old.ty, -1)) } else { new }
    }

    pub(crate) fn undefined_bytes(&mut self, size: u64) -> Result<Vec<Byte>, Stop> {
        let size = Memory::check_size(size)?;
        if self.is_undef_poison {
            return Ok(vec![None; size]);
        }
        Ok((0..size).map(|_| Some(self.choices.word() as u8)).collect())
    }

    pub(crate) fn push_on_stack(&mut self, bytes: Vec<Byte>, align: Align) -> u64 {
        let address = self.memory.allocate_temporary(bytes, align, self.choices.seed());
        self.frame().stack.push(address);
        address
    }

    pub(crate) fn pop_stack_to(&mut self, depth: usize) {
        let stack = &mut self.frame().stack;
        for address in stack.split_off(depth.min(stack.len())) {
            self.memory.set_permission(address, Permission::Dead);
        }
    }

    /// The words of a `va_list` that says that all registers are used up. `None` is the pointer to the stack.
    fn va_list(&self) -> &'static [Option<u64>] {
        match &self.program.module.triple {
            _ if self.program.module.platform().is_some_and(|it| CallConv::C.has_flat_va_list(&it)) => &[None],
            Some(triple) if triple.starts_with("aarch64") => &[None, Some(0), Some(0), Some(0)],
            _ => &[Some(X64_FP_OFFSET_END << 32 | X64_GP_OFFSET_END), None, Some(0)],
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

/// Each lane that `mask` turns on, with its address. `pointers` is one for each lane, or one for the whole vector.
fn active_lanes(pointers: &Datum, mask: &Datum, ty: Type, align: Align) -> Result<Vec<(usize, u64)>, Stop> {
    let mut active = Vec::new();
    for lane in 0..mask.lanes.len() {
        if definite(&mask.lane(lane))? != 0 {
            let offset = lane as u64 * u64::from(ty.element().store_size());
            let address = if pointers.ty.is_vector() {
                aligned(&pointers.lane(lane), align)?
            } else {
                aligned(pointers, align)?.wrapping_add(offset)
            };
            active.push((lane, address));
        }
    }
    Ok(active)
}
