//! A little virtual machine: its random programs, and its interpreter, which is both the oracle and where
//! deoptimization leads.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::heap::{self, DYNAMIC, Heap, INTEGERS, LINK, load, store};

/// Registers are `i32`s, then references, then dynamic values, then a float.
pub const INTS: std::ops::Range<usize> = 0..7;
pub const REFS: std::ops::Range<usize> = 7..15;
pub const DYNAMICS: std::ops::Range<usize> = 15..17;
pub const FLOAT: usize = 17;
pub const REGISTERS: usize = 18;
/// Only loops write these.
const COUNTERS: [usize; 2] = [5, 6];
/// A callee starts with its caller's values of these, which are too many to pass in registers.
pub const PASSED: [usize; 11] = [0, 1, FLOAT, 15, 7, 8, 9, 10, 11, 12, 13];

/// An access through null or out of bounds, or to a value of the wrong type, does nothing. Compiled code deoptimizes.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    Set(usize, u32),
    /// `a = 3a + b`.
    Mix(usize, usize),
    AddToFloat(usize),
    Move(usize, usize),
    /// With this many integers.
    New(usize, u64),
    GetField(usize, usize, u64),
    SetField(usize, u64, usize),
    /// To, from, size: copies the link, or both of the scanned fields, as bytes.
    CopyFields(usize, usize, u64),
    /// Value, object, index.
    GetElement(usize, usize, usize),
    SetElement(usize, usize, usize),
    /// Mixes in all of an object's integers, by a pointer that lives across polls.
    Walk(usize, usize),
    Box(usize, usize),
    Unbox(usize, usize),
    Call(usize, usize),
    Poll,
    /// Has all compiled frames finish in the interpreter.
    Invalidate,
    SkipIfOdd(usize, usize),
    Checkpoint,
    /// Counter, limit, start: counts up, and goes back while the counter is below the limit.
    Loop(usize, u32, usize),
}

/// Each returns register 0, and calls only later ones.
pub type Program = Vec<Vec<Op>>;

pub fn generate(seed: u64) -> Program {
    let mut random = SmallRng::seed_from_u64(seed);
    let count = 1 + seed as usize % 4;
    let method = |number| {
        let mut code = Vec::new();
        code.extend(REFS.filter(|_| random.random_bool(0.8)).map(|register| Op::New(register, 6)));
        // Only an odd integer throws.
        for register in INTS.filter(|register| !PASSED.contains(register) && !COUNTERS.contains(register)) {
            code.push(Op::Set(register, random.random_range(0..7)));
        }
        // A collection does nothing to null, so most fields start with something else.
        for op in code.clone() {
            if let Op::New(object, _) = op
                && random.random_bool(0.7)
            {
                code.push(Op::SetField(object, LINK, random.random_range(REFS)));
            }
        }
        add_ops(&mut random, &mut code, number + 1..count, 0);
        code.extend(REFS.take(seed as usize % 5).map(|register| Op::Walk(0, register)));
        code.extend(INTS.map(|register| Op::Mix(0, register)));
        code
    };
    (0..count).map(method).collect()
}

fn add_ops(random: &mut SmallRng, code: &mut Vec<Op>, callees: std::ops::Range<usize>, depth: usize) {
    for _ in 0..random.random_range(2..16 >> depth.min(2)) {
        let int = random.random_range(0..COUNTERS[0]);
        let any_int = random.random_range(INTS);
        let object = random.random_range(REFS);
        let other = random.random_range(REFS);
        let dynamic = random.random_range(DYNAMICS);
        let index = COUNTERS[depth.saturating_sub(1) % 2];
        let (field, value) =
            [(LINK, other), (DYNAMIC, dynamic), (INTEGERS, int), (INTEGERS + 8, int)][random.random_range(0..4)];
        let op = match random.random_range(0..43) {
            0..3 => Op::Set(int, random.random_range(0..7)),
            3..6 => Op::Mix(int, any_int),
            6 => Op::AddToFloat(any_int),
            7 => Op::Move(object, other),
            8..11 => Op::New(object, random.random_range(2..8)),
            11..15 => Op::GetField(value, object, field),
            15..20 => Op::SetField(object, field, value),
            20..22 => Op::GetElement(int, object, index),
            22..24 => Op::SetElement(any_int, object, index),
            24 => Op::Walk(int, object),
            25..27 => Op::Box(dynamic, [any_int, object, FLOAT][random.random_range(0..3)]),
            27 => Op::Unbox([int, object][random.random_range(0..2)], dynamic),
            28..32 if !callees.is_empty() => Op::Call(int, random.random_range(callees.clone())),
            32 if random.random_bool(0.5) => Op::Invalidate,
            33..36 if depth < 2 => {
                let start = code.len();
                code.push(Op::Poll);
                add_ops(random, code, callees.clone(), depth + 1);
                code[start] = Op::SkipIfOdd(any_int, code.len());
                continue;
            }
            36..39 if depth < 2 => {
                code.extend([Op::Set(COUNTERS[depth], 0), Op::Checkpoint]);
                let start = code.len();
                add_ops(random, code, callees.clone(), depth + 1);
                Op::Loop(COUNTERS[depth], random.random_range(1..8), start)
            }
            39..42 => {
                // What one copy wrote is read again after a safepoint.
                let size = [8, 8, 16][random.random_range(0..3)];
                code.extend([Op::CopyFields(object, other, size), Op::Poll]);
                Op::CopyFields(random.random_range(REFS), object, size)
            }
            _ => Op::Poll,
        };
        code.push(op);
    }
}

pub fn interpret(program: &Program, heap: &mut Heap, method: usize, mut position: usize, r: &mut [u64]) -> u64 {
    let mix = |a: u64, b: u64| u64::from((a as u32).wrapping_mul(3).wrapping_add(b as u32));
    let length = |object: u64| if object == 0 { 0 } else { (load(object) >> 1) - INTEGERS / 8 };
    while let Some(&op) = program[method].get(position) {
        position += 1;
        match op {
            Op::Set(to, value) => r[to] = value.into(),
            Op::Mix(to, from) => r[to] = mix(r[to], r[from]),
            Op::AddToFloat(from) => r[FLOAT] = (f64::from_bits(r[FLOAT]) + r[from] as f64).to_bits(),
            Op::Move(to, from) => r[to] = r[from],
            Op::New(to, count) => r[to] = heap.allocate(INTEGERS / 8 + count),
            Op::GetField(to, object, field) if r[object] != 0 => r[to] = load(r[object] + field),
            Op::SetField(object, field, from) if r[object] != 0 => store(r[object] + field, r[from]),
            Op::CopyFields(to, from, size) if r[to] != 0 && r[from] != 0 => {
                (LINK..LINK + size).step_by(8).for_each(|field| store(r[to] + field, load(r[from] + field)))
            }
            Op::GetElement(to, object, at) if r[at] < length(r[object]) => {
                r[to] = load(r[object] + INTEGERS + 8 * r[at])
            }
            Op::SetElement(from, object, at) if r[at] < length(r[object]) => {
                store(r[object] + INTEGERS + 8 * r[at], r[from])
            }
            Op::Walk(to, object) => {
                r[to] = (0..length(r[object])).map(|at| load(r[object] + INTEGERS + 8 * at)).fold(r[to], mix)
            }
            Op::Box(to, FLOAT) => r[to] = heap::box_float(f64::from_bits(r[FLOAT])),
            Op::Box(to, from) => r[to] = if INTS.contains(&from) { heap::box_int(r[from] as u32) } else { r[from] },
            Op::Unbox(to, from) if INTS.contains(&to) && heap::is_int(r[from]) => r[to] = u64::from(r[from] as u32),
            Op::Unbox(to, from) if REFS.contains(&to) && heap::is_reference(r[from]) => r[to] = r[from],
            Op::Call(to, callee) => {
                let mut own = [0; REGISTERS];
                PASSED.iter().for_each(|&register| own[register] = r[register]);
                r[to] = interpret(program, heap, callee, 0, &mut own);
            }
            Op::SkipIfOdd(tested, target) if r[tested] & 1 != 0 => position = target,
            Op::Loop(counter, limit, start) => {
                r[counter] += 1;
                position = if r[counter] < limit.into() { start } else { position };
            }
            _ => {}
        }
    }
    mix(r[0], f64::from_bits(r[FLOAT]) as u64)
}
