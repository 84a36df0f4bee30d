//! Comparison predicates.

use crate::sign_extend;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(u8)]
pub enum IntPred {
    Eq,
    Ne,
    Ult,
    Uge,
    Ugt,
    Ule,
    Slt,
    Sge,
    Sgt,
    Sle,
}

impl IntPred {
    pub const ALL: [IntPred; 10] = {
        use IntPred::*;
        [Eq, Ne, Ult, Uge, Ugt, Ule, Slt, Sge, Sgt, Sle]
    };

    pub fn name(self) -> &'static str {
        ["eq", "ne", "ult", "uge", "ugt", "ule", "slt", "sge", "sgt", "sle"][self as usize]
    }

    /// Holds exactly when `self` doesn't.
    #[inline]
    pub fn inverse(self) -> IntPred {
        Self::ALL[self as usize ^ 1]
    }

    /// The same test with its operands exchanged.
    #[inline]
    pub fn swapped(self) -> IntPred {
        use IntPred::*;
        [Eq, Ne, Ugt, Ule, Ult, Uge, Sgt, Sle, Slt, Sge][self as usize]
    }

    #[inline]
    pub fn is_equality(self) -> bool {
        matches!(self, IntPred::Eq | IntPred::Ne)
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        self as u8 >= IntPred::Slt as u8
    }

    #[inline]
    pub fn is_unsigned(self) -> bool {
        !self.is_equality() && !self.is_signed()
    }

    pub fn to_unsigned(self) -> IntPred {
        if self.is_signed() { Self::ALL[self as usize - 4] } else { self }
    }

    pub fn to_signed(self) -> IntPred {
        if self.is_unsigned() { Self::ALL[self as usize + 4] } else { self }
    }

    /// Whether the predicate holds of two operands that are so ordered, in its own signedness.
    pub fn accepts(self, order: std::cmp::Ordering) -> bool {
        match self {
            IntPred::Eq => order.is_eq(),
            IntPred::Ne => order.is_ne(),
            IntPred::Ult | IntPred::Slt => order.is_lt(),
            IntPred::Uge | IntPred::Sge => order.is_ge(),
            IntPred::Ugt | IntPred::Sgt => order.is_gt(),
            IntPred::Ule | IntPred::Sle => order.is_le(),
        }
    }

    /// Compares zero-extended integers of at most 64 bits.
    pub fn holds(self, left: u64, right: u64, bits: u32) -> bool {
        self.accepts(if self.is_signed() {
            sign_extend(left, bits).cmp(&sign_extend(right, bits))
        } else {
            left.cmp(&right)
        })
    }
}

/// The discriminant is the set of accepted outcomes: equal 1, greater 2, less 4, unordered 8.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(u8)]
pub enum FloatPred {
    False,
    Oeq,
    Ogt,
    Oge,
    Olt,
    Ole,
    One,
    Ord,
    Uno,
    Ueq,
    Ugt,
    Uge,
    Ult,
    Ule,
    Une,
    True,
}

impl FloatPred {
    pub const ALL: [FloatPred; 16] = {
        use FloatPred::*;
        [False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une, True]
    };

    pub fn name(self) -> &'static str {
        [
            "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une",
            "true",
        ][self as usize]
    }

    /// Holds exactly when `self` doesn't.
    pub fn inverse(self) -> FloatPred {
        Self::ALL[self as usize ^ 15]
    }

    /// The same test with its operands exchanged.
    pub fn swapped(self) -> FloatPred {
        let outcomes = self as usize;
        Self::ALL[outcomes & 9 | (outcomes & 2) << 1 | (outcomes & 4) >> 1]
    }

    /// Whether the predicate holds of two operands that are so ordered; `None` is unordered.
    pub fn accepts(self, order: Option<std::cmp::Ordering>) -> bool {
        let outcome = match order {
            Some(std::cmp::Ordering::Equal) => 1,
            Some(std::cmp::Ordering::Greater) => 2,
            Some(std::cmp::Ordering::Less) => 4,
            None => 8,
        };
        self as u8 & outcome != 0
    }
}
