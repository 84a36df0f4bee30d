//! What a processor has beyond Armv8.0 with NEON, as far as it changes the code.

mod names;

use graver_codegen::RegSet;
use graver_ir::{Diagnostic, Loc, Treatment};

use self::names::{FeatureEffect, treatment};
use crate::opcodes::SystemRegister;

const WITHOUT_LSE: &[&str] =
    &["", "generic", "cortex-a34", "cortex-a35", "cortex-a53", "cortex-a57", "cortex-a72", "cortex-a73", "thunderx"];
/// Every other processor of these families has at least Armv8.1.
const FAMILIES: &[&str] = &["cortex-a", "cortex-x", "neoverse-", "ampere1", "apple-m", "a64fx", "grace", "oryon-"];
/// What may hold the thread pointer in place of `tpidr_el0`. Of several that are asked for, the last wins.
const THREAD_POINTERS: [SystemRegister; 4] =
    [SystemRegister::TPIDRRO_EL0, SystemRegister::TPIDR_EL1, SystemRegister::TPIDR_EL2, SystemRegister::TPIDR_EL3];

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Features {
    /// The Large System Extensions: atomic operations in one instruction.
    pub has_lse: bool,
    /// The platform or the program keeps these for itself.
    pub reserved: RegSet,
    pub avoids_erratum_835769: bool,
    /// Code may use no floating-point or vector register.
    pub is_integer_only: bool,
    /// Which of [`THREAD_POINTERS`] are asked for.
    thread_pointers: [bool; 4],
}

impl Features {
    pub fn of_cpu(name: &str) -> Option<Features> {
        let has_lse = match name {
            "native" => host_has_lse()?,
            _ if WITHOUT_LSE.contains(&name) => false,
            _ => FAMILIES.iter().any(|family| name.starts_with(family)).then_some(true)?,
        };
        Some(Features { has_lse, ..Features::default() })
    }

    /// Applies a list like `+lse,-crc` from left to right. As in LLVM, an unknown name is passed over.
    pub fn with_list(mut self, list: &str) -> Result<Features, Diagnostic> {
        let mut lacks_neon = false;
        for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let refusal = || Diagnostic::unsupported(Loc::UNKNOWN, format_args!("the target feature `{entry}`"));
            let name = entry.strip_prefix(['+', '-']).ok_or_else(refusal)?;
            let is_on = entry.starts_with('+');
            let effect = match treatment(name, is_on) {
                Some(Treatment::Honoured(effect)) => effect,
                Some(Treatment::Refused) => return Err(refusal()),
                Some(Treatment::Hint) | None => continue,
            };
            match effect {
                FeatureEffect::Lse => self.has_lse = is_on,
                FeatureEffect::ImpliesLse => self.has_lse |= is_on,
                FeatureEffect::Erratum835769 => self.avoids_erratum_835769 = is_on,
                FeatureEffect::FloatingPoint => self.is_integer_only = !is_on,
                FeatureEffect::SoftFloat => self.is_integer_only |= is_on,
                FeatureEffect::Neon => lacks_neon = !is_on,
                FeatureEffect::ThreadPointer(index) => self.thread_pointers[index] = is_on,
                FeatureEffect::Reserves(reg) if is_on => self.reserved |= reg,
                FeatureEffect::Reserves(reg) => self.reserved = self.reserved - reg,
            }
        }
        if lacks_neon && !self.is_integer_only {
            return Err(Diagnostic::unsupported(Loc::UNKNOWN, "without `-fp-armv8`, the target feature `-neon`"));
        }
        Ok(self)
    }

    /// Whether it has been decided what the feature that LLVM calls `name` does.
    pub fn is_classified(name: &str) -> bool {
        treatment(name, true).is_some()
    }

    pub fn union(self, other: Features) -> Features {
        Features {
            has_lse: self.has_lse || other.has_lse,
            reserved: self.reserved | other.reserved,
            avoids_erratum_835769: self.avoids_erratum_835769 || other.avoids_erratum_835769,
            is_integer_only: self.is_integer_only || other.is_integer_only,
            thread_pointers: std::array::from_fn(|index| self.thread_pointers[index] || other.thread_pointers[index]),
        }
    }

    pub(crate) fn thread_pointer(self) -> SystemRegister {
        let last = self.thread_pointers.iter().rposition(|&is_asked_for| is_asked_for);
        last.map_or(SystemRegister::TPIDR_EL0, |index| THREAD_POINTERS[index])
    }
}

fn host_has_lse() -> Option<bool> {
    #[cfg(target_arch = "aarch64")]
    return Some(std::arch::is_aarch64_feature_detected!("lse"));
    #[cfg(not(target_arch = "aarch64"))]
    None
}
