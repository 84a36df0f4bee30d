//! How each attribute is treated: honoured, ignored as a hint, or refused.

use graver_ir::{FnAttrs, ParamFlags};

use super::zeroing_modes;
use crate::import::Treatment::{self, Honoured, Refused};
use crate::import::hint;

const ONLY_PERMITS: &str = "it only permits optimizations";
const STEERS_HEURISTICS: &str = "it only steers heuristics";
const STOPS_INSTRUMENTATION: &str = "it holds back instrumentation, of which graver adds none";
const WINDOWS_ONLY: &str = "LLVM acts on it only for Windows";

/// An attribute of a parameter, an argument or a result.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ValueAttr {
    Flags(ParamFlags),
    /// Takes the type of what the pointer points to.
    Pointee(ParamFlags),
    Align,
    AlignStack,
    Dereferenceable,
    Captures,
}

#[inline]
pub fn value_attr(name: &[u8]) -> Option<Treatment<ValueAttr>> {
    let flags = |flags| Honoured(ValueAttr::Flags(flags));
    Some(match name {
        b"zeroext" => flags(ParamFlags::ZERO_EXT),
        b"signext" => flags(ParamFlags::SIGN_EXT),
        b"nest" => flags(ParamFlags::NEST),
        b"swiftself" => flags(ParamFlags::CONTEXT),
        b"noalias" => flags(ParamFlags::NO_ALIAS),
        b"nocapture" => flags(ParamFlags::NO_CAPTURE),
        b"readonly" | b"readnone" => flags(ParamFlags::READ_ONLY),
        b"nonnull" => flags(ParamFlags::NON_NULL),
        b"dead_on_unwind" => flags(ParamFlags::DEAD_ON_UNWIND),
        b"writable" => flags(ParamFlags::WRITABLE),
        b"byval" => Honoured(ValueAttr::Pointee(ParamFlags::BY_VALUE)),
        b"sret" => Honoured(ValueAttr::Pointee(ParamFlags::STRUCT_RETURN)),
        b"elementtype" => Honoured(ValueAttr::Pointee(ParamFlags::empty())),
        b"align" => Honoured(ValueAttr::Align),
        b"alignstack" => Honoured(ValueAttr::AlignStack),
        b"dereferenceable" => Honoured(ValueAttr::Dereferenceable),
        b"captures" => Honoured(ValueAttr::Captures),

        b"noundef" | b"nofpclass" | b"range" | b"returned" | b"dereferenceable_or_null" => hint(ONLY_PERMITS),
        b"writeonly" | b"nofree" | b"initializes" | b"dead_on_return" => hint(ONLY_PERMITS),
        b"allocalign" | b"allocptr" => hint(ONLY_PERMITS),
        b"byref" => hint("on these targets the pointer is passed like any other"),
        b"noext" => hint("it only says that the lack of an extension is meant"),
        b"immarg" => hint("each intrinsic checks its own constant arguments"),

        b"inalloca" | b"inreg" | b"preallocated" | b"swiftasync" | b"swifterror" => Refused,
        _ => return None,
    })
}

/// An attribute of a function or a call that is written as a keyword.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FunctionAttr {
    Flags(FnAttrs),
    Memory,
    AlignStack,
    AllocKind,
    AllocSize,
    UnwindTable,
    IntegerOnly,
}

pub fn function_attr(name: &[u8]) -> Option<Treatment<FunctionAttr>> {
    let flags = |flags| Honoured(FunctionAttr::Flags(flags));
    Some(match name {
        b"nounwind" => flags(FnAttrs::NO_UNWIND),
        b"noreturn" => flags(FnAttrs::NO_RETURN),
        b"willreturn" => flags(FnAttrs::WILL_RETURN),
        b"readnone" => flags(FnAttrs::NO_READ | FnAttrs::NO_WRITE | FnAttrs::ARG_MEMORY_ONLY),
        b"readonly" => flags(FnAttrs::NO_WRITE),
        b"writeonly" => flags(FnAttrs::NO_READ),
        b"argmemonly" => flags(FnAttrs::ARG_MEMORY_ONLY),
        b"returns_twice" => flags(FnAttrs::RETURNS_TWICE),
        b"hot" => flags(FnAttrs::HOT),
        b"noprofile" | b"skipprofile" => flags(FnAttrs::NO_PROFILE),
        b"cold" => flags(FnAttrs::COLD),
        b"noinline" => flags(FnAttrs::NO_INLINE),
        b"alwaysinline" => flags(FnAttrs::ALWAYS_INLINE),
        b"inlinehint" => flags(FnAttrs::INLINE_HINT),
        b"builtin" => flags(FnAttrs::BUILTIN),
        b"nobuiltin" => flags(FnAttrs::NO_BUILTIN),
        b"strictfp" => flags(FnAttrs::STRICT_FP),
        b"noduplicate" => flags(FnAttrs::NO_DUPLICATE),
        b"nomerge" => flags(FnAttrs::NO_MERGE),
        b"optnone" => flags(FnAttrs::OPT_NONE),
        b"optsize" => flags(FnAttrs::OPT_SIZE),
        b"minsize" => flags(FnAttrs::OPT_SIZE.union(FnAttrs::MIN_SIZE)),
        b"mustprogress" => flags(FnAttrs::MUST_PROGRESS),
        b"null_pointer_is_valid" => flags(FnAttrs::NULL_IS_VALID),
        b"noredzone" => flags(FnAttrs::NO_RED_ZONE),
        b"nonlazybind" => flags(FnAttrs::NON_LAZY_BIND),
        b"naked" => flags(FnAttrs::NAKED),
        b"nocf_check" => flags(FnAttrs::NO_BRANCH_TRACKING),
        b"ssp" => flags(FnAttrs::STACK_PROTECT),
        b"sspstrong" => flags(FnAttrs::STACK_PROTECT_STRONG),
        b"sspreq" => flags(FnAttrs::STACK_PROTECT_ALWAYS),
        b"memory" => Honoured(FunctionAttr::Memory),
        b"alignstack" => Honoured(FunctionAttr::AlignStack),
        b"allockind" => Honoured(FunctionAttr::AllocKind),
        b"allocsize" => Honoured(FunctionAttr::AllocSize),
        b"uwtable" => Honoured(FunctionAttr::UnwindTable),
        b"noimplicitfloat" => Honoured(FunctionAttr::IntegerOnly),

        b"nofree" | b"nosync" | b"nocallback" | b"norecurse" | b"speculatable" => hint(ONLY_PERMITS),
        b"inaccessiblememonly" | b"inaccessiblemem_or_argmemonly" | b"nocreateundeforpoison" => hint(ONLY_PERMITS),
        b"optdebug" | b"optforfuzzing" => hint(STEERS_HEURISTICS),
        b"convergent" | b"nodivergencesource" => hint("threads don't run in lockstep on these targets"),
        b"disable_sanitizer_instrumentation" => hint(STOPS_INSTRUMENTATION),
        b"nosanitize_bounds" | b"nosanitize_coverage" => hint(STOPS_INSTRUMENTATION),
        b"presplitcoroutine" => hint("a coroutine is known by its intrinsics"),
        b"coro_elide_safe" | b"coro_only_destroy_when_complete" => hint(ONLY_PERMITS),
        b"nooutline" => hint("graver outlines nothing"),
        b"jumptable" => hint("LLVM no longer makes these tables"),
        b"vscale_range" => hint("scalable vectors are refused"),

        b"preallocated" | b"hybrid_patchable" => Refused,
        b"safestack" | b"shadowcallstack" | b"speculative_load_hardening" | b"fn_ret_thunk_extern" => Refused,
        _ if name.starts_with(b"sanitize_") => Refused,
        _ => return None,
    })
}

/// An attribute of a function, a call or a variable that is written as a string, with its value.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum StringAttr {
    Flags(FnAttrs),
    /// Of the flags in `mask`, just `flags` hold, whatever the module's default is.
    Overrides {
        mask: FnAttrs,
        flags: FnAttrs,
    },
    Cpu,
    Features,
    CallComplaint {
        is_error: bool,
    },
    FrameLimit,
    ProbeInterval,
    BufferSize,
    IntegerOnly,
}

pub fn string_attr(key: &[u8], value: &[u8]) -> Option<Treatment<StringAttr>> {
    const SIGNING: FnAttrs = FnAttrs::SIGN_RETURN.union(FnAttrs::SIGN_LEAF_RETURN);
    const NONE: FnAttrs = FnAttrs::empty();
    let flags = |flags| Honoured(StringAttr::Flags(flags));
    let overrides = |mask, flags| Honoured(StringAttr::Overrides { mask, flags });
    let switch = |flag| flags(if value == b"false" { NONE } else { flag });
    let refused_unless = |off: &[u8]| if value == off { flags(NONE) } else { Refused };
    Some(match key {
        b"target-cpu" => Honoured(StringAttr::Cpu),
        b"target-features" => Honoured(StringAttr::Features),
        b"dontcall-error" => Honoured(StringAttr::CallComplaint { is_error: true }),
        b"dontcall-warn" => Honoured(StringAttr::CallComplaint { is_error: false }),
        b"warn-stack-size" => Honoured(StringAttr::FrameLimit),
        b"stack-probe-size" => Honoured(StringAttr::ProbeInterval),
        b"stack-protector-buffer-size" => Honoured(StringAttr::BufferSize),
        // A function that is named here only probes, so inline probes stand in for it.
        b"probe-stack" => flags(FnAttrs::PROBE_STACK),
        b"stackrealign" => flags(FnAttrs::REALIGN_STACK),
        b"disable-tail-calls" => switch(FnAttrs::NO_TAIL_CALLS),
        b"no-jump-tables" => switch(FnAttrs::NO_JUMP_TABLES),
        b"null-pointer-is-valid" => switch(FnAttrs::NULL_IS_VALID),
        b"no-frame-pointer-elim" | b"no-frame-pointer-elim-non-leaf" => switch(FnAttrs::FRAME_POINTER),
        b"gc-leaf-function" => switch(FnAttrs::GC_LEAF),
        b"graver-sets-thread" => switch(FnAttrs::SETS_THREAD),
        b"frame-pointer" => match value {
            b"none" => flags(NONE),
            b"non-leaf" | b"non-leaf-no-reserve" => flags(FnAttrs::FRAME_POINTER | FnAttrs::FRAMELESS_LEAF),
            b"all" | b"reserved" => flags(FnAttrs::FRAME_POINTER),
            _ => Refused,
        },
        b"denormal-fp-math" | b"denormal-fp-math-f32" => match value {
            b"" | b"ieee" | b"ieee,ieee" => flags(NONE),
            _ => flags(FnAttrs::MAY_FLUSH_DENORMALS),
        },
        b"branch-target-enforcement" => match value {
            b"" | b"true" => overrides(FnAttrs::MARK_BRANCH_TARGETS, FnAttrs::MARK_BRANCH_TARGETS),
            b"false" => overrides(FnAttrs::MARK_BRANCH_TARGETS, NONE),
            _ => Refused,
        },
        b"sign-return-address" => match value {
            b"none" => overrides(SIGNING, NONE),
            b"non-leaf" => overrides(SIGNING, FnAttrs::SIGN_RETURN),
            b"all" => overrides(SIGNING, SIGNING),
            _ => Refused,
        },
        b"sign-return-address-key" => match value {
            b"a_key" => overrides(FnAttrs::SIGN_WITH_KEY_B, NONE),
            b"b_key" => overrides(FnAttrs::SIGN_WITH_KEY_B, FnAttrs::SIGN_WITH_KEY_B),
            _ => Refused,
        },
        b"zero-call-used-regs" => match zeroing_modes().find(|(name, _)| name.as_bytes() == value) {
            Some((_, mode)) => flags(mode),
            None => refused_unless(b"skip"),
        },
        b"use-soft-float" if value == b"false" => flags(NONE),
        b"use-soft-float" => Honoured(StringAttr::IntegerOnly),
        // Forbidding one function forbids them all, which is slower but never wrong.
        _ if key == b"no-builtins" || key.starts_with(b"no-builtin-") => flags(FnAttrs::NO_LIBRARY),

        b"no-infs-fp-math" | b"no-nans-fp-math" | b"no-signed-zeros-fp-math" | b"no-trapping-math" => {
            hint(ONLY_PERMITS)
        }
        b"unsafe-fp-math" | b"approx-func-fp-math" | b"less-precise-fpmad" | b"reciprocal-estimates" => {
            hint(ONLY_PERMITS)
        }
        b"alloc-family" | b"alloc-variant-zeroed" | b"modular-format" | b"vector-function-abi-variant" => {
            hint(ONLY_PERMITS)
        }
        b"llvm.assume" | b"memprof" => hint(ONLY_PERMITS),
        b"tune-cpu" | b"prefer-vector-width" | b"inline-max-stacksize" => hint(STEERS_HEURISTICS),
        b"use-sample-profile" | b"profile-sample-accurate" | b"sample-profile-suffix-elision-policy" => {
            hint(STEERS_HEURISTICS)
        }
        b"min-legal-vector-width" => hint("front ends make it cover every vector that the function passes"),
        b"no-realign-stack" | b"no-stack-arg-probe" => hint("realigning or probing the stack does no harm"),
        b"coroutine.presplit" => hint("a coroutine is known by its intrinsics"),
        b"no-inline-line-tables" => hint("it only leaves out debug information"),
        b"nooutline" => hint("graver outlines nothing"),
        b"thunk" => hint("a `musttail` call forwards variable arguments with or without it"),
        b"guarded-control-stack" => hint("it changes no instruction, and the module's flag makes the note"),
        b"cfi-canonical-jump-table" => hint("the intrinsics that test types are refused"),
        b"patchable-function-entry-section" | b"xray-ignore-loops" | b"xray-log-args" => {
            hint("it refines an attribute that is refused")
        }
        b"xray-skip-entry" | b"xray-skip-exit" | b"no_sanitize_thread" => hint(STOPS_INSTRUMENTATION),
        b"marked_for_windows_hot_patching" | b"allow_direct_access_in_hot_patch_function" => hint(WINDOWS_ONLY),
        b"loader-replaceable" | b"guard_nocf" => hint(WINDOWS_ONLY),

        b"function-instrument" => refused_unless(b"xray-never"),
        b"patchable-function-entry" | b"patchable-function-prefix" => refused_unless(b"0"),
        b"fentry-call" | b"branch-protection-pauth-lr" => refused_unless(b"false"),
        b"patchable-function" | b"xray-instruction-threshold" | b"split-stack" | b"trap-func-name" => Refused,
        b"no_caller_saved_registers" | b"no_callee_saved_registers" | b"interrupt" => Refused,
        b"implicit-section-name" | b"bss-section" | b"data-section" | b"rodata-section" | b"relro-section" => Refused,
        b"indirect-tls-seg-refs" | b"aarch64-jump-table-hardening" => Refused,
        b"statepoint-id" | b"statepoint-num-patch-bytes" => Refused,
        _ if key.starts_with(b"instrument-function-") => Refused,
        _ if key.starts_with(b"aarch64_") || key.starts_with(b"ptrauth-") => Refused,
        _ => return None,
    })
}

/// Whether an attribute that is refused changes how the function is called, and not only its own code.
pub fn binds_callers(name: &[u8]) -> bool {
    const PREFIXES: [&[u8]; 5] =
        [b"no_callee_saved_registers", b"preallocated", b"trap-func-name", b"aarch64_", b"statepoint-"];
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::import::treatment::llvm_header;

    #[test]
    fn every_attribute_of_llvm_is_classified() {
        let header = llvm_header("IR/Attributes.td");
        let mut count = 0;
        for definition in header.split("\ndef ").skip(1).map(|rest| rest.split(';').next().unwrap()) {
            let [class, name, places] = definition.splitn(3, '"').collect::<Vec<_>>()[..] else { continue };
            let key = name.as_bytes();
            if class.contains("Rule") && !class.contains("StrAttr") {
                continue;
            }
            count += 1;
            if class.contains("CompatRuleStrAttr") {
                let name = places.split('"').nth(1).unwrap();
                assert!(string_attr(name.as_bytes(), b"").is_some(), "\"{name}\" is not classified");
            } else if class.contains("Str") && !class.contains("TypeAttr") && !class.contains("EnumAttr") {
                assert!(string_attr(key, b"true").is_some(), "\"{name}\" is not classified");
            } else {
                let is_for_values = places.contains("ParamAttr") || places.contains("RetAttr");
                assert!(!is_for_values || value_attr(key).is_some(), "`{name}` is not classified for values");
                let is_for_functions = places.contains("FnAttr");
                assert!(!is_for_functions || function_attr(key).is_some(), "`{name}` is not classified");
            }
        }
        assert!(count > 100, "only {count} attributes were found");
    }
}
