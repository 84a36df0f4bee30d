//! Parameters, calls, tail calls and returns: what a [`Convention`] decides, for any target.

use graver_ir::{Diagnostic, FnAttrs, Function, Op, Param, ParamAttrs, ParamFlags, Type, Value};
use smallvec::SmallVec;

use super::{Selection, is_returned};
use crate::convention::struct_return;
use crate::{
    Adjustment, ArgumentLocation, AssignedArguments, Convention, Conventions, Extension, FrameSlot, InstTraits,
    MachineOperand, Reg, RegSet, RelocTarget, Remat, VReg, VariadicStyle, representation,
};

const MAX_ARGUMENT_BYTES: u32 = 1 << 29;
const STACK_ALIGN: u64 = 16;
const NOT_VARIADIC: &str = "this calling convention with variable arguments";
const NOT_HERE: &str = "on this platform, this calling convention";
const PROMOTED_ARGUMENT: &str = "on this platform, an unnamed argument of type `half`, `bfloat` or `float`";
const EXTENSIONS: ParamFlags = ParamFlags::ZERO_EXT.union(ParamFlags::SIGN_EXT);

pub type OperandList = SmallVec<[MachineOperand; 16]>;

/// Memory through which values cross a call.
#[derive(Clone, Copy)]
pub enum Area {
    /// The arguments that this function puts on the stack for others.
    Outgoing,
    /// The arguments on the stack that this function has been given.
    Incoming,
    Slot(FrameSlot),
}

/// Where everything of one call goes.
pub struct CallPlan {
    pub call: Value,
    pub convention: &'static Convention,
    pub params: SmallVec<[Param; 8]>,
    pub arguments: AssignedArguments,
    pub results: SmallVec<[ArgumentLocation; 4]>,
    pub preserved: RegSet,
    /// The bytes of arguments that the callee removes.
    pub popped: u32,
    /// `None` for a call through a pointer.
    pub target: Option<RelocTarget>,
}

fn result_types(f: &Function, call: Value) -> impl Iterator<Item = Type> + Clone + '_ {
    f.results(call).map(|result| f.ty(result))
}

impl CallPlan {
    fn new(f: &Function, call: Value, conventions: &'static Conventions) -> CallPlan {
        let convention = conventions.get(f.call_site(call).conv);
        let results = convention.returned(result_types(f, call));
        let args = f.call_args(call).iter().enumerate();
        let params: SmallVec<[Param; 8]> =
            args.map(|(index, &arg)| Param { ty: f.ty(arg), attrs: f.arg_attrs(call, index) }).collect();
        let mut preserved = convention.preserved(result_types(f, call));
        if f.op(call) == Op::Invoke {
            // The unwinder restores no others.
            preserved &= conventions.c.callee_saved;
        }
        let named = f.call_site(call).fixed_args.map(|count| count as usize);
        let arguments = convention.assign_arguments(&params, named);
        let target = f.callee(call).map(RelocTarget::Symbol);
        let target = target.or_else(|| f.as_runtime(f.operand(call, 0)).map(RelocTarget::Runtime));
        let popped = convention.popped_bytes(&arguments);
        CallPlan { call, convention, params, arguments, results, preserved, popped, target }
    }

    pub fn argument_registers(&self) -> RegSet {
        self.arguments.places.iter().filter_map(|place| place.as_reg()).collect()
    }

    /// How much of the outgoing arguments a tail call must move up. Shadow space alone needs no moving.
    pub fn moved_bytes(&self) -> u32 {
        if self.arguments.stack_bytes > self.convention.shadow_bytes { self.arguments.stack_bytes } else { 0 }
    }

    /// Whether the caller's own unnamed arguments follow the named ones.
    pub fn forwards_unnamed(&self, f: &Function) -> bool {
        let site = f.call_site(self.call);
        f.signature.is_variadic && site.fixed_args.is_some() && site.attrs.contains(FnAttrs::MUST_TAIL)
    }

    fn returns_like(&self, f: &Function, own: &Convention) -> bool {
        let passed_on = |index: usize| {
            struct_return(&self.params).and_then(|own| f.call_args(self.call).get(own)) == Some(&f.params()[index])
        };
        let loses_address = own.returns_result_address() && !self.convention.returns_result_address();
        if struct_return(&f.signature.params).is_some_and(|index| loses_address || !passed_on(index)) {
            false
        } else if f.signature.results.is_empty() {
            self.results.iter().all(|place| place.as_reg().is_some())
        } else {
            f.call_site(self.call).result_attrs.flags.contains(f.signature.result_attrs.flags & EXTENSIONS)
        }
    }
}

impl Selection<'_> {
    /// Adds to a return the registers that the convention keeps by copies, with the values that they had on entry.
    fn return_kept_registers(&mut self, convention: &Convention, operands: &mut OperandList) {
        if self.buffers.kept.is_empty() {
            let results = convention.result_registers(self.f.signature.results.iter().copied());
            for reg in (convention.kept_by_copies - results).iter() {
                // Every target numbers its general registers first.
                let is_vector = reg >= convention.vector_args[0];
                let vreg = self.temp(if is_vector { Type::F128 } else { Type::I64 });
                self.buffers.kept.push((reg, vreg));
            }
        }
        operands.extend(self.buffers.kept.iter().map(|&(reg, vreg)| MachineOperand::reg(vreg).fixed(reg)));
    }

    /// An operand that gives a register the value that it had on entry.
    fn forwarded(&mut self, reg: Reg, ty: Type) -> MachineOperand {
        let vreg = self.kept_register(reg, ty).unwrap_or_else(|| {
            let vreg = self.temp(ty);
            self.buffers.kept.push((reg, vreg));
            vreg
        });
        MachineOperand::reg(vreg).fixed(reg)
    }

    /// What holds a register's value from the entry to the exits, if they need it. A `ty` arrives in that register.
    fn kept_register(&mut self, reg: Reg, ty: Type) -> Option<VReg> {
        let &(_, vreg) = self.buffers.kept.iter().find(|kept| kept.0 == reg)?;
        let width = &mut self.body.vregs[vreg].width;
        *width = representation(ty).width.max(*width);
        Some(vreg)
    }
}

/// A target supplies the instructions, and gets the methods from `parameters` on.
pub trait CallLowering<'a> {
    fn selection(&mut self) -> &mut Selection<'a>;

    fn conventions(&self) -> &'static Conventions;

    /// Extends a narrower integer to 32 bits.
    fn extend(&mut self, value: Value, extension: Extension) -> VReg;

    /// An argument or a result as the convention wants it, with its new type, unless that is how it is held anyway.
    fn widened(&mut self, value: Value, attrs: ParamAttrs) -> Option<(VReg, Type)> {
        let ty = self.selection().f.ty(value);
        let extension = self.conventions().c.extension(Param { ty, attrs })?;
        Some((self.extend(value, extension), Type::I32))
    }

    /// Whether a value that arrives from other code needs [`CallLowering::clean`].
    fn arrives_unclean(ty: Type, attrs: ParamAttrs) -> bool;

    fn clean(&mut self, _dst: VReg, _arrived: VReg) {
        unreachable!("every value arrives clean")
    }

    fn store_to(&mut self, to: (Area, u32), value: Value);

    fn store_register(&mut self, to: (Area, u32), source: VReg, ty: Type);

    /// Copies a `BY_VALUE` argument to this offset among the outgoing ones.
    fn copy_argument(&mut self, source: Value, offset: u32, bytes: u32);

    /// The bits of a floating-point value, in a general register.
    fn bits_of(&mut self, _value: Value) -> VReg {
        unreachable!("no convention passes a value twice")
    }

    fn has_vector_registers(&self) -> bool;

    /// A register that is no argument's, but in which a variadic function may be told something.
    fn hidden_argument(convention: &Convention) -> Option<Reg>;

    fn send_special(&mut self, _value: Value) {
        unreachable!("the convention has no special results")
    }

    fn receive_special(&mut self, _dst: VReg) {
        unreachable!("the convention has no special results")
    }

    /// `operands` are the results, then the arguments in registers.
    fn push_call(&mut self, plan: &CallPlan, operands: OperandList);

    /// Whether a tail call can move arguments on the stack.
    fn can_move_arguments(&self, plan: &CallPlan) -> bool;

    fn push_tail_call(&mut self, plan: &CallPlan, operands: OperandList);

    fn push_return(&mut self, operands: &[MachineOperand]);

    fn check_canary(&mut self);

    /// Defines the parameters, and stores each `unnamed` register of a variadic function.
    fn parameters(&mut self, unnamed: &[(Reg, Type, (Area, u32))]) {
        let f = self.selection().f;
        let convention = self.conventions().get(f.signature.conv);
        if f.signature.is_variadic && convention.variadic == VariadicStyle::Refused {
            self.selection().refuse(NOT_VARIADIC);
        }
        if convention.is_refused {
            self.selection().refuse(NOT_HERE);
        }
        let places = convention.incoming(&f.signature).places;
        self.selection().note_parameters(&places);
        let kept = self.selection().buffers.kept.iter();
        let mut operands: OperandList = kept.map(|&(reg, vreg)| MachineOperand::def(vreg).fixed(reg)).collect();
        let mut arrived = SmallVec::<[_; 8]>::new();
        for ((&value, &place), param) in f.params().iter().zip(&places).zip(&f.signature.params) {
            if !self.selection().is_needed(value) {
                continue;
            }
            let kept = place.as_reg().and_then(|reg| self.selection().kept_register(reg, param.ty));
            let vreg = kept.unwrap_or_else(|| arriving(self, value, param.attrs));
            if kept.is_none() {
                operands.extend(place.as_reg().map(|reg| MachineOperand::def(vreg).fixed(reg)));
            } else if !Self::arrives_unclean(param.ty, param.attrs) {
                self.selection().rename(value, vreg);
                continue;
            }
            arrived.push((value, vreg, place, param.attrs.flags.contains(ParamFlags::BY_VALUE)));
        }
        let s = self.selection();
        let mut sources = SmallVec::<[VReg; 16]>::new();
        for &(reg, ty, _) in unnamed {
            let kept = s.kept_register(reg, ty);
            let vreg = kept.unwrap_or_else(|| s.temp(ty));
            if kept.is_none() {
                operands.push(MachineOperand::def(vreg).fixed(reg));
            }
            sources.push(vreg);
        }
        s.push(0, InstTraits::ARRIVAL, RegSet::EMPTY, &operands);
        for (&(_, ty, to), source) in unnamed.iter().zip(sources) {
            self.store_register(to, source, ty);
        }
        for (value, vreg, place, is_by_value) in arrived {
            if let ArgumentLocation::Stack(offset) = place {
                let s = self.selection();
                s.body.vregs[vreg].remat =
                    Some(if is_by_value { Remat::ArgumentAddress(offset) } else { Remat::Argument(offset) });
                s.materialize(vreg);
            }
            settle(self, value, vreg);
        }
    }

    /// A `Call` or an `Invoke`.
    fn call(&mut self, call: Value) -> Result<(), Diagnostic> {
        let plan = plan(self, call);
        let s = self.selection();
        let is_invoke = s.f.op(call) == Op::Invoke;
        let results = if is_invoke { OperandList::new() } else { result_operands(self, &plan) };
        let operands = pass_arguments(self, &plan, plan.arguments.stack_bytes, results.clone())?;
        self.push_call(&plan, operands);
        if !is_invoke {
            receive_results(self, &plan, &results);
        }
        Ok(())
    }

    fn invoke_results(&mut self, invoke: Value) {
        let plan = plan(self, invoke);
        let operands = result_operands(self, &plan);
        self.selection().push(0, InstTraits::ARRIVAL, RegSet::EMPTY, &operands);
        receive_results(self, &plan, &operands);
    }

    /// A `Return`, or the tail call that takes its place.
    fn ret(&mut self, node: Value) -> Result<(), Diagnostic> {
        let f = self.selection().f;
        let optimize = self.selection().optimize;
        let values = f.operands(node);
        let convention = self.conventions().get(f.signature.conv);
        let last =
            std::iter::successors(f.prev(node), |&node| f.prev(node)).find(|&node| f.op(node) != Op::LifetimeEnd);
        let takes_hints = optimize || f.signature.conv.guarantees_tail_calls();
        let wanted = if takes_hints { FnAttrs::TAIL | FnAttrs::MUST_TAIL } else { FnAttrs::MUST_TAIL };
        let is_tail_call = |&call: &Value| {
            f.op(call) == Op::Call && f.call_site(call).attrs.intersects(wanted) && is_returned(f, call)
        };
        if let Some(call) = last.filter(is_tail_call)
            && tail_call(self, call)?
        {
            self.selection().mark_tail_call(call);
            return Ok(());
        }
        self.check_canary();
        let mut operands = OperandList::new();
        let places = convention.returned(values.iter().map(|&value| f.ty(value)));
        for (&value, place) in values.iter().zip(places).rev() {
            match place {
                ArgumentLocation::Reg(reg) => operands.push(in_register(self, value, f.signature.result_attrs, reg)),
                ArgumentLocation::Special(_) => self.send_special(value),
                ArgumentLocation::Stack(_) => unreachable!("only arguments go on the stack"),
            }
        }
        if let Some(index) = struct_return(&f.signature.params)
            && values.is_empty()
            && convention.returns_result_address()
        {
            let address = self.selection().reg(f.params()[index]);
            operands.push(MachineOperand::reg(address).fixed(convention.general_results[0]));
        }
        if !convention.kept_by_copies.is_empty() {
            self.selection().return_kept_registers(convention, &mut operands);
        }
        self.push_return(&operands);
        Ok(())
    }
}

fn plan<'a, L: CallLowering<'a> + ?Sized>(lowering: &mut L, call: Value) -> CallPlan {
    let f = lowering.selection().f;
    CallPlan::new(f, call, lowering.conventions())
}

fn in_register<'a, L: CallLowering<'a> + ?Sized>(
    lowering: &mut L,
    value: Value,
    attrs: ParamAttrs,
    reg: Reg,
) -> MachineOperand {
    let widened = lowering.widened(value, attrs);
    MachineOperand::reg(widened.map_or_else(|| lowering.selection().floating(value), |(vreg, _)| vreg)).fixed(reg)
}

/// Stores the arguments that go on the stack, in an area of this size, and adds the others to `operands`.
fn pass_arguments<'a, L: CallLowering<'a> + ?Sized>(
    lowering: &mut L,
    plan: &CallPlan,
    area_bytes: u32,
    mut operands: OperandList,
) -> Result<OperandList, Diagnostic> {
    let s = lowering.selection();
    let f = s.f;
    if plan.arguments.stack_bytes > MAX_ARGUMENT_BYTES {
        return Err(Diagnostic::unsupported(f.loc(plan.call), "more than 512 MiB of arguments"));
    }
    if f.call_site(plan.call).fixed_args.is_some() && plan.convention.variadic == VariadicStyle::Refused {
        return Err(Diagnostic::unsupported(f.loc(plan.call), NOT_VARIADIC));
    }
    if plan.convention.is_refused {
        return Err(Diagnostic::unsupported(f.loc(plan.call), NOT_HERE));
    }
    s.body.outgoing_bytes = s.body.outgoing_bytes.max(area_bytes).max(plan.popped);
    s.body.outgoing_align = s.body.outgoing_align.max(plan.arguments.stack_align);
    let places = plan.arguments.places.iter().zip(&plan.params);
    for (index, (&value, (&place, &Param { attrs, .. }))) in f.call_args(plan.call).iter().zip(places).enumerate() {
        match place {
            ArgumentLocation::Reg(reg) => operands.push(in_register(lowering, value, attrs, reg)),
            ArgumentLocation::Stack(offset) if attrs.flags.contains(ParamFlags::BY_VALUE) => {
                lowering.copy_argument(value, offset, attrs.bytes);
            }
            ArgumentLocation::Stack(offset) if plan.arguments.adjustments.contains(&(index, Adjustment::Packed)) => {
                lowering.store_to((Area::Outgoing, offset), value);
            }
            ArgumentLocation::Stack(offset) => match lowering.widened(value, attrs) {
                Some((wide, ty)) => lowering.store_register((Area::Outgoing, offset), wide, ty),
                None => lowering.store_to((Area::Outgoing, offset), value),
            },
            ArgumentLocation::Special(_) => unreachable!("only results are special"),
        }
    }
    for &(index, adjustment) in &plan.arguments.adjustments {
        match adjustment {
            Adjustment::AlsoIn(reg) => {
                operands.push(MachineOperand::reg(lowering.bits_of(f.call_args(plan.call)[index])).fixed(reg));
            }
            Adjustment::Packed => {}
            Adjustment::Promoted => return Err(Diagnostic::unsupported(f.loc(plan.call), PROMOTED_ARGUMENT)),
        }
    }
    Ok(operands)
}

fn result_operands<'a, L: CallLowering<'a> + ?Sized>(lowering: &mut L, plan: &CallPlan) -> OperandList {
    let f = lowering.selection().f;
    let mut operands = OperandList::new();
    for (result, place) in f.results(plan.call).zip(&plan.results) {
        if let ArgumentLocation::Reg(reg) = place
            && lowering.selection().is_needed(result)
        {
            operands
                .push(MachineOperand::def(arriving(lowering, result, f.call_site(plan.call).result_attrs)).fixed(*reg));
        }
    }
    operands
}

fn receive_results<'a, L: CallLowering<'a> + ?Sized>(lowering: &mut L, plan: &CallPlan, operands: &[MachineOperand]) {
    let f = lowering.selection().f;
    let call = plan.call;
    let mut arrived = operands.iter();
    for (result, place) in f.results(call).zip(&plan.results) {
        if let ArgumentLocation::Special(_) = place {
            let dst = lowering.selection().def(result);
            lowering.receive_special(dst);
        } else if lowering.selection().is_needed(result)
            && let Some(operand) = arrived.next()
        {
            settle(lowering, result, operand.vreg);
        }
    }
}

/// The register in which a value from other code arrives.
fn arriving<'a, L: CallLowering<'a> + ?Sized>(lowering: &mut L, value: Value, attrs: ParamAttrs) -> VReg {
    let s = lowering.selection();
    let ty = s.f.ty(value);
    if L::arrives_unclean(ty, attrs) { s.temp(ty) } else { s.def(value) }
}

fn settle<'a, L: CallLowering<'a> + ?Sized>(lowering: &mut L, value: Value, arrived: VReg) {
    let own = lowering.selection().def(value);
    if own != arrived {
        lowering.clean(own, arrived);
    }
}

/// The greatest alignment of a `byval` copy, and no less than the stack always has.
fn copy_alignment(params: &[Param]) -> u64 {
    let copies = params.iter().filter(|param| param.attrs.flags.contains(ParamFlags::BY_VALUE));
    copies.map(|param| param.attrs.align.bytes()).fold(STACK_ALIGN, u64::max)
}

/// Whether a tail call's copies are aligned when they start `shift` bytes from the function's own arguments.
fn keeps_copies_aligned(f: &Function, plan: &CallPlan, shift: u32) -> bool {
    let needed = copy_alignment(&plan.params);
    needed == STACK_ALIGN || needed <= copy_alignment(&f.signature.params) && u64::from(shift).is_multiple_of(needed)
}

/// Why a call that is followed by this function's return can't be a jump.
fn tail_call_obstacle(
    s: &Selection,
    own: &Convention,
    plan: &CallPlan,
    can_move_arguments: bool,
) -> Option<&'static str> {
    let f = s.f;
    let site = f.call_site(plan.call);
    let is_required = site.attrs.contains(FnAttrs::MUST_TAIL) || site.conv.guarantees_tail_calls();
    let incoming = own.incoming(&f.signature);
    let callee_saved = own.preserved(f.signature.results.iter().copied());
    let shift = plan.popped.abs_diff(own.popped_bytes(&incoming));
    let moves_stack = plan.moved_bytes() > 0 || shift != 0;
    let has_copies = plan.params.iter().any(|param| param.attrs.flags.contains(ParamFlags::BY_VALUE));
    if !plan.returns_like(f, own) {
        Some("that returns in another way")
    } else if !own.kept_by_copies.is_empty() {
        Some("from a function that keeps nearly all registers")
    } else if plan.convention.narrow_args.is_some() && has_copies {
        Some("with a `byval` argument")
    } else if plan.convention.callee_pops != own.callee_pops || !(callee_saved - plan.preserved).is_empty() {
        Some("to another convention")
    } else if !(callee_saved & plan.argument_registers()).is_empty() {
        Some("with arguments in preserved registers")
    } else if f.signature.is_variadic && is_required && (own.callee_pops || !plan.forwards_unnamed(f)) {
        Some("from a function with variable arguments that it can't forward")
    } else if moves_stack && !(is_required && can_move_arguments) {
        Some("with these arguments on the stack")
    } else if has_copies && !keeps_copies_aligned(f, plan, shift) {
        Some("with a `byval` argument that would lose its alignment")
    } else if !own.callee_pops && plan.arguments.stack_bytes > incoming.stack_bytes {
        Some("with more arguments than its caller")
    } else if !is_required
        && (s.body.calls_setjmp || f.attrs.intersects(FnAttrs::NO_TAIL_CALLS | FnAttrs::ZERO_REGISTERS))
    {
        Some("here")
    } else {
        None
    }
}

/// Returns whether it took the place of the return.
fn tail_call<'a, L: CallLowering<'a> + ?Sized>(lowering: &mut L, call: Value) -> Result<bool, Diagnostic> {
    let plan = plan(lowering, call);
    let conventions = lowering.conventions();
    let can_move_arguments = lowering.can_move_arguments(&plan);
    let s = lowering.selection();
    match tail_call_obstacle(s, conventions.get(s.f.signature.conv), &plan, can_move_arguments) {
        Some(why) if s.f.call_site(call).attrs.contains(FnAttrs::MUST_TAIL) => {
            return Err(Diagnostic::unsupported(s.f.loc(call), format_args!("a `musttail` call {why}")));
        }
        Some(_) => return Ok(false),
        None => s.absorb(call),
    }
    lowering.check_canary();
    let mut operands = pass_arguments(lowering, &plan, plan.moved_bytes(), OperandList::new())?;
    if plan.forwards_unnamed(lowering.selection().f) {
        forward_unnamed(lowering, &plan, &mut operands);
    }
    lowering.push_tail_call(&plan, operands);
    Ok(true)
}

/// Passes on every register that may hold an unnamed argument. Those on the stack are where the callee wants them.
fn forward_unnamed<'a, L: CallLowering<'a> + ?Sized>(lowering: &mut L, plan: &CallPlan, operands: &mut OperandList) {
    let Convention { general_args, vector_args, .. } = *plan.convention;
    let vector_args = if lowering.has_vector_registers() { vector_args } else { &[] };
    let hidden = L::hidden_argument(plan.convention).filter(|&reg| !plan.argument_registers().contains(reg));
    let s = lowering.selection();
    for &reg in general_args.iter().skip(plan.arguments.general_count as usize).chain(&hidden) {
        operands.push(s.forwarded(reg, Type::I64));
    }
    for &reg in vector_args.iter().skip(plan.arguments.vector_count as usize) {
        operands.push(s.forwarded(reg, Type::F128));
    }
}
