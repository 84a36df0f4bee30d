//! The decisions that the IR leaves open: what `undef` is, which NaN results, whether `fmuladd` is fused.

use num_bigint::BigUint;

use crate::integers::ones;

/// One way to take them all. Seed 0, the default, is the plainest: zero bits, the usual NaN and IEEE results. Seed 1
/// takes the opposite at each turn, and the others are pseudo-random.
#[derive(Clone, Default, Debug)]
pub struct Choices {
    seed: u64,
    taken: u64,
}

impl Choices {
    pub fn new(seed: u64) -> Choices {
        Choices { seed, taken: 0 }
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    pub fn word(&mut self) -> u64 {
        self.taken += 1;
        match self.seed {
            0 => 0,
            1 => u64::MAX,
            seed => {
                // A multiplicative hash of the seed and the position, so that no state needs seeding.
                let mixed = (seed << 40 ^ self.taken).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(32)
            }
        }
    }

    pub fn flip(&mut self) -> bool {
        self.word() & 1 != 0
    }

    pub fn bits(&mut self, width: u32) -> BigUint {
        let mut bits = BigUint::ZERO;
        for _ in 0..width.div_ceil(64) {
            bits = bits << 64 | BigUint::from(self.word());
        }
        bits & ones(width)
    }
}
