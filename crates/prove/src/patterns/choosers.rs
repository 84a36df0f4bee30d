//! How the open places of a pattern are filled.

use graver_ir::Flags;
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

pub trait Chooser {
    /// One of so many alternatives.
    fn pick(&mut self, count: usize) -> usize;
    /// Any integer of this width.
    fn number(&mut self, bits: u32) -> i128;
    /// Whether a node gets one flag that it may have.
    fn wants_flag(&mut self) -> bool;
    /// Whether a part of the expression gets a second use.
    fn wants_extra_use(&mut self) -> bool;

    fn flags(&mut self, allowed: Flags) -> Flags {
        let mut flags = Flags::NONE;
        for flag in allowed.iter() {
            flags.set(flag, self.wants_flag());
        }
        flags
    }
}

/// For one instance. It favours the numbers at which rules change their minds.
pub struct RandomWay<'a> {
    random: &'a mut SmallRng,
    flag_chance: f64,
}

impl RandomWay<'_> {
    pub fn new(random: &mut SmallRng) -> RandomWay<'_> {
        let flag_chance = *[0.0, 0.3, 0.6, 1.0].choose(random).expect("there are four");
        RandomWay { random, flag_chance }
    }
}

impl Chooser for RandomWay<'_> {
    fn pick(&mut self, count: usize) -> usize {
        self.random.random_range(0..count)
    }

    fn number(&mut self, bits: u32) -> i128 {
        let exponent = self.random.random_range(0..bits);
        let sign = if exponent % 2 == 0 { 1 } else { -1 };
        match self.random.random_range(0..4) {
            0 => self.random.random_range(-8..16),
            1 => power_of_two(exponent).wrapping_add(self.random.random_range(-1..2)).wrapping_mul(sign),
            2 => power_of_two(bits - 1).wrapping_add(self.random.random_range(-2..2)),
            _ => self.random.random::<i128>() >> self.random.random_range(0..128),
        }
    }

    fn wants_flag(&mut self) -> bool {
        self.random.random_bool(self.flag_chance)
    }

    fn wants_extra_use(&mut self) -> bool {
        self.random.random_ratio(1, 5)
    }
}

/// Its low 128 bits.
pub(super) fn power_of_two(exponent: u32) -> i128 {
    1i128.checked_shl(exponent).unwrap_or(0)
}

/// Goes through all ways, as an odometer does: the last choice changes first.
#[derive(Default)]
pub struct EveryWay {
    /// The choices of the present way, each with the number of its alternatives.
    path: Vec<(usize, usize)>,
    taken: usize,
}

impl EveryWay {
    /// Call it after each instance. Returns whether there is another.
    pub fn advance(&mut self) -> bool {
        self.taken = 0;
        while let Some((choice, count)) = self.path.pop() {
            if choice + 1 < count {
                self.path.push((choice + 1, count));
                return true;
            }
        }
        false
    }
}

impl Chooser for EveryWay {
    fn pick(&mut self, count: usize) -> usize {
        if self.taken == self.path.len() {
            self.path.push((0, count));
        }
        self.taken += 1;
        self.path[self.taken - 1].0
    }

    fn number(&mut self, bits: u32) -> i128 {
        // Only `Line::is_narrow` asks for a wider one, and looks no further than the first.
        self.pick(1 << bits.min(u16::BITS)) as i128
    }

    fn wants_flag(&mut self) -> bool {
        self.pick(2) == 1
    }

    fn wants_extra_use(&mut self) -> bool {
        false
    }
}
