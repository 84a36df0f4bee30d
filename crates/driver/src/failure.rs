//! Why a phase stopped, and how a panic becomes such a reason.

use std::panic::{AssertUnwindSafe, catch_unwind};

use graver_ir::{Diagnostic, Function, Loc, Module};
use graver_jit::LinkError;

use crate::ErrorKind;

/// An error whose place is still a byte offset. [`crate::Error`] is what users see.
#[derive(Debug)]
pub struct Failure {
    pub kind: ErrorKind,
    pub diagnostic: Diagnostic,
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Failure {
        let kind = if diagnostic.is_unsupported() { ErrorKind::Unsupported } else { ErrorKind::Invalid };
        Failure { kind, diagnostic }
    }
}

impl From<LinkError> for Failure {
    fn from(error: LinkError) -> Failure {
        let kind = match error {
            LinkError::Undefined(_) | LinkError::OutOfReach(_) => ErrorKind::Link,
            LinkError::Unsupported(_) => ErrorKind::Unsupported,
            LinkError::System(_) => ErrorKind::System,
        };
        Failure::new(kind, error.to_string())
    }
}

impl Failure {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Failure {
        Failure { kind, diagnostic: Diagnostic::new(Loc::UNKNOWN, message) }
    }

    /// A bug in graver, which showed in `step`.
    pub(crate) fn internal(step: &str, cause: &Diagnostic) -> Failure {
        let diagnostic = Diagnostic::new(cause.loc(), format!("internal error in `{step}`: {}", cause.message()));
        let help =
            "this is a bug in graver: please report it on the project's issue tracker, with the input and options";
        Failure { kind: ErrorKind::Internal, diagnostic: diagnostic.with_help(help) }
    }

    pub fn in_function(self, name: &[u8]) -> Failure {
        Failure { diagnostic: self.diagnostic.in_function(name), ..self }
    }

    /// Turns the location of an inlined node, which only its function can read, into a position and an origin.
    pub(crate) fn leaving(self, module: &Module, f: &Function) -> Failure {
        let loc = self.diagnostic.loc();
        let diagnostic = self.diagnostic.at(f.locations.position(loc)).with_origin(module, f.locations.place(loc));
        Failure { diagnostic, ..self }
    }

    /// Leaves a pass from inside its observer. Unlike a panic, this prints nothing.
    pub(crate) fn throw(self) -> ! {
        std::panic::resume_unwind(Box::new(self))
    }
}

/// Runs `work`. If it panics, `step` is asked where, and `state` must not be used for further work.
pub(crate) fn catching_panics<S, T>(
    state: &mut S,
    step: impl FnOnce(&S) -> &'static str,
    work: impl FnOnce(&mut S) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let payload = match catch_unwind(AssertUnwindSafe(|| work(state))) {
        Ok(outcome) => return outcome,
        Err(payload) => payload,
    };
    match payload.downcast::<Failure>() {
        Ok(thrown) => Err(*thrown),
        Err(payload) => {
            let formatted = payload.downcast_ref::<String>().map(String::as_str);
            let literal = payload.downcast_ref::<&str>().copied();
            let message = formatted.or(literal).unwrap_or("a panic");
            Err(Failure::internal(step(state), &Diagnostic::new(Loc::UNKNOWN, message)))
        }
    }
}
