//! What a processor has beyond Armv8.0 with NEON, as far as it changes the code.

use graver_codegen::RegSet;
use graver_ir::{Diagnostic, Loc};

use crate::registers::x;

const WITHOUT_LSE: &[&str] =
    &["", "generic", "cortex-a34", "cortex-a35", "cortex-a53", "cortex-a57", "cortex-a72", "cortex-a73", "thunderx"];
/// Every other processor of these families has at least Armv8.1.
const FAMILIES: &[&str] = &["cortex-a", "cortex-x", "neoverse-", "ampere1", "apple-m", "a64fx", "grace", "oryon-"];

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Features {
    /// The Large System Extensions: atomic operations in one instruction.
    pub has_lse: bool,
    /// The platform or the program keeps these for itself.
    pub reserved: RegSet,
}

impl Features {
    pub fn of_cpu(name: &str) -> Option<Features> {
        let has_lse = match name {
            "native" => host_has_lse()?,
            _ if WITHOUT_LSE.contains(&name) => false,
            _ => FAMILIES.iter().any(|family| name.starts_with(family)).then_some(true)?,
        };
        Some(Features { has_lse, reserved: RegSet::EMPTY })
    }

    /// Applies a list like `+lse,-crc`. An entry that only permits instructions that graver never picks is ignored.
    pub fn with_list(mut self, list: &str) -> Result<Features, Diagnostic> {
        for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let is_later_version = (entry.starts_with("+v8.") || entry.starts_with("+v9")) && entry.ends_with('a');
            let is_restriction = ["+reserve-", "+call-saved-", "+harden-"].iter().any(|start| entry.starts_with(start))
                || matches!(entry, "-neon" | "-fp-armv8" | "+strict-align" | "+tagged-globals")
                || entry.starts_with("+tpidr");
            match entry.strip_prefix("+reserve-x").and_then(|number| number.parse().ok()) {
                Some(number @ (9..=14 | 18 | 20..=28)) => self.reserved |= x(number),
                _ if is_restriction || !entry.starts_with(['+', '-']) => {
                    return Err(Diagnostic::unsupported(Loc::UNKNOWN, format_args!("the target feature `{entry}`")));
                }
                _ => self.has_lse = entry != "-lse" && (self.has_lse || entry == "+lse" || is_later_version),
            }
        }
        Ok(self)
    }

    pub fn union(self, other: Features) -> Features {
        Features { has_lse: self.has_lse || other.has_lse, reserved: self.reserved | other.reserved }
    }
}

fn host_has_lse() -> Option<bool> {
    #[cfg(target_arch = "aarch64")]
    return Some(std::arch::is_aarch64_feature_detected!("lse"));
    #[cfg(not(target_arch = "aarch64"))]
    None
}
