//! The scalar instructions, on 32 bits or on a `float`, with their operands' fields zero.

use graver_codegen::{Class, representation};
use graver_ir::{IntPred, Type};

use crate::inst::RegFields;

/// Makes an integer instruction work on 64 bits.
pub const WIDE: u32 = 1 << 31;
/// Makes a vector instruction work on 128 bits.
pub const Q: u32 = 1 << 30;

#[inline]
pub const fn size(bits: u32) -> u32 {
    if bits > 32 { WIDE } else { 0 }
}

/// [`size`], for an instruction that repeats it in bit 22.
#[inline]
const fn size_twice(bits: u32) -> u32 {
    if bits > 32 { WIDE | 1 << 22 } else { 0 }
}

/// The type field of a scalar floating-point instruction.
#[inline]
pub fn precision(ty: Type) -> u32 {
    match ty.bits() {
        16 => 3 << 22,
        32 => 0,
        64 => 1 << 22,
        _ => unreachable!("no instruction computes with {ty}"),
    }
}

/// The number of the zero register, in a field that doesn't take the stack pointer.
pub const ZERO_FIELD: u32 = 31;

/// The field for the immediate of an addition, from 0 to 4095.
#[inline]
pub const fn imm12(value: u32) -> u32 {
    value << 10
}

/// Shifts that immediate left by 12 bits.
pub const IMM12_HIGH: u32 = 1 << 22;

pub const ADD_IMMEDIATE: u32 = 0x1100_0000;
pub const ADD: u32 = 0x0b00_0000;
pub const ADC: u32 = 0x1a00_0000;
pub const ADD_EXTENDED: u32 = 0x0b20_0000;
/// Turns any of those into a subtraction.
pub const SUBTRACTS: u32 = 1 << 30;
pub const SETS_FLAGS: u32 = 1 << 29;
pub const SUB: u32 = ADD | SUBTRACTS;
/// As the destination of an instruction that sets the flags.
pub const DISCARD: u32 = ZERO_FIELD;
pub const CMP: u32 = SUB | SETS_FLAGS | DISCARD;
/// With [`SUBTRACTS`] it is `ccmp`.
pub const CCMN: u32 = 0x3a40_0000;
pub const CCMP_IMMEDIATE: u32 = 1 << 11;

pub const AND: u32 = 0x0a00_0000;
pub const ORR: u32 = 0x2a00_0000;
pub const EOR: u32 = 0x4a00_0000;
pub const ANDS: u32 = 0x6a00_0000;
/// Inverts the second operand of any of those.
pub const INVERTS: u32 = 1 << 21;
pub const ORR_IMMEDIATE: u32 = with_pattern(ORR);

/// The form of a logical instruction that takes an immediate.
pub const fn with_pattern(logical: u32) -> u32 {
    logical ^ 0x1800_0000
}

/// How the second operand is shifted.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Shift {
    Left,
    Right,
    SignedRight,
    Rotate,
}

impl Shift {
    #[inline]
    pub const fn by(self, amount: u32) -> u32 {
        (self as u32) << 22 | amount << 10
    }

    /// The instruction that shifts by a register.
    pub const fn by_register(self) -> u32 {
        0x1ac0_2000 | (self as u32) << 10
    }
}

/// The field that extends a second operand or an index of this many bits.
#[inline]
pub const fn extend(bits: u32, is_signed: bool) -> u32 {
    (bits.ilog2() - 3 + 4 * is_signed as u32) << 13
}

pub const MOVN: u32 = 0x1280_0000;
pub const MOVZ: u32 = 0x5280_0000;
pub const MOVK: u32 = 0x7280_0000;
pub const ADRP: u32 = 0x9000_0000;

pub const SBFM: u32 = 0x1300_0000;
pub const BFM: u32 = 0x3300_0000;
pub const UBFM: u32 = 0x5300_0000;

/// Moves the `width` bits at `from` to the bottom.
#[inline]
pub const fn extracting(opcode: u32, bits: u32, from: u32, width: u32) -> u32 {
    opcode | size_twice(bits) | from << 16 | (from + width - 1) << 10
}

/// Moves the low `width` bits up to `to`.
#[inline]
pub const fn depositing(opcode: u32, bits: u32, to: u32, width: u32) -> u32 {
    opcode | size_twice(bits) | ((bits - to) % bits) << 16 | (width - 1) << 10
}

pub const fn extr(bits: u32, from: u32) -> u32 {
    0x1380_0000 | size_twice(bits) | from << 10
}

pub const MADD: u32 = 0x1b00_0000;
pub const SMADDL: u32 = 0x9b20_0000;
pub const UMADDL: u32 = 0x9ba0_0000;
/// Makes any of those, or `fmadd`, subtract its product.
pub const NEGATES_PRODUCT: u32 = 1 << 15;
pub const SMULH: u32 = 0x9b40_7c00;
pub const UMULH: u32 = 0x9bc0_7c00;
pub const UDIV: u32 = 0x1ac0_0800;
pub const SDIV: u32 = 0x1ac0_0c00;
pub const RBIT: u32 = 0x5ac0_0000;
pub const REV16: u32 = 0x5ac0_0400;
pub const REV: u32 = 0x5ac0_0800;
pub const REV64: u32 = 0xdac0_0c00;
pub const CLZ: u32 = 0x5ac0_1000;

pub const CSEL: u32 = 0x1a80_0000;
pub const CSINC: u32 = 0x1a80_0400;
pub const CSINV: u32 = 0x5a80_0000;
pub const CSNEG: u32 = 0x5a80_0400;

pub const B: u32 = 0x1400_0000;
pub const BL: u32 = 0x9400_0000;
pub const BR: u32 = 0xd61f_0000;
pub const BLR: u32 = 0xd63f_0000;
pub const RET: u32 = 0xd65f_03c0;
pub const B_COND: u32 = 0x5400_0000;
pub const CBZ: u32 = 0x3400_0000;
pub const TBZ: u32 = 0x3600_0000;
/// Turns `cbz` into `cbnz`, and `tbz` into `tbnz`.
pub const IF_NOT_ZERO: u32 = 1 << 24;

/// The conditional branch that is taken exactly when this one isn't.
#[inline]
pub const fn inverse_branch(branch: u32) -> u32 {
    branch ^ if branch >> 24 == B_COND >> 24 { 1 } else { IF_NOT_ZERO }
}

pub const NOP: u32 = 0xd503_201f;
pub const TRAP: u32 = 0xd420_0020;
pub const DEBUG_TRAP: u32 = 0xd43e_0000;
pub const DMB_ISH: u32 = 0xd503_3bbf;
pub const DMB_ISHST: u32 = 0xd503_3abf;
pub const DMB_ISHLD: u32 = 0xd503_39bf;
/// Strips the authentication code, if any, from the link register.
pub const XPACLRI: u32 = 0xd503_20ff;
/// These sign or authenticate the link register against the stack pointer. The signing also marks a call's target.
pub const PACIASP: u32 = 0xd503_233f;
pub const AUTIASP: u32 = 0xd503_23bf;
/// Authenticates `x17` against `x16`.
pub const AUTIA1716: u32 = 0xd503_219f;
/// Makes any of those three use key B.
pub const KEY_B: u32 = 0x40;
/// These mark the target of a call, and of a jump.
pub const BTI_C: u32 = 0xd503_245f;
pub const BTI_J: u32 = 0xd503_249f;

/// Whether this is in one of the manual's two groups of data processing: on immediates, or on general registers.
pub fn is_integer_arithmetic(word: u32) -> bool {
    word >> 26 & 7 == 0b100 || word >> 25 & 7 == 0b101
}

/// Whether this multiplies and adds with a result of 64 bits, which erratum 835769 of the Cortex-A53 concerns.
pub fn is_wide_multiply_add(word: u32) -> bool {
    let has_addend = word >> RegFields::RA & 31 != ZERO_FIELD;
    has_addend && [MADD | WIDE, SMADDL, UMADDL].contains(&(word & 0xffe0_0000))
}

/// A system register that may hold an address, as the fields of `mrs` name it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct SystemRegister(u32);

impl SystemRegister {
    pub const TPIDR_EL0: SystemRegister = SystemRegister(0xb_d040);
    pub const TPIDRRO_EL0: SystemRegister = SystemRegister(0xb_d060);
    pub const TPIDR_EL1: SystemRegister = SystemRegister(0x8_d080);
    pub const TPIDR_EL2: SystemRegister = SystemRegister(0xc_d040);
    pub const TPIDR_EL3: SystemRegister = SystemRegister(0xe_d040);

    pub fn named(name: &str) -> Option<SystemRegister> {
        Some(match name.to_ascii_lowercase().as_str() {
            "tpidr_el0" => SystemRegister::TPIDR_EL0,
            "tpidrro_el0" => SystemRegister::TPIDRRO_EL0,
            "tpidr_el1" => SystemRegister::TPIDR_EL1,
            "tpidr_el2" => SystemRegister::TPIDR_EL2,
            "tpidr_el3" => SystemRegister::TPIDR_EL3,
            "sp_el0" => SystemRegister(0x8_4100),
            "far_el1" => SystemRegister(0x8_6000),
            "far_el2" => SystemRegister(0xc_6000),
            _ => return None,
        })
    }

    /// The `mrs`, but for its destination.
    pub fn read(self) -> u32 {
        0xd530_0000 | self.0
    }
}

// These take the logarithm of their size in the top two bits.
pub const LDAR: u32 = 0x08df_fc00;
pub const STLR: u32 = 0x089f_fc00;
pub const LDXR: u32 = 0x085f_7c00;
pub const STXR: u32 = 0x0800_7c00;
/// Makes `ldxr` acquire, and `stxr` or `cas` release.
pub const ORDERED: u32 = 1 << 15;
pub const CAS: u32 = 0x08a0_7c00;
pub const CAS_ACQUIRES: u32 = 1 << 22;
pub const LDADD: u32 = 0x3820_0000;
pub const LDCLR: u32 = 0x3820_1000;
pub const LDEOR: u32 = 0x3820_2000;
pub const LDSET: u32 = 0x3820_3000;
pub const LDSMAX: u32 = 0x3820_4000;
pub const LDSMIN: u32 = 0x3820_5000;
pub const LDUMAX: u32 = 0x3820_6000;
pub const LDUMIN: u32 = 0x3820_7000;
pub const SWP: u32 = 0x3820_8000;
/// These order any of those nine.
pub const LD_OP_ACQUIRES: u32 = 1 << 23;
pub const LD_OP_RELEASES: u32 = 1 << 22;

pub const FMUL: u32 = 0x1e20_0800;
pub const FDIV: u32 = 0x1e20_1800;
pub const FADD: u32 = 0x1e20_2800;
pub const FSUB: u32 = 0x1e20_3800;
pub const FMAX: u32 = 0x1e20_4800;
pub const FMIN: u32 = 0x1e20_5800;
pub const FMAXNM: u32 = 0x1e20_6800;
pub const FMINNM: u32 = 0x1e20_7800;
pub const FABS: u32 = 0x1e20_c000;
pub const FNEG: u32 = 0x1e21_4000;
pub const FSQRT: u32 = 0x1e21_c000;
/// The precision of the result goes in bits 15 and 16.
pub const FCVT: u32 = 0x1e22_4000;
pub const FRINTN: u32 = 0x1e24_4000;
pub const FRINTP: u32 = 0x1e24_c000;
pub const FRINTM: u32 = 0x1e25_4000;
pub const FRINTZ: u32 = 0x1e25_c000;
pub const FRINTA: u32 = 0x1e26_4000;
pub const FRINTX: u32 = 0x1e27_4000;
pub const FRINTI: u32 = 0x1e27_c000;
pub const FMADD: u32 = 0x1f00_0000;
/// Makes `fmadd` negate both its product and its addend.
pub const NEGATES_BOTH: u32 = 1 << 21;
pub const FCMP: u32 = 0x1e20_2000;
pub const FCMP_ZERO: u32 = 0x1e20_2008;
pub const FCCMP: u32 = 0x1e20_0400;
pub const FCSEL: u32 = 0x1e20_0c00;
pub const SCVTF: u32 = 0x1e22_0000;
pub const UCVTF: u32 = 0x1e23_0000;
pub const FCVTZS: u32 = 0x1e38_0000;
pub const FCVTZU: u32 = 0x1e39_0000;
pub const FCVTPS: u32 = 0x1e28_0000;
pub const FCVTMS: u32 = 0x1e30_0000;
pub const FCVTAS: u32 = 0x1e24_0000;

/// `fmov` of 32 or 64 bits to a general register.
pub const fn from_vector(bits: u32) -> u32 {
    0x1e26_0000 | size_twice(bits)
}

pub const fn to_vector(bits: u32) -> u32 {
    from_vector(bits) | 1 << 16
}

pub const MOVI: u32 = 0x0f00_0400;
pub const VECTOR_ORR: u32 = 0x0ea0_1c00;
/// Takes the bits of the first source where the second has ones.
pub const BIT: u32 = 0x2ea0_1c00;
pub const CNT: u32 = 0x0e20_5800;
pub const ADDV: u32 = 0x0e31_b800;
/// From a general register. The size of a lane in bytes goes in bits 16 to 20.
pub const DUP_GENERAL: u32 = 0x0e00_0c00;

/// What the flags must say.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Cond(pub u32);

impl Cond {
    pub const EQ: Cond = Cond(0);
    pub const NE: Cond = Cond(1);
    pub const HS: Cond = Cond(2);
    pub const LO: Cond = Cond(3);
    pub const MI: Cond = Cond(4);
    pub const PL: Cond = Cond(5);
    pub const VS: Cond = Cond(6);
    pub const VC: Cond = Cond(7);
    pub const HI: Cond = Cond(8);
    pub const LS: Cond = Cond(9);
    pub const GE: Cond = Cond(10);
    pub const LT: Cond = Cond(11);
    pub const GT: Cond = Cond(12);
    pub const LE: Cond = Cond(13);

    #[inline]
    pub fn of(pred: IntPred) -> Cond {
        match pred {
            IntPred::Eq => Cond::EQ,
            IntPred::Ne => Cond::NE,
            IntPred::Ult => Cond::LO,
            IntPred::Uge => Cond::HS,
            IntPred::Ugt => Cond::HI,
            IntPred::Ule => Cond::LS,
            IntPred::Slt => Cond::LT,
            IntPred::Sge => Cond::GE,
            IntPred::Sgt => Cond::GT,
            IntPred::Sle => Cond::LE,
        }
    }

    #[inline]
    pub fn inverse(self) -> Cond {
        Cond(self.0 ^ 1)
    }

    #[inline]
    pub fn inverse_if(self, is_inverted: bool) -> Cond {
        Cond(self.0 ^ u32::from(is_inverted))
    }

    /// As the field of a conditional selection or comparison.
    #[inline]
    pub fn field(self) -> u32 {
        self.0 << 12
    }

    /// Values of the flags N, Z, C and V for which it doesn't hold.
    pub fn failing_flags(self) -> u32 {
        const N: u32 = 8;
        const Z: u32 = 4;
        const C: u32 = 2;
        const V: u32 = 1;
        match self {
            Cond::PL | Cond::GE => N,
            Cond::NE | Cond::GT => Z,
            Cond::LO | Cond::LS => C,
            Cond::VC => V,
            // The others fail when all flags are clear.
            _ => 0,
        }
    }
}

/// A load or a store of one register, in the form with an unscaled offset.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct LoadStore(pub u32);

impl LoadStore {
    const LOADS: u32 = 1 << 22;
    const SIGNED_OR_QUAD: u32 = 1 << 23;
    const OF_VECTOR: u32 = 1 << 26;
    pub const PREFETCH: LoadStore = LoadStore(0xf880_0000);

    #[inline]
    pub const fn new(class: Class, bytes: u32, is_load: bool) -> LoadStore {
        let file = if matches!(class, Class::General) { 0 } else { LoadStore::OF_VECTOR };
        let width = if bytes == 16 { LoadStore::SIGNED_OR_QUAD } else { bytes.ilog2() << 30 };
        LoadStore(0x3800_0000 | file | width | if is_load { LoadStore::LOADS } else { 0 })
    }

    /// An integer is zero-extended.
    #[inline]
    pub fn load(ty: Type) -> LoadStore {
        LoadStore::new(representation(ty).class, ty.store_size(), true)
    }

    #[inline]
    pub fn store(ty: Type) -> LoadStore {
        LoadStore::new(representation(ty).class, ty.store_size(), false)
    }

    /// Loads `from` bits and extends their sign to `to`.
    pub fn signed_load(from: u32, to: u32) -> LoadStore {
        LoadStore(LoadStore::new(Class::General, from / 8, to == 32).0 | LoadStore::SIGNED_OR_QUAD)
    }

    /// The logarithm of its size in bytes.
    #[inline]
    pub fn scale(self) -> u32 {
        const QUAD: u32 = LoadStore::OF_VECTOR | LoadStore::SIGNED_OR_QUAD;
        if self.0 & QUAD == QUAD { 4 } else { self.0 >> 30 }
    }

    /// The instruction for an offset from a register, if there is one.
    #[inline]
    pub fn at(self, offset: i32) -> Option<u32> {
        match offset >> self.scale() {
            scaled @ 0..0x1000 if scaled << self.scale() == offset => Some(self.0 | 1 << 24 | (scaled as u32) << 10),
            _ => self.unscaled(offset),
        }
    }

    #[inline]
    fn unscaled(self, offset: i32) -> Option<u32> {
        (-256..256).contains(&offset).then_some(self.0 | (offset as u32 & 0x1ff) << 12)
    }

    /// The instruction that also adds `step` to its base, before or after the access.
    pub fn stepping(self, step: i32, is_before: bool) -> Option<u32> {
        const PRE_INDEXED: u32 = 0xc00;
        const POST_INDEXED: u32 = 0x400;
        Some(self.unscaled(step)? | if is_before { PRE_INDEXED } else { POST_INDEXED })
    }

    /// `extension` is from [`extend`].
    #[inline]
    pub fn indexed(self, extension: u32, is_scaled: bool) -> u32 {
        self.0 | 0x20_0800 | extension | u32::from(is_scaled) << 12
    }

    /// The instruction for two registers, of four bytes or more.
    #[inline]
    pub fn pair_at(self, offset: i32) -> Option<u32> {
        let scale = self.scale();
        let scaled = offset >> self.scale();
        let (width, loads) = if self.0 & LoadStore::OF_VECTOR != 0 {
            (scale - 2, self.0 & LoadStore::LOADS)
        } else if self.0 & LoadStore::SIGNED_OR_QUAD != 0 {
            // `ldpsw`
            (1, LoadStore::LOADS)
        } else {
            (2 * (scale - 2), self.0 & LoadStore::LOADS)
        };
        let opcode = 0x2900_0000 | width << 30 | self.0 & LoadStore::OF_VECTOR | loads;
        ((-64..64).contains(&scaled) && scaled << scale == offset).then_some(opcode | (scaled as u32 & 0x7f) << 15)
    }

    /// The pre-indexed or post-indexed form of [`LoadStore::pair_at`].
    pub fn pair_stepping(self, step: i32, is_before: bool) -> Option<u32> {
        Some(self.pair_at(step)? ^ if is_before { 1 << 23 } else { 3 << 23 })
    }
}
