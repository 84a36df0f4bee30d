//! The back end as the driver and the optimizer see it.

use std::sync::Arc;

use graver_codegen::{CodegenOptions, Conventions, Generator, Pipeline, RegSet, TargetMachine};
use graver_ir::{CpuId, Diagnostic, Loc, Module, PrimaryMap};
use graver_legalize::Legality;
use graver_platform::Platform;

use crate::Features;
use crate::backend::X64Backend;
use crate::legality::Abilities;
use crate::protector::CanarySource;
use crate::registers::from_machine_register;
use crate::vector::TargetIntrinsics;

pub struct X64 {
    options: CodegenOptions,
    pub(crate) platform: Platform,
    pub(crate) conventions: &'static Conventions,
    /// The registers that the platform keeps for itself.
    pub(crate) reserved: RegSet,
    pub(crate) guard: CanarySource,
    /// For functions that name no processor.
    default: Abilities,
    by_cpu: PrimaryMap<CpuId, Abilities>,
}

fn features(cpu: &str, list: &str) -> Result<Features, Diagnostic> {
    let known = if cpu.is_empty() { Some(Features::BASELINE) } else { Features::of_cpu(cpu) };
    let known = known.ok_or_else(|| Diagnostic::new(Loc::UNKNOWN, format!("unknown x86-64 processor `{cpu}`")))?;
    let refusal = |entry| Diagnostic::unsupported(Loc::UNKNOWN, format_args!("the target feature `{entry}`"));
    known.with_list(list).map_err(refusal)
}

impl X64 {
    pub fn new(module: &Module, platform: Platform, options: &CodegenOptions) -> Result<X64, Diagnostic> {
        let Some(conventions) = crate::abi::conventions(platform.abi) else {
            return Err(Diagnostic::unsupported(Loc::UNKNOWN, "another architecture's ABI"));
        };
        let common = features(options.cpu.as_deref().unwrap_or(""), &options.features)?;
        let intrinsics = Arc::new(TargetIntrinsics::of(module));
        let abilities = |declared: Features| {
            let mut features = common | declared;
            if !common.contains(Features::SSE2) || !declared.contains(Features::SSE2) {
                features = features.integer_only();
            }
            Abilities { platform, conventions, features, declared, intrinsics: intrinsics.clone() }
        };
        let by_cpu = module.cpus.values().map(|cpu| features(&cpu.name, &cpu.features).map(abilities));
        Ok(X64 {
            options: options.clone(),
            platform,
            conventions,
            reserved: platform.reserved.iter().copied().map(from_machine_register).collect(),
            guard: CanarySource::new(&module.options.stack_guard, platform.canary)?,
            default: abilities(Features::BASELINE),
            by_cpu: by_cpu.collect::<Result<_, Diagnostic>>()?,
        })
    }

    fn abilities(&self, cpu: Option<CpuId>) -> &Abilities {
        cpu.map_or(&self.default, |cpu| &self.by_cpu[cpu])
    }

    pub(crate) fn features_of(&self, cpu: Option<CpuId>) -> Features {
        self.abilities(cpu).features
    }

    /// Whether a function may use the x87 unit. Only it can say no: the options just add features.
    pub(crate) fn allows_x87(&self, cpu: Option<CpuId>) -> bool {
        self.abilities(cpu).declared.contains(Features::X87)
    }

    pub(crate) fn intrinsics(&self) -> &TargetIntrinsics {
        &self.default.intrinsics
    }
}

impl TargetMachine for X64 {
    fn platform(&self) -> &Platform {
        &self.platform
    }

    fn legality(&self, cpu: Option<CpuId>) -> &dyn Legality {
        self.abilities(cpu)
    }

    fn required_features(&self, module: &Module) -> Vec<&'static str> {
        let shared = module.cpus_in_use().map(|cpu| self.features_of(cpu)).reduce(Features::intersection);
        // Where `prefetchw` does nothing, it does no harm either.
        (shared.unwrap_or(self.default.features) - Features::PRFCHW).names().collect()
    }

    fn generator(&self) -> Box<dyn Generator + Send + '_> {
        Box::new(Pipeline::new(X64Backend::new(self), &self.options))
    }
}
