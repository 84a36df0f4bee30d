//! Words a refusal for the user, who wrote a flag or a line of source and may never have seen the IR.

use graver_ir::{Diagnostic, Loc};

/// The start of the name of an intrinsic, an attribute, a type, a module flag, a kind of metadata or an operand
/// bundle, and what leads a front end to emit it. The first match counts.
const CAUSES: &[(&str, &str)] = &[
    ("llvm.eh.return", "`__builtin_eh_return`"),
    ("llvm.instrprof.", "instrumentation for profiles or coverage"),
    ("llvm.coro.", "a coroutine of another kind than C++'s"),
    ("llvm.type.", "devirtualization or control-flow integrity that needs the whole program"),
    ("llvm.experimental.gc.", "garbage collection by LLVM's statepoints"),
    ("llvm.gc", "garbage collection by LLVM's root lists"),
    ("llvm.experimental.stackmap", "a stack map of LLVM's"),
    ("llvm.experimental.patchpoint", "a patch point"),
    ("llvm.ptrauth.", "pointer authentication"),
    ("llvm.vscale", "SVE"),
    ("llvm.vp.", "a predicated vector operation"),
    ("llvm.objc.", "Objective-C's automatic reference counting"),
    ("llvm.xray.", "`-fxray-instrument`"),
    ("llvm.asan.", "`-fsanitize=address`"),
    ("llvm.hwasan.", "`-fsanitize=hwaddress`"),
    ("llvm.alloc.token.", "`-fsanitize=alloc-token`"),
    ("llvm.seh.", "exception handling by funclets, as for MSVC,"),
    ("llvm.local", "exception handling by funclets, as for MSVC,"),
    ("funclet", "exception handling by funclets, as for MSVC,"),
    ("x86_amx", "AMX"),
    ("x86_mmx", "MMX"),
    ("ppc_fp128", "PowerPC's `long double`"),
    ("sanitize_", "`-fsanitize`"),
    ("func_sanitize", "`-fsanitize=function`"),
    ("kcfi", "`-fsanitize=kcfi`"),
    ("Cross-DSO CFI", "`-fsanitize-cfi-cross-dso`"),
    ("safestack", "`-fsanitize=safe-stack`"),
    ("shadowcallstack", "`-fsanitize=shadow-call-stack`"),
    ("speculative_load_hardening", "`-mspeculative-load-hardening`"),
    ("fn_ret_thunk_extern", "`-mfunction-return=thunk-extern`"),
    ("function_return_thunk_extern", "`-mfunction-return=thunk-extern`"),
    ("function-instrument", "`-fxray-instrument`"),
    ("xray-", "`-fxray-instrument`"),
    ("instrument-function-", "`-pg` or `-finstrument-functions`"),
    ("fentry-call", "`-mfentry`"),
    ("patchable-function", "`-fpatchable-function-entry` or `-fms-hotpatch`"),
    ("split-stack", "`-fsplit-stack`"),
    ("trap-func-name", "`-ftrap-function`"),
    ("indirect-tls-seg-refs", "`-mno-tls-direct-seg-refs`"),
    ("ptrauth", "pointer authentication"),
    ("aarch64-elf-pauthabi", "pointer authentication"),
    ("branch-protection-pauth-lr", "`-mbranch-protection=pac-ret+pc`"),
    ("aarch64_pstate", "SME"),
    ("implicit-section-name", "`#pragma clang section`"),
    ("bss-section", "`#pragma clang section`"),
    ("data-section", "`#pragma clang section`"),
    ("rodata-section", "`#pragma clang section`"),
    ("relro-section", "`#pragma clang section`"),
    ("inreg", "a parameter in a register of the caller's choice"),
    ("swiftasync", "an `async` function of Swift's"),
    ("swifterror", "a throwing function of Swift's"),
    ("Code Model", "`-mcmodel` other than `small`"),
    ("SemanticInterposition", "`-fsemantic-interposition`"),
    ("DWARF64", "`-gdwarf64`"),
    ("override-stack-alignment", "`-mstack-alignment`"),
];

/// Refuses what the IR calls `name`. `kind` says what that is, as in "the attribute".
#[cold]
pub fn refusal(loc: Loc, kind: &str, name: &str) -> Diagnostic {
    match CAUSES.iter().find(|(start, _)| name.trim_start_matches('!').starts_with(start)) {
        Some((_, cause)) => Diagnostic::unsupported(loc, format_args!("{cause} ({kind} `{name}`)")),
        None => Diagnostic::unsupported(loc, format_args!("{kind} `{name}`")),
    }
}
