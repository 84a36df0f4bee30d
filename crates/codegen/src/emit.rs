//! Emission: walks the laid-out code, has the target encode it, and gathers the tables that describe the result.
//!
//! On the way it does shrink-wrapping, by running the prologue on the first edges that need a frame, and tail
//! duplication of returns, short tests and computed gotos.

use std::ops::Range;

use graver_ir::{Diagnostic, Loc, Module, SizeGoal};
use graver_platform::RelocKind;

use crate::assembler::tails::{self, Tails};
use crate::debug::{CodeEvent, forget_tails, locate_variables};
use crate::layout::BlockLayout;
use crate::managed::null_checks::{self, Implicit};
use crate::managed::{FaultSite, ManagedTables, maps};
use crate::{
    Allocation, Assembler, ChunkReloc, CompiledFunction, Emission, Encoder, ExceptionHandler, InstTraits, Label,
    MachineBlock, MachineBody, MachineInst, Move, SlotLayout, ValueLocation,
};

/// A computed goto of at most this many instructions is copied into its predecessors, so that each has a history of
/// its own in the branch predictor.
const MAX_DISPATCH_INSTS: usize = 10;
/// A jump to a test of at most this many instructions becomes that test, if it can then fall through.
const MAX_TEST_INSTS: usize = 4;
/// A jump to a return of at most this many instructions, with its epilogue, becomes that return.
const MAX_RETURN_INSTS: usize = 3;

#[derive(Default)]
pub(crate) struct FunctionEmitter {
    layout: BlockLayout,
    slots: SlotLayout,
    asm: Assembler,
}

struct BlockWriter<'a, E> {
    encoder: &'a mut E,
    e: Emission<'a>,
    layout: &'a BlockLayout,
    /// The blocks with lower numbers run before the prologue.
    frameless: u32,
    optimize: bool,
    locations: Option<Vec<(u32, Loc)>>,
    /// With raw offsets. Only kept if some variable moves, or some call is described.
    events: Option<Vec<(u32, CodeEvent)>>,
    invokes: Vec<Invoke>,
    /// The raw offset at which the first prologue ends.
    prologue_end: Option<u32>,
    /// Only if the code should be small.
    tails: Option<Tails>,
    implicit: Vec<Implicit>,
    /// By label, whether an indirect branch may lead there. Empty unless those are to be marked.
    is_branch_target: Vec<bool>,
    /// With raw offsets, and an edge for each handler.
    tables: ManagedTables,
}

/// A call that may unwind to a landing pad.
struct Invoke {
    /// The raw offsets of its start and its end.
    bounds: [u32; 2],
    unwind_edge: u32,
}

impl FunctionEmitter {
    pub fn run<E: Encoder>(
        &mut self,
        encoder: &mut E,
        module: &Module,
        body: &MachineBody,
        allocation: &Allocation,
        options: &crate::CodegenOptions,
    ) -> Result<CompiledFunction, Diagnostic> {
        self.slots.compute(body);
        self.asm.reset(body.blocks.len() + body.edges.len());
        let slots = &self.slots;
        let asm = &mut self.asm;
        let successors = [Label(0); 2];
        let mut e = Emission {
            module,
            body,
            allocation,
            slots,
            asm,
            is_framed: false,
            is_shrink_wrapped: false,
            successors,
            is_second_likelier: false,
            next: None,
            goes_on_to: None,
            asm_exits: Vec::new(),
        };
        let frameless = if body.is_naked {
            body.blocks.len() as u32
        } else if encoder.plan_frame(&mut e)? && !touches_frame_early(body, allocation) {
            body.frameless_blocks
        } else {
            0
        };
        self.layout.compute(body, allocation, frameless, options);
        let locations = (options.record_locations || module.debug.is_some()).then(Vec::new);
        let bindings = body.bindings.as_deref();
        let events = bindings.filter(|it| !it.events.is_empty() || !it.calls.is_empty()).map(|_| Vec::new());
        let layout = &self.layout;
        let optimize = options.optimize;
        let implicit = null_checks::choose(encoder, &e, frameless);
        let tables = ManagedTables::default();
        let is_branch_target = if encoder.marks_branch_targets() {
            branch_targets(body, layout, E::TRACKS_JUMP_TABLES)
        } else {
            Vec::new()
        };
        let is_small = body.size_goal > SizeGoal::Speed;
        let tails = (is_small && optimize && body.may_merge_code && implicit.is_empty()).then(Tails::default);
        let mut walk = BlockWriter {
            tails,
            implicit,
            is_branch_target,
            tables,
            encoder,
            e,
            layout,
            frameless,
            optimize,
            locations,
            events,
            invokes: Vec::new(),
            prologue_end: None,
        };
        walk.run();

        let BlockWriter { tables, locations, mut events, mut invokes, tails, mut prologue_end, .. } = walk;
        let mut out = CompiledFunction { locations: locations.unwrap_or_default(), ..CompiledFunction::default() };
        if let Some(tails) = tails {
            let mut cuts = Vec::new();
            let removed = tails.merge(&mut self.asm, |start| cuts.push(start));
            if let Some(events) = &mut events {
                cuts.extend(removed.iter().map(|code| code.start));
                forget_tails(events, cuts);
            }
            out.locations.retain(|&(offset, _)| !tails::is_removed(&removed, offset));
        }
        self.asm.assemble_texts(options.assembler.as_deref())?;
        self.asm.finish::<E>(&mut out);
        if out.code.bytes.len() >= E::MAX_CODE_BYTES {
            let what = format!("a function of {} MiB of code or more", E::MAX_CODE_BYTES >> 20);
            return Err(Diagnostic::unsupported(body.insts[0].loc, what));
        }
        out.code.align = out.code.align.max(if is_small { E::INSTRUCTION_ALIGN } else { E::FUNCTION_ALIGN });
        self.asm.settle(out.locations.iter_mut().map(|(offset, _)| offset));
        self.asm.settle(prologue_end.iter_mut());
        out.prologue_end = prologue_end.unwrap_or(0);
        self.asm.settle(invokes.iter_mut().flat_map(|invoke| &mut invoke.bounds));
        for Invoke { bounds: [start, end], unwind_edge: edge } in invokes {
            let clauses = body.landing_pads[&body.edge(edge).to].clone();
            out.handlers.push(ExceptionHandler { start, end, landing_pad: self.edge_offset(edge), clauses });
        }
        if let Some(bindings) = bindings {
            let mut events = events.unwrap_or_default();
            self.asm.settle(events.iter_mut().map(|(offset, _)| offset));
            out.variables = Some(Box::new(locate_variables(encoder, body, allocation, &self.slots, bindings, &events)));
        }
        out.frame_bytes = encoder.frame_bytes().into();
        out.exception_types.clone_from(&body.exception_types);
        if !tables.stack_maps.is_empty() || !tables.faults.is_empty() || body.managed.barriers > 0 {
            let barriers = body.managed.barriers;
            let exits = body.managed.exits;
            let frame_bytes = encoder.has_fixed_frame().then_some(encoder.frame_bytes());
            out.managed = Some(self.settle_tables(ManagedTables { barriers, exits, frame_bytes, ..tables }));
        }
        self.place_labels(body, &mut out);
        self.place_literals(body, &mut out);
        Ok(out)
    }

    fn settle_tables(&self, mut tables: ManagedTables) -> Box<ManagedTables> {
        self.asm.settle(tables.stack_maps.iter_mut().map(|map| &mut map.offset));
        self.asm.settle(tables.faults.iter_mut().map(|site| &mut site.offset));
        for site in &mut tables.faults {
            site.handler = self.edge_offset(site.handler);
        }
        Box::new(tables)
    }

    fn edge_offset(&self, edge: u32) -> u32 {
        self.asm.offset(self.layout.target(edge))
    }

    fn place_labels(&self, body: &MachineBody, out: &mut CompiledFunction) {
        for (number, block) in (0..).zip(&body.blocks) {
            if let Some(label) = block.label {
                out.labels.push((label, self.asm.offset(labelled_piece(body, &self.layout, number))));
            }
        }
    }

    fn place_literals(&self, body: &MachineBody, out: &mut CompiledFunction) {
        out.constants.bytes.clone_from(&body.literals.bytes);
        out.constants.align = body.literals.align;
        out.constants.relocs.extend(body.literals.table_entries.iter().map(|entry| {
            let (target, offset) = self.asm.part_and_offset(self.layout.target(entry.edge));
            let addend = offset + i64::from(entry.offset - entry.table);
            ChunkReloc { offset: entry.offset, kind: RelocKind::RELATIVE_32, target, addend }
        }));
    }
}

/// The piece of code that the label of a block stands for: the edge from the computed goto may have code of its own.
fn labelled_piece(body: &MachineBody, layout: &BlockLayout, block: u32) -> Label {
    let is_computed = |&&edge: &&u32| body.terminator(body.edge(edge).from).traits.contains(InstTraits::COMPUTED_GOTO);
    body.preds_of(block).iter().find(is_computed).map_or(Label(block), |&edge| layout.target(edge))
}

/// By label, whether a computed goto, the unwinder or a jump table leads there.
fn branch_targets(body: &MachineBody, layout: &BlockLayout, with_jump_tables: bool) -> Vec<bool> {
    let mut is_target = vec![false; body.blocks.len() + body.edges.len()];
    for (number, block) in (0..).zip(&body.blocks) {
        if block.label.is_some() {
            is_target[labelled_piece(body, layout, number).0 as usize] = true;
        }
        if body.is_invoke(number) {
            is_target[layout.target(block.succs.start + 1).0 as usize] = true;
        }
    }
    if with_jump_tables {
        for entry in &body.literals.table_entries {
            is_target[layout.target(entry.edge).0 as usize] = true;
        }
    }
    is_target
}

/// Whether a block that was meant to run before the prologue uses a slot after all.
fn touches_frame_early(body: &MachineBody, allocation: &Allocation) -> bool {
    let is_in_frame = |location: ValueLocation| match location {
        ValueLocation::Reg(_) => false,
        ValueLocation::Slot(_) => true,
        ValueLocation::Remat(vreg) => body.vregs[vreg].remat.is_some_and(|remat| remat.needs_frame()),
    };
    let moves_frame = |moves: &[Move]| moves.iter().any(|copy| is_in_frame(copy.from) || is_in_frame(copy.to));
    body.blocks[..body.frameless_blocks as usize].iter().any(|block| {
        let mut inner_edges =
            (block.succs.start..block.succs.end).filter(|&edge| body.edge(edge).to < body.frameless_blocks);
        let touches = |number: u32| {
            let inst = &body.insts[number as usize];
            let is_made = |index: usize| {
                allocation.locations[index].as_reg().is_some()
                    && is_in_frame(ValueLocation::Remat(body.operands[index].vreg))
            };
            inst.traits.intersects(InstTraits::CALL | InstTraits::USES_FRAME)
                || moves_frame(allocation.moves_before(number))
                || inst
                    .operands
                    .range()
                    .any(|index| matches!(allocation.locations[index], ValueLocation::Slot(_)) || is_made(index))
        };
        (block.insts.start..block.insts.end).any(touches)
            || inner_edges.any(|edge| moves_frame(allocation.moves_on(edge)))
    })
}

impl<E: Encoder> BlockWriter<'_, E> {
    fn run(&mut self) {
        let body = self.e.body;
        let order = &self.layout.order;
        self.e.is_shrink_wrapped = self.frameless > 0;
        self.note(CodeEvent::Entry);
        self.encoder.start(&mut self.e);
        if self.frameless == 0 {
            self.run_prologue();
        }
        for (position, &label) in order.iter().enumerate() {
            let edge = label.0.checked_sub(body.blocks.len() as u32);
            self.e.is_framed = edge.map_or(label.0, |edge| body.edge(edge).from) >= self.frameless;
            let ends_part = self.layout.cold_start == Some(position + 1);
            self.e.next = if ends_part { None } else { order.get(position + 1).copied() };
            if self.layout.cold_start == Some(position) {
                self.e.asm.start_cold_part();
            }
            self.encoder.enter(&mut self.e, body.size_goal == SizeGoal::Speed && self.layout.is_hot_loop(label));
            self.e.asm.bind(label);
            let is_framed = self.e.is_framed;
            self.note(match edge {
                Some(edge) => CodeEvent::Edge { from: body.edge(edge).from, is_framed },
                None => CodeEvent::Block { number: label.0, is_framed },
            });
            let start = self.e.asm.here();
            if self.is_branch_target.get(label.0 as usize) == Some(&true) {
                self.encoder.mark_branch_target(&mut self.e);
                self.pin_code();
            }
            match edge {
                Some(edge) => {
                    self.edge_code(edge);
                    self.e.go_on_to(self.layout.block_target(body.edge(edge).to));
                }
                None => self.block(label.0),
            }
            self.leave();
            // At the end of a part, an empty piece would count as the start of what follows.
            let needs_address = ends_part || edge.is_none() && body.block(label.0).label.is_some();
            if self.e.asm.here() == start && needs_address {
                self.encoder.nop(&mut self.e);
            }
        }
    }

    fn run_prologue(&mut self) {
        self.encoder.prologue(&mut self.e);
        self.prologue_end.get_or_insert(self.e.asm.here());
        self.e.is_framed = true;
        self.note(CodeEvent::Framed);
    }

    #[inline]
    fn note(&mut self, event: CodeEvent) {
        if let Some(events) = &mut self.events {
            events.push((self.e.asm.here(), event));
        }
    }

    /// The instruction `number` of `block` has been emitted from `start` up to here.
    #[inline]
    fn note_inst(&mut self, block: &MachineBlock, number: u32, start: u32) {
        let Some(events) = &mut self.events else { return };
        let end = self.e.asm.here();
        let leaves = block.succs.is_empty() && number + 1 == block.insts.end;
        events.push((end.min(start + 1), if leaves { CodeEvent::Leaving } else { CodeEvent::Started(number) }));
        events.push((end, CodeEvent::Finished(number)));
    }

    #[inline]
    fn allocated_move(&mut self, copy: Move, keeps_flags: bool) {
        self.start_instruction();
        self.encoder.copy(&mut self.e, copy, keeps_flags);
        self.note(CodeEvent::Moved(copy));
    }

    fn leave(&mut self) {
        if let (Some(tails), Some(target)) = (&mut self.tails, self.e.goes_on_to) {
            tails.end_piece(self.e.asm, target, self.e.is_framed, self.e.is_next(target));
        }
        if let Some(target) = self.take_jump() {
            if self.optimize && self.is_worth_copying(target) {
                self.note(CodeEvent::Block { number: target.0, is_framed: self.e.is_framed });
                self.block(target.0);
            } else {
                self.e.go_on_to(target);
            }
        }
        if let Some(target) = self.take_jump() {
            self.e.asm.branch(E::JUMP, target);
        }
    }

    fn take_jump(&mut self) -> Option<Label> {
        self.e.goes_on_to.take().filter(|&target| !self.e.is_next(target))
    }

    fn is_worth_copying(&self, target: Label) -> bool {
        let Some(block) = self.e.body.blocks.get(target.0 as usize) else { return false };
        if self.e.body.size_goal > SizeGoal::Speed {
            return false;
        }
        let traits = self.e.body.terminator(target.0).traits;
        let size = || {
            (block.insts.start..block.insts.end)
                .map(|inst| 1 + self.e.allocation.moves_before(inst).len())
                .sum::<usize>()
        };
        let epilogue = if self.e.is_framed { self.e.allocation.saved.len() as usize } else { 0 };
        let falls_through = || block.succs.range().any(|edge| self.e.is_next(self.layout.target(edge as u32)));
        match block.succs.len() {
            0 => {
                traits.contains(InstTraits::RETURN)
                    && block.insts.len() <= MAX_RETURN_INSTS
                    && size() + epilogue <= MAX_RETURN_INSTS
            }
            2 if traits.contains(InstTraits::READS_FLAGS) => {
                let is_plain = |inst: &MachineInst| !inst.traits.contains(InstTraits::CALL);
                block.insts.len() <= MAX_TEST_INSTS
                    && falls_through()
                    && size() <= MAX_TEST_INSTS
                    && self.e.body.insts[block.insts.range()].iter().all(is_plain)
            }
            _ => {
                traits.contains(InstTraits::COMPUTED_GOTO)
                    && block.insts.len() <= MAX_DISPATCH_INSTS
                    && size() <= MAX_DISPATCH_INSTS
            }
        }
    }

    #[inline]
    fn start_instruction(&mut self) {
        if let Some(tails) = &mut self.tails {
            tails.start_instruction(self.e.asm);
        }
    }

    fn pin_code(&mut self) {
        if let Some(tails) = &mut self.tails {
            tails.pin(self.e.asm);
        }
    }

    fn edge_code(&mut self, edge: u32) {
        if !self.e.is_framed && self.e.body.edge(edge).to >= self.frameless {
            self.run_prologue();
        }
        for &copy in self.e.allocation.moves_on(edge) {
            self.allocated_move(copy, false);
        }
    }

    /// The null check that would end a block, if it is left out.
    #[inline]
    fn implicit_check(&self, block: u32) -> Option<Implicit> {
        Some(self.implicit[self.implicit.binary_search_by_key(&block, |implicit| implicit.check.block).ok()?])
    }

    fn call(&mut self, number: u32, inst: &MachineInst, at: &[ValueLocation]) {
        let safepoint = self.e.body.managed.safepoint_at(number);
        let (own, reported) = at.split_at(at.len() - safepoint.map_or(0, |safepoint| safepoint.reported.len()));
        self.encoder.inst(&mut self.e, inst, own);
        self.tables.stack_maps.extend(safepoint.map(|it| maps::describe(&*self.encoder, &self.e, it, reported)));
        if inst.traits.contains(InstTraits::RETURNS_TWICE) && self.encoder.marks_branch_targets() {
            self.encoder.mark_branch_target(&mut self.e);
        }
    }

    fn block(&mut self, number: u32) {
        let insts = self.e.body.block(number).insts;
        if self.e.body.terminator(number).traits.contains(InstTraits::ASM_EXITS) {
            self.asm_goto(number);
        } else {
            self.insts(number, insts.start..insts.end);
        }
    }

    /// A block that ends in an `asm goto`. Any code after the statement, such as the spill of an output, is repeated for
    /// each label.
    #[cold]
    fn asm_goto(&mut self, number: u32) {
        let body = self.e.body;
        let block = body.block(number);
        let terminator = block.insts.end - 1;
        let is_statement = |&inst: &u32| body.insts[inst as usize].traits.contains(InstTraits::ASM_GOTO);
        let statement = (block.insts.start..terminator).rfind(is_statement).expect("the exits follow a statement");
        let tail = statement + 1..terminator;
        let last_moves = self.e.allocation.moves_before(terminator);
        let mut exits: Vec<Label> = (block.succs.start..block.succs.end).map(|edge| self.layout.target(edge)).collect();
        let targets = exits.clone();
        let has_tail = !tail.is_empty() || !last_moves.is_empty();
        if has_tail {
            exits.fill_with(|| self.e.asm.new_label());
        }
        self.insts(number, block.insts.start..statement);
        self.e.asm_exits = exits[1..].to_vec();
        self.insts(number, statement..tail.start);
        if !has_tail {
            return self.e.go_on_to(targets[0]);
        }
        for (exit, target) in exits.into_iter().zip(targets) {
            if let Some(previous) = self.e.goes_on_to.take() {
                self.e.asm.branch(E::JUMP, previous);
            }
            self.e.asm.bind(exit);
            self.note(CodeEvent::Lost);
            self.insts(number, tail.clone());
            for &copy in last_moves {
                self.allocated_move(copy, false);
            }
            self.e.go_on_to(target);
        }
    }

    /// Some or all of the instructions of the block `number`.
    fn insts(&mut self, number: u32, insts: Range<u32>) {
        let body = self.e.body;
        let allocation = self.e.allocation;
        let block = body.block(number);
        if block.succs.len() == 2 {
            self.e.successors = [0, 1].map(|index| self.layout.target(block.succs.start + index));
            self.e.is_second_likelier = 2.0 * body.edge(block.succs.start).frequency < block.frequency;
        }
        let omitted = self.implicit_check(number).map(|implicit| (body.branch_start(number), implicit.check.side));
        let relied_on = body.preds_of(number).first().and_then(|&edge| self.implicit_check(body.edge(edge).from));
        let mut start = 0;
        for (index, inst) in insts.clone().zip(&body.insts[insts.start as usize..]) {
            if let Some(locations) = &mut self.locations {
                record_location(locations, self.e.asm.here(), inst.loc);
            }
            let keeps_flags = inst.traits.contains(InstTraits::READS_FLAGS);
            self.note(CodeEvent::Reached(index));
            for &copy in allocation.moves_before(index) {
                self.allocated_move(copy, keeps_flags);
            }
            self.start_instruction();
            let at = &allocation.locations[inst.operands.range()];
            start = self.e.asm.here();
            if let Some(Implicit { check, .. }) = relied_on.filter(|implicit| implicit.access == index) {
                let handler = check.null_edge(body);
                self.tables.faults.push(FaultSite { offset: start, handler, is_store: check.is_store });
            }
            if let Some((_, side)) = omitted.filter(|&(test, _)| index >= test) {
                self.e.go_on_to(self.e.successors[side as usize]);
            } else if inst.traits.contains(InstTraits::CALL) {
                self.call(index, inst, at);
            } else if !inst
                .traits
                .intersects(InstTraits::JUMP | InstTraits::MATERIALIZE | InstTraits::ARRIVAL | InstTraits::COPY)
            {
                self.encoder.inst(&mut self.e, inst, at);
            } else if inst.traits.contains(InstTraits::COPY)
                && let &[to, from] = at
            {
                let data = body.vregs[body.operands[inst.operands.start as usize].vreg];
                if from != to {
                    self.encoder.copy(
                        &mut self.e,
                        Move { from, to, class: data.class, width: data.width },
                        keeps_flags,
                    );
                }
            } else if inst.traits.contains(InstTraits::JUMP) {
                self.edge_code(block.succs.start);
                self.e.go_on_to(self.layout.target(block.succs.start));
            } else if inst.traits.contains(InstTraits::MATERIALIZE)
                && let &[to @ ValueLocation::Reg(_)] = at
            {
                let vreg = body.operands[inst.operands.start as usize].vreg;
                let copy = Move {
                    from: ValueLocation::Remat(vreg),
                    to,
                    class: body.vregs[vreg].class,
                    width: body.vregs[vreg].width,
                };
                self.encoder.copy(&mut self.e, copy, keeps_flags);
            }
            if !inst.traits.contains(InstTraits::JUMP) {
                self.note_inst(block, index, start);
            }
        }
        if body.is_invoke(number) {
            self.encoder.end_invoke(&mut self.e);
            self.pin_code();
            self.invokes.push(Invoke { bounds: [start, self.e.asm.here()], unwind_edge: block.succs.start + 1 });
            self.e.go_on_to(self.e.successors[0]);
        }
    }
}

fn record_location(locations: &mut Vec<(u32, Loc)>, offset: u32, loc: Loc) {
    if loc != Loc::UNKNOWN {
        locations.pop_if(|&mut (start, _)| start == offset);
        if locations.last().is_none_or(|&(_, last)| last != loc) {
            locations.push((offset, loc));
        }
    }
}
