//! Carries the bindings of variables over to the machine code.
//!
//! The walk marks where each anchor falls among the instructions. Operands are looked up afterwards, when it is known
//! which values got registers. A value that was folded into its user is salvaged from its operand.

use graver_ir::debug::{Steps, join_steps};
use graver_ir::{Anchor, Binding, Bindings, BoundOperand, EntityRef, FnAttrs, Op, ParamFlags, Value};
use rustc_hash::FxHashMap;

use super::variables::needs_slot;
use super::{Selection, representation};
use crate::debug::{BindingEvent, Description, DescriptionId, MachineBindings, MachineCall, MachineValue};
use crate::{ArgumentLocation, Class, InstTraits, MachineInst, Reg, Remat, VReg};

/// A folded value is followed through so many operands.
const MAX_FOLDED: usize = 4;

#[derive(Clone, Copy)]
enum Mark {
    Anchor(Anchor),
    /// The variables that lie in the `Alloca` are up to date again.
    Refresh(Value),
    /// Other variables may now take the slot of the `Alloca`.
    Vacate(Value),
    Call {
        call: Value,
        is_tail: bool,
    },
}

#[derive(Default)]
pub(super) struct BindingMarks {
    /// From last to first, each with the number of instructions that follow it.
    marks: Vec<(usize, Mark)>,
    /// What follows this call never runs.
    tail_call: Option<Value>,
    parameters: Vec<ArgumentLocation>,
    known: FxHashMap<Description, DescriptionId>,
}

impl BindingMarks {
    /// The instructions from `start` on that are `dropped` are about to go.
    pub fn close_gaps(&mut self, insts: &[MachineInst], start: usize, is_dropped: impl Fn(&MachineInst) -> bool) {
        let first = self.marks.partition_point(|&(position, _)| position <= start);
        let mut counted = start;
        let mut dropped = 0;
        for (position, _) in &mut self.marks[first..] {
            let end = (*position).clamp(counted, insts.len());
            dropped += insts[counted..end].iter().filter(|inst| is_dropped(inst)).count();
            counted = end;
            *position -= dropped;
        }
    }
}

impl Selection<'_> {
    fn is_optimized(&self) -> bool {
        self.optimize && !self.f.attrs.contains(FnAttrs::OPT_NONE)
    }

    fn mark(&mut self, mark: Mark) {
        self.buffers.bindings.marks.push((self.body.insts.len(), mark));
    }

    fn mark_anchor(&mut self, anchor: Anchor) {
        if self.f.bindings().is_some_and(|bindings| bindings.has_any_at(anchor)) {
            self.mark(Mark::Anchor(anchor));
        }
    }

    /// Whether `address` is an `Alloca` with a variable that may have been out of date.
    fn is_stale_home(&self, address: Value) -> bool {
        let Some(bindings) = self.f.bindings().filter(|_| self.f.op(address) == Op::Alloca) else { return false };
        bindings.homes_in(address).any(|home| bindings.variables[home.variable].is_reassigned)
    }

    fn is_shared_home(&self, address: Value) -> bool {
        let has_variable = self.f.bindings().is_some_and(|bindings| bindings.homes_in(address).next().is_some());
        has_variable && self.buffers.variables.shares_slot(address)
    }

    /// Before `node` is selected.
    pub(super) fn mark_after(&mut self, node: Value) {
        let f = self.f;
        if let Some(call) = self.buffers.bindings.tail_call {
            self.buffers.bindings.tail_call = Some(call).filter(|&call| call != node);
            return;
        }
        self.mark_anchor(Anchor::After(node));
        match (f.op(node), f.operands(node)) {
            (Op::LifetimeStart, &[alloca]) if self.is_shared_home(alloca) || self.is_stale_home(alloca) => {
                self.mark(Mark::Refresh(alloca));
            }
            (Op::LifetimeEnd, &[alloca]) if self.is_shared_home(alloca) => self.mark(Mark::Vacate(alloca)),
            (Op::Store, &[alloca, value])
                if self.is_stale_home(alloca) && u64::from(f.ty(value).store_size()) == f.stack_shape(alloca).size =>
            {
                self.mark(Mark::Refresh(alloca));
            }
            _ => {}
        }
    }

    /// After the instructions of `node`, which begin at `start`, are in their final order.
    pub(super) fn mark_call(&mut self, node: Value, start: usize) {
        if !matches!(self.f.op(node), Op::Call | Op::Invoke) {
            return;
        }
        let group = self.body.insts.get(start..).unwrap_or_default();
        if let Some(index) = group.iter().position(|inst| inst.traits.contains(InstTraits::CALL)) {
            self.buffers.bindings.marks.push((start + index + 1, Mark::Call { call: node, is_tail: false }));
        }
        // What a callee can see has been written.
        let may_read = !self.f.call_site(node).attrs.contains(FnAttrs::NO_READ);
        for &argument in self.f.call_args(node) {
            if may_read && self.is_stale_home(argument) {
                self.mark(Mark::Refresh(argument));
            }
        }
    }

    /// The terminator in hand makes this call.
    pub(super) fn mark_tail_call(&mut self, call: Value) {
        if self.is_described {
            self.buffers.bindings.marks.push((self.group_start + 1, Mark::Call { call, is_tail: true }));
            self.buffers.bindings.tail_call = Some(call);
        }
    }

    /// Once the block is selected. What precedes its first node's instructions, from `arrival` on, takes no time.
    pub(super) fn mark_start(&mut self, first_mark: usize, arrival: usize) {
        let total = self.body.insts.len();
        for (position, mark) in self.buffers.bindings.marks[first_mark..].iter_mut().rev() {
            if *position < arrival || matches!(mark, Mark::Call { .. }) {
                break;
            }
            *position = total;
        }
        let f = self.f;
        let last_phi = f.phis(self.block).last();
        for phi in std::iter::successors(last_phi, |&phi| f.prev(phi)) {
            self.mark_anchor(Anchor::After(phi));
        }
        self.mark_anchor(Anchor::Start(self.block));
    }

    pub(super) fn mark_count(&self) -> usize {
        self.buffers.bindings.marks.len()
    }

    pub(super) fn note_parameters(&mut self, places: &[ArgumentLocation]) {
        if self.is_described {
            self.buffers.bindings.parameters = places.to_vec();
        }
    }

    pub(super) fn begin_bindings(&mut self) {
        let BindingMarks { marks, tail_call, parameters, known } = &mut self.buffers.bindings;
        marks.clear();
        *tail_call = None;
        parameters.clear();
        known.clear();
    }

    /// Once all instructions are in order, and all registers have their last names.
    pub(super) fn finish_bindings(&mut self) {
        let f = self.f;
        let none = Bindings::default();
        let bindings = f.bindings().unwrap_or(&none);
        let mut out = MachineBindings {
            variables: bindings.variables.clone(),
            locations: f.locations.clone(),
            ..MachineBindings::default()
        };
        for home in bindings.homes() {
            let description = self.describe(home, &mut out);
            out.homes.extend(description.map(|description| (home.variable, description)));
        }
        let total = self.body.insts.len();
        while let Some((position, mark)) = self.buffers.bindings.marks.pop() {
            let latest = out.events.last().map_or(0, |event| event.inst);
            let inst = total.saturating_sub(position.max(1)) as u32;
            let mut add_event = |binding: &Binding| {
                let description = self.describe(binding, &mut out);
                out.events.push(BindingEvent { inst: inst.max(latest), variable: binding.variable, description });
            };
            match mark {
                Mark::Anchor(anchor) => bindings.at(anchor).for_each(&mut add_event),
                Mark::Refresh(alloca) => bindings.homes_in(alloca).for_each(&mut add_event),
                Mark::Vacate(alloca) => {
                    bindings.homes_in(alloca).for_each(|it| add_event(&Binding::unknown(it.variable)))
                }
                Mark::Call { call, is_tail } => {
                    let callee = f.callee(call);
                    if is_tail || callee.is_some() {
                        out.calls.push(MachineCall { inst, callee, is_tail });
                    }
                }
            }
        }
        let arrival = |&param: &Value| Some((self.final_register(param)?, self.entry_register(param)?));
        out.arrivals.extend(f.params().iter().filter_map(arrival));
        self.body.bindings = Some(Box::new(out));
    }

    fn describe(&mut self, binding: &Binding, out: &mut MachineBindings) -> Option<DescriptionId> {
        let (value, entry_register, steps) = self.resolve(binding)?;
        let is_made = matches!(value, MachineValue::Made(_));
        let is_word = !matches!(value, MachineValue::Register(vreg) if self.body.vregs[vreg].class != Class::General);
        let is_computed = !steps.is_empty() || is_made && !matches!(value, MachineValue::Made(Remat::Argument(_)));
        let is_too_wide = is_computed && !binding.is_address && out.variables[binding.variable].size > 8;
        if is_too_wide || !is_word && (is_computed || binding.is_address) {
            return None;
        }
        let description = Description { value, entry_register, steps, is_address: binding.is_address };
        let known = self.buffers.bindings.known.entry(description);
        Some(*known.or_insert_with_key(|description| out.descriptions.push(description.clone())))
    }

    fn resolve(&self, binding: &Binding) -> Option<(MachineValue, Option<Reg>, Steps)> {
        let mut operand = binding.operand;
        let mut steps = binding.steps.clone();
        for _ in 0..MAX_FOLDED {
            let value = match operand {
                BoundOperand::Unknown => return None,
                BoundOperand::Bits(bits) => return Some((MachineValue::Made(Remat::Bits(bits)), None, steps)),
                BoundOperand::Symbol(symbol, offset) => {
                    return Some((MachineValue::Made(Remat::Symbol(symbol, offset)), None, steps));
                }
                BoundOperand::Value(value) => value,
            };
            let entry_register = self.entry_register(value);
            if let Some(found) = self.machine_value(value).or(entry_register.map(|_| MachineValue::Unread)) {
                return Some((found, entry_register, steps));
            }
            let (source, first) = self.f.steps_from_operand(value)?;
            steps = join_steps(&first, &steps)?;
            operand = self.f.bound_operand(source);
        }
        None
    }

    fn machine_value(&self, value: Value) -> Option<MachineValue> {
        let f = self.f;
        if f.op(value) == Op::Alloca {
            let has_slot = f.defining_block(value).is_some() && needs_slot(f, value);
            return has_slot.then(|| MachineValue::Made(Remat::SlotAddress(self.buffers.variables.slot(value), 0)));
        }
        // Another function may pass or return anything for a value that nothing reads.
        let is_foreign = f.op(value) == Op::Param || f.op(f.definer(value)).is_call();
        if is_foreign && self.is_optimized() && !f.has_uses(value) || representation(f.ty(value)).class == Class::Mask {
            return None;
        }
        if let Some((index, ArgumentLocation::Stack(offset))) = self.parameter(value) {
            let is_copy = f.signature.params[index].attrs.flags.contains(ParamFlags::BY_VALUE);
            let remat = if is_copy { Remat::ArgumentAddress(offset) } else { Remat::Argument(offset) };
            return Some(MachineValue::Made(remat));
        }
        let vreg = self.final_register(value)?;
        Some(self.body.vregs[vreg].remat.map_or(MachineValue::Register(vreg), MachineValue::Made))
    }

    fn final_register(&self, value: Value) -> Option<VReg> {
        let vreg = self.buffers.vregs[value.index()].expand()?;
        Some(if self.buffers.renames.is_empty() { vreg } else { self.buffers.new_names[vreg.index()] })
    }

    fn parameter(&self, value: Value) -> Option<(usize, ArgumentLocation)> {
        let index = (self.f.op(value) == Op::Param).then(|| self.f.number(value))?;
        let place = *self.buffers.bindings.parameters.get(index)?;
        (self.f.params().get(index) == Some(&value)).then_some((index, place))
    }

    /// A collector may have moved what a parameter of managed code pointed to.
    fn entry_register(&self, value: Value) -> Option<Reg> {
        let (_, place) = self.parameter(value)?;
        place.as_reg().filter(|_| representation(self.f.ty(value)).class == Class::General && !self.f.is_managed())
    }
}
