//! The `llvm.aarch64` intrinsics that are one instruction: most of what `arm_neon.h` can't say in plain IR.

use graver_codegen::{MachineOperand, OperandList};
use graver_ir::{Function, Module, Op, SecondaryMap, SymbolId, Type, Value};

use super::opcodes::*;
use super::{Lowering, PendingInst};
use crate::inst::{Inst, RegFields};
use crate::opcodes::Q;
use crate::registers::v;

/// Where the registers of a list start. They must be consecutive.
const LIST: u8 = 16;
/// Turns an operation on vectors into the one on their first lane.
const SCALAR: u32 = 0x5000_0000;

/// How an intrinsic's operands and results relate.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum IntrinsicForm {
    /// This many operands and the result are of one type. The lanes have at most this many bits.
    Same(usize, u32),
    Float(usize),
    /// The same, or on scalars.
    FloatOrScalar(usize),
    /// All lanes give one float. The opcode is that of the pairwise operation on vectors.
    FloatAcross,
    /// Two of 16-bit or 32-bit lanes.
    Fraction,
    /// Two vectors of 64 bits give lanes of twice the width, from at least this many bits.
    Long(u32),
    /// This many vectors of 128 bits give lanes of half the width.
    Narrow(usize),
    NarrowShift,
    /// Two vectors and a constant count. The result starts as the first.
    InsertShift {
        is_left: bool,
    },
    /// Neighbouring lanes are added into one of twice the width.
    PairLong,
    /// All lanes give one integer, which is this many times as wide.
    Across(u32),
    ToInteger,
    /// This many registers of bytes, then indices.
    Table(usize),
    Load(usize),
    Store(usize),
    /// A checksum of 32 bits, and data.
    Checksum,
    /// A barrier or a hint, whose one operand is a constant with this many bits, for the field at this position.
    System {
        bits: u32,
        position: u32,
    },
}

/// Each name with its opcode and its form. The bit [`U`] turns a signed operation into the unsigned one.
#[rustfmt::skip]
const NEON: &[(&str, u32, IntrinsicForm)] = {
    use IntrinsicForm::*;
    &[
        ("shadd", 0x0e20_0400, Same(2, 32)), ("uhadd", 0x0e20_0400 | U, Same(2, 32)),
        ("srhadd", 0x0e20_1400, Same(2, 32)), ("urhadd", 0x0e20_1400 | U, Same(2, 32)),
        ("shsub", 0x0e20_2400, Same(2, 32)), ("uhsub", 0x0e20_2400 | U, Same(2, 32)),
        ("sqadd", 0x0e20_0c00, Same(2, 64)), ("uqadd", 0x0e20_0c00 | U, Same(2, 64)),
        ("sqsub", 0x0e20_2c00, Same(2, 64)), ("uqsub", 0x0e20_2c00 | U, Same(2, 64)),
        ("sabd", 0x0e20_7400, Same(2, 32)), ("uabd", 0x0e20_7400 | U, Same(2, 32)),
        ("sshl", SSHL, Same(2, 64)), ("ushl", SSHL | U, Same(2, 64)),
        ("sqshl", 0x0e20_4c00, Same(2, 64)), ("uqshl", 0x0e20_4c00 | U, Same(2, 64)),
        ("srshl", 0x0e20_5400, Same(2, 64)), ("urshl", 0x0e20_5400 | U, Same(2, 64)),
        ("sqrshl", 0x0e20_5c00, Same(2, 64)), ("uqrshl", 0x0e20_5c00 | U, Same(2, 64)),
        ("smax", 0x0e20_6400, Same(2, 32)), ("umax", 0x0e20_6400 | U, Same(2, 32)),
        ("smin", 0x0e20_6c00, Same(2, 32)), ("umin", 0x0e20_6c00 | U, Same(2, 32)),
        ("smaxp", 0x0e20_a400, Same(2, 32)), ("umaxp", 0x0e20_a400 | U, Same(2, 32)),
        ("sminp", 0x0e20_ac00, Same(2, 32)), ("uminp", 0x0e20_ac00 | U, Same(2, 32)),
        ("addp", ADDP, Same(2, 64)), ("pmul", 0x2e20_9c00, Same(2, 8)), ("abs", 0x0e20_b800, Same(1, 64)),
        ("cls", 0x0e20_4800, Same(1, 32)), ("sqabs", 0x0e20_7800, Same(1, 64)), ("sqneg", 0x2e20_7800, Same(1, 64)),
        ("sqdmulh", 0x0e20_b400, Fraction), ("sqrdmulh", 0x2e20_b400, Fraction),
        ("smull", SMULL, Long(8)), ("umull", SMULL | U, Long(8)),
        ("sqdmull", 0x0e20_d000, Long(16)),
        ("sqxtn", 0x0e21_4800, Narrow(1)), ("uqxtn", 0x2e21_4800, Narrow(1)), ("sqxtun", 0x2e21_2800, Narrow(1)),
        ("raddhn", 0x2e20_4000, Narrow(2)), ("rsubhn", 0x2e20_6000, Narrow(2)),
        ("rshrn", 0x0f00_8c00, NarrowShift),
        ("sqshrn", 0x0f00_9400, NarrowShift), ("uqshrn", 0x0f00_9400 | U, NarrowShift),
        ("sqrshrn", 0x0f00_9c00, NarrowShift), ("uqrshrn", 0x0f00_9c00 | U, NarrowShift),
        ("sqshrun", 0x2f00_8400, NarrowShift), ("sqrshrun", 0x2f00_8c00, NarrowShift),
        ("vsli", 0x2f00_5400, InsertShift { is_left: true }), ("vsri", 0x2f00_4400, InsertShift { is_left: false }),
        ("saddlp", SADDLP, PairLong), ("uaddlp", SADDLP | U, PairLong),
        ("saddlv", 0x0e30_3800, Across(2)), ("uaddlv", 0x0e30_3800 | U, Across(2)),
        ("saddv", 0x0e31_b800, Across(1)), ("uaddv", 0x0e31_b800, Across(1)),
        ("smaxv", 0x0e30_a800, Across(1)), ("umaxv", 0x0e30_a800 | U, Across(1)),
        ("sminv", 0x0e31_a800, Across(1)), ("uminv", 0x0e31_a800 | U, Across(1)),
        ("fmax", 0x0e20_f400, Float(2)), ("fmin", 0x0ea0_f400, Float(2)), ("fmaxnm", 0x0e20_c400, Float(2)),
        ("fminnm", 0x0ea0_c400, Float(2)), ("fmaxp", 0x2e20_f400, Float(2)), ("fminp", 0x2ea0_f400, Float(2)),
        ("faddp", 0x2e20_d400, Float(2)),
        ("faddv", 0x2e20_d400, FloatAcross), ("fmaxv", 0x2e20_f400, FloatAcross), ("fminv", 0x2ea0_f400, FloatAcross),
        ("fmaxnmv", 0x2e20_c400, FloatAcross), ("fminnmv", 0x2ea0_c400, FloatAcross),
        ("fabd", 0x2ea0_d400, FloatOrScalar(2)), ("fmulx", 0x0e20_dc00, FloatOrScalar(2)),
        ("frecpe", 0x0ea1_d800, FloatOrScalar(1)), ("frecps", 0x0e20_fc00, FloatOrScalar(2)),
        ("frsqrte", 0x2ea1_d800, FloatOrScalar(1)), ("frsqrts", 0x0ea0_fc00, FloatOrScalar(2)),
        ("fcvtzs", FCVTZS, ToInteger), ("fcvtzu", FCVTZS | U, ToInteger),
        ("fcvtns", 0x0e21_a800, ToInteger), ("fcvtnu", 0x0e21_a800 | U, ToInteger),
        ("fcvtas", 0x0e21_c800, ToInteger), ("fcvtau", 0x0e21_c800 | U, ToInteger),
        ("fcvtms", 0x0e21_b800, ToInteger), ("fcvtmu", 0x0e21_b800 | U, ToInteger),
        ("fcvtps", 0x0ea1_a800, ToInteger), ("fcvtpu", 0x0ea1_a800 | U, ToInteger),
        ("tbl1", TBL, Table(1)), ("tbl2", TBL, Table(2)), ("tbl3", TBL, Table(3)), ("tbl4", TBL, Table(4)),
        ("ld2", 0x0c40_8000, Load(2)), ("ld3", 0x0c40_4000, Load(3)), ("ld4", 0x0c40_0000, Load(4)),
        ("ld1x2", 0x0c40_a000, Load(2)), ("ld1x3", 0x0c40_6000, Load(3)), ("ld1x4", 0x0c40_2000, Load(4)),
        ("ld2r", 0x0d60_c000, Load(2)), ("ld3r", 0x0d40_e000, Load(3)), ("ld4r", 0x0d60_e000, Load(4)),
        ("st2", 0x0c00_8000, Store(2)), ("st3", 0x0c00_4000, Store(3)), ("st4", 0x0c00_0000, Store(4)),
        ("st1x2", 0x0c00_a000, Store(2)), ("st1x3", 0x0c00_6000, Store(3)), ("st1x4", 0x0c00_2000, Store(4)),
    ]
};

#[rustfmt::skip]
const SYSTEM: [(&str, u32, IntrinsicForm); 4] = [
    ("hint", 0xd503_201f, IntrinsicForm::System { bits: 7, position: 5 }),
    ("dsb", 0xd503_309f, IntrinsicForm::System { bits: 4, position: 8 }),
    ("dmb", 0xd503_30bf, IntrinsicForm::System { bits: 4, position: 8 }),
    ("isb", 0xd503_30df, IntrinsicForm::System { bits: 4, position: 8 }),
];

#[derive(Clone, Copy, Debug)]
pub struct TargetIntrinsic {
    opcode: u32,
    form: IntrinsicForm,
    /// Whether its name has an `s` where others have a `u`.
    is_signed: bool,
}

/// Those that a module declares.
pub struct TargetIntrinsics(SecondaryMap<SymbolId, Option<TargetIntrinsic>>);

impl TargetIntrinsics {
    pub fn of(module: &Module) -> TargetIntrinsics {
        let mut known = SecondaryMap::new();
        for (id, symbol) in &module.symbols {
            if let Some(name) = symbol.name.strip_prefix(b"llvm.aarch64.") {
                known[id] = str::from_utf8(name).ok().and_then(TargetIntrinsic::named);
            }
        }
        TargetIntrinsics(known)
    }

    /// The intrinsic that a node calls and its instruction, if the types are right.
    pub fn instruction(&self, f: &Function, node: Value) -> Option<(TargetIntrinsic, u32)> {
        if f.op(node) != Op::Intrinsic {
            return None;
        }
        let intrinsic = self.0[f.callee(node)?]?;
        Some((intrinsic, intrinsic.fields(f, node)? | intrinsic.opcode))
    }
}

impl TargetIntrinsic {
    fn named(name: &str) -> Option<TargetIntrinsic> {
        if let Some(rest) = name.strip_prefix("crc32") {
            let kind = ["b", "h", "w", "x", "cb", "ch", "cw", "cx"].iter().position(|&kind| kind == rest)? as u32;
            return Some(TargetIntrinsic {
                opcode: 0x1ac0_4000 | kind << 10,
                form: IntrinsicForm::Checksum,
                is_signed: false,
            });
        }
        if let Some(&(_, opcode, form)) = SYSTEM.iter().find(|&&(known, ..)| known == name) {
            return Some(TargetIntrinsic { opcode, form, is_signed: false });
        }
        let stem = name.strip_prefix("neon.").or(name.strip_prefix("sisd."))?.split('.').next()?;
        let &(_, opcode, form) = NEON.iter().find(|&&(known, ..)| known == stem)?;
        Some(TargetIntrinsic { opcode, form, is_signed: stem.starts_with('s') })
    }

    fn fields(self, f: &Function, node: Value) -> Option<u32> {
        let args = f.call_args(node);
        let ty = f.ty(node);
        let results = f.result_count(node);
        let first = f.ty(*args.first()?);
        let is_register = |ty: Type| ty.is_vector() && ty.total_bits() >= 64;
        // Whether `count` arguments have the type of the first, and `rest` others follow.
        let has_args = |count: usize, rest: usize| {
            args.len() == count + rest && args[..count].iter().all(|&arg| f.ty(arg) == first)
        };
        let integers = is_register(first) && first.is_int() && results == 1;
        let bits = first.bits();
        if !matches!(bits, 8 | 16 | 32 | 64) {
            return None;
        }
        let floats = is_register(first) && crate::legality::is_real(first.element()) && results == 1;
        let is_scalar_float = matches!(first, Type::F32 | Type::F64) && results == 1;
        let with_lanes_of = |bits: u32| bits >= 8 && ty == first.with_element(Type::int(bits));
        let narrows = integers && length(first) == Q && with_lanes_of(bits / 2);
        let last = *args.last()?;
        let count =
            f.const_bits(last).filter(|&count| f.ty(last) == Type::I32 && count <= 64).map(|count| count as u32);
        let (fits, fields) = match self.form {
            IntrinsicForm::Same(count, most) => {
                (integers && has_args(count, 0) && ty == first && bits <= most, arranged(first))
            }
            IntrinsicForm::FloatOrScalar(count) if is_scalar_float => {
                (has_args(count, 0) && ty == first, SCALAR | (bits / 64) << 22)
            }
            IntrinsicForm::Float(count) | IntrinsicForm::FloatOrScalar(count) => {
                (floats && has_args(count, 0) && ty == first, arranged(first))
            }
            IntrinsicForm::FloatAcross => {
                (floats && has_args(1, 0) && first.lanes() > 1 && ty == first.element(), arranged(first))
            }
            IntrinsicForm::Fraction => {
                (integers && has_args(2, 0) && ty == first && matches!(bits, 16 | 32), arranged(first))
            }
            IntrinsicForm::Long(least) => {
                (integers && has_args(2, 0) && bits >= least && with_lanes_of(2 * bits), arranged(first))
            }
            IntrinsicForm::Narrow(count) => (narrows && has_args(count, 0), lanes_of((bits / 2).max(8))),
            IntrinsicForm::NarrowShift => {
                let count = count.filter(|count| (1..=bits / 2).contains(count))?;
                (narrows && has_args(1, 1), (bits - count) << 16)
            }
            IntrinsicForm::InsertShift { is_left } => {
                let field = if is_left { bits + count? } else { (2 * bits).wrapping_sub(count?) };
                (
                    integers && has_args(2, 1) && ty == first && (bits..2 * bits).contains(&field),
                    length(first) | field << 16,
                )
            }
            IntrinsicForm::PairLong => {
                (integers && has_args(1, 0) && ty == Type::int(2 * bits).vector(first.lanes() / 2), arranged(first))
            }
            IntrinsicForm::Across(growth) => {
                let has_room = ty.is_scalar_int() && ty.bits() >= 32.max(growth * bits);
                let is_pair = bits == 64 && self.opcode == crate::opcodes::ADDV;
                let fields = if is_pair { SCALAR_ADDP } else { arranged(first) };
                (integers && has_args(1, 0) && has_room && (first.lanes() >= 4 || is_pair), fields)
            }
            IntrinsicForm::ToInteger if is_scalar_float => {
                (has_args(1, 0) && matches!(ty, Type::I32 | Type::I64), (bits / 64) << 22)
            }
            IntrinsicForm::ToInteger => (floats && has_args(1, 0) && with_lanes_of(bits), arranged(first)),
            IntrinsicForm::Table(count) => {
                let is_bytes = first == Type::I8.vector(16) && is_register(ty) && ty.element() == Type::I8;
                (integers && is_bytes && has_args(count, 1) && f.ty(last) == ty, length(ty) | (count as u32 - 1) << 13)
            }
            IntrinsicForm::Load(count) => {
                let is_list = results == count && is_register(ty) && f.results(node).all(|result| f.ty(result) == ty);
                (is_list && has_args(1, 0) && first == Type::PTR, length(ty) | lanes_of(ty.bits().max(8)) >> 12)
            }
            IntrinsicForm::Store(count) => {
                let is_list = is_register(first) && has_args(count, 1);
                (is_list && f.ty(last) == Type::PTR && results == 0, length(first) | lanes_of(bits) >> 12)
            }
            IntrinsicForm::System { bits, position } => {
                (args.len() == 1 && results == 0 && count? >> bits == 0, count? << position)
            }
            IntrinsicForm::Checksum => {
                let data = if self.opcode >> 10 & 3 == 3 { Type::I64 } else { Type::I32 };
                let has_types = [ty, first, f.ty(last)] == [Type::I32, Type::I32, data];
                (args.len() == 2 && results == 1 && has_types, crate::opcodes::size(data.bits()))
            }
        };
        fits.then_some(fields)
    }
}

/// The conversion of a scalar into a general register that rounds as this conversion of a vector does.
fn into_general(conversion: u32, to: Type) -> u32 {
    let bit = |position: u32| conversion >> position & 1;
    let rounding = bit(12) << 20 | bit(23) << 19 | bit(14) << 18;
    0x1e20_0000 | crate::opcodes::size(to.bits()) | bit(22) << 22 | rounding | bit(29) << 16
}

impl Lowering<'_, '_> {
    pub fn intrinsic(&mut self, node: Value) {
        let f = self.f;
        let args = self.f.call_args(node);
        let (intrinsic, word) = self.intrinsics.instruction(f, node).expect("a legal intrinsic");
        let inst = match intrinsic.form {
            IntrinsicForm::System { .. } => return self.emit(word, None, &[]),
            IntrinsicForm::NarrowShift => self.inst_on(word, &args[..1]),
            IntrinsicForm::InsertShift { .. } => {
                let dst = self.s.def(node);
                let old = self.s.consumed(args[0]);
                let source = self.s.reg(args[1]);
                return self.emit_in_place(word, dst, old, &[source]);
            }
            IntrinsicForm::Across(growth) => {
                const SMOV: u32 = 0x0e00_2c00;
                let inst = self.inst_on(word, args);
                let lane = Type::int(growth * f.ty(args[0]).bits());
                let word = if intrinsic.is_signed && lane.bits() < f.ty(node).bits() {
                    SMOV | lane_field(lane.bits() / 8, 0) | if f.ty(node) == Type::I64 { Q } else { 0 }
                } else {
                    Self::to_general(lane, 0)
                };
                PendingInst::unary(word, self.emit_temp(inst))
            }
            IntrinsicForm::FloatAcross => {
                const LAST_PAIR: u32 = SCALAR | 0x0010_0c00;
                let mut pair = self.s.reg(args[0]);
                if f.ty(args[0]).lanes() == 4 {
                    pair = self.emit_temp(PendingInst::binary(word, pair, pair));
                }
                PendingInst::unary(word & !Q ^ LAST_PAIR, pair)
            }
            IntrinsicForm::ToInteger if !f.ty(node).is_vector() => self.inst_on(into_general(word, f.ty(node)), args),
            IntrinsicForm::Table(2..) | IntrinsicForm::Load(_) | IntrinsicForm::Store(_) => {
                return self.with_list(node, word, intrinsic.form);
            }
            _ => self.inst_on(word, args),
        };
        self.finish(node, inst);
    }

    /// An instruction that names a list of registers by the first of them.
    fn with_list(&mut self, node: Value, word: u32, form: IntrinsicForm) {
        let (&last, listed) = self.f.call_args(node).split_last().expect("an argument");
        let is_lookup = matches!(form, IntrinsicForm::Table(_));
        let mut operands = OperandList::new();
        for (result, number) in self.f.results(node).zip(LIST..) {
            let result = MachineOperand::def(self.s.def(result));
            operands.push(if is_lookup { result } else { result.fixed(v(number)) });
        }
        let last = MachineOperand::reg(self.s.reg(last));
        for (&value, number) in listed.iter().zip(LIST..) {
            operands.push(MachineOperand::reg(self.s.floating(value)).fixed(v(number)));
        }
        operands.push(last);
        let position = if is_lookup { RegFields::RN } else { RegFields::RD };
        self.plain(Inst::WithList { word: word | u32::from(LIST) << position, is_lookup }, &operands);
    }
}
