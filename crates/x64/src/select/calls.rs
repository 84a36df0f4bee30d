//! Calls, tail calls, returns and unwinding.

use graver_codegen::{
    Arguments, Convention, Operand, Passing, Purpose, Recipe, RegSet, RelocTarget, SlotData, Traits, VReg, is_returned,
    representation, result_offsets,
};
use graver_ir::{Diagnostic, FnAttrs, Op, Param, ParamAttrs, ParamFlags, RuntimeFn, Type, Value};
use smallvec::SmallVec;

use super::Lowering;
use super::casts::extension;
use super::operands::{Rm, stored_bits};
use crate::inst::{Base, Inst};
use crate::registers::{ALL, R10, R11, RAX, RCX, RDI, RDX, RSI, SYSTEM_V, convention};

/// A larger argument is copied by `rep movsb`.
const MAX_UNROLLED_COPY: u32 = 256;
const MAX_ARGUMENT_BYTES: u32 = 1 << 29;
const EXTENSIONS: ParamFlags = ParamFlags::ZERO_EXT.union(ParamFlags::SIGN_EXT);

type Operands = SmallVec<[Operand; 16]>;

/// The registers that a function of this signature leaves as they were.
pub fn preserved(convention: &Convention, params: &[Param], results: impl Iterator<Item = Type>) -> RegSet {
    if !convention.callee_saved.contains(RAX) {
        return convention.callee_saved;
    }
    let places = convention.assign_results(results).filter(|_| struct_return(params).is_none());
    let places = places.unwrap_or(smallvec::smallvec![Passing::Reg(RAX)]);
    places
        .iter()
        .fold(convention.callee_saved, |set, place| if let Passing::Reg(reg) = place { set - *reg } else { set })
}

pub fn struct_return(params: &[Param]) -> Option<usize> {
    params.iter().position(|param| param.attrs.flags.contains(ParamFlags::STRUCT_RETURN))
}

/// How many bytes the callee removes. LLVM rounds them so.
pub fn popped_bytes(convention: &Convention, arguments: &Arguments) -> u32 {
    if convention.callee_pops { (arguments.stack_bytes + 8).next_multiple_of(16) - 8 } else { 0 }
}

/// Where everything of one call goes.
struct Plan {
    convention: &'static Convention,
    /// With the hidden one, if the results go to memory.
    params: SmallVec<[Param; 8]>,
    arguments: Arguments,
    results: Option<SmallVec<[Passing; 4]>>,
    preserved: RegSet,
}

impl Lowering<'_, '_, '_> {
    fn result_types(&self, call: Value) -> impl Iterator<Item = Type> + Clone + '_ {
        self.f.results(call).map(|result| self.f.ty(result))
    }

    fn plan(&self, call: Value) -> Plan {
        let (f, convention) = (self.f, convention(self.f.call_site(call).conv));
        let results = convention.assign_results(self.result_types(call));
        let mut params: SmallVec<[Param; 8]> = results.is_none().then_some(Type::PTR.into()).into_iter().collect();
        let declared = f.call_args(call).iter().enumerate();
        params.extend(declared.map(|(index, &arg)| Param { ty: f.ty(arg), attrs: f.arg_attrs(call, index) }));
        let preserved = preserved(convention, &params, self.result_types(call));
        Plan { convention, arguments: convention.assign_arguments(&params), params, results, preserved }
    }

    fn direct_target(&self, call: Value) -> Option<RelocTarget> {
        let callee = self.f.operand(call, 0);
        match self.f.as_symbol(callee) {
            Some((symbol, 0)) => Some(RelocTarget::Symbol(symbol)),
            _ => self.f.as_runtime(callee).map(RelocTarget::Runtime),
        }
    }

    /// A narrow integer that must be extended to 32 bits, once it is.
    fn extended(&mut self, value: Value, attrs: ParamAttrs) -> Option<VReg> {
        let ty = self.f.ty(value);
        if !attrs.flags.intersects(EXTENSIONS) || !ty.is_scalar_int() || ty.bits() >= 32 {
            return None;
        }
        if attrs.flags.contains(ParamFlags::SIGN_EXT) {
            let wide = self.s.temp(Type::I32);
            self.sign_extend_into(wide, value, 32);
            return Some(wide);
        }
        (self.zero_from(value) > stored_bits(ty)).then(|| {
            let rm = self.narrow_rm(value);
            self.compute(extension(ty.bits(), 32, false), Type::I32, rm)
        })
    }

    /// Stores the arguments that go on the stack, and adds the others to `operands`.
    fn pass_arguments(
        &mut self,
        call: Value,
        plan: &Plan,
        hidden: Option<VReg>,
        operands: &mut Operands,
    ) -> Result<(), Diagnostic> {
        if plan.arguments.stack_bytes > MAX_ARGUMENT_BYTES {
            return Err(Diagnostic::unsupported(self.f.loc(call), "more than 512 MiB of arguments"));
        }
        let body = &mut self.s.body;
        body.outgoing_bytes =
            body.outgoing_bytes.max(plan.arguments.stack_bytes).max(popped_bytes(plan.convention, &plan.arguments));
        body.outgoing_align = body.outgoing_align.max(plan.arguments.stack_align);
        let mut places = plan.arguments.places.iter().zip(&plan.params);
        if let Some((hidden, (Passing::Reg(reg), _))) = hidden.and_then(|hidden| Some((hidden, places.next()?))) {
            operands.push(Operand::reg(hidden).fixed(*reg));
        }
        for (&value, (&place, param)) in self.f.call_args(call).iter().zip(places) {
            let extended = self.extended(value, param.attrs);
            match (place, extended) {
                (Passing::Reg(reg), _) => {
                    operands.push(Operand::reg(extended.unwrap_or_else(|| self.s.floating(value))).fixed(reg))
                }
                (Passing::Stack(offset), _) if param.attrs.flags.contains(ParamFlags::BY_VALUE) => {
                    self.copy_argument(value, offset as i32, param.attrs.bytes);
                }
                (Passing::Stack(offset), _) if param.attrs.flags.intersects(EXTENSIONS) && param.ty.bits() < 32 => {
                    let wide = extended.unwrap_or_else(|| self.s.reg(value));
                    self.store_operand(Rm::fixed(Base::Outgoing, offset as i32), Operand::reg(wide), Type::I32);
                }
                (Passing::Stack(offset), _) => self.store_value(Rm::fixed(Base::Outgoing, offset as i32), value),
                (Passing::Special(_), _) => unreachable!("only results are special"),
            }
        }
        if self.f.call_site(call).fixed_args.is_some() {
            let count = self.s.with_recipe(Recipe::Bits(plan.arguments.vector_count.into()), Type::I32);
            operands.push(Operand::reg(count).fixed(RAX));
        }
        Ok(())
    }

    fn copy_argument(&mut self, source: Value, offset: i32, bytes: u32) {
        let to = Rm::fixed(Base::Outgoing, offset);
        if bytes > MAX_UNROLLED_COPY {
            let destination = self.compute(crate::opcodes::LEA.sized(64), Type::PTR, to);
            let (source, count) = (self.s.floating(source), self.s.with_recipe(Recipe::Bits(bytes.into()), Type::I64));
            let operands =
                [(destination, RDI), (source, RSI), (count, RCX)].map(|(vreg, reg)| Operand::reg(vreg).fixed(reg));
            return self.push(Inst::Bytes(&[0xf3, 0xa4]), Traits::empty(), RegSet::of(&[RDI, RSI, RCX]), &operands);
        }
        let (from, mut done) = (self.address(source), 0);
        for ty in [Type::F128, Type::I64, Type::I32, Type::I16, Type::I8] {
            while bytes - done >= ty.store_size() {
                let piece = self.s.temp(ty);
                self.load_into(piece, ty, from.plus(done as i32));
                self.store_operand(to.plus(done as i32), Operand::reg(piece), ty);
                done += ty.store_size();
            }
        }
    }

    fn passes_wide_vectors(&self, operands: &[Operand]) -> bool {
        operands.iter().any(|operand| !operand.is_def() && self.s.body.vregs[operand.vreg].width > 16)
    }

    /// The memory for the results of a call that doesn't return them in registers.
    fn result_slot(&mut self, call: Value) -> graver_codegen::Slot {
        let (_, size, align) = result_offsets(self.result_types(call));
        let data = SlotData { size: size.into(), align, purpose: Purpose::Variable };
        *self.backend.result_slots.entry(call).or_insert_with(|| self.s.body.slots.push(data))
    }

    pub fn call(&mut self, call: Value) -> Result<(), Diagnostic> {
        let (plan, mut operands) = (self.plan(call), Operands::new());
        let is_invoke = self.f.op(call) == Op::Invoke;
        if !is_invoke {
            self.result_operands(call, &plan, &mut operands);
        }
        let (result_count, hidden) = (operands.len(), plan.results.is_none().then(|| self.result_slot(call)));
        let hidden = hidden.map(|slot| self.s.with_recipe(Recipe::SlotAddress(slot, 0), Type::PTR));
        self.pass_arguments(call, &plan, hidden, &mut operands)?;
        let (target, passes_wide_vectors) = (self.direct_target(call), self.passes_wide_vectors(&operands));
        let callee = target.is_none().then(|| self.rm(self.f.operand(call, 0)));
        operands.extend(callee.iter().flat_map(|rm| rm.operands().iter().copied()));
        let (mem, popped) = (callee.and_then(|rm| rm.mem), popped_bytes(plan.convention, &plan.arguments));
        self.push(
            Inst::Call { target, mem, popped, passes_wide_vectors },
            Traits::CALL,
            ALL - plan.preserved,
            &operands,
        );
        if !is_invoke {
            self.receive_results(call, &plan, &operands[..result_count]);
        }
        Ok(())
    }

    pub fn invoke_results(&mut self, invoke: Value) {
        let (plan, mut operands) = (self.plan(invoke), Operands::new());
        self.result_operands(invoke, &plan, &mut operands);
        self.s.push(0, Traits::ARRIVAL, RegSet::EMPTY, &operands);
        self.receive_results(invoke, &plan, &operands);
    }

    fn result_operands(&mut self, call: Value, plan: &Plan, operands: &mut Operands) {
        let attrs = self.f.call_site(call).result_attrs;
        for (result, place) in self.f.results(call).zip(plan.results.iter().flatten()) {
            if let (Passing::Reg(reg), true) = (place, self.s.is_needed(result)) {
                operands.push(Operand::def(self.arriving(result, attrs)).fixed(*reg));
            }
        }
    }

    fn receive_results(&mut self, call: Value, plan: &Plan, operands: &[Operand]) {
        let Some(places) = &plan.results else {
            let (slot, (offsets, ..)) = (self.result_slot(call), result_offsets(self.result_types(call)));
            for (result, offset) in self.f.results(call).zip(offsets) {
                let dst = self.s.def(result);
                self.load_into(dst, self.f.ty(result), Rm::fixed(Base::Slot(slot), offset as i32));
            }
            return;
        };
        let mut arrived = operands.iter();
        for (result, place) in self.f.results(call).zip(places) {
            if let Passing::Special(_) = place {
                let dst = self.s.def(result);
                self.pop_x87(dst);
            } else if let Some(operand) = self.s.is_needed(result).then(|| arrived.next()).flatten() {
                self.settle(result, operand.vreg);
            }
        }
    }

    /// The register in which a value from other code arrives. Only the low bit of an `i1` that isn't extended counts.
    pub fn arriving(&mut self, value: Value, attrs: ParamAttrs) -> VReg {
        let is_loose = self.f.ty(value) == Type::I1 && !attrs.flags.contains(ParamFlags::ZERO_EXT);
        if is_loose { self.s.temp(Type::I1) } else { self.s.def(value) }
    }

    pub fn settle(&mut self, value: Value, arrived: VReg) {
        let own = self.s.def(value);
        if own != arrived {
            self.low_bit(own, arrived);
        }
    }

    /// Why a call that is followed by this function's return can't be a jump.
    fn tail_call_obstacle(&self, call: Value, plan: &Plan) -> Option<&'static str> {
        let (f, site, backend) = (self.f, self.f.call_site(call), &self.backend);
        let is_required = site.attrs.contains(FnAttrs::MUST_TAIL) || plan.convention.callee_pops;
        let passed_on = |index: usize| {
            struct_return(&plan.params).and_then(|own| f.call_args(call).get(own)) == Some(&f.params()[index])
        };
        let extension = f.signature.result_attrs.flags & EXTENSIONS;
        let returns_alike = match plan.results {
            _ if struct_return(&f.signature.params).is_some_and(|index| !passed_on(index)) => false,
            Some(_) if f.signature.results.is_empty() => self.result_types(call).all(|ty| ty != Type::F80),
            None if f.signature.results.is_empty() => false,
            _ => site.result_attrs.flags.contains(extension),
        };
        let in_registers = plan
            .arguments
            .places
            .iter()
            .filter_map(|place| if let Passing::Reg(reg) = place { Some(*reg) } else { None });
        let in_registers = in_registers.fold(RegSet::EMPTY, |set, reg| set | reg);
        let room = super::incoming(backend.convention, &f.signature).stack_bytes;
        let moves_stack =
            plan.arguments.stack_bytes > 0 || popped_bytes(plan.convention, &plan.arguments) != backend.popped_bytes;
        let needs_r10 = in_registers.contains(R10) || in_registers.contains(R11) && self.direct_target(call).is_none();
        Some(match () {
            () if !returns_alike => "that returns in another way",
            () if plan.convention.callee_pops != backend.convention.callee_pops => "to another convention",
            () if !(backend.callee_saved - plan.preserved).is_empty() => "to another convention",
            () if !(backend.callee_saved & in_registers).is_empty() => "with arguments in preserved registers",
            () if f.signature.is_variadic && is_required => "that forwards variadic arguments",
            () if moves_stack && (!is_required || needs_r10) => "with these arguments on the stack",
            () if !plan.convention.callee_pops && plan.arguments.stack_bytes > room => {
                "with more arguments than its caller"
            }
            () if !is_required && (backend.survey.calls_setjmp || f.attrs.contains(FnAttrs::NO_TAIL_CALLS)) => "here",
            () => return None,
        })
    }

    /// Returns whether it took the place of the return.
    fn tail_call(&mut self, call: Value) -> Result<bool, Diagnostic> {
        let (attrs, plan, mut operands) = (self.f.call_site(call).attrs, self.plan(call), Operands::new());
        match self.tail_call_obstacle(call, &plan) {
            Some(why) if attrs.contains(FnAttrs::MUST_TAIL) => {
                return Err(Diagnostic::unsupported(self.f.loc(call), format_args!("a `musttail` call {why}")));
            }
            Some(_) => return Ok(false),
            None => self.s.absorb(call),
        }
        self.check_canary();
        let hidden = plan.results.is_none().then(|| self.result_address());
        self.pass_arguments(call, &plan, hidden, &mut operands)?;
        let (target, passes_wide_vectors) = (self.direct_target(call), self.passes_wide_vectors(&operands));
        if target.is_none() {
            let reg = if plan.arguments.places.contains(&Passing::Reg(R11)) { R10 } else { R11 };
            operands.push(Operand::reg(self.s.floating(self.f.operand(call, 0))).fixed(reg));
        }
        let (stack_bytes, popped) = (plan.arguments.stack_bytes, popped_bytes(plan.convention, &plan.arguments));
        let moves_stack = stack_bytes > 0 || popped != self.backend.popped_bytes;
        self.backend.frame.has_hidden_calls |= moves_stack;
        let traits = if moves_stack { Traits::USES_FRAME } else { Traits::RETURN };
        self.push(
            Inst::TailCall { target, stack_bytes, popped, passes_wide_vectors },
            traits,
            RegSet::EMPTY,
            &operands,
        );
        Ok(true)
    }

    pub fn result_address(&mut self) -> VReg {
        *self.backend.result_address.get_or_insert_with(|| self.s.temp(Type::PTR))
    }

    pub fn ret(&mut self, node: Value) -> Result<(), Diagnostic> {
        let (f, values) = (self.f, self.f.operands(node));
        let last =
            std::iter::successors(f.prev(node), |&node| f.prev(node)).find(|&node| f.op(node) != Op::LifetimeEnd);
        let wanted = if self.s.optimize || self.backend.convention.callee_pops {
            FnAttrs::TAIL | FnAttrs::MUST_TAIL
        } else {
            FnAttrs::MUST_TAIL
        };
        let is_tail_call = |&call: &Value| {
            f.op(call) == Op::Call && f.call_site(call).attrs.intersects(wanted) && is_returned(f, call)
        };
        if let Some(call) = last.filter(is_tail_call)
            && self.tail_call(call)?
        {
            return Ok(());
        }
        self.check_canary();
        let (types, mut operands) = (values.iter().map(|&value| f.ty(value)), Operands::new());
        if let Some(places) = self.backend.convention.assign_results(types.clone()) {
            for (&value, place) in values.iter().zip(places).rev() {
                match place {
                    Passing::Reg(reg) => {
                        let vreg =
                            self.extended(value, f.signature.result_attrs).unwrap_or_else(|| self.s.floating(value));
                        operands.push(Operand::reg(vreg).fixed(reg));
                    }
                    _ => self.push_x87(value),
                }
            }
            if let Some(index) = struct_return(&f.signature.params).filter(|_| values.is_empty()) {
                operands.push(self.reg(f.params()[index]).fixed(RAX));
            }
        } else {
            let address = self.result_address();
            for (&value, offset) in values.iter().zip(result_offsets(types).0) {
                self.store_value(Rm::at(address, offset as i32), value);
            }
            operands.push(Operand::reg(address).fixed(RAX));
        }
        let passes_wide_vectors = values.iter().any(|&value| representation(f.ty(value)).1 > 16);
        self.push(Inst::Return { passes_wide_vectors }, Traits::RETURN, RegSet::EMPTY, &operands);
        Ok(())
    }

    pub fn landing_pad(&mut self, node: Value) -> Result<(), Diagnostic> {
        let operands: Operands =
            self.f.results(node).zip([RAX, RDX]).map(|(result, reg)| self.result(result).fixed(reg)).collect();
        self.s.push(0, Traits::ARRIVAL, RegSet::EMPTY, &operands);
        self.s.record_landing_pad()
    }

    pub fn type_id(&mut self, node: Value) -> Result<(), Diagnostic> {
        let selector = self.s.type_selector(self.f.operand(node, 0))?;
        let vreg = self.s.make(Recipe::Bits(selector.into()), Type::I32);
        self.s.rename(node, vreg);
        Ok(())
    }

    pub fn resume(&mut self, node: Value) {
        let target = RuntimeFn::named("_Unwind_Resume").map(RelocTarget::Runtime);
        let exception = Operand::reg(self.s.floating(self.f.operand(node, 0))).fixed(RDI);
        let call = Inst::Call { target, mem: None, popped: 0, passes_wide_vectors: false };
        self.push(call, Traits::CALL, ALL - SYSTEM_V.callee_saved, &[exception]);
        self.plain(Inst::Bytes(&[0x0f, 0x0b]), &[]);
    }
}
