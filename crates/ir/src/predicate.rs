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
        use IntPred::*;
        match self {
            Eq => "eq",
            Ne => "ne",
            Ult => "ult",
            Uge => "uge",
            Ugt => "ugt",
            Ule => "ule",
            Slt => "slt",
            Sge => "sge",
            Sgt => "sgt",
            Sle => "sle",
        }
    }

    /// Holds exactly when `self` doesn't.
    #[inline]
    pub fn inverse(self) -> IntPred {
        use IntPred::*;
        match self {
            Eq => Ne,
            Ne => Eq,
            Ult => Uge,
            Uge => Ult,
            Ugt => Ule,
            Ule => Ugt,
            Slt => Sge,
            Sge => Slt,
            Sgt => Sle,
            Sle => Sgt,
        }
    }

    /// The same test with its operands exchanged.
    #[inline]
    pub fn swapped(self) -> IntPred {
        use IntPred::*;
        match self {
            Eq | Ne => self,
            Ult => Ugt,
            Ugt => Ult,
            Uge => Ule,
            Ule => Uge,
            Slt => Sgt,
            Sgt => Slt,
            Sge => Sle,
            Sle => Sge,
        }
    }

    #[inline]
    pub fn is_equality(self) -> bool {
        matches!(self, IntPred::Eq | IntPred::Ne)
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        matches!(self, IntPred::Slt | IntPred::Sge | IntPred::Sgt | IntPred::Sle)
    }

    #[inline]
    pub fn is_unsigned(self) -> bool {
        !self.is_equality() && !self.is_signed()
    }

    pub fn to_unsigned(self) -> IntPred {
        use IntPred::*;
        match self {
            Slt => Ult,
            Sge => Uge,
            Sgt => Ugt,
            Sle => Ule,
            _ => self,
        }
    }

    pub fn to_signed(self) -> IntPred {
        use IntPred::*;
        match self {
            Ult => Slt,
            Uge => Sge,
            Ugt => Sgt,
            Ule => Sle,
            _ => self,
        }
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

// The outcomes of comparing two floats.
const EQUAL: usize = 1;
const GREATER: usize = 2;
const LESS: usize = 4;
const UNORDERED: usize = 8;

/// The discriminant is the set of accepted outcomes.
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
        Self::ALL[self as usize ^ (EQUAL | GREATER | LESS | UNORDERED)]
    }

    /// The same test with its operands exchanged.
    pub fn swapped(self) -> FloatPred {
        let outcomes = self as usize;
        let less = if outcomes & GREATER != 0 { LESS } else { 0 };
        let greater = if outcomes & LESS != 0 { GREATER } else { 0 };
        Self::ALL[outcomes & (EQUAL | UNORDERED) | less | greater]
    }

    /// Whether the predicate holds of two operands that are so ordered; `None` is unordered.
    pub fn accepts(self, order: Option<std::cmp::Ordering>) -> bool {
        let outcome = match order {
            Some(std::cmp::Ordering::Equal) => EQUAL,
            Some(std::cmp::Ordering::Greater) => GREATER,
            Some(std::cmp::Ordering::Less) => LESS,
            None => UNORDERED,
        };
        self as usize & outcome != 0
    }
}
