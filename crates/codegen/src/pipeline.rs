//! The steps from legal IR to machine code, which all targets share.

use graver_ir::analysis::Analyses;
use graver_ir::{CallConv, Diagnostic, FnAttrs, Function, Module, Stopwatch, SymbolId};
use graver_platform::{Platform, UnwindFormat};

use crate::emit::FunctionEmitter;
use crate::managed::{bases, roots};
use crate::regalloc::{Allocator, checker};
use crate::select::{self, prepare};
use crate::{
    Allocation, Class, CodegenOptions, CompiledFunction, Constraint, Encoder, Generator, MachineBody, MachineOperand,
    RegSet, Registers, Selection, Selector, Survey,
};

/// One thread's part of a target.
pub trait Backend: Selector + Encoder {
    /// An address can multiply its index by any power of two up to this.
    const LARGEST_FREE_SCALE: u64;

    fn platform(&self) -> &Platform;

    /// Turns to a new function.
    fn begin(&mut self, module: &Module, symbol: SymbolId, f: &Function, survey: Survey);

    /// The registers left to the allocator, once instructions are selected.
    fn registers(&mut self, body: &mut MachineBody) -> Registers;

    /// Whether the program keeps registers for itself, which a calling convention may still name.
    fn has_reserved_registers(&self) -> bool {
        false
    }
}

pub struct Pipeline<'a, B> {
    backend: B,
    options: &'a CodegenOptions,
}

/// Buffers, which serve any function of any module and target.
#[derive(Default)]
pub struct Workspace {
    buffers: select::SelectionBuffers,
    body: MachineBody,
    allocator: Allocator,
    allocation: Allocation,
    emitter: FunctionEmitter,
}

impl<'a, B: Backend> Pipeline<'a, B> {
    pub fn new(backend: B, options: &'a CodegenOptions) -> Self {
        Pipeline { backend, options }
    }
}

impl<B: Backend> Generator for Pipeline<'_, B> {
    fn generate(
        &mut self,
        module: &Module,
        symbol: SymbolId,
        f: &mut Function,
        analyses: &mut Analyses,
        workspace: &mut Workspace,
        stopwatch: &mut Stopwatch,
    ) -> Result<CompiledFunction, Diagnostic> {
        let Pipeline { backend, options } = self;
        let Workspace { buffers, body, allocator, allocation, emitter } = workspace;
        if f.attrs.intersects(FnAttrs::COLLECTED) {
            bases::run(f, analyses)?;
        }
        let mut survey = prepare::run(f, options.optimize, B::LARGEST_FREE_SCALE);
        survey.has_frame_at_entry = backend.platform().unwinding == UnwindFormat::Prologue;
        if options.optimize {
            analyses.need_frequencies(f)
        } else {
            analyses.need_order(f)
        }
        stopwatch.lap("prepare-selection");

        backend.begin(module, symbol, f, survey);
        Selection::new(module, f, analyses, options.optimize, buffers, body).run(backend, &survey)?;
        stopwatch.lap("select");

        let mut registers = backend.registers(body);
        if body.has_safepoints() {
            if matches!(f.signature.conv, CallConv::PreserveAll | CallConv::Win64) {
                let what = "managed code whose convention saves vector registers";
                return Err(Diagnostic::unsupported(module.symbols[symbol].loc, what));
            }
            roots::add_operands(body, !f.attrs.contains(FnAttrs::GC));
        }
        if f.attrs.contains(FnAttrs::GC) {
            pin_thread(body, &mut registers, B::THREAD_REGISTER, f.attrs.contains(FnAttrs::SETS_THREAD))?;
        }
        if survey.has_assembly || backend.has_reserved_registers() {
            refuse_reserved(body, &registers)?;
        }
        if registers.of(Class::Vector).is_empty() {
            refuse_vectors(body)?;
        }
        if let Err(fault) = allocator.run(body, &registers, options.optimize, allocation) {
            let loc = body.insts[fault.inst as usize].loc;
            return Err(Diagnostic::new(loc, "this instruction needs more registers than there are"));
        }
        stopwatch.lap("allocate-registers");
        if body.is_naked && (!body.slots.is_empty() || body.outgoing_bytes > 0 || survey.has_dynamic_stack) {
            return Err(Diagnostic::unsupported(
                module.symbols[symbol].loc,
                "a naked function that needs a stack frame",
            ));
        }
        if options.verify {
            // The driver reports this as an internal error.
            if let Err(fault) = checker::check(body, &registers, allocation) {
                panic!("the registers are allocated wrongly: {fault}");
            }
            stopwatch.lap("check-registers");
        }

        let mut compiled = emitter.run(backend, module, body, allocation, options)?;
        compiled.location_table = f.locations.clone();
        compiled.has_dynamic_frame = survey.has_dynamic_stack;
        stopwatch.lap("emit");
        Ok(compiled)
    }
}

/// Inline assembly or a calling convention can ask for a register that the frame, the thread or the program has taken.
fn refuse_reserved(body: &MachineBody, registers: &Registers) -> Result<(), Diagnostic> {
    let allocatable = registers.allocatable.iter().fold(RegSet::EMPTY, |all, &class| all | class);
    let is_reserved =
        |operand: &MachineOperand| matches!(operand.constraint, Constraint::Fixed(reg) if !allocatable.contains(reg));
    match body.insts.iter().find(|inst| body.operands[inst.operands.range()].iter().any(is_reserved)) {
        Some(inst) => Err(Diagnostic::unsupported(inst.loc, "an operand in a register that this function reserves")),
        None => Ok(()),
    }
}

/// Only inline assembly and intrinsics can still ask for a vector register where there is none.
fn refuse_vectors(body: &MachineBody) -> Result<(), Diagnostic> {
    let is_vector = |operand: &MachineOperand| body.vregs[operand.vreg].class != Class::General;
    match body.insts.iter().find(|inst| body.operands[inst.operands.range()].iter().any(is_vector)) {
        Some(inst) => Err(Diagnostic::unsupported(inst.loc, "in code for the general registers only, this operation")),
        None => Ok(()),
    }
}

/// Takes the thread register from the allocator. Only a function that sets it must save it.
fn pin_thread(
    body: &MachineBody,
    registers: &mut Registers,
    thread: crate::Reg,
    is_set: bool,
) -> Result<(), Diagnostic> {
    registers.allocatable = registers.allocatable.map(|class| class - thread);
    if !is_set {
        registers.callee_saved = registers.callee_saved - thread;
    }
    match body.insts.iter().find(|inst| inst.clobbers.contains(thread)) {
        Some(inst) => Err(Diagnostic::unsupported(inst.loc, "overwriting the thread register")),
        None => Ok(()),
    }
}
