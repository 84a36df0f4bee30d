//! The `llvm.x86` intrinsics. A name gives the instruction, and the types give its length.

use std::collections::BTreeMap;

use graver_codegen::{Class, representation};
use graver_ir::{Function, Module, Op, SymbolId, Type, Value, low_mask};
use smallvec::SmallVec;

use super::fixed::{self, Fixed};
use super::names;
use super::opcode::{Details, Shape};
use super::plan::{Condition, Plan, Source, by_lane, lane_size, register_size};
use super::table::Opcode::{self, *};
use crate::Features;

/// In a rounding argument.
const CURRENT_MODE: u64 = 4;

#[derive(Clone, Copy)]
pub(super) enum Intrinsic {
    /// `roles` has a character for each argument:
    ///
    /// - a digit: that input of the instruction;
    /// - `i`: the immediate;
    /// - `n`: the amount of a shift, which need not be constant;
    /// - `k`: the mask, as an integer;
    /// - `o`: the values of the lanes that are off;
    /// - `r`: the rounding mode, which only the 512-bit form has.
    Plain {
        opcode: Opcode,
        roles: &'static str,
        condition: Option<Condition>,
    },
    /// The sizes of its lanes choose among these.
    ByLanes {
        opcodes: &'static [Opcode],
        roles: &'static str,
    },
    Fixed(&'static Fixed),
}

/// What the symbols of a module stand for.
#[derive(Default)]
pub struct Intrinsics(BTreeMap<SymbolId, Intrinsic>);

/// A name without its instruction set, its length and its overloaded types.
fn stem(name: &str) -> &str {
    const SETS: [&str; 12] =
        ["sse", "sse2", "sse3", "ssse3", "sse41", "sse42", "avx", "avx2", "avx512", "aesni", "bmi", "fma"];
    let mut stem = name.split_once('.').filter(|(set, _)| SETS.contains(set)).map_or(name, |(_, rest)| rest);
    while let Some((rest, last)) = stem.rsplit_once('.')
        && matches!(last.as_bytes(), b"128" | b"256" | b"512" | [b'v', b'0'..=b'9', ..])
    {
        stem = rest;
    }
    stem
}

fn named(name: &str) -> Option<Intrinsic> {
    const GATHERS: &[Opcode] = &[Vpgatherdd, Vpgatherdq, Vpgatherqd, Vpgatherqq];
    let (opcodes, roles): (&[Opcode], _) = match stem(name) {
        "mask.compress" => (&[Vpcompressb, Vpcompressw, Vpcompressd, Vpcompressq], "0ok"),
        "mask.expand" => (&[Vpexpandb, Vpexpandw, Vpexpandd, Vpexpandq], "0ok"),
        "sitofp.round" => (&[Cvtdq2ps, Cvtdq2pd, Vcvtqq2ps, Vcvtqq2pd], "0r"),
        "uitofp.round" => (&[Vcvtudq2ps, Vcvtudq2pd, Vcvtuqq2ps, Vcvtuqq2pd], "0r"),
        _ if name.starts_with("avx2.gather.") => (GATHERS, "2013i"),
        stem if stem.starts_with("mask.gather") => (GATHERS, "201ki"),
        stem if stem.starts_with("mask.scatter") => (&[Vpscatterdd, Vpscatterdq, Vpscatterqd, Vpscatterqq], "0k12i"),
        stem => return names::plain(stem).or_else(|| fixed::named(stem).map(Intrinsic::Fixed)),
    };
    Some(Intrinsic::ByLanes { opcodes, roles })
}

impl Intrinsics {
    pub fn of(module: &Module) -> Intrinsics {
        let known = module.symbols.iter().filter_map(|(id, symbol)| {
            Some((id, named(str::from_utf8(symbol.name.strip_prefix(b"llvm.x86.")?).ok()?)?))
        });
        Intrinsics(known.collect())
    }

    fn get(&self, f: &Function, node: Value) -> Option<Intrinsic> {
        self.0.get(&(f.op(node) == Op::Intrinsic).then(|| f.callee(node))??).copied()
    }

    pub(super) fn fixed(&self, features: Features, f: &Function, node: Value) -> Option<&'static Fixed> {
        let Intrinsic::Fixed(fixed) = self.get(f, node)? else { return None };
        fixed.fits(features, f, node).then_some(fixed)
    }
}

/// The arguments of a call, sorted by their roles.
#[derive(Default)]
struct Arguments {
    inputs: SmallVec<[Value; 4]>,
    immediate: u8,
    amount: Option<Value>,
    mask: Option<Value>,
    others: Option<Value>,
    rounding: Option<u8>,
}

impl Arguments {
    fn sort(f: &Function, args: &[Value], roles: &str) -> Option<Arguments> {
        (roles.len() == args.len() || roles.trim_end_matches('r').len() == args.len()).then_some(())?;
        let inputs = ('0'..='3').filter_map(|digit| Some(args[roles.find(digit)?])).collect();
        let mut sorted = Arguments { inputs, ..Arguments::default() };
        for (role, &arg) in roles.bytes().zip(args) {
            let is_integer = f.ty(arg).is_scalar_int();
            match role {
                b'i' => sorted.immediate = f.const_bits(arg)? as u8,
                b'n' => sorted.amount = Some(is_integer.then_some(arg)?),
                b'k' => sorted.mask = Some(is_integer.then_some(arg)?),
                b'o' => sorted.others = Some(f.ty(arg).is_vector().then_some(arg)?),
                b'r' => {
                    sorted.rounding = match f.const_bits(arg)? {
                        CURRENT_MODE => None,
                        // The instruction can only name a mode together with suppressing exceptions.
                        mode @ 8..=12 => Some(mode as u8 & 3),
                        _ => return None,
                    }
                }
                b'0'..=b'3' => {}
                _ => unreachable!("no such role"),
            }
        }
        Some(sorted)
    }
}

impl Plan<'_> {
    pub fn intrinsic(&mut self, node: Value) -> Option<Source> {
        let (result, class, lanes) = self.call(node)?;
        let found = (self.f.result_count(node) == 1).then(|| representation(self.f.ty(node)).0);
        match class {
            Some(Class::Mask) if found == Some(Class::General) => self.register_bits(result, lanes),
            _ => (class == found && self.f.result_count(node) <= 1).then_some(result),
        }
    }

    /// A call whose result is a mask of at least `count` lanes, done again into a mask register.
    pub fn intrinsic_mask(&mut self, node: Value, count: u32) -> Option<Source> {
        let (result, class, lanes) = self.call(node)?;
        (class == Some(Class::Mask) && lanes >= count).then_some(result)
    }

    /// The instruction, the class of its result, and how many lanes its mask has.
    fn call(&mut self, node: Value) -> Option<(Source, Option<Class>, u32)> {
        let f = self.f;
        let (opcodes, roles, condition) = match &self.intrinsics.get(f, node)? {
            &Intrinsic::Plain { opcode, roles, condition } => {
                (SmallVec::<[_; 4]>::from_slice(&[opcode]), roles, condition)
            }
            &Intrinsic::ByLanes { opcodes, roles } => (opcodes.into(), roles, None),
            Intrinsic::Fixed(_) => return None,
        };
        let args = Arguments::sort(f, f.call_args(node), roles)?;
        let mut vectors = args.inputs.iter().chain([&node]).map(|&value| f.ty(value)).filter(|ty| ty.is_vector());
        let size = vectors.clone().map(register_size).max().unwrap_or(16);
        let lanes = vectors.clone().map(Type::lanes).min();
        let opcode = match opcodes[..] {
            [only] => only,
            _ if roles == "0ok" => by_lane(lane_size(vectors.clone().next()?), &opcodes)?,
            // By the first vector, which is the index or the source, and then by the last.
            _ => {
                opcodes[2 * usize::from(vectors.clone().next()?.bits() == 64)
                    + usize::from(vectors.next_back()?.bits() == 64)]
            }
        };
        let mut inputs: SmallVec<[Source; 4]> = args
            .inputs
            .iter()
            .enumerate()
            .map(|(index, &value)| self.argument(opcode, index, value))
            .collect::<Option<_>>()?;
        if opcode.shape() == Shape::Binary && inputs.len() == 1 {
            inputs.push(inputs[0]);
        }
        let is_needless = |&word: &Value| {
            let all = low_mask(lanes.unwrap_or(64));
            f.const_bits(word).is_some_and(|bits| bits & all == all) && !opcode.is_indexed()
        };
        let mask = match args.mask.filter(|word| !is_needless(word)) {
            Some(word) => Some(self.word_in_register(word, lanes?)?),
            None => None,
        };
        let result = match args.amount {
            Some(amount) => self.shift_by_scalar(opcode, size, inputs[0], amount)?,
            None => self.op_imm(opcode, size, &inputs, args.immediate)?,
        };
        if let Some(mask) = mask {
            self.mask_last(mask, args.others.map_or(Source::Undefined, |others| self.input(others)))?;
        }
        let step = self.last();
        step.condition = condition;
        step.rounding = args.rounding;
        let is_valid = (args.rounding.is_none() || size == 64)
            && (!opcode.is_indexed() || matches!(args.immediate, 1 | 2 | 4 | 8));
        is_valid.then(|| (result, step.result_class(), lanes.unwrap_or(0)))
    }

    /// Checks that an argument is of the kind that its place takes: the declaration may be anything.
    fn argument(&self, opcode: Opcode, index: usize, value: Value) -> Option<Source> {
        let ty = self.f.ty(value);
        let is_rm = Some(index) == opcode.shape().rm();
        match (opcode.shape(), index) {
            (Shape::Gather | Shape::Scatter, 0) | (Shape::Test, 2) => (ty == Type::PTR).then_some(Source::Value(value)),
            (Shape::Extract, 0) if ty == Type::PTR && !opcode.has(Details::IMM | Details::NO_MEMORY) => {
                Some(Source::Memory(value))
            }
            (shape, _) if is_rm && (shape == Shape::Store || opcode.has(Details::MEMORY_ONLY)) => {
                (ty == Type::PTR).then_some(Source::Memory(value))
            }
            (Shape::Strings, 2..) => ty.is_scalar_int().then_some(Source::Value(value)),
            _ if opcode.input_class() == Class::General => ty.is_scalar_int().then_some(Source::Value(value)),
            _ => ty.is_vector().then(|| self.input(value)),
        }
    }

    /// Unlike the IR's shifts, these are defined for every amount.
    fn shift_by_scalar(&mut self, by_immediate: Opcode, size: usize, value: Source, amount: Value) -> Option<Source> {
        if let Some(amount) = self.f.const_bits(amount) {
            return self.op_imm(by_immediate, size, &[value], amount.min(64) as u8);
        }
        let count = self.op(Movd, 16, &[Source::Value(amount)])?;
        self.op(super::shifts::with_count(by_immediate)?, size, &[value, count])
    }
}
