//! Flags and attributes. Each comes with a space in front.

use std::fmt::{Display, from_fn};

use graver_ir::{
    Align, AllocSize, CallConv, Flags, FnAttrs, Fold, FoldOutcome, FunctionOptions, Op, Operation, ParamAttrs,
    ParamFlags, ResultLayout, Role, Type,
};

use super::{list, quoted, when};
use crate::import::{ARRAY_ATTR, OPERATION_KEYS, PIECE_ATTRS, RESULT_LAYOUT_KEY, convention_name, zeroing_modes};

const FLAGS: &[(Flags, &str)] = &[
    (Flags::FAST, "fast"),
    (Flags::INBOUNDS.union(Flags::NSW), "inbounds"),
    (Flags::NUW, "nuw"),
    (Flags::NSW, "nsw"),
    (Flags::EXACT, "exact"),
    (Flags::DISJOINT, "disjoint"),
    (Flags::NNEG, "nneg"),
    (Flags::SAMESIGN, "samesign"),
    (Flags::REASSOC, "reassoc"),
    (Flags::NNAN, "nnan"),
    (Flags::NINF, "ninf"),
    (Flags::NSZ, "nsz"),
    (Flags::ARCP, "arcp"),
    (Flags::CONTRACT, "contract"),
    (Flags::AFN, "afn"),
];

/// The first row that has a flag spells it.
const FUNCTION_ATTRS: &[(FnAttrs, &str)] = &[
    (FnAttrs::ALLOCATES, "allockind(\"alloc,uninitialized\")"),
    (FnAttrs::ALLOCATES_ZEROS, "allockind(\"alloc,zeroed\")"),
    (FnAttrs::FREES, "allockind(\"free\")"),
    (FnAttrs::ALWAYS_INLINE, "alwaysinline"),
    (FnAttrs::BUILTIN, "builtin"),
    (FnAttrs::COLD, "cold"),
    (FnAttrs::HOT, "hot"),
    (FnAttrs::NO_PROFILE, "noprofile"),
    (FnAttrs::INLINE_HINT, "inlinehint"),
    (FnAttrs::MUST_PROGRESS, "mustprogress"),
    (FnAttrs::NAKED, "naked"),
    (FnAttrs::NO_BUILTIN, "nobuiltin"),
    (FnAttrs::NO_LIBRARY, "\"no-builtins\""),
    (FnAttrs::NO_BRANCH_TRACKING, "nocf_check"),
    (FnAttrs::NO_MERGE, "nomerge"),
    (FnAttrs::NON_LAZY_BIND, "nonlazybind"),
    (FnAttrs::NO_DUPLICATE, "noduplicate"),
    (FnAttrs::NO_INLINE, "noinline"),
    (FnAttrs::NO_RED_ZONE, "noredzone"),
    (FnAttrs::NO_RETURN, "noreturn"),
    (FnAttrs::NO_UNWIND, "nounwind"),
    (FnAttrs::NULL_IS_VALID, "null_pointer_is_valid"),
    (FnAttrs::OPT_NONE, "optnone"),
    (FnAttrs::OPT_SIZE, "optsize"),
    (FnAttrs::MIN_SIZE, "minsize"),
    (FnAttrs::RETURNS_TWICE, "returns_twice"),
    (FnAttrs::STACK_PROTECT, "ssp"),
    (FnAttrs::STACK_PROTECT_STRONG, "sspstrong"),
    (FnAttrs::STACK_PROTECT_ALWAYS, "sspreq"),
    (FnAttrs::STRICT_FP, "strictfp"),
    (FnAttrs::WILL_RETURN, "willreturn"),
    (FnAttrs::NO_TAIL_CALLS, "\"disable-tail-calls\"=\"true\""),
    (FnAttrs::MARK_BRANCH_TARGETS, "\"branch-target-enforcement\""),
    (FnAttrs::MAY_FLUSH_DENORMALS, "\"denormal-fp-math\"=\"dynamic\""),
    (FnAttrs::FRAME_POINTER.union(FnAttrs::FRAMELESS_LEAF), "\"frame-pointer\"=\"non-leaf\""),
    (FnAttrs::FRAME_POINTER, "\"frame-pointer\"=\"all\""),
    (FnAttrs::NO_JUMP_TABLES, "\"no-jump-tables\"=\"true\""),
    (FnAttrs::SIGN_RETURN.union(FnAttrs::SIGN_LEAF_RETURN), "\"sign-return-address\"=\"all\""),
    (FnAttrs::SIGN_RETURN, "\"sign-return-address\"=\"non-leaf\""),
    (FnAttrs::GC_LEAF, "\"gc-leaf-function\""),
    (FnAttrs::SETS_THREAD, "\"graver-sets-thread\""),
    (FnAttrs::PROBE_STACK, "\"probe-stack\"=\"inline-asm\""),
    (FnAttrs::REALIGN_STACK, "\"stackrealign\""),
];

const VALUE_ATTRS: &[(ParamFlags, &str)] = &[
    (ParamFlags::ZERO_EXT, "zeroext"),
    (ParamFlags::SIGN_EXT, "signext"),
    (ParamFlags::NEST, "nest"),
    (ParamFlags::CONTEXT, "swiftself"),
    (ParamFlags::NO_ALIAS, "noalias"),
    (ParamFlags::NO_CAPTURE, "captures(none)"),
    (ParamFlags::READ_ONLY, "readonly"),
    (ParamFlags::NON_NULL, "nonnull"),
    (ParamFlags::DEAD_ON_UNWIND, "dead_on_unwind"),
    (ParamFlags::WRITABLE, "writable"),
];

pub fn flags(op: Op, flags: Flags) -> impl Display {
    from_fn(move |out| {
        let mut rest = flags;
        for &(flag, name) in FLAGS {
            if rest.contains(flag) {
                write!(out, " {}", if op == Op::PtrAdd && flag == Flags::NSW { "nusw" } else { name })?;
                rest -= flag;
            }
        }
        Ok(())
    })
}

pub fn convention(conv: CallConv) -> impl Display {
    from_fn(move |out| if conv == CallConv::C { Ok(()) } else { write!(out, " {}", convention_name(conv)) })
}

pub fn function_attrs(attrs: FnAttrs) -> impl Display {
    from_fn(move |out| {
        let mut rest = attrs;
        for &(flags, text) in FUNCTION_ATTRS {
            if rest.contains(flags) {
                write!(out, " {text}")?;
                rest -= flags;
            }
        }
        if attrs.contains(FnAttrs::SIGN_RETURN) {
            let key = if attrs.contains(FnAttrs::SIGN_WITH_KEY_B) { 'b' } else { 'a' };
            write!(out, " \"sign-return-address-key\"=\"{key}_key\"")?;
        }
        if attrs.contains(FnAttrs::ZERO_REGISTERS)
            && let Some((name, _)) = zeroing_modes().find(|&(_, mode)| mode == attrs & FnAttrs::ZEROING)
        {
            write!(out, " \"zero-call-used-regs\"=\"{name}\"")?;
        }
        let [reads, writes, is_anywhere] =
            [FnAttrs::NO_READ, FnAttrs::NO_WRITE, FnAttrs::ARG_MEMORY_ONLY].map(|attr| !attrs.contains(attr));
        let access = format_args!("{}{}", when(reads, "read"), when(writes, "write"));
        match (reads, writes, is_anywhere) {
            (true, true, true) => Ok(()),
            (false, false, _) => out.write_str(" memory(none)"),
            (_, _, true) => write!(out, " memory({access})"),
            (_, _, false) => write!(out, " memory(argmem: {access}, inaccessiblemem: {access})"),
        }
    })
}

pub fn alloc_size(size: Option<AllocSize>) -> impl Display {
    from_fn(move |out| match size {
        Some(AllocSize { bytes, count: Some(count) }) => write!(out, " allocsize({bytes},{count})"),
        Some(AllocSize { bytes, count: None }) => write!(out, " allocsize({bytes})"),
        None => Ok(()),
    })
}

pub fn result_layout(layout: Option<&ResultLayout>) -> impl Display {
    from_fn(move |out| {
        let Some(ResultLayout { offsets, align }) = layout else { return Ok(()) };
        write!(out, " \"{RESULT_LAYOUT_KEY}\"=\"{}", align.bytes())?;
        for offset in offsets {
            write!(out, ",{offset}")?;
        }
        out.write_str("\"")
    })
}

pub fn function_options(options: &FunctionOptions) -> impl Display {
    from_fn(move |out| {
        let FunctionOptions { alloc_size: size, call_complaint, frame_limit, probe_interval, large_array_bytes } =
            options;
        alloc_size(*size).fmt(out)?;
        if let Some(complaint) = call_complaint {
            let severity = if complaint.is_error { "error" } else { "warn" };
            write!(out, " \"dontcall-{severity}\"={}", quoted(complaint.message.as_bytes()))?;
        }
        let numbers = [
            ("warn-stack-size", frame_limit),
            ("stack-probe-size", probe_interval),
            ("stack-protector-buffer-size", large_array_bytes),
        ];
        for (key, number) in numbers {
            if let Some(number) = number {
                write!(out, " \"{key}\"=\"{number}\"")?;
            }
        }
        Ok(())
    })
}

pub fn operation_attrs(operation: &Operation) -> impl Display {
    from_fn(move |out| {
        let spell = |Fold { producer, outcome }: &Fold| match outcome {
            FoldOutcome::Argument(index) => format!("{}=%{index}", String::from_utf8_lossy(producer)),
            FoldOutcome::Constant(value) => format!("{}={value}", String::from_utf8_lossy(producer)),
        };
        let values = [
            Role::NAMED.iter().find(|&&(_, role)| role == operation.role).map_or("", |&(name, _)| name).into(),
            if operation.header_bytes == 0 { String::new() } else { operation.header_bytes.to_string() },
            operation.folds.iter().map(spell).collect::<Vec<_>>().join(","),
        ];
        let mut stated = OPERATION_KEYS.iter().zip(&values).filter(|(_, value)| !value.is_empty());
        stated.try_for_each(|(key, value)| write!(out, " \"{key}\"={}", quoted(value.as_bytes())))
    })
}

/// `is_memory_operand` is for an argument that inline assembly takes by its address.
pub fn value_attrs(ty: Type, attrs: ParamAttrs, is_memory_operand: bool) -> impl Display {
    from_fn(move |out| {
        let ParamAttrs { flags, align, bytes } = attrs;
        for &(flag, name) in VALUE_ATTRS {
            if flags.contains(flag) {
                write!(out, " {name}")?;
            }
        }
        if flags & ParamFlags::NO_CAPTURE == ParamFlags::NO_ESCAPE {
            write!(out, " captures(address)")?;
        }
        for &(name, flag) in PIECE_ATTRS.iter() {
            if flags.contains(flag) {
                write!(out, " \"{name}\"")?;
            }
        }
        if flags.contains(ParamFlags::BY_VALUE) {
            write!(out, " byval([{bytes} x i8])")?;
        } else if flags.contains(ParamFlags::STRUCT_RETURN) {
            write!(out, " sret([{bytes} x i8])")?;
        } else if is_memory_operand {
            write!(out, " elementtype([{bytes} x i8])")?;
        } else if bytes != 0 {
            write!(out, " dereferenceable({bytes})")?;
        }
        match align {
            Align::BYTE if !flags.contains(ParamFlags::BY_VALUE) => Ok(()),
            _ if ty.is_ptr() => write!(out, " align {}", align.bytes()),
            _ => write!(out, " alignstack({}) \"{ARRAY_ATTR}\"", align.bytes()),
        }
    })
}

/// The one type that stands for these results.
pub fn result_type(results: &[Type]) -> impl Display {
    from_fn(move |out| match results {
        [] => out.write_str("void"),
        [only] => only.fmt(out),
        _ => write!(out, "{{ {} }}", list(results)),
    })
}
