//! What a row of the table says of an intrinsic's types, and the instruction that follows from a call's.
//!
//! A row's operands are relative to an *arrangement*: a number of lanes of one width. A call is matched against each
//! arrangement that the row has. A vector of one lane has become a scalar by then.

use graver_ir::{Function, Type, Value};

use crate::opcodes::Q;
use crate::select::vector::opcodes::lanes_of;

/// Turns an operation on vectors into the one on their first lane.
const SCALAR: u32 = 0x5000_0000;

#[derive(Clone, Copy)]
pub struct Arrangement {
    pub bits: u32,
    lanes: u32,
}

/// By the bits of a row's set: 8B, 16B, 4H, 8H, 2S, 4S, 2D, and the scalars H, S and D.
const ARRANGEMENTS: [(u32, u32); 10] =
    [(8, 8), (8, 16), (16, 4), (16, 8), (32, 2), (32, 4), (64, 2), (16, 1), (32, 1), (64, 1)];

/// How an instruction says its arrangement.
#[derive(Clone, Copy, Debug)]
pub enum Sizing {
    /// It doesn't.
    Fixed,
    /// `Q`, or the scalar form.
    Length,
    /// That and `size`.
    Size,
    /// That and `sz`, for floats in two registers or in three. Halves have a group of their own.
    Float2,
    Float3,
    /// The `ftype` of a scalar instruction.
    Ftype,
    /// `Q` and `size` of an access to whole structures.
    Structure,
    /// The `size` of an exclusive access, from the `elementtype` of its pointer.
    Element,
}

/// An argument or a result. Those in vector registers go to `Rd`, or in turn to `Rn`, `Rm` and `Ra`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operand {
    /// Of the arrangement: integers, floats or either. Even a scalar is in a vector register.
    Int,
    Flt,
    Lanes,
    /// As many lanes, of twice the width.
    WideInt,
    WideFlt,
    /// As many bytes, in lanes of another kind.
    Bytes,
    Halves,
    Bfloats,
    Pairs,
    /// Any vector.
    Vector,
    /// The first argument, which the result starts as.
    Old,
    /// An `Int` or a `Flt` that goes to both `Rn` and `Rm`.
    Twice,
    /// A vector whose lane, which the next argument numbers, is copied to all.
    Spread,
    SpreadIndex,
    /// The first lane, of so many times the width, as an `i32` or an `i64`: extended with zeros, or with its sign.
    Lane(u32),
    SignedLane(u32),
    FloatLane,
    /// The sum of the first two lanes.
    FloatSum,
    /// One of consecutive registers, which `Rt` names; or 16 bytes of a table, which `Rn` names.
    Listed,
    Table,
    /// An `i64` among eight consecutive general registers, which `Rt` names.
    ListedX,
    /// In a general register, whose field is at this position.
    W(u32),
    X(u32),
    Ptr(u32),
    /// An integer or a pointer in this general register, which doesn't keep an argument.
    In(u8),
    /// A constant, whose field has this position and so many bits. It flips the opcode's bits.
    Imm(u32, u32),
    /// A constant amount to shift by. A vector has it in all lanes.
    Left,
    Right,
    /// The constant number of the lane that is loaded or stored.
    Index,
}

#[derive(Debug)]
pub struct Row {
    pub name: &'static str,
    /// The fields are those of the first word.
    pub words: &'static [u32],
    pub sizing: Sizing,
    pub arrangements: u16,
    pub args: &'static [Operand],
    pub results: &'static [Operand],
}

/// A row that fits a call.
pub struct Instruction {
    pub row: &'static Row,
    pub arrangement: Arrangement,
    /// The first word, but for its registers.
    pub word: u32,
}

impl Row {
    pub fn instruction(&'static self, f: &Function, call: Value) -> Option<Instruction> {
        let args = f.call_args(call);
        if args.len() != self.args.len() || f.result_count(call) != self.results.len() {
            return None;
        }
        let own = ARRANGEMENTS.iter().enumerate().filter(|(index, _)| self.arrangements >> index & 1 != 0);
        own.map(|(_, &(bits, lanes))| Arrangement { bits, lanes }).find_map(|arrangement| {
            let values = args.iter().copied().chain(f.results(call));
            let mut word = self.sized(f, call, arrangement)?;
            for (&operand, value) in self.args.iter().chain(self.results).zip(values) {
                word ^= operand.fields(f, call, value, arrangement)?;
            }
            Some(Instruction { row: self, arrangement, word })
        })
    }

    fn sized(&self, f: &Function, call: Value, Arrangement { bits, lanes }: Arrangement) -> Option<u32> {
        const TWO_HALVES: u32 = 0x0058_0000;
        const THREE_HALVES: u32 = 0x0060_c000;
        let opcode = self.words[0];
        let q = if bits * lanes == 128 { Q } else { 0 };
        let length = if lanes == 1 { SCALAR } else { q };
        let sz = (bits / 64) << 22;
        Some(match self.sizing {
            Sizing::Fixed => opcode,
            Sizing::Length => opcode | length,
            Sizing::Size => opcode | length | lanes_of(bits),
            Sizing::Float2 if bits == 16 => opcode | length | TWO_HALVES,
            Sizing::Float3 if bits == 16 => (opcode | length) ^ THREE_HALVES,
            Sizing::Float2 | Sizing::Float3 => opcode | length | sz,
            Sizing::Ftype if bits == 16 => opcode | 3 << 22,
            Sizing::Ftype => opcode | sz,
            Sizing::Structure => opcode | q | lanes_of(bits) >> 12,
            Sizing::Element => {
                let bytes = f.arg_attrs(call, self.args.len() - 1).bytes;
                matches!(bytes, 1 | 2 | 4 | 8).then(|| opcode | bytes.ilog2() << 30)?
            }
        })
    }
}

impl Operand {
    /// The bits that a value gives the instruction. `None` if it doesn't fit: a declaration may be anything.
    fn fields(self, f: &Function, call: Value, value: Value, arrangement: Arrangement) -> Option<u32> {
        let Arrangement { bits, lanes } = arrangement;
        let below = |limit: u32| {
            let number = f.splat(value).filter(|_| f.ty(value).is_int())?.bits;
            u32::try_from(number).ok().filter(|&number| number < limit)
        };
        match self {
            Operand::Imm(position, width) => Some(below(1 << width)? << position),
            Operand::Left => Some((bits + below(bits)?) << 16),
            Operand::Right => Some((2 * bits - below(bits + 1).filter(|&amount| amount > 0)?) << 16),
            Operand::SpreadIndex => below(f.ty(f.call_args(call)[1]).lanes()).map(|_| 0),
            Operand::Index => {
                let offset = below(lanes)? * bits / 8 + bits / 64;
                Some((offset >> 3) << 30 | (offset & 7) << 10 | (bits / 8).ilog2().min(2) << 14)
            }
            Operand::Old => (f.ty(value) == f.ty(call)).then_some(0),
            _ => self.admits(f.ty(value), arrangement).then_some(0),
        }
    }

    fn admits(self, ty: Type, Arrangement { bits, lanes }: Arrangement) -> bool {
        let has = |bits: u32, lanes: u32| ty.bits() == bits && ty.lanes() == lanes;
        let is_float = matches!(ty.element(), Type::F16 | Type::F32 | Type::F64);
        let fills = |element: Type| ty.element() == element && ty.total_bits() == bits * lanes;
        match self {
            Operand::Int => ty.is_int() && has(bits, lanes),
            Operand::Flt => is_float && has(bits, lanes),
            Operand::WideInt => ty.is_int() && has(2 * bits, lanes),
            Operand::WideFlt => is_float && has(2 * bits, lanes),
            Operand::Bytes => fills(Type::I8),
            Operand::Halves => fills(Type::F16),
            Operand::Bfloats => fills(Type::BF16),
            Operand::Pairs => ty.is_int() && has(2 * bits, lanes / 2),
            Operand::Vector => ty.is_vector(),
            Operand::Lanes | Operand::Twice | Operand::Listed => has(bits, lanes),
            Operand::Spread => ty.is_vector() && ty.bits() == bits,
            Operand::Lane(growth) | Operand::SignedLane(growth) => {
                matches!(ty, Type::I32 | Type::I64) && ty.bits() >= growth * bits
            }
            Operand::FloatLane | Operand::FloatSum => is_float && has(bits, 1),
            Operand::Table => ty.is_vector() && ty.total_bits() == 128,
            Operand::W(_) => ty == Type::I32,
            Operand::X(_) | Operand::ListedX => ty == Type::I64,
            Operand::Ptr(_) => ty == Type::PTR,
            Operand::In(_) => ty.is_scalar_int() || ty == Type::PTR,
            Operand::Old
            | Operand::Imm(..)
            | Operand::Left
            | Operand::Right
            | Operand::SpreadIndex
            | Operand::Index => {
                unreachable!("its value decides")
            }
        }
    }
}
