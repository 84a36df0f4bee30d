//! Chooses the back end for a module.

use std::sync::Arc;

use graver_codegen::{CodegenOptions, TargetMachine};
use graver_ir::{CostKind, CpuId, Diagnostic, Loc, Module, Op, OpCosts, TargetCosts, Type};
use graver_jit::Requirements;
use graver_platform::{Arch, Platform, TlsScheme};
use target_lexicon::{Aarch64Architecture, Architecture, BinaryFormat, Environment, OperatingSystem, Triple};

use crate::features;
use crate::system_assembler::SystemAssembler;

pub(crate) fn for_module(module: &Module, options: &CodegenOptions) -> Result<Box<dyn TargetMachine>, Diagnostic> {
    with_assembler(module, options).map(|(target, _)| target)
}

/// Also gives what the back end will hand its inline assembly to.
pub(crate) fn with_assembler(
    module: &Module,
    options: &CodegenOptions,
) -> Result<(Box<dyn TargetMachine>, Arc<SystemAssembler>), Diagnostic> {
    let mut platform = platform_for(module.triple.as_deref())?;
    if module.options.uses_tls_descriptors {
        platform.tls = TlsScheme::Descriptors;
    }
    let assembler = Arc::new(SystemAssembler::new(platform.arch));
    let options = CodegenOptions { assembler: Some(assembler.clone()), ..options.clone() };
    let target: Box<dyn TargetMachine> = match platform.arch {
        #[cfg(any(feature = "all-targets", target_arch = "x86_64"))]
        Arch::X86_64 => {
            features::check_names(&options.features, graver_x64::Features::is_classified)?;
            Box::new(graver_x64::X64::new(module, platform, &options)?)
        }
        #[cfg(any(feature = "all-targets", target_arch = "aarch64"))]
        Arch::Aarch64 => {
            features::check_names(&options.features, graver_a64::Features::is_classified)?;
            Box::new(graver_a64::A64::new(module, platform, &options)?)
        }
        #[cfg(not(feature = "all-targets"))]
        other => {
            let refusal = Diagnostic::unsupported(Loc::UNKNOWN, format_args!("in this build, {}", other.name()));
            return Err(refusal.with_help("turn on graver's cargo feature `all-targets`"));
        }
    };
    Ok((target, assembler))
}

/// What a processor needs to run a module that was compiled for `target`.
pub(crate) fn requirements(target: &dyn TargetMachine, module: &Module) -> Requirements {
    let features = target.required_features(module).into_iter().map(String::from).collect();
    Requirements { arch: target.platform().arch, features }
}

/// All that this processor has.
pub(crate) fn host() -> Result<Requirements, Diagnostic> {
    let module = Module::default();
    let options = CodegenOptions { cpu: Some("native".into()), ..CodegenOptions::default() };
    Ok(requirements(&*for_module(&module, &options)?, &module))
}

/// Without a triple, the host's.
pub fn platform_for(triple: Option<&str>) -> Result<Platform, Diagnostic> {
    let triple = triple.unwrap_or(std::env::consts::ARCH);
    platform_of(triple).ok_or_else(|| {
        let refusal = Diagnostic::unsupported(Loc::UNKNOWN, format_args!("generating code for `{triple}`"));
        refusal.with_help("graver's targets are Linux on x86-64 and AArch64, with glibc or musl")
    })
}

/// A triple decides the convention, the reserved registers and the canary's place, so only known ones will do.
fn platform_of(text: &str) -> Option<Platform> {
    // Zig gives the versions of the kernel and the C library, as in `linux6.1.0-gnu2.36.0`.
    let mut parts: Vec<&str> = text.split('-').collect();
    for part in &mut parts[1..] {
        *part = part.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    }
    let triple: Triple = parts.join("-").parse().ok()?;
    let arch = match triple.architecture {
        Architecture::X86_64 => Arch::X86_64,
        Architecture::Aarch64(Aarch64Architecture::Aarch64) => Arch::Aarch64,
        _ => return None,
    };
    let is_linux = triple.operating_system == OperatingSystem::Linux
        && matches!(triple.environment, Environment::Gnu | Environment::Musl | Environment::Unknown)
        && triple.binary_format == BinaryFormat::Elf;
    // An architecture alone means the system that graver runs on.
    (is_linux || !text.contains('-')).then_some(Platform::linux(arch))
}

/// A plain 64-bit machine, for optimizing a module whose target has no back end.
pub(crate) struct Generic;

impl TargetCosts for Generic {
    fn cost(&self, _: Option<CpuId>, op: Op, ty: Type, kind: CostKind) -> Option<u32> {
        (!ty.is_vector()).then(|| OpCosts::typical(op).on_scalar(ty, kind))
    }

    fn is_legal_type(&self, ty: Type) -> bool {
        if ty.is_vector() {
            ty.total_bits() == 128 && ty.bits() >= 8
        } else {
            matches!(ty.bits(), 1 | 8 | 16 | 32 | 64)
        }
    }

    fn immediate_cost(&self, _: Op, _: usize, _: Type, value: i64) -> u32 {
        if self.is_cheap_offset(value) { 0 } else { 2 }
    }

    fn is_cheap_offset(&self, offset: i64) -> bool {
        i32::try_from(offset).is_ok()
    }

    fn is_free_scale(&self, scale: u64, _: Type) -> bool {
        matches!(scale, 1 | 2 | 4 | 8)
    }

    fn integer_registers(&self) -> u32 {
        15
    }

    fn has_features_of(&self, caller: Option<CpuId>, callee: Option<CpuId>) -> bool {
        callee.is_none() || caller == callee
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_systems_are_supported() {
        for vendor in ["", "unknown-", "pc-", "redhat-", "suse-", "alpine-", "conda-"] {
            for system in ["linux", "linux-gnu", "linux-musl"] {
                assert_eq!(
                    platform_of(&format!("x86_64-{vendor}{system}")),
                    Some(Platform::linux(Arch::X86_64)),
                    "{vendor}{system}"
                );
                assert_eq!(platform_of(&format!("aarch64-{vendor}{system}")), Some(Platform::linux(Arch::Aarch64)));
            }
        }
        assert_eq!(platform_of("arm64"), Some(Platform::linux(Arch::Aarch64)));
        let foreign = "aarch64-linux-android30 aarch64-unknown-linux-android aarch64-unknown-linux-ohos
            aarch64_be-linux-gnu aarch64-linux-gnu_ilp32 aarch64-linux-pauthtest aarch64-unknown-fuchsia
            arm64-apple-macosx x86_64-unknown-none-elf x86_64-unknown-freebsd x86_64-unknown-uefi x86_64-linux-gnux32
            x86_64-pc-windows-gnu x86_64-pc-cygwin x86_64-pc-linux-gnu-coff i686-linux-gnu nonsense";
        for triple in foreign.split_whitespace() {
            assert_eq!(platform_of(triple), None, "{triple}");
        }
    }
}
