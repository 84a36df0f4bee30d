//! Instruction selection: one walk over the graph, from the last node to the first.
//!
//! Walking backwards, every user comes before the value that it uses. A user either *folds* a value into its own
//! instruction or asks for its register, and a pure node whose register nobody has asked for is simply skipped. So a
//! pattern may reach any number of nodes, in any block, without counting their uses.
//!
//! A constant has no place in the graph. Each user gets its own, with a [`Remat`](crate::Remat); those of a small loop
//! are made once before it, and the allocator sinks them back if registers run short.

mod address;
mod asm_goto;
mod bindings;
pub(crate) mod calls;
mod carries;
mod constants;
mod exceptions;
pub(crate) mod folding;
mod managed;
mod plan;
pub(crate) mod prepare;
mod protector;
mod steps;
mod survey;
mod upper_bits;
mod variables;

use graver_ir::analysis::{Analyses, refill};
use graver_ir::{Block, Diagnostic, EntityRef, FnAttrs, Function, Loc, Module, Op, PackedOption, Type, Value};
use rustc_hash::FxHashMap;

pub use self::address::{AddressBase, AddressMode, small_offset};
use self::plan::{BlockPlan, is_returned};
use self::steps::Steps;
pub use self::survey::Survey;
pub use self::upper_bits::UpperBits;
use self::variables::Variables;
use crate::{Class, InstTraits, MachineBody, MachineInst, MachineOperand, RegSet, Span, VReg, VRegData};

/// A target's patterns. Each method adds the instructions for its part, in the order in which they run.
pub trait Selector {
    /// The callee-saved register that managed code keeps for the runtime's thread.
    const THREAD_REGISTER: crate::Reg;

    /// Whether a vector register can be filled with repetitions of these bits without reading memory.
    fn can_make_vector(pattern: u64) -> bool {
        pattern == 0 || pattern == u64::MAX
    }

    /// Defines the parameters.
    fn entry(&mut self, s: &mut Selection) -> Result<(), Diagnostic>;

    /// Any node but a phi, a jump, an `Alloca` or a lifetime marker.
    fn node(&mut self, s: &mut Selection, node: Value) -> Result<(), Diagnostic>;

    /// Defines the results of an `Invoke`, at the start of the block that it returns to.
    fn invoke_results(&mut self, s: &mut Selection, invoke: Value) -> Result<(), Diagnostic>;
}

#[derive(Default)]
pub(crate) struct SelectionBuffers {
    plan: BlockPlan,
    variables: Variables,
    bindings: bindings::BindingMarks,
    bases: managed::Bases,
    vregs: Vec<PackedOption<VReg>>,
    steps: Steps,
    /// The nodes whose instructions have been selected, alone or with those of another.
    is_done: Vec<bool>,
    /// Registers that turned out to be others.
    renames: Vec<(VReg, VReg)>,
    new_names: Vec<VReg>,
    /// The constants to be made at the end of a block.
    hoisted: FxHashMap<constants::HoistedConstant, VReg>,
    hoisted_by_block: Vec<Vec<VReg>>,
    /// The vector constants that the block in hand has made for itself, in rising order.
    shareable: Vec<VReg>,
    /// The registers that the convention keeps by copies or that a tail call forwards, and what holds their values.
    kept: Vec<(crate::Reg, VReg)>,
}

/// The state of selection, as a target's patterns see it.
pub struct Selection<'a> {
    pub module: &'a Module,
    pub f: &'a Function,
    pub body: &'a mut MachineBody,
    pub optimize: bool,
    analyses: &'a Analyses,
    buffers: &'a mut SelectionBuffers,
    block: Block,
    /// The node in hand: its instructions run where it stands.
    node: Value,
    loc: Loc,
    /// Where the instructions of the node in hand start. Those before are in reverse order.
    group_start: usize,
    /// The block at whose end the constants of this one are made.
    constants_block: Option<u32>,
    can_make_vector: fn(u64) -> bool,
    has_protector: bool,
    /// An earlier node whose flags a later one reads.
    flags_source: Option<Value>,
    /// A debugger is told of variables and calls.
    is_described: bool,
    /// The first thing that a pattern could not handle.
    refusal: Option<Diagnostic>,
}

/// How a register holds a value of a legal type.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Representation {
    pub class: Class,
    /// How many bytes of the register matter.
    pub width: u8,
}

#[inline]
pub fn representation(ty: Type) -> Representation {
    if !ty.is_vector() && !ty.is_float() {
        Representation { class: Class::General, width: 8 }
    } else if !ty.is_float() && ty.bits() == 1 {
        Representation { class: Class::Mask, width: 8 }
    } else if ty == Type::F80 {
        Representation { class: Class::Memory, width: 16 }
    } else {
        Representation { class: Class::Vector, width: ty.store_size().next_power_of_two().max(4) as u8 }
    }
}

impl<'a> Selection<'a> {
    pub(crate) fn new(
        module: &'a Module,
        f: &'a mut Function,
        analyses: &'a Analyses,
        optimize: bool,
        buffers: &'a mut SelectionBuffers,
        body: &'a mut MachineBody,
    ) -> Selection<'a> {
        body.clear();
        buffers.steps.find(f, if optimize { analyses.order(f).blocks() } else { &[] });
        refill(&mut buffers.vregs, f.value_count(), None.into());
        refill(&mut buffers.is_done, f.value_count(), false);
        buffers.renames.clear();
        buffers.hoisted.clear();
        buffers.shareable.clear();
        buffers.kept.clear();
        for constants in &mut buffers.hoisted_by_block {
            constants.clear();
        }
        let is_described = module.debug.as_ref().is_some_and(|debug| debug.has_variables);
        let block = Function::ENTRY;
        let loc = Loc::UNKNOWN;
        let node = f.terminator(block);
        Selection {
            module,
            f,
            body,
            optimize,
            analyses,
            buffers,
            block,
            node,
            loc,
            group_start: 0,
            constants_block: None,
            can_make_vector: |_| false,
            has_protector: false,
            flags_source: None,
            is_described,
            refusal: None,
        }
    }

    pub(crate) fn run<S: Selector>(&mut self, selector: &mut S, survey: &Survey) -> Result<(), Diagnostic> {
        self.can_make_vector = S::can_make_vector;
        self.body.calls_setjmp = survey.calls_setjmp;
        self.body.is_naked = self.f.attrs.contains(FnAttrs::NAKED);
        self.body.has_assembly = survey.has_assembly;
        self.body.size_goal = self.f.size_goal();
        self.body.entry_count = self.f.entry_count;
        self.body.may_merge_code = !survey.calls_setjmp
            && !self.f.attrs.intersects(FnAttrs::COLLECTED | FnAttrs::MANAGED)
            && !self.f.may_have_call_with(FnAttrs::NO_MERGE);
        self.has_protector = survey.has_protector;
        self.begin_bindings();
        self.buffers.plan.build(self.f, self.analyses, self.optimize, survey.may_shrink_wrap(self.f), self.body);
        let may_share = self.optimize && !survey.calls_setjmp;
        self.buffers.variables.assign(self.f, &self.buffers.plan, may_share, survey.has_protector, self.body);
        if self.f.is_managed() {
            self.find_bases();
        }
        for number in (0..self.body.blocks.len()).rev() {
            let start = self.body.insts.len();
            self.select_block(selector, number)?;
            if let Some(refusal) = self.refusal.take() {
                return Err(refusal);
            }
            self.share_constants(start);
            self.body.blocks[number].insts = Span::new(start, self.body.insts.len());
        }
        self.body.insts.reverse();
        let total = self.body.insts.len() as u32;
        for block in &mut self.body.blocks {
            block.insts = Span { start: total - block.insts.end, end: total - block.insts.start };
        }
        self.apply_renames();
        if self.is_described {
            self.finish_bindings();
        }
        if self.f.is_managed() {
            self.finish_managed();
        }
        Ok(())
    }

    fn select_block<S: Selector>(&mut self, selector: &mut S, number: usize) -> Result<(), Diagnostic> {
        let f = self.f;
        let block = self.buffers.plan.order[number];
        self.block = block;
        self.constants_block = self.block_for_constants();
        self.pass_arguments(number);
        let mut has_hoisted = self.buffers.hoisted_by_block.get(number).is_some_and(|list| !list.is_empty());
        let first_mark = self.mark_count();
        for node in f.nodes_reversed(block) {
            self.node = node;
            self.loc = f.loc(node);
            if self.is_described && f.op(node) != Op::Phi {
                self.mark_after(node);
            }
            match f.op(node) {
                Op::Phi => break,
                Op::Alloca | Op::LifetimeStart | Op::LifetimeEnd => continue,
                Op::Jump => self.push(0, InstTraits::JUMP, RegSet::EMPTY, &[]),
                Op::Switch if asm_goto::is_exit(f, node) => self.push(0, InstTraits::ASM_EXITS, RegSet::EMPTY, &[]),
                _ if self.must_select(node) => {
                    self.absorb(node);
                    self.flags_source.take_if(|source| *source == node);
                    let must_keep_flags = self.flags_source.is_some();
                    if f.is_managed() {
                        self.managed_node(selector, node)?;
                    } else {
                        selector.node(self, node)?;
                    }
                    if must_keep_flags {
                        for inst in &mut self.body.insts[self.group_start..] {
                            inst.traits |= InstTraits::READS_FLAGS;
                        }
                    }
                }
                _ => {
                    // Nothing may come to ask for a node that has been passed.
                    self.absorb(node);
                    continue;
                }
            }
            let group_start = self.group_start;
            self.close_group();
            if self.is_described {
                self.mark_call(node, group_start);
            }
            // The first node that is selected is the terminator, and hoisted constants go just before it.
            if has_hoisted {
                has_hoisted = false;
                self.make_hoisted_constants(number);
            }
        }
        let arrival = self.body.insts.len();
        match f.preds(block) {
            [] if f.attrs.contains(FnAttrs::SETS_THREAD) => {
                self.set_thread(S::THREAD_REGISTER);
                self.close_group();
                selector.entry(self)?;
            }
            [] => selector.entry(self)?,
            [pred] if pred.succ_index == 0 && f.op(f.terminator(pred.block)) == Op::Invoke => {
                selector.invoke_results(self, f.terminator(pred.block))?;
            }
            _ => {}
        }
        self.close_group();
        if self.is_described {
            self.mark_start(first_mark, arrival);
        }
        let start = self.body.operands.len();
        for phi in f.phis(block).filter(|&phi| f.has_uses(phi)) {
            let vreg = self.def(phi);
            self.body.operands.push(MachineOperand::def(vreg).or_memory());
        }
        self.body.blocks[number].params = Span::new(start, self.body.operands.len());
        Ok(())
    }

    /// Whether an earlier node will get instructions, as far as is known yet.
    #[inline]
    pub fn must_select(&self, node: Value) -> bool {
        let is_wanted = self.is_needed(node) || self.f.has_effect(node);
        (is_wanted || self.f.results(node).skip(1).any(|result| self.is_needed(result)))
            && !self.buffers.is_done[node.index()]
    }

    fn pass_arguments(&mut self, number: usize) {
        let f = self.f;
        for edge in self.body.blocks[number].succs.range() {
            let succ = f.succs(self.block)[self.buffers.plan.succ_indices[edge] as usize];
            let start = self.body.operands.len();
            for phi in f.phis(succ.block).filter(|&phi| f.has_uses(phi)) {
                let vreg = self.floating(f.operand(phi, succ.pred_index as usize));
                self.body.operands.push(MachineOperand::any(vreg));
            }
            self.body.edges[edge].args = Span::new(start, self.body.operands.len());
        }
    }

    /// Ends the instructions of one node. They are reversed here, and all are reversed again once selection is done.
    #[inline]
    fn close_group(&mut self) {
        let group = &mut self.body.insts[self.group_start..];
        group.reverse();
        // A constant that is made just before a reader of the flags must keep them.
        for index in 1..group.len() {
            if group[index].traits.contains(InstTraits::MATERIALIZE) {
                let flags = group[index - 1].traits & InstTraits::READS_FLAGS;
                group[index].traits |= flags;
            }
        }
        self.group_start = self.body.insts.len();
    }

    fn apply_renames(&mut self) {
        let SelectionBuffers { renames, new_names, .. } = self.buffers;
        if renames.is_empty() {
            return;
        }
        new_names.clear();
        new_names.extend(self.body.vregs.keys());
        for &(old, new) in renames.iter().rev() {
            new_names[old.index()] = new_names[new.index()];
        }
        for operand in &mut self.body.operands {
            operand.vreg = new_names[operand.vreg.index()];
        }
    }

    /// Makes selection fail at the node in hand. The pattern may go on with any instructions, since none is kept.
    #[cold]
    pub fn refuse(&mut self, what: impl std::fmt::Display) {
        if self.refusal.is_none() {
            self.refusal = Some(Diagnostic::unsupported(self.loc, what));
        }
    }

    /// Refuses the node in hand, for which there is no pattern.
    #[cold]
    pub fn refuse_node(&mut self) {
        let name = self.f.op(self.node).name();
        let ty = self.f.ty(self.node);
        self.refuse(format_args!("this `{name}` of {ty}"));
    }

    /// Adds an instruction. Results come first among the operands.
    #[inline]
    pub fn push(&mut self, payload: u32, traits: InstTraits, clobbers: RegSet, operands: &[MachineOperand]) {
        let start = self.body.operands.len();
        self.body.operands.extend_from_slice(operands);
        let operands = Span::new(start, self.body.operands.len());
        self.body.insts.push(MachineInst { payload, traits, loc: self.loc, clobbers, operands });
    }

    /// The traits of the instruction that makes this call.
    #[inline]
    pub fn call_traits(&self, call: Value) -> InstTraits {
        let returns_twice = self.f.call_site(call).attrs.contains(FnAttrs::RETURNS_TWICE);
        if returns_twice { InstTraits::CALL | InstTraits::RETURNS_TWICE } else { InstTraits::CALL }
    }

    /// Adds operands to the latest instruction.
    #[inline]
    pub fn extend_last(&mut self, operands: &[MachineOperand]) {
        self.body.operands.extend_from_slice(operands);
        self.body.insts.last_mut().expect("an instruction").operands.end += operands.len() as u32;
    }

    /// Takes back the latest instruction.
    pub fn pop(&mut self) {
        let inst = self.body.insts.pop().expect("an instruction");
        self.body.operands.truncate(inst.operands.start as usize);
    }

    /// The block in hand.
    #[inline]
    pub fn block(&self) -> Block {
        self.block
    }

    /// The node in hand.
    #[inline]
    pub fn node(&self) -> Value {
        self.node
    }

    /// A new register for a value of this type.
    #[inline]
    pub fn temp(&mut self, ty: Type) -> VReg {
        let Representation { class, width } = representation(ty);
        self.body.vregs.push(VRegData { class, width, remat: None })
    }

    /// Whether a later instruction reads the register of this value.
    #[inline]
    pub fn is_needed(&self, value: Value) -> bool {
        self.buffers.vregs[value.index()].is_some()
    }

    /// The register that a result must be written to.
    #[inline]
    pub fn def(&mut self, result: Value) -> VReg {
        if let Some(vreg) = self.buffers.vregs[result.index()].expand() {
            return vreg;
        }
        let vreg = self.temp(self.f.ty(result));
        self.buffers.vregs[result.index()] = vreg.into();
        vreg
    }

    /// A register that holds the value.
    #[inline]
    pub fn reg(&mut self, value: Value) -> VReg {
        match self.remat(value) {
            Some(remat) => self.make(remat, self.f.ty(value)),
            None => self.def(value),
        }
    }

    /// The value, for an instruction that overwrites it: a constant is made anew, not copied.
    #[inline]
    pub fn consumed(&mut self, value: Value) -> VReg {
        let vreg = self.floating(value);
        if self.body.vregs[vreg].remat.is_some() {
            self.materialize(vreg);
        }
        vreg
    }

    /// The value, for an operand with a fixed register: a constant is made right there.
    #[inline]
    pub fn floating(&mut self, value: Value) -> VReg {
        match self.remat(value) {
            Some(remat) => self.with_remat(remat, self.f.ty(value)),
            None => self.def(value),
        }
    }

    /// The value, for an operand that may be a register or memory.
    #[inline]
    pub fn any(&mut self, value: Value) -> MachineOperand {
        match self.remat(value) {
            Some(remat) => self.any_made(remat, self.f.ty(value)),
            None => MachineOperand::any(self.def(value)),
        }
    }

    /// Says that `result` needs no instruction: it is whatever the register of `source` holds, or the low part of that.
    pub fn alias(&mut self, result: Value, source: Value) {
        let vreg = self.def(result);
        let is_same_width = self.body.vregs[vreg].width == representation(self.f.ty(source)).width;
        if !self.is_needed(source) && is_same_width && self.remat(source).is_none() {
            self.buffers.vregs[source.index()] = vreg.into();
        } else {
            let source = self.reg(source);
            self.rename(result, source);
        }
    }

    /// Says that `result` is in a register that has been defined already.
    pub fn rename(&mut self, result: Value, vreg: VReg) {
        let old = self.def(result);
        self.buffers.renames.push((old, vreg));
    }

    /// Selects a `CallFrameAddress`, which is where arguments on the stack would start.
    pub fn call_frame_address(&mut self, node: Value) {
        let address = self.make(crate::Remat::ArgumentAddress(0), Type::PTR);
        self.rename(node, address);
    }

    /// Says that the instructions in hand do all that an earlier node does.
    #[inline]
    pub fn absorb(&mut self, node: Value) {
        self.buffers.is_done[node.index()] = true;
    }

    /// The offset among the literals of the table for the `Switch` in hand.
    pub fn jump_table(&mut self) -> u32 {
        let edges = self.buffers.plan.edges_of(self.f, self.body, self.block);
        self.body.literals.add_table(&edges[1..])
    }
}
