//! The back end as the driver and the optimizer see it.

use graver_codegen::{CodegenOptions, Conventions, Generator, Pipeline, RegSet, TargetMachine};
use graver_ir::{CpuId, Diagnostic, Loc, Module, PrimaryMap};
use graver_legalize::Legality;
use graver_platform::Platform;

use crate::backend::A64Backend;
use crate::features::Features;
use crate::legality::Abilities;
use crate::protector::CanarySource;
use crate::registers::from_machine_register;
use crate::select::vector;

pub struct A64 {
    options: CodegenOptions,
    pub(crate) platform: Platform,
    pub(crate) conventions: &'static Conventions,
    /// The registers that the platform keeps for itself.
    pub(crate) reserved: RegSet,
    pub(crate) guard: CanarySource,
    pub(crate) abilities: Abilities,
    /// If any function needs them.
    integer_abilities: Option<Abilities>,
    /// For functions that name no processor.
    default: Features,
    by_cpu: PrimaryMap<CpuId, Features>,
}

impl A64 {
    pub fn new(module: &Module, platform: Platform, options: &CodegenOptions) -> Result<A64, Diagnostic> {
        let Some(conventions) = crate::abi::conventions(platform.abi) else {
            return Err(Diagnostic::unsupported(Loc::UNKNOWN, "another architecture's ABI"));
        };
        let name = options.cpu.as_deref().unwrap_or("");
        let unknown = || Diagnostic::new(Loc::UNKNOWN, format!("unknown AArch64 processor `{name}`"));
        let default = Features::of_cpu(name).ok_or_else(unknown)?.with_list(&options.features)?;
        // Front ends list a processor's features beside its name, so a name that is new to graver does no harm.
        let by_cpu = module
            .cpus
            .values()
            .map(|cpu| Ok(default.union(Features::of_cpu(&cpu.name).unwrap_or_default().with_list(&cpu.features)?)));
        let by_cpu: PrimaryMap<CpuId, Features> = by_cpu.collect::<Result<_, Diagnostic>>()?;
        let abilities = |is_integer_only| Abilities {
            platform,
            conventions,
            intrinsics: vector::TargetIntrinsics::of(module),
            is_integer_only,
        };
        let has_integer_only = by_cpu.values().chain([&default]).any(|features| features.is_integer_only);
        let guard = CanarySource::new(&module.options.stack_guard, platform.canary)?;
        Ok(A64 {
            options: options.clone(),
            platform,
            conventions,
            reserved: platform.reserved.iter().copied().map(from_machine_register).collect(),
            guard,
            abilities: abilities(false),
            integer_abilities: has_integer_only.then(|| abilities(true)),
            default,
            by_cpu,
        })
    }

    pub(crate) fn features_of(&self, cpu: Option<CpuId>) -> Features {
        cpu.map_or(self.default, |cpu| self.by_cpu[cpu])
    }
}

impl TargetMachine for A64 {
    fn platform(&self) -> &Platform {
        &self.platform
    }

    fn legality(&self, cpu: Option<CpuId>) -> &dyn Legality {
        self.integer_abilities.as_ref().filter(|_| self.features_of(cpu).is_integer_only).unwrap_or(&self.abilities)
    }

    fn required_features(&self, module: &Module) -> Vec<&'static str> {
        let has_lse = |cpu: Option<CpuId>| self.features_of(cpu).has_lse;
        let all_have_lse = module.cpus_in_use().map(has_lse).reduce(|all, next| all && next);
        if all_have_lse.unwrap_or(self.default.has_lse) { vec!["lse"] } else { Vec::new() }
    }

    fn generator(&self) -> Box<dyn Generator + Send + '_> {
        Box::new(Pipeline::new(A64Backend::new(self), &self.options))
    }
}
