//! The rules for one node: those of the opcode table, and the few that a row can't state.

use super::{NodeVerdict, managed, require, shapes};
use crate::{FnAttrs, Function, Module, Op, Ordering, ParamFlags, Props, RmwOp, Type, Value};

/// `scratch` is any buffer.
#[inline(always)]
pub(super) fn check(module: &Module, f: &Function, node: Value, scratch: &mut Vec<Value>) -> NodeVerdict {
    // With a constant opcode, the compiler folds the row away. That is worth it for the commonest operations.
    macro_rules! specialized {
        ($($op:ident)*) => {
            match f.op(node) {
                $(Op::$op => check_as(Op::$op, module, f, node, scratch),)*
                op => check_as(op, module, f, node, scratch),
            }
        };
    }
    specialized!(Load Store PtrAdd Alloca Jump Branch ICmp Call LifetimeStart LifetimeEnd Add ZExt SExt)
}

#[inline(always)]
fn check_as(op: Op, module: &Module, f: &Function, node: Value, scratch: &mut Vec<Value>) -> NodeVerdict {
    let operands = f.operands(node);
    require(op.info().flags.contains(f.flags(node)), "can't have these flags")?;
    if let Some(shape) = &op.info().shape {
        shapes::check(f, node, shape)?;
    }
    let are_constant = |operands: &[Value]| {
        require(operands.iter().all(|&operand| f.op(operand) == Op::Const), "needs a constant in place of a variable")
    };
    match op {
        Op::Load | Op::Store if f.mem(node).ordering() == Ordering::NotAtomic => Ok(()),
        Op::Load | Op::Store | Op::AtomicRmw | Op::CmpXchg | Op::CmpXchgPair | Op::Fence => check_atomic(f, node),
        Op::Alloca => require(f.block(node) == Function::ENTRY, "of a fixed size must be in the entry block"),
        Op::Bswap => require(f.ty(node).bits().is_multiple_of(16), "needs an even number of bytes"),
        Op::ByteDistance | Op::PairProduct => {
            require(matches!(f.ty(node).bits(), 16 | 32 | 64), "needs 16, 32 or 64 bits")
        }
        Op::UCmp | Op::SCmp => require(f.ty(node).bits() > 1, "needs a result of at least two bits"),
        Op::Opaque | Op::FrameAddress | Op::ReturnAddress | Op::CallFrameAddress => are_constant(operands),
        Op::IsFpClass | Op::Prefetch | Op::ObjectSize => are_constant(&operands[1..]),
        Op::EhTypeId => require(f.is_constant(operands[0]), "needs a constant"),
        Op::ThreadLocalAddress => {
            let is_thread_local = f.as_symbol(operands[0]).is_some_and(|(symbol, _)| module.is_thread_local(symbol));
            require(is_thread_local, "needs a thread-local variable")
        }
        Op::VaStart => require(f.signature.is_variadic, "must be in a function with variable arguments"),
        Op::ScopeStart => require(f.number(node) < Function::MAX_SCOPES, "needs a scope"),
        Op::Shuffle => check_shuffle(f, node),
        Op::LandingPad => check_landing_pad(f, node),
        Op::Call | Op::Intrinsic | Op::Asm => check_call(module, f, node),
        Op::Invoke => check_terminator(op, f, node, scratch).and_then(|()| check_call(module, f, node)),
        _ if op.is_terminator() => check_terminator(op, f, node, scratch),
        _ => require(!op.has(Props::CONSTANT | Props::FLOATING), "can't be in a block"),
    }
}

fn check_atomic(f: &Function, node: Value) -> NodeVerdict {
    use Ordering::*;
    let op = f.op(node);
    let mem = f.mem(node);
    let is_allowed = match (op, mem.ordering()) {
        (Op::Load, Release | AcqRel) | (Op::Store, Acquire | AcqRel) | (Op::Fence, Monotonic) => false,
        (Op::Load | Op::Store, _) => true,
        (_, NotAtomic | Unordered) => false,
        (Op::CmpXchg | Op::CmpXchgPair, _) => matches!(mem.failure_ordering(), Monotonic | Acquire | SeqCst),
        _ => true,
    };
    require(is_allowed, "can't have this ordering")?;
    if op == Op::Fence {
        return Ok(());
    }
    let ty = f.accessed_type(node);
    let suits = match (op, mem.rmw_op()) {
        (Op::CmpXchg, _) => !ty.is_vector(),
        (Op::Load | Op::Store, _) | (_, RmwOp::Xchg) => true,
        (_, how) if how.is_for_floats() => ty.is_float(),
        _ => ty.is_scalar_int(),
    };
    if suits && ty.total_bits() >= 8 && ty.total_bits().is_power_of_two() {
        return Ok(());
    }
    Err(format!("can't work atomically on `{ty}`"))
}

fn check_shuffle(f: &Function, node: Value) -> NodeVerdict {
    let &[first, second, mask] = f.operands(node) else { return Err("must have 3 operands".into()) };
    let ty = f.ty(first);
    let mask_ty = f.ty(mask);
    require(ty.is_vector() && f.ty(second) == ty, "needs two vectors of one type")?;
    require(mask_ty.is_vector() && mask_ty.element() == Type::I32, "needs a vector of `i32` for its mask")?;
    require(f.ty(node) == mask_ty.with_element(ty), "must give a lane for each of its mask's")?;
    let lanes = if f.op(mask) == Op::ConstVector { f.operands(mask) } else { std::slice::from_ref(&mask) };
    let is_index = |&lane: &Value| {
        f.is_undef_or_poison(lane) || f.const_bits(lane).is_some_and(|index| index < 2 * u64::from(ty.lanes()))
    };
    require(lanes.iter().all(is_index), "needs a mask of constants that name lanes")
}

fn check_landing_pad(f: &Function, node: Value) -> NodeVerdict {
    let clauses = f.landing_clauses(node);
    let operands = f.operands(node);
    require(f.results(node).map(|result| f.ty(result)).eq([Type::PTR, Type::I32]), "must give `{ ptr, i32 }`")?;
    require(clauses.is_cleanup || clauses.has_filter || clauses.catches > 0, "needs a clause")?;
    let filtered = operands.len().checked_sub(clauses.catches as usize);
    require(filtered.is_some_and(|count| count == 0 || clauses.has_filter), "has operands that its clauses lack")?;
    let is_descriptor =
        |&operand: &Value| f.ty(operand) == Type::PTR && (f.op(operand) == Op::Symbol || f.is_zero(operand));
    require(operands.iter().all(is_descriptor), "needs a symbol or null in each clause")
}

fn check_call(module: &Module, f: &Function, node: Value) -> NodeVerdict {
    let op = f.op(node);
    let site = f.call_site(node);
    let callee = f.operands(node).first().map_or(Type::VOID, |&callee| f.ty(callee));
    require(callee == Type::PTR, "needs a plain `ptr` to call")?;
    require(site.asm.is_some() == (op == Op::Asm), "must have a template exactly if it is assembly")?;
    if let Some(asm) = &site.asm {
        let flags = f.label_flags(node).filter(|&flag| f.ty(flag) == Type::I1);
        require(flags.count() == asm.label_count(), "of assembly with labels must be a `callbr` that has as many")?;
    }
    require(op != Op::Intrinsic || f.callee(node).is_some(), "must name its intrinsic")?;
    let args = f.call_args(node);
    require(site.fixed_args.is_none_or(|named| named as usize <= args.len()), "has too few arguments")?;
    require(args.iter().all(|&arg| f.ty(arg) != Type::VOID), "can't pass `void`")?;
    for (attrs, &arg) in f.listed_arg_attrs(node).iter().zip(args) {
        require(attrs.flags.suit(f.ty(arg)), "has an attribute that doesn't suit its argument's type")?;
    }
    if site.attrs.contains(FnAttrs::MUST_TAIL) {
        let returns_results =
            |next: Value| f.op(next) == Op::Return && f.results(node).eq(f.operands(next).iter().copied());
        require(f.next(node).is_some_and(returns_results), "that is `musttail` must precede a `ret` of its result")?;
    }
    if f.is_managed() { managed::check_call(module, f, node) } else { Ok(()) }
}

#[inline(always)]
fn check_terminator(op: Op, f: &Function, node: Value, scratch: &mut Vec<Value>) -> NodeVerdict {
    let operands = f.operands(node);
    let succs = f.succs(f.block(node));
    let needed = match op {
        Op::Jump => 1,
        Op::Branch | Op::Invoke => 2,
        Op::Switch => operands.len().max(1),
        Op::IndirectBranch => succs.len(),
        _ => 0,
    };
    require(succs.len() == needed, "has the wrong number of successors")?;
    match op {
        Op::Return => {
            let types = operands.iter().map(|&operand| f.ty(operand));
            require(types.eq(f.signature.results.iter().copied()), "doesn't have the type that the function returns")
        }
        Op::Switch => {
            let Some((&subject, cases)) = operands.split_first() else { return Err("needs an operand".into()) };
            require(f.ty(subject).is_scalar_int(), "needs an integer")?;
            let is_case = |&case: &Value| f.op(case) == Op::Const && f.ty(case) == f.ty(subject);
            require(cases.iter().all(is_case), "needs a constant of its operand's type for each case")?;
            scratch.clear();
            scratch.extend_from_slice(cases);
            scratch.sort_unstable();
            require(scratch.windows(2).all(|pair| pair[0] != pair[1]), "has the same case twice")
        }
        Op::IndirectBranch => {
            require(operands.iter().all(|&address| f.ty(address) == Type::PTR), "needs a plain `ptr` to jump to")
        }
        Op::Invoke => {
            require(f.preds(succs[0].block).len() == 1, "must return to a block without other predecessors")?;
            let first = f.nodes(succs[1].block).map(|node| f.op(node)).find(|&op| op != Op::Phi);
            require(first == Some(Op::LandingPad), "must unwind to a `landingpad`")
        }
        _ => Ok(()),
    }
}

impl ParamFlags {
    /// Whether a value of this type can be passed in the way that the flags ask for.
    #[inline]
    pub fn suit(self, ty: Type) -> bool {
        const EXTENDED: ParamFlags = ParamFlags::ZERO_EXT.union(ParamFlags::SIGN_EXT);
        const POINTING: ParamFlags = ParamFlags::BY_VALUE.union(ParamFlags::STRUCT_RETURN);
        (!self.intersects(EXTENDED) || ty.is_int() && !self.contains(EXTENDED))
            && (!self.contains(ParamFlags::CONTEXT) || ty.is_ptr() && !ty.is_vector())
            && (!self.intersects(POINTING) || ty.is_ptr() && !ty.is_vector() && !self.contains(POINTING))
    }
}
