//! What a module or a function asks of the generated code, beyond what it computes.

use crate::{FnAttrs, Function};

/// How much the size of a function's code matters beside its speed.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum SizeGoal {
    #[default]
    Speed,
    /// `optsize`, or `-Os`: code grows only for a great gain in speed.
    Small,
    /// `minsize`, or `-Oz`: the smaller code wins, however slow.
    Smallest,
}

impl SizeGoal {
    pub fn of(attrs: FnAttrs) -> SizeGoal {
        if attrs.contains(FnAttrs::MIN_SIZE) {
            SizeGoal::Smallest
        } else if attrs.contains(FnAttrs::OPT_SIZE) {
            SizeGoal::Small
        } else {
            SizeGoal::Speed
        }
    }

    pub fn attrs(self) -> FnAttrs {
        match self {
            SizeGoal::Speed => FnAttrs::empty(),
            SizeGoal::Small => FnAttrs::OPT_SIZE,
            SizeGoal::Smallest => FnAttrs::OPT_SIZE | FnAttrs::MIN_SIZE,
        }
    }
}

impl Function {
    /// A function that its profile never saw called is kept small too.
    pub fn size_goal(&self) -> SizeGoal {
        let is_unused = self.entry_count == Some(0) && !self.attrs.contains(FnAttrs::HOT);
        SizeGoal::of(self.attrs).max(if is_unused { SizeGoal::Small } else { SizeGoal::Speed })
    }

    pub fn optimizes_for_size(&self) -> bool {
        self.size_goal() > SizeGoal::Speed
    }
}

/// What holds for all of a module's code. Most of it comes from module flags.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct CodeOptions {
    pub stack_guard: StackGuard,
    /// What the object's property note claims of all its code.
    pub protections: Protections,
    /// Calls of the runtime library go through the global offset table, not the procedure linkage table.
    pub runtime_uses_got: bool,
    /// On x86-64, dynamic accesses of thread-local variables use TLS descriptors, not `__tls_get_addr`.
    pub uses_tls_descriptors: bool,
    /// The code writes trampolines on the stack.
    pub needs_executable_stack: bool,
}

/// Where the stack protector finds its canary.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct StackGuard {
    pub source: GuardSource,
    /// The segment or system register that holds the base, by name, if not the platform's.
    pub register: Option<Box<str>>,
    /// From that base, if not the platform's.
    pub offset: Option<i32>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub enum GuardSource {
    /// Wherever the platform keeps it.
    #[default]
    Platform,
    /// In the variable `__stack_chk_guard`.
    Global,
    /// At an offset from a segment register, on x86-64.
    Segment,
    /// At an offset from a system register, on AArch64.
    SystemRegister,
}

bitflags::bitflags! {
    /// The processor's protections of control flow.
    #[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
    pub struct Protections: u8 {
        /// Indirect branches land only on marked instructions: IBT on x86-64, BTI on AArch64.
        const BRANCH_TARGETS = 1 << 0;
        /// Returns match calls: SHSTK on x86-64, GCS on AArch64.
        const SHADOW_STACK = 1 << 1;
        /// Return addresses are signed: PAC on AArch64.
        const SIGNED_RETURNS = 1 << 2;
    }
}

/// The attributes of a function that carry a value.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct FunctionOptions {
    pub alloc_size: Option<AllocSize>,
    /// What to say of a call that is left after optimization.
    pub call_complaint: Option<Box<CallComplaint>>,
    /// A frame of more bytes than this is reported.
    pub frame_limit: Option<u32>,
    /// The most bytes between two stack probes, if not the platform's page size.
    pub probe_interval: Option<u32>,
    /// The bytes from which the stack protector takes an array for large, if not [`FunctionOptions::LARGE_ARRAY_BYTES`].
    pub large_array_bytes: Option<u32>,
}

impl FunctionOptions {
    pub const LARGE_ARRAY_BYTES: u32 = 8;
}

/// The function returns null or an object whose size its arguments give. Both fields number arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct AllocSize {
    pub bytes: u8,
    /// The size is the product with this one.
    pub count: Option<u8>,
}

/// From C's attributes `error` and `warning`.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct CallComplaint {
    pub is_error: bool,
    pub message: Box<str>,
}
