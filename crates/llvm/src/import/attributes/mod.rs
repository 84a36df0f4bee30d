//! Attributes and calling conventions, as a reader collects them.

mod table;

use std::sync::Arc;

use graver_ir::{
    Align, AllocSize, CallComplaint, CallConv, Diagnostic, FnAttrs, FunctionOptions, Loc, ParamAttrs, ParamFlags, Type,
};

pub use table::{FunctionAttr, ValueAttr, function_attr, value_attr};

use super::{LlvmType, OPERATION_KEYS, RESULT_LAYOUT_KEY, Result, Treatment, Types, shown};
use table::{StringAttr, binds_callers, string_attr};

const CONVENTIONS: [(&str, u64, CallConv); 12] = [
    ("ccc", 0, CallConv::C),
    ("fastcc", 8, CallConv::Fast),
    ("coldcc", 9, CallConv::Cold),
    ("ghccc", 10, CallConv::Ghc),
    ("preserve_mostcc", 14, CallConv::PreserveMost),
    ("preserve_allcc", 15, CallConv::PreserveAll),
    ("swiftcc", 16, CallConv::Swift),
    ("cxx_fast_tlscc", 17, CallConv::FastTls),
    ("tailcc", 18, CallConv::Tail),
    ("preserve_nonecc", 21, CallConv::PreserveNone),
    ("x86_64_sysvcc", 78, CallConv::SysV64),
    ("win64cc", 79, CallConv::Win64),
];

/// The conventions that front ends can ask for on these targets, and that graver lacks. Each has C's attribute for it.
const REFUSED_CONVENTIONS: [(&str, u64, Option<&str>); 15] = [
    ("anyregcc", 13, None),
    ("cfguard_checkcc", 19, None),
    ("swifttailcc", 20, Some("swiftasynccall")),
    ("x86_stdcallcc", 64, Some("stdcall")),
    ("x86_fastcallcc", 65, Some("fastcall")),
    ("x86_thiscallcc", 70, Some("thiscall")),
    ("spir_func", 75, None),
    ("spir_kernel", 76, None),
    ("intel_ocl_bicc", 77, Some("intel_ocl_bicc")),
    ("x86_vectorcallcc", 80, Some("vectorcall")),
    ("x86_intrcc", 83, Some("interrupt")),
    ("x86_regcallcc", 92, Some("regcall")),
    ("aarch64_vector_pcs", 97, Some("aarch64_vector_pcs")),
    ("aarch64_sve_vector_pcs", 98, Some("aarch64_sve_pcs")),
    ("graalcc", 107, None),
];

/// What to call a convention that graver lacks. `written` is its keyword, or `cc` and its number.
#[cold]
pub fn refused_convention(written: &str) -> String {
    let row =
        REFUSED_CONVENTIONS.iter().find(|&&(name, number, _)| written == name || written == format!("cc {number}"));
    match row {
        Some((name, _, Some(attribute))) => format!("the calling convention `{name}` (the attribute `{attribute}`)"),
        Some((name, _, None)) => format!("the calling convention `{name}`"),
        None => format!("the calling convention `{written}`"),
    }
}

/// The values of `"zero-call-used-regs"`.
pub fn zeroing_modes() -> impl Iterator<Item = (String, FnAttrs)> {
    const NONE: FnAttrs = FnAttrs::empty();
    let extents = [("all", FnAttrs::ZERO_UNUSED), ("used", NONE)];
    let limits = [
        ("-gpr-arg", FnAttrs::ZERO_ONLY_GENERAL | FnAttrs::ZERO_ONLY_ARGUMENTS),
        ("-gpr", FnAttrs::ZERO_ONLY_GENERAL),
        ("-arg", FnAttrs::ZERO_ONLY_ARGUMENTS),
        ("", NONE),
    ];
    extents.into_iter().flat_map(move |(stem, extent)| {
        limits.map(|(suffix, limit)| (format!("{stem}{suffix}"), FnAttrs::ZERO_REGISTERS | extent | limit))
    })
}

/// The convention whose name and number `is_wanted` accepts.
pub fn calling_convention(is_wanted: impl Fn(&str, u64) -> bool) -> Option<CallConv> {
    CONVENTIONS.iter().find(|&&(name, number, _)| is_wanted(name, number)).map(|&(_, _, conv)| conv)
}

pub fn convention_name(conv: CallConv) -> &'static str {
    let (name, _, _) = CONVENTIONS.iter().find(|&&(_, _, known)| known == conv).expect("each convention has a row");
    name
}

const NEEDING_PROLOGUE_OR_EPILOGUE: FnAttrs = FnAttrs::PROTECTS_STACK
    .union(FnAttrs::ZEROING)
    .union(FnAttrs::SIGN_RETURN)
    .union(FnAttrs::REALIGN_STACK)
    .union(FnAttrs::PROBE_STACK);

/// The string attributes for flags that LLVM can't spell on a parameter.
pub const PIECE_ATTRS: [(&str, ParamFlags); 3] = [
    ("graver.continues", ParamFlags::CONTINUES),
    ("graver.int-piece", ParamFlags::INT_PIECE),
    ("graver.member", ParamFlags::MEMBER),
];

/// The string attribute on the first leaf of an array that has `alignstack`.
pub const ARRAY_ATTR: &str = "graver.array";

/// The attributes of one value, as written.
#[derive(Clone, Copy, Default, Debug)]
pub struct ValueAttrs {
    pub flags: ParamFlags,
    /// Of what a pointer points to.
    pub align: Option<Align>,
    /// Of the value's own place, if it is passed on the stack.
    pub stack_align: Option<Align>,
    /// The value is an array, or the first leaf of one. LLVM obeys `alignstack` on no other value.
    is_array: bool,
    pub dereferenceable: u32,
    pub pointee: Option<LlvmType>,
}

impl ValueAttrs {
    pub fn add_string(&mut self, key: &[u8]) {
        if let Some(&(_, flag)) = PIECE_ATTRS.iter().find(|(name, _)| name.as_bytes() == key) {
            self.flags |= flag;
        }
        self.is_array |= key == ARRAY_ATTR.as_bytes();
    }

    /// `ty` is the value's type, or that of its first leaf.
    #[inline(always)]
    pub fn resolve(&self, ty: Type, types: &Types, loc: Loc) -> Result<ParamAttrs> {
        if self.pointee.is_some() || self.stack_align.is_some() {
            return self.measure(ty, types, loc);
        }
        Ok(ParamAttrs { flags: self.flags, align: self.align.unwrap_or_default(), bytes: self.dereferenceable })
    }

    fn measure(&self, ty: Type, types: &Types, loc: Loc) -> Result<ParamAttrs> {
        let flags = self.flags;
        // The graph has one alignment: for a pointer that of the pointee, and otherwise that on the stack.
        let align = match self.stack_align {
            Some(_) if !ty.is_ptr() && !self.is_array => None,
            Some(align) if !ty.is_ptr() || flags.contains(ParamFlags::BY_VALUE) && self.align.is_none() => Some(align),
            Some(align) if flags.contains(ParamFlags::BY_VALUE) && self.align == Some(align) => Some(align),
            Some(align) if flags.contains(ParamFlags::BY_VALUE) || align.bytes() > 8 => {
                return Err(Diagnostic::unsupported(loc, format!("`alignstack({})` on a pointer", align.bytes())));
            }
            Some(_) | None => self.align,
        };
        let Some(pointee) = self.pointee else {
            return Ok(ParamAttrs { flags, align: align.unwrap_or_default(), bytes: self.dereferenceable });
        };
        if !flags.intersects(ParamFlags::BY_VALUE | ParamFlags::STRUCT_RETURN) {
            let bytes = types.known_layout(pointee).map_or(0, |layout| layout.size.try_into().unwrap_or(0));
            return Ok(ParamAttrs { flags, align: align.unwrap_or_default(), bytes });
        }
        let layout = types.layout(pointee, loc)?;
        let Ok(bytes @ ..0x8000_0000) = u32::try_from(layout.size) else {
            return Err(Diagnostic::unsupported(loc, "passing or returning an object of 2 GiB or more"));
        };
        let natural = if flags.contains(ParamFlags::BY_VALUE) { layout.align } else { Align::BYTE };
        Ok(ParamAttrs { flags, align: align.unwrap_or(natural), bytes })
    }

    /// Visits each leaf of a parameter of type `ty`, with the attributes that it gets.
    #[inline]
    pub fn for_each_leaf(
        &self,
        ty: LlvmType,
        types: &Types,
        loc: Loc,
        mut visit: impl FnMut(Type, ParamAttrs),
    ) -> Result<()> {
        match ty {
            LlvmType::Value(ty) if ty != Type::VOID => {
                visit(ty, self.resolve(ty, types, loc)?);
                return Ok(());
            }
            LlvmType::Aggregate(_) => {}
            _ => return Err(Diagnostic::new(loc, format!("a parameter can't have type `{}`", types.name(ty)))),
        }
        // An array's leaves go all in registers or all on the stack, where its alignment is that of the first.
        let mut first = None;
        types.for_each_leaf(ty, loc, |leaf, _| first = first.or(Some(leaf)))?;
        let Some(first) = first else { return Ok(()) };
        let is_array = types.element(ty).is_some();
        let mut align = ValueAttrs { is_array, ..*self }.resolve(first, types, loc)?.align;
        let mut remaining = types.leaf_count(ty, loc)?;
        let is_lone_float = is_array && remaining == 1 && first.is_float() && !first.is_vector() && first.bits() < 64;
        types.for_each_leaf(ty, loc, |leaf, _| {
            remaining -= 1;
            let mut flags = ParamFlags::empty();
            flags.set(ParamFlags::CONTINUES, is_array && remaining > 0);
            flags.set(ParamFlags::MEMBER, is_lone_float || leaf.is_scalar_int() && !matches!(leaf.bits(), 32 | 64));
            visit(leaf, ParamAttrs { flags, align: std::mem::take(&mut align), bytes: 0 });
        })
    }
}

/// A part of memory that the `memory` attribute speaks of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryKind {
    Arguments,
    Inaccessible,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub struct ModRef {
    pub reads: bool,
    pub writes: bool,
}

/// The attributes of a function or a call, as written.
#[derive(Clone, Default, Debug)]
pub struct FunctionAttrs {
    pub flags: FnAttrs,
    /// The flags on which the function overrides the module's default.
    overridden: FnAttrs,
    pub has_unwind_table: bool,
    /// It is to use no floating-point or vector register, whatever its features.
    pub is_integer_only: bool,
    pub options: FunctionOptions,
    pub cpu: Option<Arc<str>>,
    pub features: Option<Arc<str>>,
    /// The value of [`RESULT_LAYOUT_KEY`].
    pub(super) result_layout: Option<Arc<str>>,
    /// The values of the [`OPERATION_KEYS`].
    pub(super) operation: [Option<Arc<str>>; 3],
    /// The first that graver can't honour in a definition.
    refused: Option<Arc<str>>,
    /// The first that it can't honour in a declaration or a call either.
    refused_in_callers: Option<Arc<str>>,
}

impl FunctionAttrs {
    pub fn refuse(&mut self, name: &[u8]) {
        let text: Arc<str> = shown(name).into();
        if binds_callers(name) {
            self.refused_in_callers.get_or_insert(text.clone());
        }
        self.refused.get_or_insert(text);
    }

    /// Takes the words of `allockind`. What they say of any other kind of function, such as `realloc`, only permits.
    pub fn add_alloc_kind<'w>(&mut self, words: impl Iterator<Item = &'w [u8]>) {
        let mut words: Vec<&[u8]> = words.filter(|&word| word != b"aligned").collect();
        words.sort_unstable();
        match words[..] {
            [b"alloc", b"uninitialized"] => self.flags |= FnAttrs::ALLOCATES,
            [b"alloc", b"zeroed"] => self.flags |= FnAttrs::ALLOCATES_ZEROS,
            [b"free"] => self.flags |= FnAttrs::FREES,
            _ => {}
        }
    }

    /// Both are numbers of arguments.
    pub fn add_alloc_size(&mut self, bytes: u64, count: Option<u64>) {
        match (u8::try_from(bytes), count.map(u8::try_from).transpose()) {
            (Ok(bytes), Ok(count)) => self.options.alloc_size = Some(AllocSize { bytes, count }),
            _ => self.refuse(b"allocsize"),
        }
    }

    pub fn add_stack_alignment(&mut self, bytes: u64) {
        if bytes > 16 {
            self.refuse(format!("alignstack({bytes})").as_bytes());
        }
        self.flags |= FnAttrs::REALIGN_STACK;
    }

    pub fn add_memory(&mut self, accesses: impl IntoIterator<Item = (MemoryKind, ModRef)>) {
        let mut flags = FnAttrs::NO_READ | FnAttrs::NO_WRITE | FnAttrs::ARG_MEMORY_ONLY;
        for (kind, access) in accesses {
            if access.reads {
                flags.remove(FnAttrs::NO_READ);
            }
            if access.writes {
                flags.remove(FnAttrs::NO_WRITE);
            }
            if kind == MemoryKind::Other && access != ModRef::default() {
                flags.remove(FnAttrs::ARG_MEMORY_ONLY);
            }
        }
        self.flags |= flags;
    }

    pub fn add_string(&mut self, key: &[u8], value: &[u8]) {
        if let Some(index) = OPERATION_KEYS.iter().position(|known| known.as_bytes() == key) {
            self.operation[index] = Some(String::from_utf8_lossy(value).into());
        }
        if key == RESULT_LAYOUT_KEY.as_bytes() {
            self.result_layout = Some(String::from_utf8_lossy(value).into());
        }
        let attr = match string_attr(key, value) {
            Some(Treatment::Honoured(attr)) => attr,
            Some(Treatment::Refused) => return self.refuse(key),
            Some(Treatment::Hint) | None => return,
        };
        let text = String::from_utf8_lossy(value);
        match (attr, text.parse::<u32>()) {
            (StringAttr::Flags(flags), _) => self.flags |= flags,
            (StringAttr::Overrides { mask, flags }, _) => {
                self.overridden |= mask;
                self.flags |= flags;
            }
            (StringAttr::IntegerOnly, _) => self.is_integer_only = true,
            (StringAttr::Cpu, _) => self.cpu = Some(text.into()),
            (StringAttr::Features, _) => self.features = Some(text.into()),
            (StringAttr::CallComplaint { is_error }, _) => {
                if is_error || self.options.call_complaint.is_none() {
                    self.options.call_complaint = Some(Box::new(CallComplaint { is_error, message: text.into() }));
                }
            }
            (StringAttr::FrameLimit, Ok(bytes)) => self.options.frame_limit = Some(bytes),
            (StringAttr::ProbeInterval, Ok(bytes)) => self.options.probe_interval = Some(bytes),
            (StringAttr::BufferSize, Ok(FunctionOptions::LARGE_ARRAY_BYTES)) => {}
            (StringAttr::BufferSize, Ok(bytes)) => self.options.large_array_bytes = Some(bytes),
            (StringAttr::FrameLimit | StringAttr::ProbeInterval | StringAttr::BufferSize, Err(_)) => self.refuse(key),
        }
    }

    pub fn merge(&mut self, other: &FunctionAttrs) {
        fn take_over<T: Clone>(own: &mut Option<T>, other: &Option<T>) {
            if other.is_some() {
                own.clone_from(other);
            }
        }
        let FunctionOptions { alloc_size, call_complaint, frame_limit, probe_interval, large_array_bytes } =
            &other.options;
        self.flags |= other.flags;
        self.overridden |= other.overridden;
        self.has_unwind_table |= other.has_unwind_table;
        self.is_integer_only |= other.is_integer_only;
        take_over(&mut self.options.alloc_size, alloc_size);
        take_over(&mut self.options.call_complaint, call_complaint);
        take_over(&mut self.options.frame_limit, frame_limit);
        take_over(&mut self.options.probe_interval, probe_interval);
        take_over(&mut self.options.large_array_bytes, large_array_bytes);
        take_over(&mut self.result_layout, &other.result_layout);
        take_over(&mut self.cpu, &other.cpu);
        take_over(&mut self.features, &other.features);
        for (own, added) in self.operation.iter_mut().zip(&other.operation) {
            take_over(own, added);
        }
        take_over(&mut self.refused, &other.refused);
        take_over(&mut self.refused_in_callers, &other.refused_in_callers);
    }

    /// The flags of a definition, if graver can honour every attribute. `defaults` are the module's.
    pub fn accept(&self, defaults: FnAttrs, loc: Loc) -> Result<FnAttrs> {
        if let Some(name) = &self.refused {
            return Err(refusal(name, loc));
        }
        let mut flags = self.flags | defaults.difference(self.overridden);
        flags.set(FnAttrs::NO_UNWIND_TABLE, !self.has_unwind_table);
        if flags.contains(FnAttrs::NAKED) {
            flags.insert(FnAttrs::OPT_NONE | FnAttrs::NO_INLINE);
            flags.remove(FnAttrs::ALWAYS_INLINE | FnAttrs::OPT_SIZE | FnAttrs::MIN_SIZE | NEEDING_PROLOGUE_OR_EPILOGUE);
        }
        if !flags.contains(FnAttrs::SIGN_RETURN) {
            flags.remove(FnAttrs::SIGN_LEAF_RETURN | FnAttrs::SIGN_WITH_KEY_B);
        }
        Ok(flags)
    }

    /// The flags of a declaration or a call, where only what changes the convention matters.
    #[inline]
    pub fn accept_for_caller(&self, loc: Loc) -> Result<FnAttrs> {
        match &self.refused_in_callers {
            Some(name) => Err(refusal(name, loc)),
            None => Ok(self.flags),
        }
    }
}

#[cold]
fn refusal(name: &str, loc: Loc) -> Diagnostic {
    super::refusal(loc, "the attribute", name)
}
