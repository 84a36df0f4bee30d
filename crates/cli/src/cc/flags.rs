//! How each flag of clang's front end that bears on code generation is treated.
//!
//! Most reach graver through the IR, where the importer honours or refuses them. The rest are read by LLVM's passes
//! or code generator, so they are honoured here, ignored for a reason, or refused. A test keeps the table complete;
//! a flag that it lacks concerns only the language, the preprocessor or the diagnostics.

use std::ffi::OsStr;

use graver_driver::ErrorKind;
use graver_ir::Treatment::{self, Honoured, Refused};
use graver_ir::hint;
use graver_object::{Compression, SplitDwarf};
use graver_opt::Level;

use super::plan::Job;
use crate::{Result, error};

/// Who acts on a flag that is honoured.
#[derive(Clone, Copy, PartialEq, Debug)]
enum FlagReader {
    /// Whatever it asks of the back end is in the IR.
    FrontEnd,
    /// [`Request::of`].
    Graver,
}

type FlagTable = [(Treatment<FlagReader>, &'static str)];

/// Flags are separated by spaces, and given without a value. `*` stands for any ending. The first match counts.
#[rustfmt::skip]
const FLAGS: &FlagTable = &[
    (Honoured(FlagReader::Graver), "
        -O* -ffunction-sections -fdata-sections -fno-zero-initialized-in-bss -fstack-size-section -stack-usage-file
        -compress-debug-sections= --compress-debug-sections= -enable-tlsdesc -exception-model -exception-model=
        -target-abi -fno-use-init-array -mllvm -Rpass* -split-dwarf-file -split-dwarf-output"),

    (Refused, "
        -flto -flto= -fthinlto-index= -fthin-link-bitcode= -ffat-lto-objects -fembed-bitcode= -fembed-offload-object=
        -fsanitize= -fsanitize-coverage* -fexperimental-sanitize-metadata=* -fmemory-profile -fmemory-profile=
        -fprofile-instrument= -fcoverage-mapping -fcoverage-mcdc -coverage-notes-file* -coverage-data-file*
        -ftest-coverage -fprofile-arcs -fpseudo-probe-for-profiling -finstrument-function* -fxray-instrument -pg
        -fpass-plugin= -fsplit-stack -femulated-tls -fforce-dwarf-frame --gsframe
        -fbasic-block-address-map -fbasic-block-sections= -fexperimental-call-graph-section -fjmc -fms-hotpatch
        -mrelax-relocations=no --mrelax-relocations=no -opt-record-file -fverify-debuginfo-preserve*"),

    (hint("it only steers or permits optimizations"), "
        -vectorize-loops -vectorize-slp -funroll-loops -fno-unroll-loops -floop-interchange -fno-loop-interchange
        -fexperimental-loop-fusion -fmerge-functions -fveclib= -falign-loops= -mlimit-float-precision -mfpmath
        -mglobal-merge -mno-global-merge -moutline -mno-outline -fsplit-machine-functions -fpartition-static-data-sections
        -fdevirtualize-speculatively -fno-devirtualize-speculatively -fprofile-instrument-use* -fprofile-sample-*
        -fprofile-remapping-file= -fsample-profile-use-profi -fmemory-profile-use= -fallow-runtime-check-skip-hot-cutoff=
        -msse2avx -mrelax-all -disable-llvm-passes -fno-legacy-pass-manager -flegacy-pass-manager"),
    (hint("the linker makes the same program either way"), "
        -faddrsig --crel -fno-unique-section-names -fseparate-named-sections -fbinutils-version= -msave-temp-labels
        -mmapsyms=implicit -mincremental-linker-compatible --mrelax-relocations"),
    (hint("code is always position-independent, which is right in any program"), "-mrelocation-model"),
    (hint("the stack is never marked as executable"), "-mnoexecstack"),
    (hint("the linker reports a thread-local offset that doesn't fit"), "-mtls-size="),
    (hint("it only changes how assembly is written or read"), "
        -fintegrated-as -fno-integrated-as -no-integrated-as -fverbose-asm -fno-verbose-asm -fno-preserve-as-comments
        --output-asm-variant= -fno-dwarf-directory-asm -massembler-fatal-warnings -massembler-no-warn"),
    (hint("it only changes the form or the detail of debug information"), "
        -debugger-tuning= -gstrict-dwarf -gcall-site-info -gno-call-site-info -object-file-name=
        -fexperimental-assignment-tracking= -fdebug-info-for-profiling -fdebug-ranges-base-address -gpubnames
        -ggnu-pubnames -debug-info-macro* -gembed-source -gsrc-hash= -gkey-instructions -gno-key-instructions"),
    (hint("it only asks about LLVM's own work"), "
        -disable-llvm-verifier -llvm-verify-each -fdebug-pass-manager -fno-debug-pass-manager -mdebug-pass -ftime-report*
        -stats-file-timers -fdiagnostics-show-hotness -fdiagnostics-hotness-threshold=
        -fdiagnostics-misexpect-tolerance="),
    (hint("it refines a flag that is refused"), "
        -fsanitize-* -fno-sanitize* -fno-experimental-sanitize-metadata= -fexperimental-sanitize-metadata-ignorelist=
        -falloc-token-* -fxray-* -fno-xray-* -fprofile-* -fno-pseudo-probe-for-profiling -fcoverage-* -coverage-version=
        -fmcdc-* -dump-coverage-mapping -flto-* -fno-lto* -fno-fat-lto-objects -fsplit-lto-unit -funified-lto
        -fno-unified-lto -funique-basic-block-section-names -opt-record-*"),
    (hint("it only changes the form of unwind or debug information, which is never CodeView"), "
        -femit-compact-unwind-non-canonical -femit-dwarf-unwind= -gcodeview* -gno-codeview*"),
    (hint("the triple and the linker's command say the same"), "
        -mmacos-version-min= -target-sdk-version= -target-linker-version"),
    (Refused, "-as-secure-log-file -darwin-* -fms-secure-hotpatch-* -loader-replaceable-function="),
    (Honoured(FlagReader::FrontEnd), "
        -cfguard* -ehcontguard -fwinx64-* -fno-ms-tls-guards -fno-auto-import -import-call-optimization"),
    (hint("LLVM acts on it only for other targets"), "
        -meabi -mfloat-abi -mabi= -mregnames -mmsa -mbackchain -mno-backchain -mpacked-stack -mno-packed-stack -mtocdata*
        -mno-tocdata* -msave-reg-params -mxcoff-roptr -mignore-xcoff-visibility -maix-struct-return -msvr4-struct-return
        -mzos-target= -fzos-* -fno-zos-* -mamdgpu-* -mno-amdgpu-* -mcode-object-version= -mprintf-kind= -mno-type-check
        -msmall-data-limit -mcf-branch-label-scheme= -mmemops -mno-memops -mnvj -mno-nvj -mnvs -mno-nvs -mpackets
        -mno-packets -fswift-async-fp= -cl-* -fcuda-* -fhip-* -fno-hip-* -hlsl-* /*"),

    (Honoured(FlagReader::FrontEnd), "
        -triple -target-cpu -target-feature -tune-cpu -aux-target-* -mcmodel= -mlarge-data-threshold= -mtp
        -moutline-atomics -mno-outline-atomics -mno-fmv -msoft-float -no-implicit-float -mlong-double-* -mregparm -mrtd
        -mprefer-vector-width= -mrecip* -mframe-pointer= -funwind-tables= -disable-red-zone -mstackrealign
        -mstack-alignment= -mstack-probe-size= -mno-stack-arg-probe -fstack-clash-protection -mstack-protector-guard*
        -stack-protector-buffer-size -fcf-protection= -msign-return-address* -fptrauth-* -faarch64-jump-table-hardening
        -mfunction-return= -mindirect-branch-cs-prefix -mspeculative-load-hardening -fzero-call-used-regs= -mfentry
        -mnop-mcount -mrecord-mcount -fpatchable-function-entry* -mskip-rax-setup -mno-skip-rax-setup -fno-plt
        -mno-tls-direct-seg-refs -ftls-model= -fdirect-access-external-data -fno-direct-access-external-data
        -fno-jump-tables -fno-optimize-sibling-calls -ftrap-function= -fwarn-stack-size= -Wframe-larger-than=
        -fsymbol-partition= -fcommon -fno-common -fmerge-all-constants -fkeep-* -default-function-attr
        -record-command-line -Qn -Qy --dependent-lib= --linker-option= -fno-autolink -inline-asm= -fdwarf2-cfi-asm"),
    (Honoured(FlagReader::FrontEnd), "
        -finline-* -fno-inline* -disable-O0-optnone -disable-lifetime-markers -fextend-variable-liveness= -fno-builtin*
        -relaxed-aliasing -pointer-tbaa -no-pointer-tbaa -new-struct-path-tbaa -no-struct-path-tbaa -fstrict-*
        -fno-strict-* -enable-noundef-analysis -no-enable-noundef-analysis -fno-delete-null-pointer-checks -ffinite-*
        -fno-finite-loops -fwrapv* -ftrapv* -ffp-contract= -fdenormal-fp-math* -fno-rounding-math -fcomplex-arithmetic=
        -fcx-* -fno-cx-* -fconvergent-functions -fno-convergent-functions -fpass-by-value-is-noalias -fno-assume-*
        -fmatrix-memory-layout= -fforce-enable-int128 -faapcs-* -fno-aapcs-* -ffine-grained-bitfield-accesses
        -fno-fine-grained-bitfield-accesses -fuse-register-sized-bitfield-access -fpcc-struct-return -freg-struct-return
        -fc++-abi= -fclang-abi-compat= -fctor-dtor-return-this -mconstructor-aliases -mno-constructor-aliases
        -fforbid-guard-variables -fforce-emit-vtables -fno-use-cxa-atexit -fregister-global-dtors-with-atexit
        -fexperimental-relative-c++-abi-vtables -fno-experimental-relative-c++-abi-vtables -fwhole-program-vtables
        -fvirtual-function-elimination -funique-internal-linkage-names -funique-source-file-identifier=
        -frandomize-layout-seed* -fblocks -static-libclosure -fdisable-block-signature-string
        -fno-disable-block-signature-string -fno-escaping-block-tail-calls -fobjc-* -fno-objc-* -fopenmp* -fno-openmp*
        -fnoopenmp* -fopenacc -fexperimental-openacc-* --offload* --no-offload* -gpulibc -nogpulibc -mlink-*
        -mno-link-builtin-bitcode-postopt -discard-value-names -emit-llvm-uselists -no-emit-llvm-uselists
        -clear-ast-before-backend -no-clear-ast-before-backend -main-file-name"),
    (Honoured(FlagReader::FrontEnd), "
        -debug-info-kind= -dwarf-* -gdwarf32 -gdwarf64 -gno-column-info -gno-inline-line-tables -gtemplate-alias
        -gsimple-template-names= -gomit-unreferenced-methods -gstructor-decl-linkage-names
        -gno-structor-decl-linkage-names -debug-forward-template-params -fdebug-compilation-dir= -fdebug-prefix-map=
        -fsplit-dwarf-inlining -fno-eliminate-unused-debug-types -fuse-ctor-homing -fno-use-ctor-homing"),
    (Honoured(FlagReader::FrontEnd), "
        -cc1 -cc1as -x -std= -stdlib= -unwindlib= -F -dD -dM -dumpdir -save-temps= -analyzer-* -cfg-add-implicit-dtors
        -c-isystem -objc-isystem -objcxx-isystem -internal-* -chain-include -code-completion-at -vfsoverlay -remap-file
        -error-on-deserialized-decl -pch-through-hdrstop-use -preamble-bytes= -fpch-* -fmodule* -fprebuilt-module-path=
        -ftest-module-file-extension= -fapinotes-swift-version= -fdepfile-entry= --show-includes -fdirectives-only
        -fdefine-target-os-macros -fno-define-target-os-macros -ffile-reproducible -fno-file-reproducible
        -fmacro-prefix-map= -source-date-epoch -fgnuc-version= -fms-compatibility-version= -ftrigraphs -fno-trigraphs
        -fdeclare-opencl-builtins -finclude-default-header -interface-stub-version= -load -plugin* -verify*
        -fcolor-diagnostics -serialize-diagnostic-file --warning-suppression-mappings= -round-trip-args
        -no-round-trip-args"),
];

/// The options of LLVM itself, after `-mllvm` or `-Cllvm-args`, that may be ignored. All others are refused.
#[rustfmt::skip]
const LLVM_OPTIONS: &FlagTable = &[
    (hint("it only steers optimizations"), "
        -inline-threshold= -inlinehint-threshold= -unroll-* -vectorize-* -force-vector-* -slp-* -polly* -regalloc*
        -enable-machine-outliner* -aarch64-enable-global-merge* -x86-branches-within-32B-boundaries -x86-align-branch*
        -x86-pad-max-prefix-size= -align-all-* -hot-cold-split* -import-instr-limit= -sample-profile-use-profi
        -enable-dfa-jump-thread*"),
    (hint("it only asks about LLVM's own work"), "-pgo-warn-missing-function* -no-pgo-warn-mismatch*"),
    (hint("it only changes how assembly is written"), "-x86-asm-syntax="),
    (hint("it only changes the form of debug information"), "-generate-arange-section -generate-type-units"),
    (hint("scalable vectors are refused"), "-treat-scalable-fixed-error-as-warning"),
];

fn treatment(table: &FlagTable, word: &str) -> Option<Treatment<FlagReader>> {
    table.iter().find(|(_, patterns)| is_among(patterns, word)).map(|row| row.0)
}

pub fn is_harmless_llvm_option(word: &str) -> bool {
    treatment(LLVM_OPTIONS, with_one_dash(word)).is_some()
}

/// LLVM takes each of its options with one dash or with two.
pub fn with_one_dash(word: &str) -> &str {
    if word.starts_with("--") { &word[1..] } else { word }
}

/// The patterns are written as in [`FLAGS`].
pub fn is_among(patterns: &str, word: &str) -> bool {
    patterns.split_ascii_whitespace().any(|pattern| match pattern.strip_suffix('*') {
        Some(prefix) => word.starts_with(prefix),
        None if pattern.ends_with('=') => word.starts_with(pattern),
        None => word == pattern,
    })
}

/// The flags after which any text may stand as the next word.
pub const TAKE_FREE_TEXT: [&str; 7] = ["-o", "-D", "-U", "-MT", "-main-file-name", "-target-feature", "-mllvm"];

/// What a job asks of the back end, beyond what is in the IR.
#[derive(Default)]
pub struct Request<'a> {
    pub level: Level,
    pub layout: graver_object::Options,
    pub uses_tls_descriptors: bool,
    pub stack_usage_file: Option<&'a OsStr>,
    pub split_dwarf_file: Option<&'a OsStr>,
    is_for_windows: bool,
}

impl Request<'_> {
    pub fn of(job: &Job) -> Result<Request<'_>> {
        let refusal = |flag: &str| error(ErrorKind::Unsupported, format!("`{flag}` is not supported"));
        let is_for_windows =
            job.value_of("-triple").is_some_and(|triple| triple.to_string_lossy().contains("-windows-"));
        let mut request = Request { level: Level::O0, is_for_windows, ..Request::default() };
        let mut words = job.args.iter().peekable();
        while let Some(word) = words.next() {
            let flag = &*word.to_string_lossy();
            let next = words.peek().map_or(OsStr::new(""), |word| word.as_os_str());
            if TAKE_FREE_TEXT.contains(&flag) {
                words.next();
            }
            // A command may have thousands of macros and folders, none of which is in the table.
            if !flag.starts_with('-') || matches!(flag, "-D" | "-U" | "-I") {
                continue;
            }
            match treatment(FLAGS, flag) {
                Some(Honoured(FlagReader::Graver)) if request.take(flag, next) => {}
                Some(Honoured(FlagReader::Graver)) if flag.contains('=') => return Err(refusal(flag)),
                Some(Honoured(FlagReader::Graver)) => return Err(refusal(&format!("{flag} {}", next.display()))),
                Some(Refused) => return Err(refusal(flag)),
                Some(Honoured(FlagReader::FrontEnd) | Treatment::Hint) | None => {}
            }
        }
        // Assembly has room for only one file.
        if request.split_dwarf_file.is_some() && job.writes_assembly() {
            request.layout.split_dwarf = Some(SplitDwarf::InObject);
        }
        Ok(request)
    }
}

impl<'a> Request<'a> {
    fn exception_model(&self) -> &'static str {
        if self.is_for_windows { "seh" } else { "dwarf" }
    }

    /// Takes a flag that is honoured, and the word after it. Returns whether its value is one that graver can honour.
    fn take(&mut self, flag: &str, next: &'a OsStr) -> bool {
        match flag.trim_start_matches('-') {
            "O0" => self.level = Level::O0,
            "Og" => self.level = Level::Og,
            "O" | "O1" => self.level = Level::O1,
            // For `-Os` and `-Oz`, clang has given each function `optsize` or `minsize`.
            "O2" | "Os" | "Oz" => self.level = Level::O2,
            _ if flag.starts_with("-O") => self.level = Level::O3,
            "ffunction-sections" => self.layout.function_sections = true,
            "fdata-sections" => self.layout.data_sections = true,
            "fno-zero-initialized-in-bss" => self.layout.zeros_in_data = true,
            "fstack-size-section" => self.layout.stack_sizes = true,
            "stack-usage-file" => self.stack_usage_file = Some(next),
            "compress-debug-sections=none" => self.layout.debug_compression = None,
            "compress-debug-sections=zlib" => self.layout.debug_compression = Some(Compression::Zlib),
            "compress-debug-sections=zstd" => self.layout.debug_compression = Some(Compression::Zstd),
            "split-dwarf-file" => _ = self.layout.split_dwarf.get_or_insert(SplitDwarf::InObject),
            "split-dwarf-output" => {
                self.layout.split_dwarf = Some(SplitDwarf::Apart);
                self.split_dwarf_file = Some(next);
            }
            "enable-tlsdesc" => self.uses_tls_descriptors = true,
            "exception-model" => return next == self.exception_model(),
            name if let Some(model) = name.strip_prefix("exception-model=") => return model == self.exception_model(),
            "fno-use-init-array" => return self.is_for_windows,
            "target-abi" => return next == "aapcs" || next == "darwinpcs" || next == "sysv",
            "mllvm" => return is_harmless_llvm_option(&next.to_string_lossy()),
            // `remarks::log_for` reads these.
            _ if flag.starts_with("-Rpass") => {}
            _ => return false,
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    /// The name in a row of clang's table of options, and the fields after it.
    fn fields(row: &str) -> Option<(&str, Vec<&str>)> {
        let (name, rest) = row.split_once("/* ")?.1.split_once(" */, ")?;
        Some((name, rest.split(", ").collect()))
    }

    /// clang's table says, for most options, which part of the compiler stores them. Those of the code generator and
    /// the target must be classified, and so must all for which it says nothing.
    #[test]
    fn every_code_generation_flag_of_clang_is_classified() {
        const NOT_FOR_CODE: [&str; 10] =
            ["Action", "clang_i", "I", "M", "Preprocessor", "opencl", "hlsl", "dxc", "W", "R"];
        let output = std::process::Command::new("llvm-config-22").arg("--prefix").output().unwrap();
        let prefix = String::from_utf8(output.stdout).unwrap();
        let table = std::fs::read_to_string(format!("{}/include/clang/Options/Options.inc", prefix.trim())).unwrap();

        let mut owners = HashMap::new();
        for line in table.lines() {
            if let Some((owner, row)) = line.split_once("_OPTION_WITH_MARSHALLING(") {
                owners.extend(fields(row).map(|(name, _)| (name, owner)));
            }
        }
        let mut count = 0;
        let mut unclassified = Vec::new();
        for (name, row) in table.lines().filter_map(|line| fields(line.strip_prefix("OPTION(")?)) {
            let [_, kind, group, alias, ..] = row[..] else { panic!("the row for `{name}` is cut short") };
            let is_relevant = match owners.get(name) {
                Some(&owner) => owner == "CODEGEN" || owner == "TARGET",
                None => alias == "INVALID" && !NOT_FOR_CODE.contains(&group.trim_end_matches("_Group")),
            };
            if is_relevant && kind != "Group" && row.iter().any(|field| field.contains("CC1Option")) {
                count += 1;
                unclassified.extend(treatment(FLAGS, name).is_none().then_some(name));
            }
        }
        assert!(count > 600, "only {count} options were found");
        assert_eq!(unclassified, [""; 0]);
    }
}
