//! What a profile says of a module, be it graver's own or LLVM's `!prof` metadata.
//!
//! Only a function's entry has a count. Branches have weights, so a block's count is that of the entry times the block's
//! frequency, and passes keep it right by keeping the weights.

use crate::{FnAttrs, Function, Module, Symbol};

/// The hottest counts that together make this share of a profile's total are hot. In millionths.
pub const HOT_SHARE: u64 = 990_000;

/// How a profile names a function: the first eight bytes of the name's MD5 digest, as in LLVM's profiles.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Guid(pub u64);

impl Guid {
    pub fn of(name: &[u8]) -> Guid {
        Guid(u128::from_le_bytes(md5::compute(name).0) as u64)
    }
}

/// The value profile of an indirect call.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct CallTargets {
    /// How often the call ran.
    pub total: u64,
    /// Some of what it called, most frequent first.
    pub counts: Vec<(Guid, u64)>,
}

/// Functions are laid out in this order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Temperature {
    Hot,
    #[default]
    Warm,
    Cold,
}

impl Symbol {
    /// Its name without the numbers that linking adds to tell local symbols apart.
    pub fn profile_name(&self) -> &[u8] {
        let mut name = &*self.name;
        while let Some(dot) = name.iter().rposition(|byte| !byte.is_ascii_digit())
            && name[dot] == b'.'
        {
            name = &name[..dot];
        }
        name
    }
}

/// Whether a count is as good as zero. One that comes from frequencies need not be whole.
#[inline]
pub fn never_ran(count: f32) -> bool {
    count < 0.5
}

impl Module {
    /// Of code that the profile saw run `count` times.
    pub fn temperature(&self, count: f32) -> Temperature {
        if never_ran(count) {
            Temperature::Cold
        } else if self.hot_count.is_some_and(|least| count >= least as f32) {
            Temperature::Hot
        } else {
            Temperature::Warm
        }
    }
}

impl Function {
    /// How often the profile saw code of this frequency run.
    pub fn count_at(&self, frequency: f32) -> Option<f32> {
        Some(self.entry_count? as f32 * frequency)
    }

    /// What the attributes `hot` and `cold` say.
    pub fn stated_temperature(&self) -> Temperature {
        if self.attrs.contains(FnAttrs::HOT) {
            Temperature::Hot
        } else if self.attrs.contains(FnAttrs::COLD) {
            Temperature::Cold
        } else {
            Temperature::Warm
        }
    }
}
