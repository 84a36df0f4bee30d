//! One row for each form of an intrinsic. The rows of one name are adjacent, and the first that fits is taken.
//!
//! The columns: the name, without its group and its types; the words, with their fields zero; how the first says its
//! arrangement; the arrangements that it has; the arguments and the results, where `* n` repeats one.

use super::signature::Operand::{self, *};
use super::signature::{Row, Sizing};
use crate::inst::RegFields;

// Sets of arrangements.
const B8: u16 = 1;
const B16: u16 = 1 << 1;
const H4: u16 = 1 << 2;
const H8: u16 = 1 << 3;
const S2: u16 = 1 << 4;
const S4: u16 = 1 << 5;
const D2: u16 = 1 << 6;
const H1: u16 = 1 << 7;
const S1: u16 = 1 << 8;
const D1: u16 = 1 << 9;
const B: u16 = B8 | B16;
const H: u16 = H4 | H8;
const S: u16 = S2 | S4;
const REAL: u16 = H | S | D2;
const ALL: u16 = B | REAL;
const SHORT: u16 = B8 | H4 | S2;
const LONG: u16 = ALL - SHORT;
const ONE: u16 = H1 | S1 | D1;
/// No operand depends on it, so any one will do.
const NONE: u16 = D1;

// The fields of general registers.
const D: u32 = RegFields::RD;
const N: u32 = RegFields::RN;
const M: u32 = RegFields::RM;
const A: u32 = RegFields::RA;

/// Each operand as often as it says. They are `COUNT` in all.
const fn repeated<const COUNT: usize>(runs: &[(Operand, usize)]) -> [Operand; COUNT] {
    let mut operands = [Int; COUNT];
    let mut run = 0;
    let mut start = 0;
    let mut index = 0;
    while index < COUNT {
        if index - start == runs[run].1 {
            run += 1;
            start = index;
        }
        operands[index] = runs[run].0;
        index += 1;
    }
    operands
}

macro_rules! operands {
    (($($kind:ident $(($($extra:expr),*))? $(* $count:literal)?),*)) => {
        &repeated::<{ 0 $(+ 1 $(* $count)?)* }>(&[$(($kind$(($($extra),*))?, 1 $(* $count)?)),*])
    };
}

macro_rules! table {
    ($($name:literal $($word:literal)+ $sizing:ident [$($set:ident)+] $args:tt -> $results:tt;)*) => {
        #[allow(clippy::identity_op, reason = "the macro counts operands")]
        pub static TABLE: &[Row] = &[$(Row {
            name: $name,
            words: &[$($word),+],
            sizing: Sizing::$sizing,
            arrangements: $($set)|+,
            args: operands!($args),
            results: operands!($results),
        },)*];
    };
}

table! {
    // Integers.
    "shadd"            0x0e20_0400 Size      [B H S]        (Int, Int) -> (Int);
    "uhadd"            0x2e20_0400 Size      [B H S]        (Int, Int) -> (Int);
    "srhadd"           0x0e20_1400 Size      [B H S]        (Int, Int) -> (Int);
    "urhadd"           0x2e20_1400 Size      [B H S]        (Int, Int) -> (Int);
    "shsub"            0x0e20_2400 Size      [B H S]        (Int, Int) -> (Int);
    "uhsub"            0x2e20_2400 Size      [B H S]        (Int, Int) -> (Int);
    "sabd"             0x0e20_7400 Size      [B H S]        (Int, Int) -> (Int);
    "uabd"             0x2e20_7400 Size      [B H S]        (Int, Int) -> (Int);
    "smax"             0x0e20_6400 Size      [B H S]        (Int, Int) -> (Int);
    "umax"             0x2e20_6400 Size      [B H S]        (Int, Int) -> (Int);
    "smin"             0x0e20_6c00 Size      [B H S]        (Int, Int) -> (Int);
    "umin"             0x2e20_6c00 Size      [B H S]        (Int, Int) -> (Int);
    "smaxp"            0x0e20_a400 Size      [B H S]        (Int, Int) -> (Int);
    "umaxp"            0x2e20_a400 Size      [B H S]        (Int, Int) -> (Int);
    "sminp"            0x0e20_ac00 Size      [B H S]        (Int, Int) -> (Int);
    "uminp"            0x2e20_ac00 Size      [B H S]        (Int, Int) -> (Int);
    "sqadd"            0x0e20_0c00 Size      [ALL S1 D1]    (Int, Int) -> (Int);
    "uqadd"            0x2e20_0c00 Size      [ALL S1 D1]    (Int, Int) -> (Int);
    "sqsub"            0x0e20_2c00 Size      [ALL S1 D1]    (Int, Int) -> (Int);
    "uqsub"            0x2e20_2c00 Size      [ALL S1 D1]    (Int, Int) -> (Int);
    "sqshl"            0x0e20_4c00 Size      [ALL S1 D1]    (Int, Int) -> (Int);
    "uqshl"            0x2e20_4c00 Size      [ALL S1 D1]    (Int, Int) -> (Int);
    "sqrshl"           0x0e20_5c00 Size      [ALL S1 D1]    (Int, Int) -> (Int);
    "uqrshl"           0x2e20_5c00 Size      [ALL S1 D1]    (Int, Int) -> (Int);
    "sshl"             0x0e20_4400 Size      [ALL D1]       (Int, Int) -> (Int);
    "ushl"             0x2e20_4400 Size      [ALL D1]       (Int, Int) -> (Int);
    "srshl"            0x0e20_5400 Size      [ALL D1]       (Int, Int) -> (Int);
    "urshl"            0x2e20_5400 Size      [ALL D1]       (Int, Int) -> (Int);
    "suqadd"           0x0e20_3800 Size      [ALL S1 D1]    (Old, Int) -> (Int);
    "usqadd"           0x2e20_3800 Size      [ALL S1 D1]    (Old, Int) -> (Int);
    "addp"             0x0e20_bc00 Size      [ALL]          (Int, Int) -> (Int);
    "pmul"             0x2e20_9c00 Size      [B]            (Int, Int) -> (Int);
    "abs"              0x0e20_b800 Size      [ALL D1]       (Int) -> (Int);
    "sqabs"            0x0e20_7800 Size      [ALL S1 D1]    (Int) -> (Int);
    "sqneg"            0x2e20_7800 Size      [ALL S1 D1]    (Int) -> (Int);
    "cls"              0x0e20_4800 Size      [B H S]        (Int) -> (Int);
    "cls"              0x5ac0_1400 Fixed     [NONE]         (W(N)) -> (W(D));
    "cls64"            0xdac0_1400 Fixed     [NONE]         (X(N)) -> (W(D));
    "urecpe"           0x0ea1_c800 Length    [S]            (Int) -> (Int);
    "ursqrte"          0x2ea1_c800 Length    [S]            (Int) -> (Int);
    "sqdmulh"          0x0e20_b400 Size      [H S S1]       (Int, Int) -> (Int);
    "sqdmulh.lane"     0x0e20_b400 Size      [H S]          (Int, Spread, SpreadIndex) -> (Int);
    "sqdmulh.laneq"    0x0e20_b400 Size      [H S]          (Int, Spread, SpreadIndex) -> (Int);
    "sqrdmulh"         0x2e20_b400 Size      [H S S1]       (Int, Int) -> (Int);
    "sqrdmulh.lane"    0x2e20_b400 Size      [H S]          (Int, Spread, SpreadIndex) -> (Int);
    "sqrdmulh.laneq"   0x2e20_b400 Size      [H S]          (Int, Spread, SpreadIndex) -> (Int);
    "sqrdmlah"         0x2e00_8400 Size      [H S S1]       (Old, Int, Int) -> (Int);
    "sqrdmlsh"         0x2e00_8c00 Size      [H S S1]       (Old, Int, Int) -> (Int);
    "sdot"             0x0e80_9400 Length    [S]            (Old, Bytes, Bytes) -> (Int);
    "udot"             0x2e80_9400 Length    [S]            (Old, Bytes, Bytes) -> (Int);
    "usdot"            0x0e80_9c00 Length    [S]            (Old, Bytes, Bytes) -> (Int);
    "smmla"            0x4e80_a400 Fixed     [S4]           (Old, Bytes, Bytes) -> (Int);
    "ummla"            0x6e80_a400 Fixed     [S4]           (Old, Bytes, Bytes) -> (Int);
    "usmmla"           0x4e80_ac00 Fixed     [S4]           (Old, Bytes, Bytes) -> (Int);
    "sqshlu"           0x2f00_6400 Length    [ALL S1 D1]    (Int, Left) -> (Int);
    "vsli"             0x2f00_5400 Length    [ALL D1]       (Old, Int, Left) -> (Int);
    "vsri"             0x2f00_4400 Length    [ALL D1]       (Old, Int, Right) -> (Int);

    // Widening and narrowing.
    "smull"            0x0e20_c000 Size      [SHORT]        (Int, Int) -> (WideInt);
    "umull"            0x2e20_c000 Size      [SHORT]        (Int, Int) -> (WideInt);
    "sqdmull"          0x0e20_d000 Size      [H4 S2]        (Int, Int) -> (WideInt);
    "sqdmulls.scalar"  0x0e20_d000 Size      [S1]           (Int, Int) -> (WideInt);
    "saddlp"           0x0e20_2800 Size      [B H S]        (Int) -> (Pairs);
    "uaddlp"           0x2e20_2800 Size      [B H S]        (Int) -> (Pairs);
    "sqxtn"            0x0e21_4800 Size      [SHORT]        (WideInt) -> (Int);
    "scalar.sqxtn"     0x0e21_4800 Size      [S1]           (WideInt) -> (Int);
    "uqxtn"            0x2e21_4800 Size      [SHORT]        (WideInt) -> (Int);
    "scalar.uqxtn"     0x2e21_4800 Size      [S1]           (WideInt) -> (Int);
    "sqxtun"           0x2e21_2800 Size      [SHORT]        (WideInt) -> (Int);
    "scalar.sqxtun"    0x2e21_2800 Size      [S1]           (WideInt) -> (Int);
    "addhn"            0x0e20_4000 Size      [SHORT]        (WideInt, WideInt) -> (Int);
    "subhn"            0x0e20_6000 Size      [SHORT]        (WideInt, WideInt) -> (Int);
    "raddhn"           0x2e20_4000 Size      [SHORT]        (WideInt, WideInt) -> (Int);
    "rsubhn"           0x2e20_6000 Size      [SHORT]        (WideInt, WideInt) -> (Int);
    "rshrn"            0x0f00_8c00 Length    [SHORT]        (WideInt, Right) -> (Int);
    "sqshrn"           0x0f00_9400 Length    [SHORT S1]     (WideInt, Right) -> (Int);
    "uqshrn"           0x2f00_9400 Length    [SHORT S1]     (WideInt, Right) -> (Int);
    "sqrshrn"          0x0f00_9c00 Length    [SHORT S1]     (WideInt, Right) -> (Int);
    "uqrshrn"          0x2f00_9c00 Length    [SHORT S1]     (WideInt, Right) -> (Int);
    "sqshrun"          0x2f00_8400 Length    [SHORT S1]     (WideInt, Right) -> (Int);
    "sqrshrun"         0x2f00_8c00 Length    [SHORT S1]     (WideInt, Right) -> (Int);

    // Across lanes. Two lanes take the pairwise instruction.
    "saddv"            0x0e31_b800 Size      [B H S4]       (Int) -> (SignedLane(1));
    "saddv"            0x0e20_bc00 Size      [S2]           (Twice) -> (SignedLane(1));
    "saddv"            0x5ef1_b800 Fixed     [D2]           (Int) -> (SignedLane(1));
    "saddlv"           0x0e30_3800 Size      [B H S4]       (Int) -> (SignedLane(2));
    "saddlv"           0x0e20_2800 Size      [S2]           (Int) -> (SignedLane(2));
    "smaxv"            0x0e30_a800 Size      [B H S4]       (Int) -> (SignedLane(1));
    "smaxv"            0x0e20_a400 Size      [S2]           (Twice) -> (SignedLane(1));
    "sminv"            0x0e31_a800 Size      [B H S4]       (Int) -> (SignedLane(1));
    "sminv"            0x0e20_ac00 Size      [S2]           (Twice) -> (SignedLane(1));
    "uaddv"            0x0e31_b800 Size      [B H S4]       (Int) -> (Lane(1));
    "uaddv"            0x0e20_bc00 Size      [S2]           (Twice) -> (Lane(1));
    "uaddv"            0x5ef1_b800 Fixed     [D2]           (Int) -> (Lane(1));
    "uaddlv"           0x2e30_3800 Size      [B H S4]       (Int) -> (Lane(2));
    "uaddlv"           0x2e20_2800 Size      [S2]           (Int) -> (Lane(2));
    "umaxv"            0x2e30_a800 Size      [B H S4]       (Int) -> (Lane(1));
    "umaxv"            0x2e20_a400 Size      [S2]           (Twice) -> (Lane(1));
    "uminv"            0x2e31_a800 Size      [B H S4]       (Int) -> (Lane(1));
    "uminv"            0x2e20_ac00 Size      [S2]           (Twice) -> (Lane(1));
    "faddv"            0x6e20_d400 Fixed     [S4]           (Twice) -> (FloatSum);
    "faddv"            0x7e30_d800 Ftype     [S2 D2]        (Flt) -> (FloatLane);
    "fmaxv"            0x0e30_f800 Length    [H]            (Flt) -> (FloatLane);
    "fmaxv"            0x2e30_f800 Length    [S4]           (Flt) -> (FloatLane);
    "fmaxv"            0x7e30_f800 Ftype     [S2 D2]        (Flt) -> (FloatLane);
    "fminv"            0x0eb0_f800 Length    [H]            (Flt) -> (FloatLane);
    "fminv"            0x2eb0_f800 Length    [S4]           (Flt) -> (FloatLane);
    "fminv"            0x7eb0_f800 Ftype     [S2 D2]        (Flt) -> (FloatLane);
    "fmaxnmv"          0x0e30_c800 Length    [H]            (Flt) -> (FloatLane);
    "fmaxnmv"          0x2e30_c800 Length    [S4]           (Flt) -> (FloatLane);
    "fmaxnmv"          0x7e30_c800 Ftype     [S2 D2]        (Flt) -> (FloatLane);
    "fminnmv"          0x0eb0_c800 Length    [H]            (Flt) -> (FloatLane);
    "fminnmv"          0x2eb0_c800 Length    [S4]           (Flt) -> (FloatLane);
    "fminnmv"          0x7eb0_c800 Ftype     [S2 D2]        (Flt) -> (FloatLane);

    // Floats.
    "fmax"             0x0e20_f400 Float3    [REAL]         (Flt, Flt) -> (Flt);
    "fmax"             0x1e20_4800 Ftype     [ONE]          (Flt, Flt) -> (Flt);
    "fmin"             0x0ea0_f400 Float3    [REAL]         (Flt, Flt) -> (Flt);
    "fmin"             0x1e20_5800 Ftype     [ONE]          (Flt, Flt) -> (Flt);
    "fmaxnm"           0x0e20_c400 Float3    [REAL]         (Flt, Flt) -> (Flt);
    "fmaxnm"           0x1e20_6800 Ftype     [ONE]          (Flt, Flt) -> (Flt);
    "fminnm"           0x0ea0_c400 Float3    [REAL]         (Flt, Flt) -> (Flt);
    "fminnm"           0x1e20_7800 Ftype     [ONE]          (Flt, Flt) -> (Flt);
    "faddp"            0x2e20_d400 Float3    [REAL]         (Flt, Flt) -> (Flt);
    "fmaxp"            0x2e20_f400 Float3    [REAL]         (Flt, Flt) -> (Flt);
    "fminp"            0x2ea0_f400 Float3    [REAL]         (Flt, Flt) -> (Flt);
    "fmaxnmp"          0x2e20_c400 Float3    [REAL]         (Flt, Flt) -> (Flt);
    "fminnmp"          0x2ea0_c400 Float3    [REAL]         (Flt, Flt) -> (Flt);
    "famax"            0x0ea0_dc00 Float3    [REAL]         (Flt, Flt) -> (Flt);
    "famin"            0x2ea0_dc00 Float3    [REAL]         (Flt, Flt) -> (Flt);
    "fabd"             0x2ea0_d400 Float3    [REAL ONE]     (Flt, Flt) -> (Flt);
    "fmulx"            0x0e20_dc00 Float3    [REAL ONE]     (Flt, Flt) -> (Flt);
    "frecps"           0x0e20_fc00 Float3    [REAL ONE]     (Flt, Flt) -> (Flt);
    "frsqrts"          0x0ea0_fc00 Float3    [REAL ONE]     (Flt, Flt) -> (Flt);
    "facge"            0x2e20_ec00 Float3    [REAL]         (Flt, Flt) -> (Int);
    "facge"            0x2e20_ec00 Float3    [ONE]          (Flt, Flt) -> (Lane(1));
    "facgt"            0x2ea0_ec00 Float3    [REAL]         (Flt, Flt) -> (Int);
    "facgt"            0x2ea0_ec00 Float3    [ONE]          (Flt, Flt) -> (Lane(1));
    "frecpe"           0x0ea1_d800 Float2    [REAL ONE]     (Flt) -> (Flt);
    "frsqrte"          0x2ea1_d800 Float2    [REAL ONE]     (Flt) -> (Flt);
    "frecpx"           0x0ea1_f800 Float2    [ONE]          (Flt) -> (Flt);
    "frint32z"         0x0e21_e800 Float2    [S D2]         (Flt) -> (Flt);
    "frint32z"         0x1e28_4000 Ftype     [S1 D1]        (Flt) -> (Flt);
    "frint32x"         0x2e21_e800 Float2    [S D2]         (Flt) -> (Flt);
    "frint32x"         0x1e28_c000 Ftype     [S1 D1]        (Flt) -> (Flt);
    "frint64z"         0x0e21_f800 Float2    [S D2]         (Flt) -> (Flt);
    "frint64z"         0x1e29_4000 Ftype     [S1 D1]        (Flt) -> (Flt);
    "frint64x"         0x2e21_f800 Float2    [S D2]         (Flt) -> (Flt);
    "frint64x"         0x1e29_c000 Ftype     [S1 D1]        (Flt) -> (Flt);
    "vcadd.rot90"      0x2e00_e400 Size      [REAL]         (Flt, Flt) -> (Flt);
    "vcadd.rot270"     0x2e00_f400 Size      [REAL]         (Flt, Flt) -> (Flt);
    "vcmla.rot0"       0x2e00_c400 Size      [REAL]         (Old, Flt, Flt) -> (Flt);
    "vcmla.rot90"      0x2e00_cc00 Size      [REAL]         (Old, Flt, Flt) -> (Flt);
    "vcmla.rot180"     0x2e00_d400 Size      [REAL]         (Old, Flt, Flt) -> (Flt);
    "vcmla.rot270"     0x2e00_dc00 Size      [REAL]         (Old, Flt, Flt) -> (Flt);
    "fmlal"            0x0e20_ec00 Length    [S]            (Old, Halves, Halves) -> (Flt);
    "fmlsl"            0x0ea0_ec00 Length    [S]            (Old, Halves, Halves) -> (Flt);
    "fmlal2"           0x2e20_cc00 Length    [S]            (Old, Halves, Halves) -> (Flt);
    "fmlsl2"           0x2ea0_cc00 Length    [S]            (Old, Halves, Halves) -> (Flt);
    "bfdot"            0x2e40_fc00 Length    [S]            (Old, Bfloats, Bfloats) -> (Flt);
    "bfmmla"           0x6e40_ec00 Fixed     [S4]           (Old, Bfloats, Bfloats) -> (Flt);
    "bfmlalb"          0x2ec0_fc00 Fixed     [S4]           (Old, Bfloats, Bfloats) -> (Flt);
    "bfmlalt"          0x6ec0_fc00 Fixed     [S4]           (Old, Bfloats, Bfloats) -> (Flt);

    // Conversions. As in LLVM, those between a half and a fixed-point scalar work on 16 bits of it.
    "fcvtzs"           0x0ea1_b800 Float2    [REAL H1]      (Flt) -> (Int);
    "fcvtzs"           0x1e38_0000 Ftype     [ONE]          (Flt) -> (W(D));
    "fcvtzs"           0x9e38_0000 Ftype     [ONE]          (Flt) -> (X(D));
    "fcvtzu"           0x2ea1_b800 Float2    [REAL H1]      (Flt) -> (Int);
    "fcvtzu"           0x1e39_0000 Ftype     [ONE]          (Flt) -> (W(D));
    "fcvtzu"           0x9e39_0000 Ftype     [ONE]          (Flt) -> (X(D));
    "fcvtns"           0x0e21_a800 Float2    [REAL H1]      (Flt) -> (Int);
    "fcvtns"           0x1e20_0000 Ftype     [ONE]          (Flt) -> (W(D));
    "fcvtns"           0x9e20_0000 Ftype     [ONE]          (Flt) -> (X(D));
    "fcvtnu"           0x2e21_a800 Float2    [REAL H1]      (Flt) -> (Int);
    "fcvtnu"           0x1e21_0000 Ftype     [ONE]          (Flt) -> (W(D));
    "fcvtnu"           0x9e21_0000 Ftype     [ONE]          (Flt) -> (X(D));
    "fcvtas"           0x0e21_c800 Float2    [REAL H1]      (Flt) -> (Int);
    "fcvtas"           0x1e24_0000 Ftype     [ONE]          (Flt) -> (W(D));
    "fcvtas"           0x9e24_0000 Ftype     [ONE]          (Flt) -> (X(D));
    "fcvtau"           0x2e21_c800 Float2    [REAL H1]      (Flt) -> (Int);
    "fcvtau"           0x1e25_0000 Ftype     [ONE]          (Flt) -> (W(D));
    "fcvtau"           0x9e25_0000 Ftype     [ONE]          (Flt) -> (X(D));
    "fcvtms"           0x0e21_b800 Float2    [REAL H1]      (Flt) -> (Int);
    "fcvtms"           0x1e30_0000 Ftype     [ONE]          (Flt) -> (W(D));
    "fcvtms"           0x9e30_0000 Ftype     [ONE]          (Flt) -> (X(D));
    "fcvtmu"           0x2e21_b800 Float2    [REAL H1]      (Flt) -> (Int);
    "fcvtmu"           0x1e31_0000 Ftype     [ONE]          (Flt) -> (W(D));
    "fcvtmu"           0x9e31_0000 Ftype     [ONE]          (Flt) -> (X(D));
    "fcvtps"           0x0ea1_a800 Float2    [REAL H1]      (Flt) -> (Int);
    "fcvtps"           0x1e28_0000 Ftype     [ONE]          (Flt) -> (W(D));
    "fcvtps"           0x9e28_0000 Ftype     [ONE]          (Flt) -> (X(D));
    "fcvtpu"           0x2ea1_a800 Float2    [REAL H1]      (Flt) -> (Int);
    "fcvtpu"           0x1e29_0000 Ftype     [ONE]          (Flt) -> (W(D));
    "fcvtpu"           0x9e29_0000 Ftype     [ONE]          (Flt) -> (X(D));
    "vcvtfp2fxs"       0x0f00_fc00 Length    [REAL]         (Flt, Right) -> (Int);
    "vcvtfp2fxs"       0x0f00_fc00 Length    [ONE]          (Flt, Right) -> (SignedLane(1));
    "vcvtfxs2fp"       0x0f00_e400 Length    [REAL]         (Int, Right) -> (Flt);
    "vcvtfxs2fp"       0x0f00_e400 Length    [ONE]          (Lane(1), Right) -> (Flt);
    "vcvtfp2fxu"       0x2f00_fc00 Length    [REAL]         (Flt, Right) -> (Int);
    "vcvtfp2fxu"       0x2f00_fc00 Length    [ONE]          (Flt, Right) -> (Lane(1));
    "vcvtfxu2fp"       0x2f00_e400 Length    [REAL]         (Int, Right) -> (Flt);
    "vcvtfxu2fp"       0x2f00_e400 Length    [ONE]          (Lane(1), Right) -> (Flt);
    "fcvtxn"           0x2e61_6800 Length    [S2 S1]        (WideFlt) -> (Flt);
    "vcvtfp2hf"        0x0e21_6800 Fixed     [H4]           (WideFlt) -> (Int);
    "vcvthf2fp"        0x0e21_7800 Fixed     [H4]           (Int) -> (WideFlt);
    "fjcvtzs"          0x1e7e_0000 Fixed     [D1]           (Flt) -> (W(D));

    // Cryptography and checksums.
    "aese"             0x4e28_4800 Fixed     [B16]          (Old, Int) -> (Int);
    "aesd"             0x4e28_5800 Fixed     [B16]          (Old, Int) -> (Int);
    "aesmc"            0x4e28_6800 Fixed     [B16]          (Int) -> (Int);
    "aesimc"           0x4e28_7800 Fixed     [B16]          (Int) -> (Int);
    "pmull"            0x0e20_e000 Fixed     [B8]           (Int, Int) -> (WideInt);
    "pmull64"          0x0ee0_e000 Fixed     [D1]           (Int, Int) -> (Vector);
    "sha1c"            0x5e00_0000 Fixed     [S4]           (Old, Lane(1), Int) -> (Int);
    "sha1p"            0x5e00_1000 Fixed     [S4]           (Old, Lane(1), Int) -> (Int);
    "sha1m"            0x5e00_2000 Fixed     [S4]           (Old, Lane(1), Int) -> (Int);
    "sha1h"            0x5e28_0800 Fixed     [S1]           (Int) -> (Int);
    "sha1su0"          0x5e00_3000 Fixed     [S4]           (Old, Int, Int) -> (Int);
    "sha256h"          0x5e00_4000 Fixed     [S4]           (Old, Int, Int) -> (Int);
    "sha256h2"         0x5e00_5000 Fixed     [S4]           (Old, Int, Int) -> (Int);
    "sha256su1"        0x5e00_6000 Fixed     [S4]           (Old, Int, Int) -> (Int);
    "sm3partw1"        0xce60_c000 Fixed     [S4]           (Old, Int, Int) -> (Int);
    "sm3partw2"        0xce60_c400 Fixed     [S4]           (Old, Int, Int) -> (Int);
    "sha1su1"          0x5e28_1800 Fixed     [S4]           (Old, Int) -> (Int);
    "sha256su0"        0x5e28_2800 Fixed     [S4]           (Old, Int) -> (Int);
    "sm4e"             0xcec0_8400 Fixed     [S4]           (Old, Int) -> (Int);
    "sha512h"          0xce60_8000 Fixed     [D2]           (Old, Int, Int) -> (Int);
    "sha512h2"         0xce60_8400 Fixed     [D2]           (Old, Int, Int) -> (Int);
    "sha512su1"        0xce60_8800 Fixed     [D2]           (Old, Int, Int) -> (Int);
    "sha512su0"        0xcec0_8000 Fixed     [D2]           (Old, Int) -> (Int);
    "eor3s"            0xce00_0000 Fixed     [LONG]         (Int, Int, Int) -> (Int);
    "eor3u"            0xce00_0000 Fixed     [LONG]         (Int, Int, Int) -> (Int);
    "bcaxs"            0xce20_0000 Fixed     [LONG]         (Int, Int, Int) -> (Int);
    "bcaxu"            0xce20_0000 Fixed     [LONG]         (Int, Int, Int) -> (Int);
    "rax1"             0xce60_8c00 Fixed     [D2]           (Int, Int) -> (Int);
    "xar"              0xce80_0000 Fixed     [D2]           (Int, Int, Imm(10, 6)) -> (Int);
    "sm3ss1"           0xce40_0000 Fixed     [S4]           (Int, Int, Int) -> (Int);
    "sm3tt1a"          0xce40_8000 Fixed     [S4]           (Old, Int, Int, Imm(12, 2)) -> (Int);
    "sm3tt1b"          0xce40_8400 Fixed     [S4]           (Old, Int, Int, Imm(12, 2)) -> (Int);
    "sm3tt2a"          0xce40_8800 Fixed     [S4]           (Old, Int, Int, Imm(12, 2)) -> (Int);
    "sm3tt2b"          0xce40_8c00 Fixed     [S4]           (Old, Int, Int, Imm(12, 2)) -> (Int);
    "sm4ekey"          0xce60_c800 Fixed     [S4]           (Int, Int) -> (Int);
    "crc32b"           0x1ac0_4000 Fixed     [NONE]         (W(N), W(M)) -> (W(D));
    "crc32h"           0x1ac0_4400 Fixed     [NONE]         (W(N), W(M)) -> (W(D));
    "crc32w"           0x1ac0_4800 Fixed     [NONE]         (W(N), W(M)) -> (W(D));
    "crc32x"           0x9ac0_4c00 Fixed     [NONE]         (W(N), X(M)) -> (W(D));
    "crc32cb"          0x1ac0_5000 Fixed     [NONE]         (W(N), W(M)) -> (W(D));
    "crc32ch"          0x1ac0_5400 Fixed     [NONE]         (W(N), W(M)) -> (W(D));
    "crc32cw"          0x1ac0_5800 Fixed     [NONE]         (W(N), W(M)) -> (W(D));
    "crc32cx"          0x9ac0_5c00 Fixed     [NONE]         (W(N), X(M)) -> (W(D));

    // Tables.
    "tbl1"             0x0e00_0000 Length    [B]            (Vector, Int) -> (Int);
    "tbl2"             0x0e00_2000 Length    [B]            (Table * 2, Int) -> (Int);
    "tbl3"             0x0e00_4000 Length    [B]            (Table * 3, Int) -> (Int);
    "tbl4"             0x0e00_6000 Length    [B]            (Table * 4, Int) -> (Int);
    "tbx1"             0x0e00_1000 Length    [B]            (Old, Vector, Int) -> (Int);
    "tbx2"             0x0e00_3000 Length    [B]            (Old, Table * 2, Int) -> (Int);
    "tbx3"             0x0e00_5000 Length    [B]            (Old, Table * 3, Int) -> (Int);
    "tbx4"             0x0e00_7000 Length    [B]            (Old, Table * 4, Int) -> (Int);
    "vluti2.lane"      0x4e80_1000 Fixed     [B16]          (Vector, Vector, Imm(13, 2)) -> (Lanes);
    "vluti2.lane"      0x4ec0_0000 Fixed     [H8]           (Vector, Vector, Imm(12, 3)) -> (Lanes);
    "vluti4q.lane"     0x4e40_2000 Fixed     [B16]          (Vector, Vector, Imm(14, 1)) -> (Lanes);
    "vluti4q.lane.x2"  0x4e40_1000 Fixed     [H8]           (Table * 2, Vector, Imm(13, 2)) -> (Lanes);
    "vluti2.laneq"     0x4e80_1000 Fixed     [B16]          (Vector, Vector, Imm(13, 2)) -> (Lanes);
    "vluti2.laneq"     0x4ec0_0000 Fixed     [H8]           (Vector, Vector, Imm(12, 3)) -> (Lanes);
    "vluti4q.laneq"    0x4e40_2000 Fixed     [B16]          (Vector, Vector, Imm(14, 1)) -> (Lanes);
    "vluti4q.laneq.x2" 0x4e40_1000 Fixed     [H8]           (Table * 2, Vector, Imm(13, 2)) -> (Lanes);

    // Structures in memory. Those of one lane need no interleaving.
    "ld2"              0x0c40_8000 Structure [ALL]          (Ptr(N)) -> (Listed * 2);
    "ld2"              0x0c40_a000 Structure [D1]           (Ptr(N)) -> (Listed * 2);
    "ld1x2"            0x0c40_a000 Structure [ALL D1]       (Ptr(N)) -> (Listed * 2);
    "ld2r"             0x0d60_c000 Structure [ALL D1]       (Ptr(N)) -> (Listed * 2);
    "ld2lane"          0x0d60_0000 Fixed     [ALL D1]       (Listed * 2, Index, Ptr(N)) -> (Listed * 2);
    "st2"              0x0c00_8000 Structure [ALL]          (Listed * 2, Ptr(N)) -> ();
    "st2"              0x0c00_a000 Structure [D1]           (Listed * 2, Ptr(N)) -> ();
    "st1x2"            0x0c00_a000 Structure [ALL D1]       (Listed * 2, Ptr(N)) -> ();
    "st2lane"          0x0d20_0000 Fixed     [ALL D1]       (Listed * 2, Index, Ptr(N)) -> ();
    "ld3"              0x0c40_4000 Structure [ALL]          (Ptr(N)) -> (Listed * 3);
    "ld3"              0x0c40_6000 Structure [D1]           (Ptr(N)) -> (Listed * 3);
    "ld1x3"            0x0c40_6000 Structure [ALL D1]       (Ptr(N)) -> (Listed * 3);
    "ld3r"             0x0d40_e000 Structure [ALL D1]       (Ptr(N)) -> (Listed * 3);
    "ld3lane"          0x0d40_2000 Fixed     [ALL D1]       (Listed * 3, Index, Ptr(N)) -> (Listed * 3);
    "st3"              0x0c00_4000 Structure [ALL]          (Listed * 3, Ptr(N)) -> ();
    "st3"              0x0c00_6000 Structure [D1]           (Listed * 3, Ptr(N)) -> ();
    "st1x3"            0x0c00_6000 Structure [ALL D1]       (Listed * 3, Ptr(N)) -> ();
    "st3lane"          0x0d00_2000 Fixed     [ALL D1]       (Listed * 3, Index, Ptr(N)) -> ();
    "ld4"              0x0c40_0000 Structure [ALL]          (Ptr(N)) -> (Listed * 4);
    "ld4"              0x0c40_2000 Structure [D1]           (Ptr(N)) -> (Listed * 4);
    "ld1x4"            0x0c40_2000 Structure [ALL D1]       (Ptr(N)) -> (Listed * 4);
    "ld4r"             0x0d60_e000 Structure [ALL D1]       (Ptr(N)) -> (Listed * 4);
    "ld4lane"          0x0d60_2000 Fixed     [ALL D1]       (Listed * 4, Index, Ptr(N)) -> (Listed * 4);
    "st4"              0x0c00_0000 Structure [ALL]          (Listed * 4, Ptr(N)) -> ();
    "st4"              0x0c00_2000 Structure [D1]           (Listed * 4, Ptr(N)) -> ();
    "st1x4"            0x0c00_2000 Structure [ALL D1]       (Listed * 4, Ptr(N)) -> ();
    "st4lane"          0x0d20_2000 Fixed     [ALL D1]       (Listed * 4, Index, Ptr(N)) -> ();

    // Exclusive and 64-byte accesses, prefetches and memory tags.
    "ldxr"             0x085f_7c00 Element   [NONE]         (Ptr(N)) -> (X(D));
    "ldxp"             0xc87f_0000 Fixed     [NONE]         (Ptr(N)) -> (X(D), X(A));
    "ldaxr"            0x085f_fc00 Element   [NONE]         (Ptr(N)) -> (X(D));
    "ldaxp"            0xc87f_8000 Fixed     [NONE]         (Ptr(N)) -> (X(D), X(A));
    "stxr"             0x0800_7c00 Element   [NONE]         (X(D), Ptr(N)) -> (W(M));
    "stxp"             0xc820_0000 Fixed     [NONE]         (X(D), X(A), Ptr(N)) -> (W(M));
    "stlxr"            0x0800_fc00 Element   [NONE]         (X(D), Ptr(N)) -> (W(M));
    "stlxp"            0xc820_8000 Fixed     [NONE]         (X(D), X(A), Ptr(N)) -> (W(M));
    "clrex"            0xd503_3f5f Fixed     [NONE]         () -> ();
    "ld64b"            0xf83f_d000 Fixed     [NONE]         (Ptr(N)) -> (ListedX * 8);
    "st64b"            0xf83f_9000 Fixed     [NONE]         (Ptr(N), ListedX * 8) -> ();
    "st64bv"           0xf820_b000 Fixed     [NONE]         (Ptr(N), ListedX * 8) -> (X(M));
    "st64bv0"          0xf820_a000 Fixed     [NONE]         (Ptr(N), ListedX * 8) -> (X(M));
    "prefetch"         0xf980_0008 Fixed     [NONE]         (Ptr(N), Imm(4, 1), Imm(1, 2), Imm(0, 1), Imm(3, 1)) -> ();
    "range.prefetch"   0xf8a0_4818 Fixed     [NONE]         (Ptr(N), Imm(0, 1), Imm(2, 1), X(M)) -> ();
    "irg"              0x9ac0_1000 Fixed     [NONE]         (Ptr(N), X(M)) -> (Ptr(D));
    "gmi"              0x9ac0_1400 Fixed     [NONE]         (Ptr(N), X(M)) -> (X(D));
    "addg"             0x9180_0000 Fixed     [NONE]         (Ptr(N), Imm(10, 4)) -> (Ptr(D));
    "subp"             0x9ac0_0000 Fixed     [NONE]         (Ptr(N), Ptr(M)) -> (X(D));
    "ldg"              0xd960_0000 Fixed     [NONE]         (Old, Ptr(N)) -> (Ptr(D));
    "stg"              0xd920_0800 Fixed     [NONE]         (Ptr(D), Ptr(N)) -> ();
    // `setgp`, `setgm`, `setge`.
    "mops.memset.tag"  0x1dc2_0420 0x1dc2_4420 0x1dc2_8420 Fixed     [NONE]         (In(0), In(2), In(1)) -> (In(0));

    // The system.
    "hint"             0xd503_201f Fixed     [NONE]         (Imm(5, 7)) -> ();
    "dsb"              0xd503_309f Fixed     [NONE]         (Imm(8, 4)) -> ();
    "dmb"              0xd503_30bf Fixed     [NONE]         (Imm(8, 4)) -> ();
    "isb"              0xd503_30df Fixed     [NONE]         (Imm(8, 4)) -> ();
    "break"            0xd420_0000 Fixed     [NONE]         (Imm(5, 16)) -> ();
    "hlt"              0xd440_0000 Fixed     [NONE]         (Imm(5, 16)) -> ();
    "get.fpcr"         0xd53b_4400 Fixed     [NONE]         () -> (X(D));
    "set.fpcr"         0xd51b_4400 Fixed     [NONE]         (X(D)) -> ();
    "get.fpsr"         0xd53b_4420 Fixed     [NONE]         () -> (X(D));
    "set.fpsr"         0xd51b_4420 Fixed     [NONE]         (X(D)) -> ();
    "gcspopm"          0xd52b_7720 Fixed     [NONE]         (Old) -> (X(D));
    // `gcsss1 x0`, `gcsss2 x0`.
    "gcsss"            0xd50b_7740 0xd52b_7760 Fixed     [NONE]         (In(0)) -> (In(0));
    // `mov x16, Xm`, `chkfeat x16`, `mov x0, x16`.
    "chkfeat"          0xaa00_03f0 0xd503_251f 0xaa10_03e0 Fixed     [NONE]         (X(M)) -> (In(0));
    // `mrs`, `cset w0, eq`.
    "rndr"             0xd53b_2400 0x1a9f_17e0 Fixed     [NONE]         () -> (X(D), In(0));
    "rndrrs"           0xd53b_2420 0x1a9f_17e0 Fixed     [NONE]         () -> (X(D), In(0));
}
