//! Opcodes as data: all that the encoder needs besides the operands. The Intel manual's volume 2 is the source.

use graver_ir::{IntPred, Op};

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct OpcodeFlags: u16 {
        const W = 1 << 0;
        /// The `reg` field names a byte register; likewise the next.
        const BYTE_REG = 1 << 1;
        const BYTE_RM = 1 << 2;
        /// 16-bit operands.
        const WORD = 1 << 3;
        const LOCK = 1 << 4;
        /// The two sources may be exchanged.
        const COMMUTES = 1 << 5;
        /// It takes a VEX prefix in a function that has AVX.
        const SSE = 1 << 6;
        const VEX = 1 << 7;
        /// 256-bit operands.
        const LONG = 1 << 8;
        /// Its byte-sized form is the opcode one below.
        const HAS_BYTE_FORM = 1 << 9;
    }
}

/// In the order of VEX's `pp` field.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Prefix {
    None,
    X66,
    XF3,
    XF2,
}

/// In the order of VEX's `mmmmm` field.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Map {
    Primary,
    X0F,
    X0F38,
    X0F3A,
    /// These two exist only with EVEX.
    Five = 5,
    Six,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Opcode {
    pub prefix: Prefix,
    pub map: Map,
    pub byte: u8,
    /// The `reg` field, where no operand fills it.
    pub digit: u8,
    pub bits: OpcodeFlags,
}

impl Opcode {
    pub const fn new(prefix: Prefix, map: Map, byte: u8) -> Opcode {
        Opcode { prefix, map, byte, digit: 0, bits: OpcodeFlags::empty() }
    }

    #[inline]
    pub const fn with(self, bits: OpcodeFlags) -> Opcode {
        Opcode { bits: self.bits.union(bits), ..self }
    }

    #[inline]
    pub const fn digit(self, digit: u8) -> Opcode {
        Opcode { digit, ..self }
    }

    #[inline]
    pub const fn plus(self, offset: u8) -> Opcode {
        Opcode { byte: self.byte + offset, ..self }
    }

    #[inline]
    pub const fn has(self, bits: OpcodeFlags) -> bool {
        self.bits.intersects(bits)
    }

    /// The form for integers of this many bits.
    #[inline]
    pub const fn sized(self, bits: u32) -> Opcode {
        match bits {
            64 => self.with(OpcodeFlags::W),
            32 => self,
            16 => self.with(OpcodeFlags::WORD),
            _ => {
                debug_assert!(self.has(OpcodeFlags::HAS_BYTE_FORM));
                Opcode { byte: self.byte - 1, ..self }.with(OpcodeFlags::BYTE_REG.union(OpcodeFlags::BYTE_RM))
            }
        }
    }

    /// The scalar form, for floats of this many bits, of an instruction on packed singles.
    #[inline]
    pub const fn scalar(self, bits: u32) -> Opcode {
        Opcode { prefix: if bits == 32 { Prefix::XF3 } else { Prefix::XF2 }, ..self }
    }
}

const fn one_byte(byte: u8) -> Opcode {
    Opcode::new(Prefix::None, Map::Primary, byte)
}

const fn two_byte(byte: u8) -> Opcode {
    Opcode::new(Prefix::None, Map::X0F, byte)
}

const fn any_size(opcode: Opcode) -> Opcode {
    opcode.with(OpcodeFlags::HAS_BYTE_FORM)
}

const fn sse(prefix: Prefix, byte: u8) -> Opcode {
    Opcode::new(prefix, Map::X0F, byte).with(OpcodeFlags::SSE)
}

const fn vex(prefix: Prefix, map: Map, byte: u8) -> Opcode {
    Opcode::new(prefix, map, byte).with(OpcodeFlags::VEX)
}

/// The eight operations that share their encodings.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Alu {
    Add,
    Or,
    Adc,
    Sbb,
    And,
    Sub,
    Xor,
    Cmp,
}

impl Alu {
    /// `reg = reg op rm`.
    #[inline]
    pub const fn to_reg(self) -> Opcode {
        let opcode = any_size(one_byte(self as u8 * 8 + 3));
        if matches!(self, Alu::Sbb | Alu::Sub | Alu::Cmp) { opcode } else { opcode.with(OpcodeFlags::COMMUTES) }
    }

    /// `rm = rm op reg`.
    #[inline]
    pub const fn to_rm(self) -> Opcode {
        any_size(one_byte(self as u8 * 8 + 1))
    }

    /// `rm = rm op value`, in its shortest form.
    #[inline]
    pub fn with_immediate(self, bits: u32, value: i32) -> (Opcode, Immediate) {
        match i8::try_from(value) {
            Ok(byte) if bits > 8 => (one_byte(0x83).digit(self as u8).sized(bits), Immediate::Byte(byte as u8)),
            _ => (any_size(one_byte(0x81)).digit(self as u8).sized(bits), Immediate::sized(bits, value)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Immediate {
    None,
    Byte(u8),
    Word(u16),
    Long(i32),
}

impl Immediate {
    #[inline]
    pub fn sized(bits: u32, value: i32) -> Immediate {
        match bits {
            ..=8 => Immediate::Byte(value as u8),
            16 => Immediate::Word(value as u16),
            _ => Immediate::Long(value),
        }
    }
}

/// A condition code.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct CondCode(pub u8);

impl CondCode {
    pub const OVERFLOW: CondCode = CondCode(0);
    pub const BELOW: CondCode = CondCode(2);
    pub const ABOVE_OR_EQUAL: CondCode = CondCode(3);
    pub const EQUAL: CondCode = CondCode(4);
    pub const NOT_EQUAL: CondCode = CondCode(5);
    pub const BELOW_OR_EQUAL: CondCode = CondCode(6);
    pub const ABOVE: CondCode = CondCode(7);
    pub const SIGN: CondCode = CondCode(8);
    pub const PARITY: CondCode = CondCode(10);
    pub const LESS: CondCode = CondCode(12);
    pub const GREATER_OR_EQUAL: CondCode = CondCode(13);
    pub const LESS_OR_EQUAL: CondCode = CondCode(14);
    pub const GREATER: CondCode = CondCode(15);

    #[inline]
    pub fn of(pred: IntPred) -> CondCode {
        match pred {
            IntPred::Eq => CondCode::EQUAL,
            IntPred::Ne => CondCode::NOT_EQUAL,
            IntPred::Ult => CondCode::BELOW,
            IntPred::Uge => CondCode::ABOVE_OR_EQUAL,
            IntPred::Ugt => CondCode::ABOVE,
            IntPred::Ule => CondCode::BELOW_OR_EQUAL,
            IntPred::Slt => CondCode::LESS,
            IntPred::Sge => CondCode::GREATER_OR_EQUAL,
            IntPred::Sgt => CondCode::GREATER,
            IntPred::Sle => CondCode::LESS_OR_EQUAL,
        }
    }

    #[inline]
    pub fn inverse(self) -> CondCode {
        CondCode(self.0 ^ 1)
    }
}

/// As the immediate of an instruction that rounds: in the direction that `mxcsr` has.
pub const CURRENT_MODE: u8 = 4;

/// The immediate of `roundss` and its kin, if `op` is one that they do.
pub fn rounding_mode(op: Op) -> Option<u8> {
    const TO_NEAREST: u8 = 0;
    const DOWNWARD: u8 = 1;
    const UPWARD: u8 = 2;
    const TOWARD_ZERO: u8 = 3;
    /// An inexact result raises no exception.
    const NO_INEXACT: u8 = 8;
    Some(match op {
        Op::RoundEven => TO_NEAREST | NO_INEXACT,
        Op::Floor => DOWNWARD | NO_INEXACT,
        Op::Ceil => UPWARD | NO_INEXACT,
        Op::RoundToZero => TOWARD_ZERO | NO_INEXACT,
        Op::NearbyInt => CURRENT_MODE | NO_INEXACT,
        Op::Rint => CURRENT_MODE,
        _ => return None,
    })
}

pub const LOAD: Opcode = any_size(one_byte(0x8b));
pub const STORE: Opcode = any_size(one_byte(0x89));
pub const STORE_IMMEDIATE: Opcode = any_size(one_byte(0xc7));
pub const MOVZX_BYTE: Opcode = two_byte(0xb6).with(OpcodeFlags::BYTE_RM);
pub const MOVZX_WORD: Opcode = two_byte(0xb7);
pub const MOVSX_BYTE: Opcode = two_byte(0xbe).with(OpcodeFlags::BYTE_RM);
pub const MOVSX_WORD: Opcode = two_byte(0xbf);
pub const MOVSXD: Opcode = one_byte(0x63).with(OpcodeFlags::W);
pub const LEA: Opcode = one_byte(0x8d);
pub const TEST: Opcode = any_size(one_byte(0x85));
pub const TEST_IMMEDIATE: Opcode = any_size(one_byte(0xf7));
pub const NOT: Opcode = TEST_IMMEDIATE.digit(2);
pub const NEG: Opcode = TEST_IMMEDIATE.digit(3);
pub const MUL_WIDE: Opcode = TEST_IMMEDIATE.digit(4);
pub const IMUL_WIDE: Opcode = TEST_IMMEDIATE.digit(5);
pub const DIV: Opcode = TEST_IMMEDIATE.digit(6);
pub const IDIV: Opcode = TEST_IMMEDIATE.digit(7);
pub const IMUL: Opcode = two_byte(0xaf).with(OpcodeFlags::COMMUTES);
pub const IMUL_BYTE: Opcode = one_byte(0x6b);
pub const IMUL_LONG: Opcode = one_byte(0x69);
/// With the digit of one of the five below.
pub const SHIFT: Opcode = any_size(one_byte(0xc1));
pub const SHIFT_BY_ONE: Opcode = any_size(one_byte(0xd1));
pub const SHIFT_BY_CL: Opcode = any_size(one_byte(0xd3));
pub const ROL: u8 = 0;
pub const ROR: u8 = 1;
pub const SHL: u8 = 4;
pub const SHR: u8 = 5;
pub const SAR: u8 = 7;
/// The next opcode shifts by `cl`.
pub const SHLD: Opcode = two_byte(0xa4);
pub const SHRD: Opcode = two_byte(0xac);
pub const BT: Opcode = two_byte(0xa3);
pub const BT_IMMEDIATE: Opcode = two_byte(0xba).digit(4);
pub const BSR: Opcode = two_byte(0xbd);
pub const TZCNT: Opcode = Opcode::new(Prefix::XF3, Map::X0F, 0xbc);
pub const LZCNT: Opcode = Opcode::new(Prefix::XF3, Map::X0F, 0xbd);
pub const POPCNT: Opcode = Opcode::new(Prefix::XF3, Map::X0F, 0xb8);
/// Plus a condition code; likewise the next.
pub const CMOV: Opcode = two_byte(0x40);
pub const SET: Opcode = two_byte(0x90).with(OpcodeFlags::BYTE_RM);
pub const XCHG: Opcode = any_size(one_byte(0x87));
pub const XADD: Opcode = any_size(two_byte(0xc1)).with(OpcodeFlags::LOCK);
pub const CMPXCHG: Opcode = any_size(two_byte(0xb1)).with(OpcodeFlags::LOCK);
/// With the digit 1, it decrements.
pub const INC: Opcode = one_byte(0xff);
pub const CALL: Opcode = one_byte(0xff).digit(2);
pub const JUMP: Opcode = one_byte(0xff).digit(4);
pub const PUSH: Opcode = one_byte(0xff).digit(6);
pub const POP: Opcode = one_byte(0x8f);
pub const PREFETCH: Opcode = two_byte(0x18);
pub const PREFETCHW: Opcode = two_byte(0x0d).digit(1);

// Whole instructions.
pub const UD2: &[u8] = &[0x0f, 0x0b];
pub const INT3: &[u8] = &[0xcc];
/// `fstp st(0)`.
pub const DROP_X87: &[u8] = &[0xdd, 0xd8];

pub const ANDN: Opcode = vex(Prefix::None, Map::X0F38, 0xf2);
pub const BLSR: Opcode = vex(Prefix::None, Map::X0F38, 0xf3).digit(1);
pub const SHLX: Opcode = vex(Prefix::X66, Map::X0F38, 0xf7);
pub const SARX: Opcode = vex(Prefix::XF3, Map::X0F38, 0xf7);
pub const SHRX: Opcode = vex(Prefix::XF2, Map::X0F38, 0xf7);
pub const RORX: Opcode = vex(Prefix::XF2, Map::X0F3A, 0xf0);

/// The next opcode stores.
pub const MOVUPS: Opcode = sse(Prefix::None, 0x10);
pub const MOVAPS: Opcode = sse(Prefix::None, 0x28);
pub const MOVD_TO_VECTOR: Opcode = sse(Prefix::X66, 0x6e);
pub const MOVD_FROM_VECTOR: Opcode = sse(Prefix::X66, 0x7e);
pub const SQRTPS: Opcode = sse(Prefix::None, 0x51);
pub const ANDPS: Opcode = sse(Prefix::None, 0x54).with(OpcodeFlags::COMMUTES);
pub const ANDNPS: Opcode = sse(Prefix::None, 0x55);
pub const ORPS: Opcode = sse(Prefix::None, 0x56).with(OpcodeFlags::COMMUTES);
pub const XORPS: Opcode = sse(Prefix::None, 0x57).with(OpcodeFlags::COMMUTES);
pub const ADDPS: Opcode = sse(Prefix::None, 0x58).with(OpcodeFlags::COMMUTES);
pub const MULPS: Opcode = sse(Prefix::None, 0x59).with(OpcodeFlags::COMMUTES);
/// To the other precision.
pub const CVTPS2PD: Opcode = sse(Prefix::None, 0x5a);
pub const SUBPS: Opcode = sse(Prefix::None, 0x5c);
pub const MINPS: Opcode = sse(Prefix::None, 0x5d);
pub const DIVPS: Opcode = sse(Prefix::None, 0x5e);
pub const MAXPS: Opcode = sse(Prefix::None, 0x5f);
pub const CMPPS: Opcode = sse(Prefix::None, 0xc2);
pub const UCOMISS: Opcode = sse(Prefix::None, 0x2e);
pub const UCOMISD: Opcode = sse(Prefix::X66, 0x2e);
/// These two have only scalar forms.
pub const CVTSI2SS: Opcode = sse(Prefix::XF3, 0x2a);
pub const CVTTSS2SI: Opcode = sse(Prefix::XF3, 0x2c);
pub const PCMPEQD: Opcode = sse(Prefix::X66, 0x76);
/// The next opcode is for doubles.
pub const ROUNDSS: Opcode = Opcode::new(Prefix::X66, Map::X0F3A, 0x0a).with(OpcodeFlags::SSE);
pub const VFMADD231SS: Opcode = vex(Prefix::X66, Map::X0F38, 0xb9);

pub const FLD_SINGLE: Opcode = one_byte(0xd9);
pub const FLD_DOUBLE: Opcode = one_byte(0xdd);
pub const FLD_EXTENDED: Opcode = one_byte(0xdb).digit(5);
pub const FSTP_SINGLE: Opcode = one_byte(0xd9).digit(3);
pub const FSTP_DOUBLE: Opcode = one_byte(0xdd).digit(3);
pub const FSTP_EXTENDED: Opcode = one_byte(0xdb).digit(7);
pub const FILD_QUAD: Opcode = one_byte(0xdf).digit(5);
pub const FISTP_QUAD: Opcode = one_byte(0xdf).digit(7);
pub const FLDCW: Opcode = one_byte(0xd9).digit(5);
pub const FNSTCW: Opcode = one_byte(0xd9).digit(7);
