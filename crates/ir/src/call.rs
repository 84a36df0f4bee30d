//! Signatures, and what a call site or a function promises.

use std::sync::Arc;

use graver_platform::{AbiName, Platform};

use crate::{Align, AllocSize, Bundle, ResultLayout, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub enum CallConv {
    #[default]
    C,
    Fast,
    Cold,
    Tail,
    PreserveMost,
    PreserveNone,
    PreserveAll,
    /// Microsoft's, on either architecture.
    Win64,
    Ghc,
    Swift,
    /// That of C on x86-64 outside Windows.
    SysV64,
    /// That of the functions that find C++'s `thread_local` variables on macOS, which keep nearly all registers.
    FastTls,
}

impl CallConv {
    /// Whether it passes arguments by Microsoft's rules.
    #[inline]
    pub fn is_win64_on(self, platform: &Platform) -> bool {
        self == CallConv::Win64 || platform.abi == AbiName::Win64 && self != CallConv::SysV64
    }

    /// Whether a `va_list` is just the address of the next argument.
    pub fn has_flat_va_list(self, platform: &Platform) -> bool {
        self.is_win64_on(platform) || platform.abi == AbiName::AppleArm64
    }

    /// Whether programs count on a call that is marked `TAIL` being a jump, at every level.
    #[inline]
    pub fn guarantees_tail_calls(self) -> bool {
        matches!(self, CallConv::Tail | CallConv::Ghc)
    }
}

bitflags::bitflags! {
    /// Facts and wishes about a function or one call of it.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct FnAttrs: u64 {
        const NO_UNWIND = 1 << 0;
        const NO_RETURN = 1 << 1;
        const WILL_RETURN = 1 << 2;
        /// Reads no memory of its caller's or of the program's.
        const NO_READ = 1 << 3;
        /// Writes no memory of its caller's or of the program's.
        const NO_WRITE = 1 << 4;
        /// Of the memory that the module can name, touches only what its pointer arguments are based on. It may also
        /// touch inaccessible memory, so any call that writes may change what it reads.
        const ARG_MEMORY_ONLY = 1 << 5;
        const RETURNS_TWICE = 1 << 6;
        const COLD = 1 << 7;
        const NO_INLINE = 1 << 8;
        const ALWAYS_INLINE = 1 << 9;
        const INLINE_HINT = 1 << 10;
        /// The function's name says nothing about what it does, even if it is a library function's.
        const NO_BUILTIN = 1 << 11;
        /// Floating-point operations may observe or change the environment.
        const STRICT_FP = 1 << 12;
        const NO_DUPLICATE = 1 << 13;
        /// Outside the tracking of indirect branches: the function has no mark, and the call needs none.
        const NO_BRANCH_TRACKING = 1 << 14;
        /// Called through the global offset table, not the procedure linkage table.
        const NON_LAZY_BIND = 1 << 15;

        // Only on functions.
        const OPT_NONE = 1 << 16;
        /// See [`crate::SizeGoal`].
        const OPT_SIZE = 1 << 17;
        /// Comes with `OPT_SIZE`.
        const MIN_SIZE = 1 << 37;
        /// A loop without effects may be assumed to end.
        const MUST_PROGRESS = 1 << 18;
        const NULL_IS_VALID = 1 << 19;
        const FRAME_POINTER = 1 << 20;
        const NO_RED_ZONE = 1 << 21;
        const PROBE_STACK = 1 << 22;
        const STACK_PROTECT = 1 << 23;
        const STACK_PROTECT_STRONG = 1 << 24;
        const STACK_PROTECT_ALWAYS = 1 << 25;
        const NO_TAIL_CALLS = 1 << 26;
        const REALIGN_STACK = 1 << 27;
        /// With `FRAME_POINTER`: a function that calls nothing may do without.
        const FRAMELESS_LEAF = 1 << 28;

        // Only on calls.
        /// The callee touches none of the caller's stack memory.
        const TAIL = 1 << 29;
        const MUST_TAIL = 1 << 30;
        const NO_TAIL = 1 << 31;

        // Managed code.
        /// The collector doesn't run during a call of it.
        const GC_LEAF = 1 << 32;
        /// Each call has a stack map, and the thread register is kept for its purpose.
        const GC = 1 << 33;
        /// Each call has a stack map that names no register, as LLVM's statepoints do.
        const GC_IN_SLOTS = 1 << 34;
        /// The thread register holds the first parameter until the function returns.
        const SETS_THREAD = 1 << 35;
        /// The body may hold something that the passes for managed code look for. Never written down.
        const MANAGED = 1 << 36;
        /// The body holds an operation with [`crate::Props::COROUTINE`]. Never written down.
        const COROUTINE = 1 << 63;

        // Only on functions.
        /// Its body neither recognizes library functions by name nor gains calls of them.
        const NO_LIBRARY = 1 << 40;
        /// No switch becomes a table, of jumps or of values.
        const NO_JUMP_TABLES = 1 << 41;
        /// It needs no unwind table for debuggers and profilers. It still gets one if an exception can reach it.
        const NO_UNWIND_TABLE = 1 << 42;
        /// Its entry and the targets of its indirect branches are marked, with `endbr64` or `bti`.
        const MARK_BRANCH_TARGETS = 1 << 43;
        /// The return address is signed if it is saved in memory.
        const SIGN_RETURN = 1 << 44;
        /// With `SIGN_RETURN`: even if it stays in its register.
        const SIGN_LEAF_RETURN = 1 << 45;
        /// With `SIGN_RETURN`: by key B, not key A.
        const SIGN_WITH_KEY_B = 1 << 46;
        /// The processor may take denormal operands and results for zeros.
        const MAY_FLUSH_DENORMALS = 1 << 47;

        /// Two calls stay two, so that a return address tells them apart.
        const NO_MERGE = 1 << 49;

        /// It returns new memory with undefined contents. Such a call may go, along with those that free the memory.
        const ALLOCATES = 1 << 38;
        /// As `ALLOCATES`, but the memory holds zeros.
        const ALLOCATES_ZEROS = 1 << 39;
        /// It frees the memory of its pointer argument.
        const FREES = 1 << 50;

        // Only on calls.
        /// It calls the library function of that name, even if that is declared `NO_BUILTIN`.
        const BUILTIN = 1 << 48;

        // Only on functions.
        const HOT = 1 << 54;
        /// It gets no counters.
        const NO_PROFILE = 1 << 55;
        /// It has no prologue and no epilogue. Its assembly may read any argument and return, unseen by any pass, so it
        /// also has `OPT_NONE` and `NO_INLINE`.
        const NAKED = 1 << 56;
        /// Before it returns, it zeroes the caller-saved registers that it has used.
        const ZERO_REGISTERS = 1 << 57;
        /// With `ZERO_REGISTERS`: the unused ones too.
        const ZERO_UNUSED = 1 << 58;
        /// With `ZERO_REGISTERS`: only general ones.
        const ZERO_ONLY_GENERAL = 1 << 59;
        /// With `ZERO_REGISTERS`: only those that can pass arguments.
        const ZERO_ONLY_ARGUMENTS = 1 << 60;
    }
}

impl FnAttrs {
    /// What a call takes over from its callee's declaration, so that passes need look only at the call.
    pub const INHERITED: FnAttrs = FnAttrs::NO_UNWIND
        .union(FnAttrs::NO_RETURN)
        .union(FnAttrs::WILL_RETURN)
        .union(FnAttrs::NO_READ)
        .union(FnAttrs::NO_WRITE)
        .union(FnAttrs::ARG_MEMORY_ONLY)
        .union(FnAttrs::RETURNS_TWICE)
        .union(FnAttrs::COLD)
        .union(FnAttrs::NO_DUPLICATE)
        .union(FnAttrs::NO_MERGE)
        .union(FnAttrs::GC_LEAF);
    pub const PROTECTS_STACK: FnAttrs =
        FnAttrs::STACK_PROTECT.union(FnAttrs::STACK_PROTECT_STRONG).union(FnAttrs::STACK_PROTECT_ALWAYS);
    pub const ZEROING: FnAttrs = FnAttrs::ZERO_REGISTERS
        .union(FnAttrs::ZERO_UNUSED)
        .union(FnAttrs::ZERO_ONLY_GENERAL)
        .union(FnAttrs::ZERO_ONLY_ARGUMENTS);
    pub const HEAP_ROLES: FnAttrs = FnAttrs::ALLOCATES.union(FnAttrs::ALLOCATES_ZEROS).union(FnAttrs::FREES);
    pub const COLLECTED: FnAttrs = FnAttrs::GC.union(FnAttrs::GC_IN_SLOTS);
    /// A call with all of these can be dropped when its results are unused.
    pub const REMOVABLE: FnAttrs = FnAttrs::NO_WRITE.union(FnAttrs::NO_UNWIND).union(FnAttrs::WILL_RETURN);
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct ParamFlags: u16 {
        const ZERO_EXT = 1 << 0;
        const SIGN_EXT = 1 << 1;
        /// The pointer stands for a copy of [`ParamAttrs::bytes`] bytes, passed on the stack.
        const BY_VALUE = 1 << 2;
        /// The pointer is where the result goes.
        const STRUCT_RETURN = 1 << 3;
        /// The static chain.
        const NEST = 1 << 4;
        /// This and the next parameter are pieces of one value: a wide integer, or the elements of an array.
        const CONTINUES = 1 << 5;
        /// A piece of a wide integer, low piece first.
        const INT_PIECE = 1 << 6;
        /// A leaf of an aggregate that LLVM may place otherwise than a value of its type: an integer of other than 32 or
        /// 64 bits, or the one element of an array of floats that are shorter than `double`.
        const MEMBER = 1 << 7;
        /// Swift's `self`, which has a register of its own.
        const CONTEXT = 1 << 15;

        const NO_ALIAS = 1 << 8;
        /// The callee keeps no pointer by which the memory could be reached later.
        const NO_ESCAPE = 1 << 9;
        /// Nor does it depend on the address, as a comparison would.
        const NO_CAPTURE = 1 << 9 | 1 << 14;
        const READ_ONLY = 1 << 10;
        const NON_NULL = 1 << 11;
        /// Nobody reads the memory after the function unwinds.
        const DEAD_ON_UNWIND = 1 << 12;
        /// All of the readable bytes may be written to, even if the function as written doesn't.
        const WRITABLE = 1 << 13;
    }
}

impl ParamFlags {
    /// The flags that decide how a value is passed. The others are hints.
    pub const ABI: ParamFlags = ParamFlags::ZERO_EXT
        .union(ParamFlags::SIGN_EXT)
        .union(ParamFlags::BY_VALUE)
        .union(ParamFlags::STRUCT_RETURN)
        .union(ParamFlags::NEST)
        .union(ParamFlags::CONTEXT)
        .union(ParamFlags::CONTINUES)
        .union(ParamFlags::INT_PIECE)
        .union(ParamFlags::MEMBER);
}

/// How one argument or result is passed, and what is promised of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct ParamAttrs {
    pub flags: ParamFlags,
    /// Of the memory that a pointer points to.
    pub align: Align,
    /// The size of a `BY_VALUE` or `STRUCT_RETURN` object; otherwise how many bytes are known to be readable.
    pub bytes: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Param {
    pub ty: Type,
    pub attrs: ParamAttrs,
}

impl From<Type> for Param {
    fn from(ty: Type) -> Param {
        Param { ty, attrs: ParamAttrs::default() }
    }
}

/// An aggregate parameter or result appears as its leaves, which is how every convention passes it.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Default)]
pub struct Signature {
    pub conv: CallConv,
    pub params: Vec<Param>,
    pub results: Vec<Type>,
    /// Of a single result.
    pub result_attrs: ParamAttrs,
    /// `None` for [`ResultLayout::natural`].
    pub result_layout: Option<Arc<ResultLayout>>,
    pub is_variadic: bool,
}

impl Signature {
    /// Whether any parameter has any of `flags`.
    #[inline]
    pub fn has_param_with(&self, flags: ParamFlags) -> bool {
        self.params.iter().any(|param| param.attrs.flags.intersects(flags))
    }
}

/// What a call adds to its operands and results. It may disagree with the callee's [`Signature`], as C allows.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Default)]
pub struct CallSite {
    pub conv: CallConv,
    pub attrs: FnAttrs,
    pub result_attrs: ParamAttrs,
    /// `None` for [`ResultLayout::natural`].
    pub result_layout: Option<Arc<ResultLayout>>,
    /// For a variadic call, how many arguments are named. With `MUST_TAIL`, the caller's own unnamed ones follow them.
    pub fixed_args: Option<u32>,
    /// Only what the call itself states. The callee's declaration may state it instead.
    pub alloc_size: Option<AllocSize>,
    /// For `Op::Asm`.
    pub asm: Option<Arc<InlineAsm>>,
    /// How the operands after the arguments are grouped. See [`CallSite::set_state`].
    pub state: Option<Arc<[Bundle]>>,
    pub scopes: Option<crate::ScopeSetId>,
    /// For an indirect call, until `promote-calls` has spent them.
    pub targets: Option<Arc<crate::CallTargets>>,
}

impl CallSite {
    #[inline]
    pub fn bundles(&self) -> &[Bundle] {
        self.state.as_deref().unwrap_or_default()
    }

    /// The runtime may use a state to go on without this frame, so the call sees all memory, may not return, and
    /// needs the frame to stay.
    pub fn set_state(&mut self, bundles: &[Bundle]) {
        self.state = (!bundles.is_empty()).then(|| bundles.into());
        if self.state.is_some() {
            self.attrs = (self.attrs - FnAttrs::NO_READ - FnAttrs::WILL_RETURN - FnAttrs::TAIL) | FnAttrs::NO_TAIL;
        }
    }
}

/// A statement never branches in the graph. For each label that it may jump to, the constraint `!i`, it has an `i1`
/// after its outputs, which tells whether it did so. Ordinary branches on these are the edges of an `asm goto`.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct InlineAsm {
    pub template: Box<[u8]>,
    pub constraints: Box<str>,
    pub has_side_effects: bool,
    pub aligns_stack: bool,
    pub is_intel_syntax: bool,
}

impl InlineAsm {
    /// How many labels it may jump to.
    pub fn label_count(&self) -> usize {
        self.constraints.split(',').filter(|entry| entry.starts_with('!')).count()
    }
}
