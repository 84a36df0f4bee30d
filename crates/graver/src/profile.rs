//! The counts of how a program has run.

use std::fmt;
use std::sync::Arc;

use graver_driver::Failure;
use graver_opt::profile;

use crate::{Error, ErrorKind};

/// How often functions, branches and the targets of indirect calls were seen to run. A clone is cheap.
///
/// ```
/// use graver::{Compiler, Jit, Module};
///
/// let module = Module::parse("f.ll", "define void @f() { ret void }")?;
/// let jit = Jit::new(Compiler::new());
/// let counting = jit.add_with(&Compiler::new().count_in_memory(), module.clone())?;
/// // SAFETY: The type is that of the function, and `counting` outlives the call.
/// unsafe { counting.function::<extern "C" fn()>("f")?() };
///
/// let profile = counting.profile()?;
/// assert_eq!(profile.entry_count("f"), Some(1));
/// let optimized = jit.add_with(&Compiler::new().use_profile(&profile), module)?;
/// # Ok::<(), graver::Error>(())
/// ```
#[derive(Clone)]
pub struct Profile(Arc<Contents>);

struct Contents {
    bytes: Vec<u8>,
    counts: profile::Profile,
}

impl Profile {
    /// Reads a profile's file. The bytes of several, end to end, are the sum of their counts.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Profile, Error> {
        let bytes = bytes.into();
        match profile::Profile::read(&bytes) {
            Ok(counts) => Ok(Profile(Arc::new(Contents { bytes, counts }))),
            Err(cause) => Err(Failure::new(ErrorKind::Invalid, cause.to_string()).unlocated()),
        }
    }

    /// The contents of its file.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// How often a function was called. `None` if it was not counted.
    pub fn entry_count(&self, function: &str) -> Option<u64> {
        self.0.counts.entry_count(function.as_bytes())
    }

    pub(crate) fn counts(&self) -> &profile::Profile {
        &self.0.counts
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Profile").finish_non_exhaustive()
    }
}
