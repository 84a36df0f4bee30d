//! What each attribute and calling convention means to graver: honoured, a hint that may be ignored, or refused.

use std::sync::Arc;

use graver_ir::{Align, CallConv, Diagnostic, FnAttrs, Loc, ParamAttrs, ParamFlags, Type};

use super::{Form, OPERATION_KEYS, Result, Ty, Types, shown};

const CONVENTIONS: [(&str, u64, CallConv); 7] = [
    ("ccc", 0, CallConv::C),
    ("fastcc", 8, CallConv::Fast),
    ("coldcc", 9, CallConv::Cold),
    ("preserve_mostcc", 14, CallConv::PreserveMost),
    ("tailcc", 18, CallConv::Tail),
    ("preserve_nonecc", 21, CallConv::PreserveNone),
    ("x86_64_sysvcc", 78, CallConv::C),
];

/// The convention whose name and number `is_wanted` accepts.
pub fn calling_convention(is_wanted: impl Fn(&str, u64) -> bool) -> Option<CallConv> {
    CONVENTIONS.iter().find(|&&(name, number, _)| is_wanted(name, number)).map(|row| row.2)
}

pub fn convention_name(conv: CallConv) -> &'static str {
    CONVENTIONS.iter().find(|row| row.2 == conv).expect("each convention has a row").0
}

/// The string attributes for flags that LLVM can't spell on a parameter.
pub const PIECE_ATTRS: [(&str, ParamFlags); 2] =
    [("graver.continues", ParamFlags::CONTINUES), ("graver.int-piece", ParamFlags::INT_PIECE)];

/// An attribute of a parameter, an argument or a result.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ValueAttr {
    Flags(ParamFlags),
    /// Takes the type of what the pointer points to.
    Pointee(ParamFlags),
    Align,
    Dereferenceable,
    Captures,
    Hint,
    Refused,
}

#[inline]
pub fn value_attr(name: &[u8]) -> Option<ValueAttr> {
    Some(match name {
        b"zeroext" => ValueAttr::Flags(ParamFlags::ZERO_EXT),
        b"signext" => ValueAttr::Flags(ParamFlags::SIGN_EXT),
        b"nest" => ValueAttr::Flags(ParamFlags::NEST),
        b"noalias" => ValueAttr::Flags(ParamFlags::NO_ALIAS),
        b"nocapture" => ValueAttr::Flags(ParamFlags::NO_CAPTURE),
        b"readonly" | b"readnone" => ValueAttr::Flags(ParamFlags::READ_ONLY),
        b"nonnull" => ValueAttr::Flags(ParamFlags::NON_NULL),
        b"byval" => ValueAttr::Pointee(ParamFlags::BY_VALUE),
        b"sret" => ValueAttr::Pointee(ParamFlags::STRUCT_RETURN),
        b"elementtype" => ValueAttr::Pointee(ParamFlags::empty()),
        b"align" | b"alignstack" => ValueAttr::Align,
        b"dereferenceable" => ValueAttr::Dereferenceable,
        b"captures" => ValueAttr::Captures,
        b"noundef"
        | b"allocalign"
        | b"allocptr"
        | b"byref"
        | b"dead_on_return"
        | b"dead_on_unwind"
        | b"dereferenceable_or_null"
        | b"immarg"
        | b"initializes"
        | b"noext"
        | b"nofpclass"
        | b"nofree"
        | b"range"
        | b"returned"
        | b"writable"
        | b"writeonly" => ValueAttr::Hint,
        b"inalloca" | b"inreg" | b"preallocated" | b"swiftasync" | b"swifterror" | b"swiftself" => ValueAttr::Refused,
        _ => return None,
    })
}

/// The attributes of one value, as written.
#[derive(Clone, Copy, Default, Debug)]
pub struct ValueAttrs {
    pub flags: ParamFlags,
    pub align: Option<Align>,
    pub dereferenceable: u32,
    pub pointee: Option<Ty>,
}

impl ValueAttrs {
    pub fn add_string(&mut self, key: &[u8]) {
        if let Some(&(_, flag)) = PIECE_ATTRS.iter().find(|(name, _)| name.as_bytes() == key) {
            self.flags |= flag;
        }
    }

    #[inline(always)]
    pub fn resolve(&self, types: &Types, loc: Loc) -> Result<ParamAttrs> {
        let plain =
            ParamAttrs { flags: self.flags, align: self.align.unwrap_or_default(), bytes: self.dereferenceable };
        self.pointee.map_or(Ok(plain), |pointee| self.measure(pointee, types, loc))
    }

    fn measure(&self, pointee: Ty, types: &Types, loc: Loc) -> Result<ParamAttrs> {
        let (flags, align) = (self.flags, self.align.unwrap_or_default());
        if !flags.intersects(ParamFlags::BY_VALUE | ParamFlags::STRUCT_RETURN) {
            let bytes = types.known_layout(pointee).map_or(0, |layout| layout.size.try_into().unwrap_or(0));
            return Ok(ParamAttrs { flags, align, bytes });
        }
        let layout = types.layout(pointee, loc)?;
        let Ok(bytes @ ..0x8000_0000) = u32::try_from(layout.size) else {
            return Err(Diagnostic::unsupported(loc, "passing or returning an object of 2 GiB or more"));
        };
        let natural = if flags.contains(ParamFlags::BY_VALUE) { layout.align } else { Align::BYTE };
        Ok(ParamAttrs { flags, align: self.align.unwrap_or(natural), bytes })
    }

    /// Visits each leaf of a parameter of type `ty`, with the attributes that it gets.
    #[inline]
    pub fn for_each_leaf(
        &self,
        ty: Ty,
        types: &Types,
        loc: Loc,
        mut visit: impl FnMut(Type, ParamAttrs),
    ) -> Result<()> {
        let attrs = self.resolve(types, loc)?;
        let id = match ty {
            Ty::Value(ty) if ty != Type::VOID => {
                visit(ty, attrs);
                return Ok(());
            }
            Ty::Aggregate(id) => id,
            _ => return Err(Diagnostic::new(loc, format!("a parameter can't have type `{}`", types.name(ty)))),
        };
        // An array's leaves go all in registers or all on the stack, where its alignment is that of the first.
        let (mut remaining, mut align) = (types.leaf_count(ty, loc)?, attrs.align);
        let is_array = matches!(types.parts(id).0, Form::Array(_));
        types.for_each_leaf(ty, loc, |leaf, _| {
            remaining -= 1;
            let flags = if is_array && remaining > 0 { ParamFlags::CONTINUES } else { ParamFlags::empty() };
            visit(leaf, ParamAttrs { flags, align: std::mem::take(&mut align), bytes: 0 });
        })
    }
}

/// An attribute of a function or a call.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FunctionAttr {
    /// None for a hint that graver ignores.
    Flags(FnAttrs),
    Memory,
    AlignStack,
    Refused,
}

pub fn function_attr(name: &[u8]) -> Option<FunctionAttr> {
    Some(FunctionAttr::Flags(match name {
        b"nounwind" => FnAttrs::NO_UNWIND,
        b"noreturn" => FnAttrs::NO_RETURN,
        b"willreturn" => FnAttrs::WILL_RETURN,
        b"readnone" => FnAttrs::NO_READ | FnAttrs::NO_WRITE | FnAttrs::ARG_MEMORY_ONLY,
        b"readonly" => FnAttrs::NO_WRITE,
        b"writeonly" => FnAttrs::NO_READ,
        b"argmemonly" => FnAttrs::ARG_MEMORY_ONLY,
        b"returns_twice" => FnAttrs::RETURNS_TWICE,
        b"cold" => FnAttrs::COLD,
        b"noinline" => FnAttrs::NO_INLINE,
        b"alwaysinline" => FnAttrs::ALWAYS_INLINE,
        b"inlinehint" => FnAttrs::INLINE_HINT,
        b"nobuiltin" => FnAttrs::NO_BUILTIN,
        b"strictfp" => FnAttrs::STRICT_FP,
        b"noduplicate" => FnAttrs::NO_DUPLICATE,
        b"optnone" => FnAttrs::OPT_NONE,
        b"optsize" | b"minsize" => FnAttrs::OPT_SIZE,
        b"mustprogress" => FnAttrs::MUST_PROGRESS,
        b"null_pointer_is_valid" => FnAttrs::NULL_IS_VALID,
        b"noredzone" => FnAttrs::NO_RED_ZONE,
        b"ssp" => FnAttrs::STACK_PROTECT,
        b"sspstrong" => FnAttrs::STACK_PROTECT_STRONG,
        b"sspreq" => FnAttrs::STACK_PROTECT_ALWAYS,
        b"memory" => return Some(FunctionAttr::Memory),
        b"alignstack" => return Some(FunctionAttr::AlignStack),
        _ if IGNORED.contains(&name) => FnAttrs::empty(),
        _ if REFUSED.contains(&name) || name.starts_with(b"sanitize_") => return Some(FunctionAttr::Refused),
        _ => return None,
    }))
}

#[rustfmt::skip]
const IGNORED: &[&[u8]] = &[
    b"uwtable", b"nofree", b"nosync", b"nocallback", b"norecurse", b"speculatable", b"nonlazybind", b"allockind",
    b"allocsize", b"builtin", b"convergent", b"hot", b"nomerge", b"inaccessiblememonly",
    b"inaccessiblemem_or_argmemonly", b"disable_sanitizer_instrumentation", b"jumptable", b"nocf_check",
    b"nocreateundeforpoison", b"nodivergencesource", b"nooutline", b"noprofile", b"skipprofile", b"nosanitize_bounds",
    b"nosanitize_coverage", b"optdebug", b"optforfuzzing", b"vscale_range",
];

#[rustfmt::skip]
const REFUSED: &[&[u8]] = &[
    b"naked", b"noimplicitfloat", b"safestack", b"shadowcallstack", b"speculative_load_hardening",
    b"fn_ret_thunk_extern", b"hybrid_patchable", b"preallocated", b"presplitcoroutine", b"coro_elide_safe",
    b"coro_only_destroy_when_complete",
];

/// String attributes that ask for code that graver doesn't generate, unless their value turns them off.
#[rustfmt::skip]
const REFUSED_STRINGS: &[&[u8]] = &[
    b"patchable-function", b"patchable-function-entry", b"patchable-function-prefix", b"fentry-call",
    b"instrument-function-entry", b"instrument-function-entry-inlined", b"instrument-function-exit",
    b"instrument-function-exit-inlined", b"xray-instruction-threshold", b"split-stack", b"zero-call-used-regs",
    b"no_caller_saved_registers", b"no_callee_saved_registers", b"interrupt", b"use-soft-float",
    b"sign-return-address", b"branch-target-enforcement", b"implicit-section-name", b"bss-section", b"data-section",
    b"rodata-section", b"relro-section", b"coroutine.presplit",
];

/// A part of memory that the `memory` attribute speaks of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryKind {
    Arguments,
    Inaccessible,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub struct Access {
    pub reads: bool,
    pub writes: bool,
}

/// The attributes of a function or a call, as written.
#[derive(Clone, Default, Debug)]
pub struct FunctionAttrs {
    pub flags: FnAttrs,
    pub cpu: Option<Arc<str>>,
    pub features: Option<Arc<str>>,
    /// The values of the [`OPERATION_KEYS`].
    pub(super) operation: [Option<Arc<str>>; 3],
    /// The first that graver can't honour.
    refused: Option<Arc<str>>,
}

impl FunctionAttrs {
    pub fn refuse(&mut self, name: &[u8]) {
        self.refused.get_or_insert_with(|| shown(name).into());
    }

    pub fn add_stack_alignment(&mut self, bytes: u64) {
        if bytes > 16 {
            self.refuse(format!("alignstack({bytes})").as_bytes());
        }
        self.flags |= FnAttrs::REALIGN_STACK;
    }

    pub fn add_memory(&mut self, accesses: impl IntoIterator<Item = (MemoryKind, Access)>) {
        let mut flags = FnAttrs::NO_READ | FnAttrs::NO_WRITE | FnAttrs::ARG_MEMORY_ONLY;
        let mut reads_hidden_state = false;
        for (kind, access) in accesses {
            flags.remove(if access.reads { FnAttrs::NO_READ } else { FnAttrs::empty() });
            flags.remove(if access.writes { FnAttrs::NO_WRITE } else { FnAttrs::empty() });
            if kind == MemoryKind::Other && access != Access::default() {
                flags.remove(FnAttrs::ARG_MEMORY_ONLY);
            }
            reads_hidden_state |= kind == MemoryKind::Inaccessible && access.reads;
        }
        // Or two such calls would seem equal although a call between them changed that state.
        if reads_hidden_state && flags.contains(FnAttrs::NO_WRITE) {
            flags.remove(FnAttrs::ARG_MEMORY_ONLY);
        }
        self.flags |= flags;
    }

    pub fn add_string(&mut self, key: &[u8], value: &[u8]) {
        if let Some(index) = OPERATION_KEYS.iter().position(|known| known.as_bytes() == key) {
            self.operation[index] = Some(String::from_utf8_lossy(value).into());
        }
        match (key, value) {
            (b"target-cpu", _) => self.cpu = Some(String::from_utf8_lossy(value).into()),
            (b"target-features", _) => self.features = Some(String::from_utf8_lossy(value).into()),
            (_, b"false" | b"none" | b"0" | b"skip") => {}
            (b"frame-pointer", b"non-leaf" | b"non-leaf-no-reserve") => {
                self.flags |= FnAttrs::FRAME_POINTER | FnAttrs::FRAMELESS_LEAF;
            }
            (b"frame-pointer", _) => self.flags |= FnAttrs::FRAME_POINTER,
            (b"probe-stack", _) => self.flags |= FnAttrs::PROBE_STACK,
            (b"disable-tail-calls", _) => self.flags |= FnAttrs::NO_TAIL_CALLS,
            (b"gc-leaf-function", _) => self.flags |= FnAttrs::GC_LEAF,
            (b"graver-sets-thread", _) => self.flags |= FnAttrs::SETS_THREAD,
            (b"statepoint-id" | b"statepoint-num-patch-bytes", _) => self.refuse(key),
            (b"stackrealign", _) => self.flags |= FnAttrs::REALIGN_STACK,
            _ if key.starts_with(b"no-builtin") => self.flags |= FnAttrs::NO_LIBRARY,
            (b"function-instrument", b"xray-always") => self.refuse(key),
            _ if REFUSED_STRINGS.contains(&key) || key.starts_with(b"aarch64_") => self.refuse(key),
            _ => {}
        }
    }

    pub fn merge(&mut self, other: &FunctionAttrs) {
        self.flags |= other.flags;
        self.cpu = other.cpu.clone().or(self.cpu.take());
        self.features = other.features.clone().or(self.features.take());
        for (own, added) in self.operation.iter_mut().zip(&other.operation).filter(|pair| pair.1.is_some()) {
            own.clone_from(added);
        }
        self.refused = self.refused.take().or_else(|| other.refused.clone());
    }

    /// The flags, if graver can honour every attribute.
    #[inline]
    pub fn accept(&self, loc: Loc) -> Result<FnAttrs> {
        match &self.refused {
            None => Ok(self.flags),
            Some(name) if &**name == "presplitcoroutine" => Err(Diagnostic::unsupported(loc, "a coroutine")
                .with_help("`opt -passes='default<O0>'` turns coroutines into ordinary functions")),
            Some(name) => Err(Diagnostic::unsupported(loc, format_args!("the attribute `{name}`"))),
        }
    }

    /// As [`FunctionAttrs::accept`], for a declaration or a call, where only what changes the convention matters.
    #[inline]
    pub fn accept_for_caller(&self, loc: Loc) -> Result<FnAttrs> {
        let changes_convention = |name: &str| {
            ["no_callee_saved_registers", "preallocated", "aarch64_", "statepoint-"]
                .iter()
                .any(|it| name.starts_with(it))
        };
        if self.refused.as_deref().is_some_and(changes_convention) { self.accept(loc) } else { Ok(self.flags) }
    }
}
