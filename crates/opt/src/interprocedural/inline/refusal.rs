//! The reasons why a call stays a call.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    /// It is only declared, or the cycle of calls that it lies on was cut here.
    NoBody,
    NoInline,
    Interposable,
    BoundToFrame,
    MustTail,
    Features,
    Unwinding,
    Signature,
    Attributes,
    Managed,
    NotOptimizing,
    Recursive,
    StackSize,
    Cold,
    TooLarge {
        size: u32,
        limit: u32,
    },
    CallerTooLarge,
}

impl Refusal {
    /// Whether knowing more of the arguments could change the verdict.
    pub fn depends_on_arguments(self) -> bool {
        matches!(self, Refusal::Cold | Refusal::TooLarge { .. })
    }

    pub fn unless(self, condition: bool) -> Result<(), Refusal> {
        if condition { Ok(()) } else { Err(self) }
    }

    pub fn when(self, condition: bool) -> Result<(), Refusal> {
        self.unless(!condition)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match *self {
            Refusal::NoBody | Refusal::Recursive => "it is recursive",
            Refusal::NoInline => "it is marked `noinline`",
            Refusal::Interposable => "another definition may replace it",
            Refusal::BoundToFrame => "it needs a frame or labels of its own",
            Refusal::MustTail => "the call is `musttail`",
            Refusal::Features => "it is compiled for other processor features",
            Refusal::Unwinding => "its exception handling can't be joined with the caller's",
            Refusal::Signature => "the call does not match its signature",
            Refusal::Attributes => "its attributes conflict with the caller's",
            Refusal::Managed => "managed code needs the call",
            Refusal::NotOptimizing => "optimization is off",
            Refusal::StackSize => "it uses too much stack memory",
            Refusal::Cold => "the call is cold",
            Refusal::TooLarge { size, limit } => {
                return write!(out, "it has {size} instructions, and the limit at this call is {limit}");
            }
            Refusal::CallerTooLarge => "the caller has grown too much",
        })
    }
}
