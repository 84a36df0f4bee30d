//! Physical registers. A target numbers all of its registers from 0 to 63, so that a set of them is one word.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Reg(pub u8);

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct RegSet(pub u64);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Class {
    General,
    Vector,
    Mask,
    /// Values that no register holds. They are copied through a vector register.
    Memory,
}

impl Class {
    /// The class of the register that a copy from memory to memory goes through.
    pub fn for_copying(self) -> Class {
        if self == Class::Memory { Class::Vector } else { self }
    }
}

/// The registers that one function may use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    /// By class. Of two equally good registers, the allocator takes the lower.
    pub allocatable: [RegSet; 4],
    /// Those that the function must save before it uses them.
    pub callee_saved: RegSet,
    /// Those of which only the low eight bytes are saved.
    pub half_saved: RegSet,
    /// Those that not every instruction can name, and which a restricted value is kept from.
    pub extended: RegSet,
}

impl Registers {
    #[inline]
    pub fn of(&self, class: Class) -> RegSet {
        self.allocatable[class as usize]
    }

    /// Those that can hold a value of this many bytes for any length of time.
    #[inline]
    pub fn for_width(&self, class: Class, width: u8) -> RegSet {
        if width > 8 { self.of(class) - self.half_saved } else { self.of(class) }
    }
}

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);

    pub const fn of(regs: &[Reg]) -> RegSet {
        let mut bits = 0;
        let mut index = 0;
        while index < regs.len() {
            bits |= 1 << regs[index].0;
            index += 1;
        }
        RegSet(bits)
    }

    /// From `first` to `last`, both included.
    pub const fn span(first: Reg, last: Reg) -> RegSet {
        let up_to_last = u64::MAX >> (63 - last.0);
        let from_first = u64::MAX << first.0;
        RegSet(up_to_last & from_first)
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    #[inline]
    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.0 & 1 != 0
    }

    #[inline]
    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg(self.0.trailing_zeros() as u8))
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || {
            let reg = self.first()?;
            self.0 &= self.0 - 1;
            Some(reg)
        })
    }
}

impl From<Reg> for RegSet {
    #[inline]
    fn from(reg: Reg) -> RegSet {
        RegSet(1 << reg.0)
    }
}

impl FromIterator<Reg> for RegSet {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Reg>>(regs: I) -> RegSet {
        regs.into_iter().fold(RegSet::EMPTY, |set, reg| set | reg)
    }
}

impl<T: Into<RegSet>> BitOr<T> for RegSet {
    type Output = RegSet;

    #[inline]
    fn bitor(self, other: T) -> RegSet {
        RegSet(self.0 | other.into().0)
    }
}

impl<T: Into<RegSet>> BitOrAssign<T> for RegSet {
    #[inline]
    fn bitor_assign(&mut self, other: T) {
        self.0 |= other.into().0;
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;

    #[inline]
    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl BitAndAssign for RegSet {
    #[inline]
    fn bitand_assign(&mut self, other: RegSet) {
        self.0 &= other.0;
    }
}

impl<T: Into<RegSet>> Sub<T> for RegSet {
    type Output = RegSet;

    #[inline]
    fn sub(self, other: T) -> RegSet {
        RegSet(self.0 & !other.into().0)
    }
}
