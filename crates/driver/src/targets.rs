//! Chooses the back end for a module.

use std::sync::Arc;

use graver_codegen::{Arch, Options, Target};
use graver_ir::{CpuId, Diagnostic, Loc, Module, Op, TargetCosts, Type};

use crate::system_assembler::SystemAssembler;

pub(crate) fn for_module(module: &Module, options: &Options) -> Result<Box<dyn Target>, Diagnostic> {
    let triple = module.triple.as_deref().unwrap_or(std::env::consts::ARCH);
    let is_foreign =
        ["windows", "apple", "darwin", "gnux32", "muslx32", "ilp32"].iter().any(|system| triple.contains(system));
    let options = |arch| Options { assembler: Some(Arc::new(SystemAssembler::new(arch))), ..options.clone() };
    match triple.split('-').next() {
        Some("x86_64") if !is_foreign => Ok(Box::new(graver_x64::X64::new(module, &options(Arch::X86_64))?)),
        Some("aarch64" | "arm64") if !is_foreign => {
            Ok(Box::new(graver_a64::A64::new(module, &options(Arch::Aarch64))?))
        }
        _ => Err(Diagnostic::unsupported(Loc::UNKNOWN, format_args!("generating code for `{triple}`"))),
    }
}

/// A plain 64-bit machine, for optimizing a module whose target has no back end.
pub(crate) struct Generic;

impl TargetCosts for Generic {
    fn is_legal_type(&self, ty: Type) -> bool {
        match ty.is_vector() {
            true => ty.total_bits() == 128 && ty.bits() >= 8,
            false => matches!(ty.bits(), 1 | 8 | 16 | 32 | 64),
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
