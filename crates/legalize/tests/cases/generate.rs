//! Makes the cases.

use graver_ir::{
    Align, Builder, Flags, FloatPred, FnAttrs, Function, IntPred, Loc, MemOperand, NodeData, Op, Position, Props,
    Signature, Type, TypeClass, TypeRule, Value,
};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::Case;

/// `build` gets the address of the memory and the other parameters, and gives the results.
pub fn case(name: String, params: &[Type], build: impl FnOnce(&mut Builder, Value, &[Value]) -> Vec<Value>) -> Case {
    let params = [Type::PTR].iter().chain(params).map(|&ty| ty.into()).collect();
    let mut body = Function::new(&Signature { params, ..Signature::default() }, FnAttrs::NO_INLINE);
    let params = body.params().to_vec();
    let mut b = body.at_end(Function::ENTRY, Loc::UNKNOWN);
    let results = build(&mut b, params[0], &params[1..]);
    b.terminate(Op::Return, &results, &[]);
    body.signature.results = results.iter().map(|&result| body.ty(result)).collect();
    Case { name, body }
}

fn is_in(class: TypeClass, ty: Type) -> bool {
    match class {
        TypeClass::Any => true,
        TypeClass::Int => ty.is_int(),
        TypeClass::Float => ty.is_float(),
        TypeClass::Ptr => ty.is_ptr(),
        TypeClass::IntOrPtr => !ty.is_float(),
        TypeClass::Vector => ty.is_vector(),
        TypeClass::IntVector => ty.is_vector() && ty.is_int(),
        TypeClass::FloatVector => ty.is_vector() && ty.is_float(),
    }
}

/// The types that a slot may have, with lanes from `others` where there is a choice.
fn slot_types(slot: TypeRule, ty: Type, others: &[Type]) -> Vec<Type> {
    let such = |test: &dyn Fn(Type) -> bool| others.iter().filter(|&&o| test(o)).map(|&o| ty.with_element(o)).collect();
    let is_alike = |other: Type| other.is_int() == ty.is_int() && !other.is_ptr();
    match slot {
        TypeRule::T => vec![ty],
        TypeRule::Element => vec![ty.element()],
        TypeRule::Mask => vec![ty.with_element(Type::I1)],
        TypeRule::Condition => vec![ty.with_element(Type::I1), Type::I1],
        TypeRule::IntLanes => such(&Type::is_int),
        TypeRule::FloatLanes => such(&Type::is_float),
        TypeRule::I64Lanes => vec![ty.with_element(Type::I64)],
        TypeRule::Narrower => such(&|other| is_alike(other) && other.bits() < ty.bits()),
        TypeRule::Wider => such(&|other| is_alike(other) && other.bits() > ty.bits()),
        TypeRule::SameSize if !ty.is_ptr() => {
            let fitting = others.iter().filter(|other| !other.is_ptr() && ty.total_bits().is_multiple_of(other.bits()));
            let vectors = fitting.map(|other| other.vector(ty.total_bits() / other.bits()));
            let scalars = vectors.clone().filter(|vector| vector.lanes() == 1).map(Type::element);
            // Lanes of an x87 number can't hold arbitrary bits.
            let all = vectors.chain(scalars).chain([Type::int(ty.total_bits())]);
            all.filter(|other| other.lanes() <= 64 && other.element() != Type::F80).collect()
        }
        TypeRule::AnyInt | TypeRule::I32 => vec![Type::I32],
        _ => Vec::new(),
    }
}

fn is_testable(op: Op, ty: Type, operands: &[Type], results: &[Type]) -> bool {
    match op {
        Op::Opaque | Op::IsConstant | Op::ThreadLocalAddress => false,
        Op::SDiv | Op::SRem => ty.bits() > 1 || ty.lanes() < 4,
        Op::Bswap => ty.bits().is_multiple_of(16),
        Op::UCmp | Op::SCmp => results[0].bits() > 1,
        Op::Frexp => results[1].bits() == 32,
        Op::Ldexp => matches!(operands[1].bits(), 16 | 32 | 64),
        Op::RoundToInt | Op::RintToInt => results[0].bits() == 64,
        Op::Modf | Op::SinCos | Op::Sin | Op::Pow | Op::PowInt => {
            ty.element() == Type::F64 || ty.element() == Type::F32
        }
        Op::ByteDistance | Op::PairProduct => matches!(ty.bits(), 16 | 32 | 64),
        Op::TruncSat | Op::TruncSatUnsigned => ty.bits() <= 64,
        _ => !op.has(Props::LIBM),
    }
}

/// Each pure operation on `ty`: with every predicate, with and without flags, and with a constant last operand.
pub fn single_operations(ty: Type, others: &[Type]) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut random = SmallRng::seed_from_u64(ty.total_bits().into());
    for &op in Op::ALL.iter().filter(|op| op.is_pure()) {
        let Some(shape) = op.info().shape.filter(|shape| is_in(shape.class, ty)) else { continue };
        let mut signatures = vec![Vec::new()];
        for &slot in shape.operands.iter().chain(shape.results) {
            let choices = slot_types(slot, ty, others);
            signatures =
                signatures.iter().flat_map(|s| choices.iter().map(move |&c| [&s[..], &[c]].concat())).collect();
        }
        let plain = NodeData::new(op, Type::VOID);
        let variants = match op {
            Op::ICmp => IntPred::ALL.map(|pred| NodeData::icmp(pred, ty)).to_vec(),
            Op::FCmp => FloatPred::ALL.map(|pred| NodeData::fcmp(pred, ty)).to_vec(),
            Op::PtrAdd => [1, 8, 24].map(|scale| NodeData::ptr_add(ty, scale)).to_vec(),
            Op::Abs | Op::Ctlz | Op::Cttz => vec![plain, plain.with_flags(Flags::EDGE_POISON)],
            Op::IsFpClass | Op::Shl | Op::LShr | Op::AShr | Op::ExtractElement | Op::InsertElement => vec![plain; 4],
            _ => vec![plain],
        };
        for signature in &signatures {
            let (operands, results) = signature.split_at(shape.operands.len());
            if !is_testable(op, ty, operands, results) {
                continue;
            }
            for (index, &data) in variants.iter().enumerate() {
                let may_vary = op != Op::IsFpClass && (index == 0 || data != plain);
                let may_be_constant = operands.len() > 1 && operands[operands.len() - 1].is_int() && op != Op::PtrAdd;
                for is_constant in [(false, may_vary), (true, may_be_constant)]
                    .into_iter()
                    .filter(|&(_, is_possible)| is_possible)
                    .map(|(is_constant, _)| is_constant)
                {
                    let name =
                        format!("{op:?}/{} {signature:?}{}", data.payload, if is_constant { " constant" } else { "" });
                    cases.push(case(name, operands, |b, _, args| {
                        let mut args = args.to_vec();
                        let last = args.len() - 1;
                        args[last] = last_operand(b, op, ty, args[last], is_constant, &mut random);
                        let node = b.node_with_results(data, &args, results);
                        b.f.results(node).collect()
                    }));
                }
            }
        }
    }
    cases
}

/// Keeps amounts and lane numbers in range, and divisors from zero.
fn last_operand(b: &mut Builder, op: Op, ty: Type, value: Value, is_constant: bool, random: &mut SmallRng) -> Value {
    let own = b.f.ty(value);
    let limit = match op {
        // Other powers may be rounded in more than one way.
        Op::PowInt if !is_constant => return b.binary_imm(Op::And, value, 2),
        Op::PowInt => Some(3),
        // What doesn't fit gives any number.
        Op::RoundToInt | Op::RintToInt => {
            let large = b.f.constant(own.with_element(Type::I64), 1 << 62);
            let zero = b.f.constant(own, 0);
            let bound = b.node(NodeData::new(Op::SiToFp, own), &[large]);
            let size = b.node(NodeData::new(Op::FAbs, own), &[value]);
            let fits = b.node(NodeData::fcmp(FloatPred::Olt, own), &[size, bound]);
            return b.select(fits, value, zero);
        }
        Op::Shl | Op::LShr | Op::AShr => Some(ty.bits()),
        Op::ExtractElement | Op::InsertElement => Some(ty.lanes()),
        Op::IsFpClass => Some(1 << 10),
        _ => None,
    };
    let is_division = op.has(Props::TRAPS);
    if !is_constant {
        return match limit {
            Some(limit) if ty.is_vector() => b.binary_imm(Op::And, value, (1 << limit.ilog2()) - 1),
            _ if is_division && ty.is_vector() => b.binary_imm(Op::Or, value, 1),
            _ => value,
        };
    }
    let is_splat = random.random_ratio(2, 3);
    let mut lane = || match limit {
        Some(limit) => b.f.constant(own.element(), random.random_range(0..limit).into()),
        None => b.f.signed_constant(
            own.element(),
            random.random::<i64>() >> random.random_range(0..64) | i64::from(is_division),
        ),
    };
    let first = lane();
    let lanes: Vec<Value> = (0..own.lanes()).map(|_| if is_splat { first } else { lane() }).collect();
    if own.is_vector() { b.f.vector_constant(&lanes) } else { first }
}

/// Indices of the kinds that programs use, and arbitrary ones.
fn shuffle_indices(inputs: u32, outputs: u32, random: &mut SmallRng) -> Vec<Option<u32>> {
    let kind = random.random_range(0..12);
    let start = random.random_range(0..2 * inputs);
    let group = 1 << random.random_range(0..4);
    let side = random.random_range(0..2);
    let picks: Vec<u32> = (0..outputs).map(|_| random.random_range(0..2 * inputs)).collect();
    let has_gaps = random.random_ratio(1, 4);
    let index = |lane: u32| match kind {
        0 => start,
        1 => start + lane,
        2 => lane / group % 2 * inputs + side * (inputs / 2) + lane / (2 * group) * group + lane % group,
        3 => 2 * lane + side,
        4 => lane % inputs + picks[lane as usize] % 2 * inputs,
        5 => lane ^ group,
        6 => picks[(lane / group) as usize] / group * group + lane % group,
        7 => picks[lane as usize] % inputs,
        8 => lane / 4 * 4 + picks[lane as usize % 4] % 4 + side * (lane / 2 % 2) * inputs,
        9 => 2 * inputs - 1 - lane % inputs,
        10 => lane + start / outputs * outputs,
        _ => picks[lane as usize],
    };
    (0..outputs).map(|lane| (!has_gaps || random.random_ratio(3, 4)).then(|| index(lane) % (2 * inputs))).collect()
}

fn shuffle(b: &mut Builder, first: Value, second: Value, indices: &[Option<u32>]) -> Value {
    let poison = b.f.poison(Type::I32);
    let lanes: Vec<Value> = indices.iter().map(|i| i.map_or(poison, |i| b.f.constant(Type::I32, i.into()))).collect();
    let ty = b.f.ty(first).vector(lanes.len() as u32);
    let indices = b.f.vector_constant(&lanes);
    b.node(NodeData::new(Op::Shuffle, ty), &[first, second, indices])
}

pub fn shuffles(ty: Type, count: u64) -> Vec<Case> {
    let one = |seed| {
        let random = &mut SmallRng::seed_from_u64(seed << 32 | u64::from(ty.total_bits() + ty.lanes()));
        let lanes = ty.lanes();
        let outputs =
            *[lanes, lanes, lanes, lanes, 2 * lanes, lanes.div_ceil(2), lanes.div_ceil(4), 3].choose(random)?;
        let indices = shuffle_indices(lanes, outputs, random);
        let is_with_zeros = random.random_ratio(1, 4);
        Some(case(format!("shuffle {ty} {indices:?} zeros: {is_with_zeros}"), &[ty, ty], |b, _, args| {
            let second = if is_with_zeros { b.f.constant(ty, 0) } else { args[1] };
            vec![shuffle(b, args[0], second, &indices)]
        }))
    };
    (0..count).filter_map(one).collect()
}

/// The shuffles of interleaved accesses: the members of a group, and a group of members, for each stride.
pub fn interleavings(ty: Type) -> Vec<Case> {
    let lanes = ty.lanes();
    let operand = MemOperand::aligned(Align::BYTE);
    let mut cases = Vec::new();
    for stride in (2..=8).filter(|stride| (stride * ty.store_size()) as usize <= super::MEMORY_SIZE) {
        let group = ty.vector(stride * lanes);
        let members = move |b: &mut Builder, memory: Value| -> Vec<Value> {
            let loaded = b.load(group, memory, operand);
            let nothing = b.f.poison(group);
            let indices = |member: u32| (0..lanes).map(|lane| Some(lane * stride + member)).collect::<Vec<_>>();
            (0..stride).map(|member| shuffle(b, loaded, nothing, &indices(member))).collect()
        };
        cases.push(case(format!("{stride} members of {ty}, in reverse"), &[ty], |b, memory, args| {
            let mut parts = members(b, memory);
            let first = std::mem::replace(&mut parts[0], args[0]);
            parts.reverse();
            while parts.len() > 2 {
                let joined: Vec<_> = (0..2 * b.f.ty(parts[0]).lanes()).map(Some).collect();
                parts = parts.chunks(2).map(|pair| shuffle(b, pair[0], pair[pair.len() - 1], &joined)).collect();
            }
            let indices: Vec<_> = (0..group.lanes()).map(|lane| Some(lane % stride * lanes + lane / stride)).collect();
            let interleaved = shuffle(b, parts[0], parts[1], &indices);
            b.store(memory, interleaved, operand);
            vec![first]
        }));
    }
    cases
}

/// What is recognized before the integers `ty` are split into registers, and what only looks like it.
pub fn idioms(ty: Type) -> Vec<Case> {
    let mut cases = Vec::new();
    for wide in [16, 32, 64].into_iter().filter(|&bits| bits > ty.bits()).map(|bits| ty.with_element(Type::int(bits))) {
        for (extension, op) in
            [Op::ZExt, Op::SExt].into_iter().flat_map(|it| [Op::Abs, Op::Mul, Op::Add].map(|op| (it, op)))
        {
            cases.push(case(format!("sum of {op:?} of {extension:?} {ty} to {wide}"), &[ty, ty], |b, memory, args| {
                let [x, y] = [0, 1].map(|arg| b.cast(extension, args[arg], wide));
                let mut term = b.binary(if op == Op::Abs { Op::Sub } else { op }, x, y);
                if op == Op::Abs {
                    term = b.op(op, &[term]);
                }
                let other = b.load(wide.vector(ty.lanes().min(8)), memory, MemOperand::aligned(Align::BYTE));
                let sum = if b.f.ty(other) == wide { b.binary(Op::Sub, other, term) } else { term };
                vec![b.node(NodeData::new(Op::ReduceAdd, wide.element()), &[sum])]
            }));
        }
    }
    for bits in [8, 16, 32].into_iter().filter(|&bits| bits < ty.bits()) {
        for (least, span) in [(0, 1 << bits), (-1 << (bits - 1), 1 << bits), (0, 1 << (bits - 1))] {
            cases.push(case(format!("{ty} clamped to {span} numbers from {least}"), &[ty], |b, _, args| {
                let small = b.binary_imm(Op::AShr, args[0], (ty.bits() - bits - 1).into());
                let raised = b.binary_imm(Op::SMax, small, least);
                let clamped = b.binary_imm(Op::SMin, raised, least + span - 1);
                vec![b.cast(Op::Trunc, clamped, ty.with_element(Type::int(bits)))]
            }));
        }
    }
    for (common, join) in [(Op::Or, Op::Sub), (Op::And, Op::Add)] {
        cases.push(case(format!("average of {ty} by {join:?}"), &[ty, ty], |b, _, args| {
            let common = b.op(common, args);
            let differing = b.op(Op::Xor, args);
            let half = b.binary_imm(Op::LShr, differing, 1);
            vec![b.binary(join, common, half)]
        }));
    }
    cases
}

/// The four masked accesses, with masks that are passed, compared and constant.
pub fn masked_accesses(ty: Type) -> Vec<Case> {
    let mask_type = ty.with_element(Type::I1);
    let numbers = ty.with_element(Type::I32);
    let one = |op: Op, kind: u32| {
        case(format!("{op:?} {ty} mask {kind}"), &[ty, mask_type, numbers], |b, memory, args| {
            let lanes: Vec<Value> = (0..ty.lanes()).map(|lane| b.f.boolean(kind == 3 || lane % 3 == 0)).collect();
            let mask = match kind {
                0 => args[1],
                1 => b.icmp_imm(IntPred::Slt, args[2], 3),
                _ => b.f.vector_constant(&lanes),
            };
            let mut address = memory;
            if matches!(op, Op::Gather | Op::Scatter) {
                let empty = b.f.poison(ty.with_element(Type::PTR));
                let base = b.insert_lane(empty, memory, 0);
                let bases = shuffle(b, base, empty, &vec![Some(0); lanes.len()]);
                let indices = b.binary_imm(Op::And, args[2], 63);
                let indices = b.cast(Op::SExt, indices, ty.with_element(Type::I64));
                address = b.ptr_add(bases, indices, ty.element().store_size().into(), Flags::NONE);
            }
            let operand = MemOperand::aligned(Align::BYTE);
            if matches!(op, Op::MaskedLoad | Op::Gather) {
                return vec![b.node(NodeData::memory(op, ty, operand), &[address, mask, args[0]])];
            }
            b.node(NodeData::memory(op, Type::VOID, operand), &[address, args[0], mask]);
            Vec::new()
        })
    };
    let ops = [Op::MaskedLoad, Op::MaskedStore, Op::Gather, Op::Scatter];
    ops.into_iter().flat_map(|op| (0..4).map(move |kind| one(op, kind))).collect()
}

type Build<'a> = &'a dyn Fn(&mut Builder, Value, &[Value]) -> Vec<Value>;

/// Pairs of operations that a target may have one instruction for, and constants with patterns.
pub fn joint_operations(ty: Type) -> Vec<Case> {
    let mask_type = ty.with_element(Type::I1);
    let operand = MemOperand::aligned(Align::BYTE);
    let mut cases = Vec::new();
    let mut add = |name: String, build: Build| {
        cases.push(case(format!("{name} on {ty}"), &[ty, ty, mask_type], build));
    };
    for narrow in [8, 16, 32].into_iter().filter(|&bits| ty.is_int() && bits < ty.bits()) {
        let narrow = ty.with_element(Type::int(narrow));
        for (extension, is_zeroed, is_overwritten) in
            [(Op::ZExt, true, false), (Op::SExt, false, false), (Op::ZExt, false, true)]
        {
            add(format!("{extension:?} of a masked {narrow}"), &|b, memory, args| {
                let passed = if is_zeroed { b.f.constant(narrow, 0) } else { b.cast(Op::Trunc, args[0], narrow) };
                let loaded = b.node(NodeData::memory(Op::MaskedLoad, narrow, operand), &[memory, args[2], passed]);
                is_overwritten.then(|| b.node(NodeData::memory(Op::Store, Type::VOID, operand), &[memory, args[1]]));
                vec![b.cast(extension, loaded, ty)]
            });
        }
        for (store, count) in [(Op::Store, 2), (Op::MaskedStore, 3)] {
            add(format!("{store:?} as {narrow}"), &|b, memory, args| {
                let operands = [memory, b.cast(Op::Trunc, args[0], narrow), args[2]];
                b.node(NodeData::memory(store, Type::VOID, operand), &operands[..count]);
                Vec::new()
            });
        }
    }
    let ops: &[Op] =
        if ty.is_int() { &[Op::Add, Op::Sub, Op::Mul, Op::UMax, Op::SSubSat] } else { &[Op::FSub, Op::FMul] };
    for (&op, kept) in ops.iter().flat_map(|op| (0..3).map(move |kept| (op, kept))) {
        add(format!("masked {op:?} keeping {kept}"), &|b, _, args| {
            let result = b.binary(op, args[0], args[1]);
            let others = [args[0], args[1], b.f.constant(ty, 0)][kept];
            vec![b.select(args[2], result, others)]
        });
    }
    for lane in [0, 1, ty.lanes() - 1] {
        add(format!("lane {lane} stored, and among zeros"), &|b, memory, args| {
            let [stored, inserted] = [0, 1].map(|arg| b.extract_lane(args[arg], lane));
            b.node(NodeData::memory(Op::Store, Type::VOID, operand), &[memory, stored]);
            let zeros = b.f.constant(ty, 0);
            let zero = b.f.constant(ty.element(), 0);
            let once = b.insert_lane(zeros, inserted, lane);
            vec![b.insert_lane(once, zero, 1)]
        });
    }
    for period in [1, 2, 4] {
        add(format!("a constant with the period {period}"), &|b, _, args| {
            let lanes: Vec<Value> =
                (0..ty.lanes()).map(|lane| b.f.constant(ty.element(), (3 + lane % period).into())).collect();
            let constant = b.f.vector_constant(&lanes);
            vec![b.binary(ops[1], constant, args[0]), b.binary(ops[1], constant, args[1]), constant]
        });
    }
    cases
}

/// A loop of random operations that make no poison, on integers of these types, which have the same lanes.
pub fn random_program(types: &[Type], seed: u64) -> Case {
    let random = &mut SmallRng::seed_from_u64(seed);
    case(format!("program {seed} on {types:?}"), types, |b, _, args| {
        let body = b.f.add_block();
        let exit = b.f.add_block();
        let turns = b.f.constant(Type::I32, 3);
        b.jump(body);
        b.position = Position::End(body);
        let phis: Vec<Value> = args.iter().chain([&turns]).map(|&x| b.f.add_phi(body, b.f.ty(x), &[x])).collect();
        let mut pool = phis[..args.len()].to_vec();
        for _ in 0..12 {
            let value = random_operation(b, &pool, random);
            pool.push(value);
        }
        let mut next: Vec<Value> =
            types.iter().zip(pool.iter().rev()).map(|(&ty, &x)| b.resize(Op::SExt, x, ty)).collect();
        next.push(b.binary_imm(Op::Sub, phis[args.len()], 1));
        let goes_on = b.icmp_imm(IntPred::Ne, next[args.len()], 0);
        b.branch(goes_on, body, exit);
        phis.iter().zip(&next).for_each(|(&phi, &value)| b.f.push_operand(phi, value));
        b.position = Position::End(exit);
        next
    })
}

fn random_operation(b: &mut Builder, pool: &[Value], random: &mut SmallRng) -> Value {
    use Op::*;
    let [x, y, z] = [(); 3].map(|()| *pool.choose(random).expect("parameters"));
    let ty = b.f.ty(x);
    let extend = if random.random() { ZExt } else { SExt };
    let y = if random.random_ratio(1, 5) {
        b.f.signed_constant(ty, random.random_range(-9..9))
    } else {
        b.resize(extend, y, ty)
    };
    match random.random_range(0..8) {
        0 | 1 => b.icmp(*IntPred::ALL.choose(random).expect("predicates"), x, y),
        2 => {
            let mask = pool.iter().rev().copied().find(|&value| b.f.ty(value).bits() == 1);
            let mask = mask.unwrap_or_else(|| b.cast(Trunc, z, ty.with_element(Type::I1)));
            b.select(mask, x, y)
        }
        3 => b.binary_imm(
            *[Shl, LShr, AShr].choose(random).expect("shifts"),
            x,
            random.random_range(0..ty.bits()).into(),
        ),
        4 if ty.is_vector() => {
            let indices = shuffle_indices(ty.lanes(), ty.lanes(), random);
            shuffle(b, x, y, &indices.iter().map(|index| index.or(Some(0))).collect::<Vec<_>>())
        }
        _ => b.binary(*[Add, Sub, Mul, And, Or, Xor, SMin, UMax, UAddSat, SSubSat].choose(random).expect("some"), x, y),
    }
}
