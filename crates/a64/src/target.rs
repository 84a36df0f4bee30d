//! The back end as the driver and the optimizer see it.

use graver_codegen::{Arch, Generator, Options, Pipeline, Target};
use graver_ir::{CpuId, Diagnostic, Loc, Module, Op, PrimaryMap, TargetCosts, Type, low_mask};
use graver_legalize::Legality;

use crate::backend::A64Backend;
use crate::features::Features;
use crate::immediates;
use crate::legality::{Abilities, can_pair, is_legal_type};
use crate::protector::Guard;
use crate::registers::GENERAL;
use crate::select::vector;

pub struct A64 {
    options: Options,
    pub(crate) guard: Guard,
    pub(crate) abilities: Abilities,
    /// For functions that name no processor.
    default: Features,
    by_cpu: PrimaryMap<CpuId, Features>,
}

impl A64 {
    pub fn new(module: &Module, options: &Options) -> Result<A64, Diagnostic> {
        let name = options.cpu.as_deref().unwrap_or("");
        let unknown = || Diagnostic::new(Loc::UNKNOWN, format!("unknown AArch64 processor `{name}`"));
        let default = Features::of_cpu(name).ok_or_else(unknown)?.with_list(&options.features)?;
        // Front ends list a processor's features beside its name, so a name that is new to graver does no harm.
        let by_cpu = module
            .cpus
            .values()
            .map(|cpu| Ok(default.union(Features::of_cpu(&cpu.name).unwrap_or_default().with_list(&cpu.features)?)));
        let abilities = Abilities { intrinsics: vector::Intrinsics::of(module) };
        let guard = Guard::new(&module.options.stack_guard)?;
        Ok(A64 {
            options: options.clone(),
            guard,
            abilities,
            default,
            by_cpu: by_cpu.collect::<Result<_, Diagnostic>>()?,
        })
    }

    pub(crate) fn features_of(&self, cpu: Option<CpuId>) -> Features {
        cpu.map_or(self.default, |cpu| self.by_cpu[cpu])
    }
}

impl Target for A64 {
    fn arch(&self) -> Arch {
        Arch::Aarch64
    }

    fn legality(&self, _cpu: Option<CpuId>) -> &dyn Legality {
        &self.abilities
    }

    fn generator(&self) -> Box<dyn Generator + Send + '_> {
        Box::new(Pipeline::new(A64Backend::new(self), &self.options))
    }
}

impl TargetCosts for A64 {
    fn is_legal_type(&self, ty: Type) -> bool {
        is_legal_type(ty)
    }

    fn immediate_cost(&self, op: Op, position: usize, ty: Type, value: i64) -> u32 {
        let bits = value as u64 & low_mask(ty.bits());
        let folds = match op {
            Op::Add | Op::Sub | Op::ICmp | Op::PtrAdd => position == 1 && self.is_cheap_offset(value),
            Op::And | Op::Or | Op::Xor => value == -1 || immediates::logical(bits, ty.bits().clamp(32, 64)).is_some(),
            Op::Shl | Op::LShr | Op::AShr => position == 1,
            Op::Select => value.unsigned_abs() == 1,
            _ => false,
        };
        if folds || value == 0 { 0 } else { immediates::integer(bits).len() as u32 }
    }

    fn is_cheap_offset(&self, offset: i64) -> bool {
        offset.unsigned_abs() < 0x1000
    }

    fn is_free_scale(&self, scale: u64, accessed: Type) -> bool {
        scale == 1 || scale == accessed.store_size().into()
    }

    fn can_pair(&self, low: Type, high: Type) -> bool {
        can_pair(low, high)
    }

    fn integer_registers(&self) -> u32 {
        GENERAL.len() - 1
    }

    fn vector_bits(&self, _: Option<CpuId>) -> u32 {
        128
    }

    fn vector_cost(&self, _: Option<CpuId>, op: Op, lane: Type) -> Option<u32> {
        match op {
            Op::ICmp | Op::FCmp | Op::Select | Op::ZExt | Op::SExt | Op::Trunc | Op::FpExt | Op::FpTrunc => Some(1),
            Op::SiToFp | Op::UiToFp | Op::FpToSi | Op::FpToUi | Op::Shuffle | Op::Load | Op::Store => Some(1),
            _ => vector::cost(op, lane),
        }
    }

    fn has_features_of(&self, caller: Option<CpuId>, callee: Option<CpuId>) -> bool {
        self.features_of(caller).union(self.features_of(callee)) == self.features_of(caller)
    }
}
