//! Proves that the upper bits of a register are zero, so that an extension needs no instruction.
//!
//! The bits inside a value's type are the business of the shared known bits. Those above it depend only on which
//! instruction is selected, so the target describes them.

use graver_ir::Value;
use graver_ir::values::known_bits;
use smallvec::SmallVec;

use super::Selection;

/// How many values one query looks at.
const MAX_VISITS: usize = 12;
/// Known bits look at one operation and its constant operands.
const KNOWN_BITS_DEPTH: u32 = 1;

/// What the instruction that is selected for an integer leaves in the rest of its register.
pub struct UpperBits<'a> {
    /// The register is zero from this bit up, whatever the operands are. It is at least the width of the type.
    pub cleared_from: u32,
    /// If there are any, the register has no bit set that is clear in the registers of all these values.
    pub sources: &'a [Value],
}

impl Selection<'_> {
    /// Whether the register of an integer is zero from `bit` up, unless the integer is poison.
    #[inline]
    pub fn is_register_zero_from<'v>(&self, value: Value, bit: u32, describe: impl Fn(Value) -> UpperBits<'v>) -> bool {
        let mut visited = SmallVec::<[Value; MAX_VISITS]>::from_elem(value, 1);
        let mut next = 0;
        while let Some(&value) = visited.get(next) {
            next += 1;
            let UpperBits { cleared_from, sources } = describe(value);
            let width = self.f.ty(value).bits();
            if cleared_from <= bit.max(width) && self.is_value_zero_from(value, bit) {
                continue;
            }
            if sources.is_empty() {
                return false;
            }
            for source in sources {
                if !visited.contains(source) {
                    if visited.len() == MAX_VISITS {
                        return false;
                    }
                    visited.push(*source);
                }
            }
        }
        true
    }

    #[inline]
    fn is_value_zero_from(&self, value: Value, bit: u32) -> bool {
        let width = self.f.ty(value).bits();
        bit >= width || known_bits(self.f, self.module, value, KNOWN_BITS_DEPTH).leading_zeros() >= width - bit
    }
}
