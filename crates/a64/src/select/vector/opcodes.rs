//! The NEON instructions, on 64 bits of bytes or of `float`s, with their operands' fields zero.

use graver_ir::{Op, Type};

use crate::opcodes::Q;

/// Turns a signed instruction into its unsigned twin.
pub const U: u32 = 1 << 29;

/// The length field for a vector. A short one is treated as 64 bits.
#[inline]
pub fn length(ty: Type) -> u32 {
    if ty.total_bits() > 64 { Q } else { 0 }
}

/// The size field for integer lanes of this many bits.
#[inline]
pub fn lanes_of(bits: u32) -> u32 {
    (bits / 8).ilog2() << 22
}

/// Both fields, for integers or for floats.
#[inline]
pub fn arranged(ty: Type) -> u32 {
    length(ty) | if ty.is_float() { (ty.bits() / 64) << 22 } else { lanes_of(ty.bits()) }
}

/// The field that names a lane of this many bytes.
#[inline]
pub fn lane_field(bytes: u32, lane: u32) -> u32 {
    (bytes * (2 * lane + 1)) << 16
}

pub const AND: u32 = 0x0e20_1c00;
pub const BIC: u32 = 0x0e60_1c00;
pub const ORR: u32 = crate::opcodes::VECTOR_ORR;
pub const ORN: u32 = 0x0ee0_1c00;
pub const EOR: u32 = 0x2e20_1c00;
pub const NOT: u32 = 0x2e20_5800;
/// Takes the first source where the destination has ones, and the second elsewhere.
pub const BSL: u32 = 0x2e60_1c00;
pub const RBIT: u32 = 0x2e60_5800;
pub const NEG: u32 = 0x2e20_b800;
/// With [`U`] it subtracts.
pub const MLA: u32 = 0x0e20_9400;
pub const SADDLP: u32 = 0x0e20_2800;
pub const UABD: u32 = 0x2e20_7400;
pub const UHADD: u32 = 0x2e20_0400;
pub const URHADD: u32 = 0x2e20_1400;
pub const ADDP: u32 = 0x0e20_bc00;
pub const SCALAR_ADDP: u32 = 0x5ef1_b800;

/// A negative count shifts to the right.
pub const SSHL: u32 = 0x0e20_4400;
pub const SHL: u32 = 0x0f00_5400;
pub const SSHR: u32 = 0x0f00_0400;
pub const SHRN: u32 = 0x0f00_8400;

// These widen the lower half of their sources, or with `Q` the upper half.
pub const SSHLL: u32 = 0x0f00_a400;
pub const SADDL: u32 = 0x0e20_0000;
pub const SSUBL: u32 = 0x0e20_2000;
/// Makes either of those take a first source that is wide already.
pub const FIRST_IS_WIDE: u32 = 1 << 12;
pub const SMULL: u32 = 0x0e20_c000;
pub const SMLAL: u32 = 0x0e20_8000;
pub const SMLSL: u32 = 0x0e20_a000;
pub const FCVTL: u32 = 0x0e21_7800;

pub const XTN: u32 = 0x0e21_2800;
pub const SQXTN: u32 = 0x0e21_4800;
pub const SQXTUN: u32 = 0x2e21_2800;
pub const FCVTN: u32 = 0x0e21_6800;
pub const SCVTF: u32 = 0x0e21_d800;
pub const FCVTZS: u32 = 0x0ea1_b800;
pub const FMLA: u32 = 0x0e20_cc00;
pub const FMLS: u32 = 0x0ea0_cc00;

pub const CMEQ: u32 = 0x2e20_8c00;
pub const CMTST: u32 = 0x0e20_8c00;
pub const CMGT: u32 = 0x0e20_3400;
pub const CMGE: u32 = 0x0e20_3c00;
pub const CMEQ_ZERO: u32 = 0x0e20_9800;
pub const CMGT_ZERO: u32 = 0x0e20_8800;
pub const CMLT_ZERO: u32 = 0x0e20_a800;
pub const FCMEQ: u32 = 0x0e20_e400;
pub const FCMGE: u32 = 0x2e20_e400;
pub const FCMGT: u32 = 0x2ea0_e400;

pub const UZP: u32 = 0x0e00_1800;
pub const TRN: u32 = 0x0e00_2800;
pub const ZIP: u32 = 0x0e00_3800;
/// Turns `zip1` into `zip2`, and its kin likewise.
pub const SECOND_PART: u32 = 1 << 14;
pub const EXT: u32 = 0x2e00_0000;
pub const TBL: u32 = 0x0e00_0000;
pub const TBX: u32 = 0x0e00_1000;
pub const DUP_LANE: u32 = 0x0e00_0400;
pub const SCALAR_DUP: u32 = 0x5e00_0400;
pub const UMOV: u32 = 0x0e00_3c00;
pub const INS_GENERAL: u32 = 0x4e00_1c00;
/// The offset in bytes of the source's lane goes in bits 11 to 14.
pub const INS_LANE: u32 = 0x6e00_0400;
pub const LD1R: u32 = 0x0d40_c000;

/// Reverses the order of the lanes within each group of this many bytes.
pub fn reverse_within(bytes: u32) -> u32 {
    match bytes {
        2 => 0x0e20_1800,
        4 => 0x2e20_0800,
        8 => 0x0e20_0800,
        _ => unreachable!("a lane of several bytes has 2, 4 or 8"),
    }
}

/// The instruction for an operation that takes just one on these lanes, without the fields of [`arranged`].
pub fn single(op: Op, lane: Type) -> Option<u32> {
    if lane.is_int() {
        return Some(match op {
            Op::Add => 0x0e20_8400,
            Op::Sub => 0x2e20_8400,
            Op::SAddSat => 0x0e20_0c00,
            Op::UAddSat => 0x2e20_0c00,
            Op::SSubSat => 0x0e20_2c00,
            Op::USubSat => 0x2e20_2c00,
            Op::Abs => 0x0e20_b800,
            _ if lane.bits() == 64 => return None,
            Op::Mul => 0x0e20_9c00,
            Op::SMax => 0x0e20_6400,
            Op::UMax => 0x2e20_6400,
            Op::SMin => 0x0e20_6c00,
            Op::UMin => 0x2e20_6c00,
            Op::Ctlz => 0x2e20_4800,
            _ => return None,
        });
    }
    Some(match op {
        _ if lane != Type::F32 && lane != Type::F64 => return None,
        Op::FAdd => 0x0e20_d400,
        Op::FSub => 0x0ea0_d400,
        Op::FMul => 0x2e20_dc00,
        Op::FDiv => 0x2e20_fc00,
        Op::MaxNum => 0x0e20_c400,
        Op::MinNum => 0x0ea0_c400,
        Op::Maximum => 0x0e20_f400,
        Op::Minimum => 0x0ea0_f400,
        Op::FAbs => 0x0ea0_f800,
        Op::FNeg => 0x2ea0_f800,
        Op::Sqrt => 0x2ea1_f800,
        Op::RoundEven => 0x0e21_8800,
        Op::Floor => 0x0e21_9800,
        Op::Ceil => 0x0ea1_8800,
        Op::RoundToZero => 0x0ea1_9800,
        Op::Round => 0x2e21_8800,
        Op::Rint => 0x2e21_9800,
        Op::NearbyInt => 0x2ea1_9800,
        _ => return None,
    })
}

/// The whole instruction that reduces a vector of integers to its first lane.
pub fn reduction(op: Op, ty: Type) -> Option<u32> {
    let opcode = match op {
        _ if !ty.is_int() || ty.total_bits() < 64 => return None,
        Op::ReduceAdd if ty.bits() == 64 => return Some(SCALAR_ADDP),
        _ if ty.lanes() < 4 => return None,
        Op::ReduceAdd => crate::opcodes::ADDV,
        Op::ReduceSMax => 0x0e30_a800,
        Op::ReduceUMax => 0x2e30_a800,
        Op::ReduceSMin => 0x0e31_a800,
        Op::ReduceUMin => 0x2e31_a800,
        _ => return None,
    };
    Some(opcode | arranged(ty))
}
