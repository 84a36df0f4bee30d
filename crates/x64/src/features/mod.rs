//! The instruction set extensions that a function may use, from a processor's name and a `target-features` string.

mod others;

use graver_ir::Treatment;

use self::others::treatment;

struct FeatureRow {
    feature: Features,
    /// LLVM's name for it.
    name: &'static str,
    /// What it directly implies, which always stands earlier in the table.
    implied: Features,
}

macro_rules! features {
    ($($feature:ident $name:tt [$($implied:ident)*];)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit {
            $($feature,)*
        }

        bitflags::bitflags! {
            #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
            pub struct Features: u64 {
                $(const $feature = 1 << Bit::$feature as u32;)*
            }
        }

        static TABLE: &[FeatureRow] =
            &[$(FeatureRow { feature: Features::$feature, name: $name, implied: set!($($implied)*) },)*];
    };
}

macro_rules! set {
    ($($feature:ident)*) => { Features::empty()$(.union(Features::$feature))* };
}

features! {
    X87 "x87" [];
    SSE "sse" [];
    SSE2 "sse2" [SSE];
    SSE3 "sse3" [SSE2];
    SSSE3 "ssse3" [SSE3];
    SSE4_1 "sse4.1" [SSSE3];
    SSE4_2 "sse4.2" [SSE4_1];
    CRC32 "crc32" [];
    POPCNT "popcnt" [];
    LZCNT "lzcnt" [];
    BMI1 "bmi" [];
    BMI2 "bmi2" [];
    ADX "adx" [];
    MOVBE "movbe" [];
    CX16 "cx16" [];
    PRFCHW "prfchw" [];
    RDRND "rdrnd" [];
    RDSEED "rdseed" [];
    XSAVE "xsave" [];
    AES "aes" [SSE2];
    PCLMUL "pclmul" [SSE2];
    SHA "sha" [SSE2];
    GFNI "gfni" [SSE2];
    AVX "avx" [SSE4_2];
    AVX2 "avx2" [AVX];
    FMA "fma" [AVX];
    F16C "f16c" [AVX];
    VAES "vaes" [AES AVX2];
    VPCLMULQDQ "vpclmulqdq" [PCLMUL AVX];
    AVXVNNI "avxvnni" [AVX2];
    AVX512F "avx512f" [AVX2 FMA F16C];
    AVX512CD "avx512cd" [AVX512F];
    AVX512BW "avx512bw" [AVX512F];
    AVX512DQ "avx512dq" [AVX512F];
    AVX512VL "avx512vl" [AVX512F];
    AVX512IFMA "avx512ifma" [AVX512F];
    AVX512VNNI "avx512vnni" [AVX512F];
    AVX512VPOPCNTDQ "avx512vpopcntdq" [AVX512F];
    AVX512VBMI "avx512vbmi" [AVX512BW];
    AVX512VBMI2 "avx512vbmi2" [AVX512BW];
    AVX512BITALG "avx512bitalg" [AVX512BW];
    AVX512BF16 "avx512bf16" [AVX512BW];
    AVX512FP16 "avx512fp16" [AVX512BW];
    AVX512VP2INTERSECT "avx512vp2intersect" [AVX512F];
    AVXIFMA "avxifma" [AVX2];
    AVXNECONVERT "avxneconvert" [AVX2];
    AVXVNNIINT8 "avxvnniint8" [AVX2];
    AVXVNNIINT16 "avxvnniint16" [AVX2];
    SHA512 "sha512" [AVX2];
    SM3 "sm3" [AVX];
    SM4 "sm4" [AVX2];
    SSE4A "sse4a" [SSE3];
}

const V1: Features = set!(X87 SSE SSE2);
const CORE2: Features = V1.union(set!(SSE3 SSSE3 CX16));
const V2: Features = CORE2.union(set!(SSE4_1 SSE4_2 CRC32 POPCNT));
const V3: Features = V2.union(set!(AVX AVX2 FMA F16C BMI1 BMI2 LZCNT MOVBE XSAVE));
const V4: Features = V3.union(set!(AVX512F AVX512CD AVX512BW AVX512DQ AVX512VL));
const SANDY_BRIDGE: Features = V2.union(set!(AVX PCLMUL XSAVE));
const HASWELL: Features = V3.union(set!(PCLMUL RDRND));
const BROADWELL: Features = HASWELL.union(set!(ADX RDSEED PRFCHW));
const SKYLAKE: Features = BROADWELL.union(set!(AES));
const ZEN3: Features = SKYLAKE.union(set!(SHA VAES VPCLMULQDQ));
const ICE_LAKE: Features =
    ZEN3.union(V4).union(set!(GFNI AVX512IFMA AVX512VNNI AVX512VPOPCNTDQ AVX512VBMI AVX512VBMI2 AVX512BITALG));
const ALDER_LAKE: Features = ZEN3.union(set!(GFNI AVXVNNI));
const SIERRA_FOREST: Features = ALDER_LAKE.union(set!(AVXIFMA AVXNECONVERT AVXVNNIINT8));
const AVX10: Features = V4.difference(V3).union(set!(
    AVX512IFMA AVX512VNNI AVX512VPOPCNTDQ AVX512VBMI AVX512VBMI2 AVX512BITALG AVX512BF16 AVX512FP16
));

impl Features {
    /// What every x86-64 processor has.
    pub const BASELINE: Features = V1;
    /// In a table, what an instruction needs that even code for the general registers only may use.
    pub(crate) const NONE: Features = Features::empty();

    /// The features of the processor that LLVM calls `name`, or of this one for `native`.
    pub fn of_cpu(name: &str) -> Option<Features> {
        Some(match name {
            "native" => Features::native(),
            "" | "generic" | "x86-64" | "k8" | "opteron" | "athlon64" => V1,
            "nocona" => V1 | set!(SSE3 CX16),
            "amdfam10" | "barcelona" => V1 | set!(SSE3 CX16 POPCNT LZCNT PRFCHW SSE4A),
            "core2" => CORE2,
            "atom" | "bonnell" => CORE2 | set!(MOVBE),
            "penryn" => CORE2 | set!(SSE4_1),
            "x86-64-v2" | "nehalem" | "corei7" => V2,
            "westmere" => V2 | set!(PCLMUL),
            "silvermont" | "slm" => V2 | set!(PCLMUL MOVBE RDRND PRFCHW),
            "goldmont" | "goldmont-plus" | "tremont" => V2 | set!(PCLMUL MOVBE RDRND PRFCHW AES SHA RDSEED XSAVE),
            "sandybridge" | "corei7-avx" => SANDY_BRIDGE,
            "ivybridge" | "core-avx-i" => SANDY_BRIDGE | set!(F16C RDRND),
            "x86-64-v3" => V3,
            "haswell" | "core-avx2" => HASWELL,
            "broadwell" => BROADWELL,
            "skylake" => SKYLAKE,
            "znver1" | "znver2" => SKYLAKE | set!(SHA SSE4A),
            "znver3" => ZEN3 | set!(SSE4A),
            "znver4" => ICE_LAKE | set!(SSE4A AVX512BF16),
            "znver5" => ICE_LAKE | set!(SSE4A AVX512BF16 AVXVNNI AVX512VP2INTERSECT),
            "alderlake" | "raptorlake" | "meteorlake" | "gracemont" => ALDER_LAKE,
            "arrowlake" | "sierraforest" => SIERRA_FOREST,
            "lunarlake" | "pantherlake" => SIERRA_FOREST | set!(AVXVNNIINT16 SHA512 SM3 SM4),
            "x86-64-v4" => V4,
            "skylake-avx512" | "skx" => SKYLAKE | V4,
            "cascadelake" => SKYLAKE | V4 | set!(AVX512VNNI),
            "cooperlake" => SKYLAKE | V4 | set!(AVX512VNNI AVX512BF16),
            "icelake-client" | "icelake-server" | "rocketlake" => ICE_LAKE,
            "tigerlake" => ICE_LAKE | set!(AVX512VP2INTERSECT),
            "sapphirerapids" | "emeraldrapids" | "graniterapids" => ICE_LAKE | set!(AVXVNNI AVX512BF16 AVX512FP16),
            _ => return None,
        })
    }

    /// Applies a list such as `+avx2,-bmi` from left to right. As in LLVM, an unknown name is passed over.
    /// The error is an entry that is malformed or that graver can't honour.
    pub fn with_list(mut self, list: &str) -> Result<Features, &str> {
        let mut refused_by_name = Features::empty();
        for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let (is_on, name) = match entry.split_at_checked(1) {
                Some(("+", name)) => (true, name),
                Some(("-", name)) => (false, name),
                _ => return Err(entry),
            };
            let Some(feature) = Features::named(name) else {
                match treatment(name, is_on) {
                    Some(Treatment::Refused) => return Err(entry),
                    Some(Treatment::Honoured(implied)) if is_on => self = (self | implied).with_implied(),
                    Some(Treatment::Honoured(_) | Treatment::Hint) | None => {}
                }
                continue;
            };
            refused_by_name.set(feature, !is_on);
            self = if is_on { (self | feature).with_implied() } else { self.without(feature) };
        }
        if list.rsplit(',').find(|entry| entry.ends_with("soft-float")).is_some_and(|entry| entry.starts_with('+')) {
            self = self.integer_only();
        }
        // These came with SSE4.2, and front ends leave them unsaid.
        if self.contains(Features::SSE4_2) {
            self |= set!(CRC32 POPCNT) - refused_by_name;
        }
        Ok(self)
    }

    /// Those that need only the general registers.
    pub fn integer_only(self) -> Features {
        self.without(set!(X87 SSE))
    }

    /// The feature that LLVM calls `name`.
    pub fn named(name: &str) -> Option<Features> {
        TABLE.iter().find(|row| row.name == name).map(|row| row.feature)
    }

    /// Whether it has been decided what the feature that LLVM calls `name` does.
    pub fn is_classified(name: &str) -> bool {
        Features::named(name).is_some() || treatment(name, true).is_some()
    }

    /// LLVM's names for these features.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        TABLE.iter().filter(move |row| self.contains(row.feature)).map(|row| row.name)
    }

    fn with_implied(mut self) -> Features {
        for row in TABLE.iter().rev() {
            if self.contains(row.feature) {
                self |= row.implied;
            }
        }
        self
    }

    /// Drops `lost` and all that rests on it.
    fn without(self, lost: Features) -> Features {
        let mut left = self - lost;
        for row in TABLE {
            if !left.contains(row.implied) {
                left -= row.feature;
            }
        }
        left
    }

    #[cfg(target_arch = "x86_64")]
    fn native() -> Features {
        macro_rules! detect {
            ($($feature:ident $name:tt)*) => {
                V1 $(| if std::arch::is_x86_feature_detected!($name) { Features::$feature } else { V1 })*
            };
        }
        detect! {
            SSE3 "sse3" SSSE3 "ssse3" SSE4_1 "sse4.1" SSE4_2 "sse4.2" CRC32 "sse4.2" POPCNT "popcnt" LZCNT "lzcnt"
            BMI1 "bmi1" BMI2 "bmi2" ADX "adx" MOVBE "movbe" CX16 "cmpxchg16b" RDRND "rdrand" RDSEED "rdseed"
            XSAVE "xsave" AES "aes" PCLMUL "pclmulqdq" SHA "sha" GFNI "gfni" AVX "avx" AVX2 "avx2" FMA "fma" F16C "f16c"
            VAES "vaes" VPCLMULQDQ "vpclmulqdq" AVXVNNI "avxvnni" AVX512F "avx512f" AVX512CD "avx512cd"
            AVX512BW "avx512bw" AVX512DQ "avx512dq" AVX512VL "avx512vl" AVX512IFMA "avx512ifma" AVX512VNNI "avx512vnni"
            AVX512VPOPCNTDQ "avx512vpopcntdq" AVX512VBMI "avx512vbmi" AVX512VBMI2 "avx512vbmi2"
            AVX512BITALG "avx512bitalg" AVX512BF16 "avx512bf16" AVX512FP16 "avx512fp16"
            AVX512VP2INTERSECT "avx512vp2intersect" AVXIFMA "avxifma" AVXNECONVERT "avxneconvert"
            AVXVNNIINT8 "avxvnniint8" AVXVNNIINT16 "avxvnniint16" SHA512 "sha512" SM3 "sm3" SM4 "sm4" SSE4A "sse4a"
        }
        .without(Features::empty())
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn native() -> Features {
        V1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn implications_point_backwards() {
        let mut earlier = Features::empty();
        for &FeatureRow { feature, name, implied } in TABLE {
            assert!(earlier.contains(implied), "{name}");
            earlier |= feature;
        }
    }

    #[test]
    fn processors_have_what_their_features_imply() {
        for name in ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "ivybridge", "alderlake", "znver5", "native"] {
            let features = Features::of_cpu(name).unwrap();
            assert_eq!(features.with_implied(), features, "{name}");
        }
        assert_eq!(Features::of_cpu("cortex-a53"), None);
    }

    #[test]
    fn a_list_applies_from_left_to_right() {
        assert!(V1.with_list("+cx8,+avx2").unwrap().contains(set!(SSE3 SSE4_1 POPCNT AVX AVX2)));
        assert_eq!(V4.with_list("-avx").unwrap(), V2 | set!(BMI1 BMI2 LZCNT MOVBE XSAVE));
        assert_eq!(V1.with_list("+avx512bw,-sse3").unwrap(), V1);
        assert!(!V1.with_list("-popcnt,+avx").unwrap().contains(Features::POPCNT));
    }

    #[test]
    fn an_unused_extension_brings_what_it_implies() {
        assert!(V1.with_list("+avx10.1").unwrap().contains(set!(AVX2 AVX512F AVX512VL)));
        assert_eq!(V1.with_list("+xop"), V1.with_list("+avx,+sse4a"));
        assert_eq!(V3.with_list("-xop"), Ok(V3));
    }

    #[test]
    fn what_cannot_be_honoured_is_named() {
        assert_eq!(V1.with_list("+sse2,avx"), Err("avx"));
        assert_eq!(V1.with_list("+retpoline-indirect-calls"), Err("+retpoline-indirect-calls"));
        assert_eq!(V1.with_list("-soft-float,"), Ok(V1));
    }
}
