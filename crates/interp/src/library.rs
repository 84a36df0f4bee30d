//! The functions of libc, libm and the compiler's support library that passes know about or introduce.

use std::ops::Range;

use graver_eval::{BigUint, Choices, Datum, Failure, evaluate, evaluate_one};
use graver_ir::{Align, NodeData, Op, Props, Type};
use smallvec::SmallVec;

use crate::access::overlap;
use crate::memory::{Byte, Memory, Permission};
use crate::provenance::{Direction, Origin};
use crate::{ExternalCall, Machine, Stop, definite};

/// The only mappings that are built in: `PROT_READ | PROT_WRITE`, and `MAP_PRIVATE | MAP_ANONYMOUS`.
const READ_AND_WRITE: u64 = 3;
const PRIVATE_AND_ANONYMOUS: u64 = 0x22;
const LARGEST_PAGE: u64 = 1 << 16;
/// Where a mapping may ask to start. No other object lies here.
const LOW_ADDRESSES: Range<u64> = LARGEST_PAGE..1 << 32;

impl Machine<'_> {
    /// `None` if the function is not built in.
    pub(crate) fn call_library(&mut self, call: &ExternalCall) -> Result<Option<Vec<Datum>>, Stop> {
        let name = str::from_utf8(call.name).unwrap_or_default();
        let arg = |index: usize| definite(&call.args[index]);
        let result = match (name, call.args.len()) {
            ("memcpy", 3) if overlap(arg(0)?, arg(1)?, arg(2)?) => return Err(Stop::Undefined("overlapping `memcpy`")),
            ("memcpy" | "memmove", 3) => {
                self.copy_bytes(arg(0)?, arg(1)?, arg(2)?)?;
                arg(0)?
            }
            ("memset", 3) => {
                let byte = call.args[1].to_u64().map(|byte| byte as u8);
                self.memory.fill(arg(0)?, byte, arg(2)?)?;
                self.check_library_access(arg(0)?, arg(2)?, Direction::Write)?;
                arg(0)?
            }
            ("memcmp" | "bcmp", 3) => {
                let left = self.read_bytes(arg(0)?, arg(2)?)?;
                let right = self.read_bytes(arg(1)?, arg(2)?)?;
                if left.contains(&None) || right.contains(&None) {
                    return Ok(Some(call.results.iter().map(|&ty| Datum::poison(ty)).collect()));
                }
                let order = left.cmp(&right) as i64;
                self.any_with_sign(order)
            }
            ("strcmp", 2) | ("strncmp", 3) => {
                let limit = if name == "strncmp" { arg(2)? } else { u64::MAX };
                let order = self.read_string(arg(0)?, limit)?.cmp(&self.read_string(arg(1)?, limit)?) as i64;
                self.any_with_sign(order)
            }
            ("strlen", 1) => self.read_string(arg(0)?, u64::MAX)?.len() as u64,
            ("strcpy", 2) => {
                let length = self.read_string(arg(1)?, u64::MAX)?.len() as u64;
                self.copy_bytes(arg(0)?, arg(1)?, length + 1)?;
                arg(0)?
            }
            ("strchr", 2) => {
                let start = arg(0)?;
                let wanted = arg(1)? as u8;
                let found = self.read_string(start, u64::MAX)?.into_iter().chain([0]).position(|byte| byte == wanted);
                found.map_or(0, |offset| start + offset as u64)
            }
            ("malloc", 1) => self.allocate_on_heap(arg(0)?)?,
            ("calloc", 2) => {
                let size = arg(0)?.saturating_mul(arg(1)?);
                let start = self.allocate_on_heap(size)?;
                self.memory.fill(start, Some(0), size)?;
                start
            }
            ("mmap", 6) if arg(2)? == READ_AND_WRITE && arg(3)? == PRIVATE_AND_ANONYMOUS => {
                let zeros = vec![Some(0); Memory::check_size(arg(1)?)?];
                let hint = arg(0)?;
                if hint.is_multiple_of(LARGEST_PAGE) && self.is_free_for_mapping(hint, arg(1)?) {
                    self.memory.place(hint, zeros, Permission::Write);
                    hint
                } else {
                    self.memory.allocate_temporary(zeros, Align::new(LARGEST_PAGE), self.choices.seed())
                }
            }
            ("munmap", 2) => {
                self.memory.unmap(arg(0)?, arg(1)?)?;
                0
            }
            ("free", 1) if arg(0)? == 0 => 0,
            ("free", 1) => {
                self.memory.free(arg(0)?)?;
                self.check_library_access(arg(0)?, 1, Direction::Write)?;
                0
            }
            _ => return arithmetic_named(name).map_or(Ok(None), |op| self.call_arithmetic(op, call)),
        };
        Ok(Some(call.results.iter().map(|&ty| Datum::new(ty, result)).collect()))
    }

    fn is_free_for_mapping(&self, start: u64, size: u64) -> bool {
        let mut pages = (start..=start.saturating_add(size)).step_by(LARGEST_PAGE as usize);
        LOW_ADDRESSES.contains(&start) && pages.all(|page| self.memory.bounds(page).is_none())
    }

    /// The call has exposed its arguments.
    fn check_library_access(&mut self, address: u64, size: u64, direction: Direction) -> Result<(), Stop> {
        self.check_effects(Origin::Exposed, address, size, direction)
    }

    fn read_bytes(&mut self, address: u64, size: u64) -> Result<Vec<Byte>, Stop> {
        let bytes = self.visible_bytes(address, size)?;
        self.check_library_access(address, size, Direction::Read)?;
        Ok(bytes)
    }

    fn read_string(&mut self, address: u64, limit: u64) -> Result<Vec<u8>, Stop> {
        let text = self.memory.string(address, limit)?;
        if self.read_bytes(address, limit.min(text.len() as u64 + 1))?.contains(&None) {
            return Err(Stop::Undefined("poison in a string"));
        }
        Ok(text)
    }

    fn copy_bytes(&mut self, to: u64, from: u64, size: u64) -> Result<(), Stop> {
        let bytes = self.read_bytes(from, size)?;
        self.memory.write(to, &bytes)?;
        self.check_library_access(to, size, Direction::Write)
    }

    /// A comparison promises only the sign of its result.
    fn any_with_sign(&mut self, sign: i64) -> u64 {
        (sign * (1 + i64::from(self.choices.word() as u8))) as u64
    }

    pub(crate) fn allocate_on_heap(&mut self, size: u64) -> Result<u64, Stop> {
        let bytes = self.undefined_bytes(size)?;
        let start = self.memory.allocate_temporary(bytes, Align::new(16), self.choices.seed());
        self.memory.put_on_heap(start);
        Ok(start)
    }

    /// Runs a function that does what `op` does. An `i128` may come and go as two `i64`.
    fn call_arithmetic(&mut self, op: Op, call: &ExternalCall) -> Result<Option<Vec<Datum>>, Stop> {
        let is_split = call.args.len() > 1 && call.args.iter().all(|arg| arg.ty == Type::I64);
        let join = |pair: &[Datum]| {
            Datum::from_lanes(Type::I64, pair.iter().map(|piece| piece.lanes[0].clone())).reinterpret(Type::I128)
        };
        let args: Vec<Datum> = if is_split { call.args.chunks(2).map(join).collect() } else { call.args.to_vec() };
        let ty = match *call.results {
            [Type::I64, Type::I64] => Type::I128,
            [ty] => ty,
            _ => return Ok(None),
        };
        if op.info().shape.is_none_or(|shape| shape.operands.len() != args.len() || shape.results.len() != 1) {
            return Ok(None);
        }
        let operands: Vec<&Datum> = args.iter().collect();
        let result = match evaluate(NodeData::new(op, ty), Type::VOID, &operands, &mut self.choices) {
            Ok(mut results) => results.swap_remove(0),
            Err(Failure::Undefined(what)) => return Err(Stop::Undefined(what)),
            Err(Failure::NotDetermined) => approximate(op, &args)?.swap_remove(0),
        };
        let pieces = result.regroup(call.results[0].bits(), call.results.len());
        Ok(Some(pieces.map(|piece| Datum::splat(call.results[0], piece)).collect()))
    }
}

/// The operation that a function of libm or of the support library performs.
fn arithmetic_named(name: &str) -> Option<Op> {
    const SUPPORT: &[(&str, Op)] = &[
        ("__divti3", Op::SDiv),
        ("__udivti3", Op::UDiv),
        ("__modti3", Op::SRem),
        ("__umodti3", Op::URem),
        ("__addtf3", Op::FAdd),
        ("__subtf3", Op::FSub),
        ("__multf3", Op::FMul),
        ("__divtf3", Op::FDiv),
        ("__powi", Op::PowInt),
        ("__fixuns", Op::FpToUi),
        ("__fix", Op::FpToSi),
        ("__floatun", Op::UiToFp),
        ("__float", Op::SiToFp),
        ("__extend", Op::FpExt),
        ("__trunc", Op::FpTrunc),
    ];
    let is_libm = |op: &Op| op.has(Props::INTRINSIC) && op.has(Props::FLOAT);
    let libm = |base: &str| match base {
        "fmod" => Some(Op::FRem),
        "fmin" => Some(Op::MinNum),
        "fmax" => Some(Op::MaxNum),
        _ => Op::ALL.iter().copied().filter(is_libm).find(|op| op.name() == base),
    };
    let support = SUPPORT.iter().find(|(prefix, _)| name.starts_with(prefix)).map(|&(_, op)| op);
    support.or_else(|| ["", "f", "l", "f128"].into_iter().find_map(|suffix| libm(name.strip_suffix(suffix)?)))
}

/// A function of the mathematical library, as the host computes it in double precision.
pub(crate) fn approximate(op: Op, args: &[Datum]) -> Result<SmallVec<[Datum; 2]>, Stop> {
    let functions: &[fn(f64, f64) -> f64] = match op {
        Op::Sin => &[|x, _| x.sin()],
        Op::Cos => &[|x, _| x.cos()],
        Op::SinCos => &[|x, _| x.sin(), |x, _| x.cos()],
        Op::Tan => &[|x, _| x.tan()],
        Op::Asin => &[|x, _| x.asin()],
        Op::Acos => &[|x, _| x.acos()],
        Op::Atan => &[|x, _| x.atan()],
        Op::Sinh => &[|x, _| x.sinh()],
        Op::Cosh => &[|x, _| x.cosh()],
        Op::Tanh => &[|x, _| x.tanh()],
        Op::Exp => &[|x, _| x.exp()],
        Op::Exp2 => &[|x, _| x.exp2()],
        Op::Exp10 => &[|x, _| 10f64.powf(x)],
        Op::Log => &[|x, _| x.ln()],
        Op::Log2 => &[|x, _| x.log2()],
        Op::Log10 => &[|x, _| x.log10()],
        Op::Atan2 => &[f64::atan2],
        Op::Pow | Op::PowInt => &[f64::powf],
        _ => return Err(Stop::Unsupported(format!("`{}` on {}", op.name(), args[0].ty))),
    };
    let convert = |datum: &Datum, element: Type| {
        let op = if datum.ty.is_float() { Op::FpExt } else { Op::SiToFp };
        let data = NodeData::new(op, datum.ty.with_element(element));
        evaluate_one(data, &[datum], &mut Choices::default()).expect("a total operation")
    };
    let first = convert(&args[0], Type::F64);
    let last = convert(&args[args.len() - 1], Type::F64);
    let number = |datum: &Datum, lane: usize| datum.lane(lane % datum.lanes.len()).to_u64().map(f64::from_bits);
    let apply = |function: &fn(f64, f64) -> f64| {
        let compute = |lane| Some(BigUint::from(function(number(&first, lane)?, number(&last, lane)?).to_bits()));
        convert(&Datum::from_lanes(first.ty, (0..first.lanes.len()).map(compute)), args[0].ty)
    };
    Ok(functions.iter().map(apply).collect())
}
