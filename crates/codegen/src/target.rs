//! A back end, as the driver sees it.

use std::sync::Arc;

use graver_ir::analysis::Analyses;
use graver_ir::{CpuId, Diagnostic, Function, Module, Stopwatch, SymbolId, TargetCosts};
use graver_legalize::Legality;
use graver_platform::Platform;

use crate::inline_asm::TextAssembler;
use crate::{CompiledFunction, Workspace};

#[derive(Clone, Default, Debug)]
pub struct CodegenOptions {
    /// Spend time on better code.
    pub optimize: bool,
    /// Prove each register allocation with the checker.
    pub verify: bool,
    /// Set apart the blocks that a profile never saw run: see [`CompiledFunction::cold_start`].
    pub splits_functions: bool,
    /// Fill in [`CompiledFunction::locations`].
    pub record_locations: bool,
    /// A processor whose features every function has, besides its own.
    pub cpu: Option<String>,
    /// More such features, as in `+avx2,+bmi`.
    pub features: String,
    /// Without one, inline assembly is refused, unless it holds no instruction.
    pub assembler: Option<Arc<dyn TextAssembler>>,
}

/// A back end that has been set up for one module.
pub trait TargetMachine: TargetCosts {
    fn platform(&self) -> &Platform;

    fn legality(&self, cpu: Option<CpuId>) -> &dyn Legality;

    /// LLVM's names for the features that every function of the module may use, and so can't run without.
    fn required_features(&self, module: &Module) -> Vec<&'static str>;

    /// Makes one thread's code generator.
    fn generator(&self) -> Box<dyn Generator + Send + '_>;
}

/// Turns legal IR into machine code.
pub trait Generator {
    /// `f`, the body of `symbol`, is of no further use afterwards. `analyses` must not be another function's.
    fn generate(
        &mut self,
        module: &Module,
        symbol: SymbolId,
        f: &mut Function,
        analyses: &mut Analyses,
        workspace: &mut Workspace,
        stopwatch: &mut Stopwatch,
    ) -> Result<CompiledFunction, Diagnostic>;
}
