//! Links code that was stored by an earlier compilation.

use graver_ir::{Diagnostic, Loc};
use graver_jit::{Image, Linker, Loaded, Requirements, StoredError};

use crate::failure::catching_panics;
use crate::{ErrorKind, Failure, targets};

/// `catches_faults` says whether implicit null checks would work.
pub fn link_stored(linker: &Linker, bytes: &[u8], catches_faults: bool) -> Result<Loaded<Image>, Failure> {
    let link = |(): &mut ()| {
        graver_jit::with_stored(bytes, |object, details, requirements| {
            check_processor(requirements)?;
            if details.has_implicit_null_checks() && !catches_faults {
                let refusal = Diagnostic::unsupported(Loc::UNKNOWN, "here, code with implicit null checks");
                let help = "call `Jit::catch_null_faults`, or compile it after `Module::set_guard_size(0)`";
                return Err(refusal.with_help(help).into());
            }
            Ok(linker.link(object, details)?)
        })?
    };
    catching_panics(&mut (), |()| "load", link)
}

fn check_processor(required: &Requirements) -> Result<(), Failure> {
    let host = targets::host()?;
    let refuse = |why: String| Failure::new(ErrorKind::Unsupported, format!("the stored code is for {why}"));
    if required.arch != host.arch {
        return Err(refuse(format!("{}, not {}", required.arch.name(), host.arch.name())));
    }
    match required.features.iter().find(|feature| !host.features.contains(feature)) {
        Some(feature) => Err(refuse(format!("a processor with `{feature}`, which this one lacks"))),
        None => Ok(()),
    }
}

impl From<StoredError> for Failure {
    fn from(error: StoredError) -> Failure {
        let kind = match error {
            StoredError::NotStoredCode | StoredError::Damaged => ErrorKind::Invalid,
            StoredError::Version(_) => ErrorKind::Unsupported,
        };
        Failure::new(kind, error.to_string())
    }
}
