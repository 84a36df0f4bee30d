//! What becomes of each of LLVM's features.

use graver_codegen::Reg;
use graver_ir::{Treatment, hint};

use crate::registers::x;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum FeatureEffect {
    Lse,
    ImpliesLse,
    Erratum835769,
    FloatingPoint,
    Neon,
    SoftFloat,
    /// The one at this index of [`super::THREAD_POINTERS`].
    ThreadPointer(usize),
    Reserves(Reg),
}

fn numbered(name: &str, prefix: &str) -> Option<u8> {
    name.strip_prefix(prefix)?.parse().ok()
}

/// `None` for a name that LLVM 22 doesn't know either.
pub(super) fn treatment(name: &str, is_on: bool) -> Option<Treatment<FeatureEffect>> {
    use FeatureEffect::*;
    use Treatment::Honoured;
    Some(match name {
        "lse" => Honoured(Lse),
        // Architectures and extensions that include LSE.
        "all" | "lse128" | "v8.1a" | "v8.2a" | "v8.3a" | "v8.4a" | "v8.5a" | "v8.6a" | "v8.7a" | "v8.8a" | "v8.9a"
        | "v8r" | "v9.1a" | "v9.2a" | "v9.3a" | "v9.4a" | "v9.5a" | "v9.6a" | "v9.7a" | "v9a" => Honoured(ImpliesLse),
        "fix-cortex-a53-835769" => Honoured(Erratum835769),
        "tpidrro-el0" => Honoured(ThreadPointer(0)),
        "tpidr-el1" => Honoured(ThreadPointer(1)),
        "tpidr-el2" => Honoured(ThreadPointer(2)),
        "tpidr-el3" => Honoured(ThreadPointer(3)),
        _ if let Some(number @ (1..=7 | 9..=15 | 18 | 20..=28)) = numbered(name, "reserve-x") => {
            Honoured(Reserves(x(number)))
        }
        // Another calling convention.
        _ if let Some(8..=15 | 18) = numbered(name, "call-saved-x") => Treatment::refused_if(is_on),
        // Defences, restrictions and workarounds that graver lacks.
        "execute-only"
        | "harden-sls-blr"
        | "harden-sls-nocomdat"
        | "harden-sls-retbr"
        | "strict-align"
        | "tagged-globals"
        | "zcz-fp-workaround" => Treatment::refused_if(is_on),
        "fp-armv8" => Honoured(FloatingPoint),
        "neon" => Honoured(Neon),
        // graver's own spelling of the attributes that ask for it.
        "soft-float" => Honoured(SoftFloat),
        "force-32bit-jump-tables" | "reserve-lr-for-ra" => hint(
            "they ask for what graver does anyway: `x30` is never allocated, and a jump table has entries of 32 bits",
        ),
        "no-bti-at-return-twice" | "outline-atomics" => hint(
            "an inline loop does what the routine of the library does, and one more `bti` only admits one more jump",
        ),
        "fmv" | "no-neg-immediates" => hint("for the front end and the assembler"),
        "a320" | "a35" | "a510" | "a520" | "a520ae" | "a53" | "a55" | "a57" | "a64fx" | "a65" | "a710" | "a715"
        | "a72" | "a720" | "a720ae" | "a73" | "a75" | "a76" | "a77" | "a78" | "a78ae" | "a78c" | "ampere1"
        | "ampere1a" | "ampere1b" | "ampere1c" | "apple-a10" | "apple-a11" | "apple-a12" | "apple-a13"
        | "apple-a14" | "apple-a15" | "apple-a16" | "apple-a17" | "apple-a7" | "apple-m4" | "apple-m5" | "c1-nano"
        | "c1-premium" | "c1-pro" | "c1-ultra" | "carmel" | "cortex-a725" | "cortex-r82" | "cortex-r82ae"
        | "cortex-x1" | "cortex-x2" | "cortex-x3" | "cortex-x4" | "cortex-x925" | "exynosm3" | "exynosm4"
        | "falkor" | "fujitsu-monaka" | "kryo" | "neoverse512tvb" | "neoversee1" | "neoversen1" | "neoversen2"
        | "neoversen3" | "neoversev1" | "neoversev2" | "neoversev3" | "neoversev3AE" | "olympus" | "oryon-1"
        | "saphira" | "thunderx" | "thunderx2t99" | "thunderx3t110" | "thunderxt81" | "thunderxt83" | "thunderxt88"
        | "tsv110" => hint("tuning for one processor"),
        "addr-lsl-slow-14"
        | "aggressive-fma"
        | "aggressive-interleaving"
        | "alternate-sextload-cvt-f32-pattern"
        | "alu-lsl-fast"
        | "arith-bcc-fusion"
        | "arith-cbz-fusion"
        | "ascend-store-address"
        | "avoid-ldapur"
        | "balance-fp-ops"
        | "cmp-bcc-fusion"
        | "disable-fast-inc-vl"
        | "disable-latency-sched-heuristic"
        | "disable-ldp"
        | "disable-maximize-scalable-bandwidth"
        | "disable-stp"
        | "disable-unpredicated-ld-st-lower"
        | "enable-select-opt"
        | "exynos-cheap-as-move"
        | "fuse-address"
        | "fuse-addsub-2reg-const1"
        | "fuse-adrp-add"
        | "fuse-aes"
        | "fuse-arith-logic"
        | "fuse-crypto-eor"
        | "fuse-csel"
        | "fuse-cset"
        | "fuse-literals"
        | "ldp-aligned-only"
        | "max-interleave-factor-4"
        | "no-sve-fp-ld1r"
        | "no-zcz-fpr64"
        | "predictable-select-expensive"
        | "slow-misaligned-128store"
        | "slow-paired-128"
        | "slow-strqro-store"
        | "store-pair-suppress"
        | "stp-aligned-only"
        | "use-experimental-zeroing-pseudos"
        | "use-fixed-over-scalable-if-equal-cost"
        | "use-postra-scheduler"
        | "use-reciprocal-square-root"
        | "use-wzr-to-vec-move"
        | "zcm-fpr128"
        | "zcm-fpr32"
        | "zcm-fpr64"
        | "zcm-gpr32"
        | "zcm-gpr64"
        | "zcz-fpr128"
        | "zcz-gpr32"
        | "zcz-gpr64" => hint("tuning: they change only how fast the code runs"),
        "CONTEXTIDREL2" | "aes" | "altnzcv" | "am" | "amvs" | "bf16" | "brbe" | "bti" | "btie" | "ccdp" | "ccidx"
        | "ccpp" | "chk" | "clrbhb" | "cmh" | "cmpbr" | "complxnum" | "cpa" | "crc" | "crypto" | "cssc" | "d128"
        | "dit" | "dotprod" | "ecv" | "el2vmsa" | "el3" | "ete" | "f16f32dot" | "f16f32mm" | "f16mm" | "f32mm"
        | "f64mm" | "f8f16mm" | "f8f32mm" | "faminmax" | "fgt" | "flagm" | "fp16fml" | "fp8" | "fp8dot2"
        | "fp8dot4" | "fp8fma" | "fpac" | "fprcvt" | "fptoint" | "fullfp16" | "gcie" | "gcs" | "hbc" | "hcx"
        | "i8mm" | "ite" | "jsconv" | "lor" | "ls64" | "lscp" | "lse2" | "lsfe" | "lsui" | "lut" | "mec" | "mops"
        | "mops-go" | "mpam" | "mpamv2" | "mte" | "mtetc" | "nmi" | "nv" | "occmo" | "pan" | "pan-rwv" | "pauth"
        | "pauth-lr" | "pcdphint" | "perfmon" | "poe2" | "pops" | "predres" | "prfm-slc-target" | "rand" | "ras"
        | "rasv2" | "rcpc" | "rcpc-immo" | "rcpc3" | "rdm" | "rme" | "sb" | "sel2" | "sha2" | "sha3" | "sm4"
        | "sme" | "sme-b16b16" | "sme-f16f16" | "sme-f64f64" | "sme-f8f16" | "sme-f8f32" | "sme-fa64"
        | "sme-i16i64" | "sme-lutv2" | "sme-mop4" | "sme-tmop" | "sme2" | "sme2p1" | "sme2p2" | "sme2p3" | "spe"
        | "spe-eef" | "specres2" | "specrestrict" | "ssbs" | "ssve-aes" | "ssve-bitperm" | "ssve-fexpa"
        | "ssve-fp8dot2" | "ssve-fp8dot4" | "ssve-fp8fma" | "sve" | "sve-aes" | "sve-aes2" | "sve-b16b16"
        | "sve-b16mm" | "sve-bfscale" | "sve-bitperm" | "sve-f16f32mm" | "sve-sha3" | "sve-sm4" | "sve2"
        | "sve2-aes" | "sve2-bitperm" | "sve2-sha3" | "sve2-sm4" | "sve2p1" | "sve2p2" | "sve2p3" | "tev" | "the"
        | "tlb-rmi" | "tlbid" | "tlbiw" | "tracev8.4" | "trbe" | "uaops" | "v8a" | "vh" | "wfxt" | "xs" => {
            hint("extensions whose instructions graver never picks by itself")
        }
        _ => return None,
    })
}
