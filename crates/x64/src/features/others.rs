//! What becomes of each of LLVM's features that is no member of [`Features`].

use graver_ir::{Treatment, hint};

use super::{AVX10, Features};

/// An honoured feature gives those that it implies. `None` for a name that LLVM 22 doesn't know either.
pub(super) fn treatment(name: &str, is_on: bool) -> Option<Treatment<Features>> {
    use Treatment::Honoured;
    Some(match name {
        // Other modes and calling conventions.
        "16bit-mode" | "32bit-mode" | "tagged-globals" | "x32" => Treatment::refused_if(is_on),
        // `with_list` acts on it.
        "soft-float" => Honoured(Features::empty()),
        // The only mode that there is.
        "64bit" | "64bit-mode" => Treatment::refused_if(!is_on),
        // Defences against speculative execution.
        "harden-sls-ijmp"
        | "harden-sls-ret"
        | "lvi-cfi"
        | "lvi-load-hardening"
        | "retpoline"
        | "retpoline-external-thunk"
        | "retpoline-indirect-branches"
        | "retpoline-indirect-calls"
        | "seses" => Treatment::refused_if(is_on),
        // Extensions that graver has no use for, but which bring others. Those decide how vectors are passed.
        "avx10.1" | "avx10.1-512" | "avx10.2" | "avx10.2-512" => Honoured(AVX10),
        "fma4" | "xop" => Honoured(Features::AVX | Features::SSE4A),
        "xsavec" | "xsaveopt" | "xsaves" => Honoured(Features::XSAVE),
        "cmov" | "cx8" | "evex512" | "nopl" => {
            hint("LLVM uses these in 64-bit code whatever the list says, or no longer reads them")
        }
        "inline-asm-use-gpr32" | "sse-unaligned-mem" => hint("these permit what graver never does"),
        "allow-light-256-bit"
        | "branch-hint"
        | "branchfusion"
        | "ermsb"
        | "false-deps-getmant"
        | "false-deps-lzcnt-tzcnt"
        | "false-deps-mulc"
        | "false-deps-mullq"
        | "false-deps-perm"
        | "false-deps-popcnt"
        | "false-deps-range"
        | "fast-11bytenop"
        | "fast-15bytenop"
        | "fast-7bytenop"
        | "fast-bextr"
        | "fast-dpwssd"
        | "fast-gather"
        | "fast-hops"
        | "fast-imm16"
        | "fast-lzcnt"
        | "fast-movbe"
        | "fast-scalar-fsqrt"
        | "fast-scalar-shift-masks"
        | "fast-shld-rotate"
        | "fast-variable-crosslane-shuffle"
        | "fast-variable-perlane-shuffle"
        | "fast-vector-fsqrt"
        | "fast-vector-shift-masks"
        | "faster-shift-than-shuffle"
        | "fsrm"
        | "idivl-to-divb"
        | "idivq-to-divl"
        | "lea-sp"
        | "lea-uses-ag"
        | "macrofusion"
        | "no-bypass-delay"
        | "no-bypass-delay-blend"
        | "no-bypass-delay-mov"
        | "no-bypass-delay-shuffle"
        | "pad-short-functions"
        | "prefer-128-bit"
        | "prefer-256-bit"
        | "prefer-legacy-setcc"
        | "prefer-mask-registers"
        | "prefer-movmsk-over-vtest"
        | "prefer-no-gather"
        | "prefer-no-scatter"
        | "sbb-dep-breaking"
        | "slow-3ops-lea"
        | "slow-incdec"
        | "slow-lea"
        | "slow-pmaddwd"
        | "slow-pmulld"
        | "slow-pmullq"
        | "slow-shld"
        | "slow-two-mem-ops"
        | "slow-unaligned-mem-16"
        | "slow-unaligned-mem-32"
        | "tuning-fast-imm-vector-shift"
        | "use-glm-div-sqrt-costs"
        | "use-slm-arith-costs"
        | "vzeroupper" => hint("tuning: they change only how fast the code runs"),
        "amx-avx512" | "amx-bf16" | "amx-complex" | "amx-fp16" | "amx-fp8" | "amx-int8" | "amx-movrs" | "amx-tf32"
        | "amx-tile" | "ccmp" | "cf" | "cldemote" | "clflushopt" | "clwb" | "clzero" | "cmpccxadd" | "egpr"
        | "enqcmd" | "fsgsbase" | "fxsr" | "hreset" | "invpcid" | "kl" | "lwp" | "mmx" | "movdir64b" | "movdiri"
        | "movrs" | "mwaitx" | "ndd" | "nf" | "pconfig" | "pku" | "ppx" | "prefetchi" | "ptwrite" | "push2pop2"
        | "raoint" | "rdpid" | "rdpru" | "rtm" | "sahf" | "serialize" | "sgx" | "shstk" | "tbm" | "tsxldtrk"
        | "uintr" | "usermsr" | "waitpkg" | "wbnoinvd" | "widekl" | "zu" => {
            hint("extensions whose instructions graver never picks by itself")
        }
        _ => return None,
    })
}
