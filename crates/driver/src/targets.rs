//! Chooses the back end for a module.

use std::sync::Arc;

use graver_codegen::{CodegenOptions, TargetMachine};
use graver_ir::{CostKind, CpuId, Diagnostic, Loc, Module, Op, OpCosts, TargetCosts, Type};
use graver_jit::Requirements;
use graver_platform::{Arch, ObjectFormat, Platform, TlsScheme};

use crate::features;
use crate::system_assembler::SystemAssembler;

pub(crate) fn for_module(module: &Module, options: &CodegenOptions) -> Result<Box<dyn TargetMachine>, Diagnostic> {
    with_assembler(module, options, false).map(|(target, _)| target)
}

/// Also gives what the back end will hand its inline assembly to.
pub(crate) fn with_assembler(
    module: &Module,
    options: &CodegenOptions,
    is_for_memory: bool,
) -> Result<(Box<dyn TargetMachine>, Arc<SystemAssembler>), Diagnostic> {
    let mut platform = platform_for(module.triple.as_deref())?;
    if is_for_memory {
        platform = platform.in_memory();
    }
    if module.options.uses_tls_descriptors && platform.tls == TlsScheme::GetAddress {
        platform.tls = TlsScheme::Descriptors;
    }
    let assembler = Arc::new(SystemAssembler::new(&platform));
    // The other formats have no way to describe a frame that another piece of code has made.
    let splits_functions = options.splits_functions && platform.format == ObjectFormat::Elf;
    let options = CodegenOptions { assembler: Some(assembler.clone()), splits_functions, ..options.clone() };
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
    Platform::of(triple).ok_or_else(|| {
        let triple = triple.unwrap_or(std::env::consts::ARCH);
        let refusal = Diagnostic::unsupported(Loc::UNKNOWN, format_args!("generating code for `{triple}`"));
        refusal.with_help(
            "graver's targets are Linux (glibc or musl) and macOS on x86-64 and AArch64, and Windows on x86-64",
        )
    })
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
