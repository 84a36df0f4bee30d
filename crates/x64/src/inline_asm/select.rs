//! Chooses among each operand's constraints, and tells the allocator.

use graver_codegen::inline_asm::{Constraints, OperandRequest, TemplatePiece, pieces};
use graver_codegen::{
    CallLowering, Class, FrameSlotData, InstTraits, MachineOperand, Purpose, Reg, RegSet, Tie, VReg, representation,
};
use graver_ir::{Align, Diagnostic, FnAttrs, Op, Type, Value};

use super::names::{self, ConstraintCode, class_of};
use super::{AsmArgument, Statement, print};
use crate::Features;
use crate::inst::{Condition, Inst, MemBase, OperandForm, SegmentRegister};
use crate::opcodes::*;
use crate::registers::{GENERAL, RAX, RBP, RBX, RCX, RDX, RSP, X87_DEPTH, mask, xmm};
use crate::select::{Lowering, Rm};

const UPPER_AND_K0: RegSet = RegSet::span(xmm(16), mask(0));

#[derive(Clone, Copy, PartialEq, Eq)]
enum Choice {
    Constant,
    Memory,
    /// The memory that the value points to.
    Address,
    Any(Class),
    Fixed(Reg),
    X87(Option<u8>),
    Flag(CondCode),
    Label(usize),
    /// An output that nobody reads, in a register that the function may lack. It counts as a clobber.
    Discarded(Reg),
}

/// One operand of the template.
struct PlacedOperand<'a> {
    request: OperandRequest<'a>,
    choice: Choice,
}

#[derive(Default)]
struct Clobbers {
    registers: RegSet,
    /// A bit for each depth.
    x87: u8,
    stack: bool,
}

/// Where an output is after the statement.
enum OutputHome {
    Register(VReg),
    Memory(Rm),
}

impl Clobbers {
    fn of(names: &[&str]) -> Result<Clobbers, String> {
        let mut all = Clobbers::default();
        for name in names.iter().map(|name| name.to_ascii_lowercase()) {
            match (names::register(&name), names::x87_register(&name)) {
                (Some(RSP), _) => all.stack = true,
                (Some(reg), _) => all.registers |= reg,
                (_, Some(depth)) => all.x87 |= 1 << depth,
                _ if names::is_never_live(&name) => all.stack |= name == "redzone",
                _ => return Err(format!("that overwrites `{name}`")),
            }
        }
        Ok(all)
    }
}

impl<'a> Lowering<'_, 'a, '_> {
    pub fn inline_asm(&mut self, node: Value) -> Result<(), Diagnostic> {
        let f = self.f;
        let refusal = |why| Diagnostic::unsupported(f.loc(node), format_args!("inline assembly {why}"));
        let asm = f.call_site(node).asm.clone().expect("assembly has a template");
        let template = pieces(&asm.template, asm.is_intel_syntax.into());
        let template = template.ok_or_else(|| Diagnostic::new(f.loc(node), "this assembly has a malformed `$`"))?;
        let mut first_refusal = None;
        for alternative in 0..Constraints::alternatives(f, node) {
            let Constraints { operands, clobbers } = Constraints::of(f, node, alternative)?;
            let clobbers = Clobbers::of(&clobbers).map_err(refusal)?;
            match self.choose_places(operands, &template, clobbers.registers) {
                Ok(placed) => {
                    let statement = Statement { asm: asm.clone(), arguments: Vec::new(), ties: Vec::new() };
                    return self.statement(statement, &placed, &clobbers, &template).map_err(refusal);
                }
                Err(why) => first_refusal = first_refusal.or(Some(why)),
            }
        }
        Err(refusal(first_refusal.expect("at least one alternative")))
    }

    fn choose_places(
        &self,
        requests: Vec<OperandRequest<'a>>,
        template: &[TemplatePiece],
        clobbers: RegSet,
    ) -> Result<Vec<PlacedOperand<'a>>, String> {
        let named = requests.iter().flat_map(|request| &request.codes).filter_map(|code| match names::code(code)? {
            ConstraintCode::Exactly(reg) => Some(reg),
            _ => None,
        });
        let mut taken = named.fold(clobbers, |set, reg| set | reg);
        let mut placed = Vec::<PlacedOperand>::new();
        for (number, request) in requests.iter().enumerate() {
            let ty = request.ty;
            let pointer = self.f.ty(request.value);
            if request.is_indirect && pointer != Type::PTR && SegmentRegister::of(pointer).is_none() {
                return Err(request.refusal(self.f));
            }
            let needs_high_byte = template.contains(&TemplatePiece::Operand { number, modifier: Some(b'h') });
            let codes = request.codes.iter().filter_map(|code| names::code(code)).map(|code| match code {
                ConstraintCode::Any(Class::General) if needs_high_byte => ConstraintCode::OneOf(&[RAX, RCX, RDX, RBX]),
                code => code,
            });
            let rank = |choice: &Choice| match choice {
                Choice::Constant => 0,
                Choice::Memory if request.is_indirect && request.tied.is_none() => 1,
                Choice::Any(class) if *class == representation(ty).class => 2,
                Choice::Memory => 4,
                _ => 3,
            };
            let choice = match request.tied_output() {
                _ if request.label.is_some() => request.label.map(Choice::Label),
                Some(output) => Some(placed[output].choice).filter(|&choice| self.holds(choice, ty)),
                None => codes.filter_map(|code| self.choice(code, request, ty, taken)).min_by_key(rank),
            };
            let Some(choice) = choice else {
                return Err(request.refusal(self.f));
            };
            if let Choice::Fixed(reg) = choice {
                taken |= reg;
            }
            placed.push(PlacedOperand { request: request.clone(), choice });
        }
        self.fall_back_on_memory(&mut placed, taken);
        Ok(placed)
    }

    /// Moves operands such as "rm" and "g" to memory, from the last one on, until there are registers for the others.
    fn fall_back_on_memory(&self, placed: &mut [PlacedOperand], taken: RegSet) {
        // It is too early to know whether the frame will keep a pointer and a base.
        let has_thread = self.f.attrs.contains(FnAttrs::GC);
        let reserved = u32::from(self.backend.survey.has_dynamic_stack) + u32::from(has_thread);
        let available = (GENERAL - taken - RBP).len().saturating_sub(reserved);
        let mut needed: u32 = placed.iter().map(|operand| self.registers_for(&operand.request, operand.choice)).sum();
        for number in (0..placed.len()).rev() {
            let PlacedOperand { ref request, choice } = placed[number];
            let allows_memory =
                |code: &&str| matches!(names::code(code), Some(ConstraintCode::Memory | ConstraintCode::Anything));
            let spared =
                self.registers_for(request, choice).saturating_sub(self.registers_for(request, Choice::Memory));
            if needed > available && spared > 0 && request.codes.iter().any(allows_memory) {
                needed -= spared;
                for operand in [Some(number), request.tied].into_iter().flatten() {
                    placed[operand].choice = Choice::Memory;
                }
            }
        }
    }

    /// The most general registers that an operand takes, besides any that it names.
    fn registers_for(&self, request: &OperandRequest, choice: Choice) -> u32 {
        let base_and_index = if self.f.op(request.value) == Op::Alloca { 0 } else { 2 };
        match choice {
            _ if request.tied_output().is_some() => 0,
            Choice::Any(Class::General) => 1,
            Choice::Memory if request.is_indirect => base_and_index,
            Choice::Address => base_and_index,
            _ => 0,
        }
    }

    /// How one code would hold an operand.
    fn choice(&self, code: ConstraintCode, request: &OperandRequest, ty: Type, taken: RegSet) -> Option<Choice> {
        let f = self.f;
        let value = request.value;
        let is_plain_input = !request.is_output && !request.is_indirect;
        let is_integer_input = is_plain_input && representation(ty).class == Class::General;
        let number = if is_integer_input { f.const_signed(value) } else { None };
        let is_symbol = is_plain_input && request.symbol(f).is_some();
        let choice = match code {
            ConstraintCode::Number(least, most) => {
                let readings = [number?, f.const_bits(value)? as i64];
                readings.iter().any(|reading| (least..=most).contains(reading)).then_some(Choice::Constant)?
            }
            ConstraintCode::LowBytes => {
                let is_mask = number.is_some() && matches!(f.const_bits(value)?, 0xff | 0xffff | 0xffff_ffff);
                is_mask.then_some(Choice::Constant)?
            }
            ConstraintCode::Address => {
                (is_plain_input && matches!(ty, Type::PTR | Type::I64)).then_some(Choice::Address)?
            }
            ConstraintCode::Symbolic { takes_numbers } => {
                // Where a register is allowed too, the instruction may have no room for an address or for 64 bits.
                let is_forced = request.codes.len() == 1;
                let fits = takes_numbers && number.is_some_and(|number| is_forced || i32::try_from(number).is_ok());
                (fits || is_symbol && is_forced).then_some(Choice::Constant)?
            }
            ConstraintCode::Anything if number.is_some() || is_symbol => Choice::Constant,
            ConstraintCode::Anything if request.is_indirect && request.tied.is_none() || ty == Type::F80 => {
                Choice::Memory
            }
            ConstraintCode::Anything => Choice::Any(representation(ty).class),
            ConstraintCode::Memory => Choice::Memory,
            ConstraintCode::Any(class) => Choice::Any(class),
            ConstraintCode::OneOf(registers) => Choice::Fixed(*registers.iter().find(|&&reg| !taken.contains(reg))?),
            ConstraintCode::Exactly(reg) if UPPER_AND_K0.contains(reg) && request.is_discarded(f) => {
                Choice::Discarded(reg)
            }
            ConstraintCode::Exactly(reg) => Choice::Fixed(reg),
            ConstraintCode::X87(depth) => Choice::X87(depth),
            ConstraintCode::Flag(condition) => request.is_output.then_some(Choice::Flag(condition))?,
        };
        self.holds(choice, ty).then_some(choice)
    }

    fn holds(&self, choice: Choice, ty: Type) -> bool {
        let fits = |class| match class {
            _ if ty == Type::VOID || ty == Type::F80 => false,
            Class::General => ty.store_size() <= 8,
            Class::Vector => ty.store_size() <= crate::vector::longest_register(self.backend.features),
            _ => ty.is_scalar_int() && self.has(if ty.bits() <= 16 { Features::AVX512F } else { Features::AVX512BW }),
        };
        match choice {
            Choice::Constant | Choice::Memory | Choice::Address | Choice::Label(_) | Choice::Discarded(_) => true,
            Choice::Any(class) => fits(class),
            Choice::Fixed(reg) => fits(class_of(reg)) && reg != mask(0) && reg != RSP,
            Choice::X87(_) => matches!(ty, Type::F32 | Type::F64 | Type::F80),
            Choice::Flag(_) => ty.is_scalar_int(),
        }
    }

    fn new_slot(&mut self, ty: Type) -> Rm {
        let size = u64::from(ty.store_size().next_power_of_two().max(8));
        let data = FrameSlotData { size, align: Align::new(size), purpose: Purpose::Variable };
        Rm::fixed(MemBase::Slot(self.s.body.slots.push(data)), 0)
    }

    /// An input in a register of this class.
    fn input_in(&mut self, class: Class, operand: &PlacedOperand, is_fixed: bool) -> VReg {
        let value = operand.request.value;
        let ty = operand.request.ty;
        if class == Class::Mask {
            let word = self.input_in(Class::General, operand, false);
            return self.move_mask(word, ty.bits());
        }
        let from = if operand.request.is_indirect {
            self.address(value)
        } else if representation(ty).class != class {
            let slot = self.new_slot(ty);
            self.store_value(slot, value);
            slot
        } else {
            return if is_fixed { self.s.floating(value) } else { self.s.reg(value) };
        };
        let vreg = self.s.temp(carrier(class, ty));
        self.load_into(vreg, carrier(class, ty), from);
        vreg
    }

    /// The memory of an operand. That of a direct one is its own.
    fn memory_of(&mut self, operand: &PlacedOperand) -> Rm {
        if operand.request.is_indirect {
            self.address(operand.request.value)
        } else {
            self.new_slot(operand.request.ty)
        }
    }

    fn statement(
        &mut self,
        mut statement: Statement,
        placed: &[PlacedOperand],
        clobbers: &Clobbers,
        template: &[TemplatePiece],
    ) -> Result<(), String> {
        let fixed_outputs = fixed_outputs(placed)?;
        let stack = x87_inputs(placed)?;
        let writes_early = !clobbers.registers.is_empty()
            || placed.iter().any(|operand| operand.request.is_early || operand.request.tied.is_some());
        let mut operands = Vec::<MachineOperand>::new();
        let mut deliveries = Vec::new();
        let mut arguments: Vec<Option<AsmArgument>> = vec![None; placed.len()];
        let mut uses_frame = statement.asm.aligns_stack || clobbers.stack;

        for (number, operand) in placed.iter().enumerate() {
            let &PlacedOperand { ref request, choice } = operand;
            if !request.is_output {
                continue;
            }
            let ty = request.ty;
            let class = match choice {
                Choice::Any(class) => class,
                Choice::Fixed(reg) => class_of(reg),
                Choice::Flag(_) | Choice::Discarded(_) => {
                    arguments[number] = Some(AsmArgument::Unnamed);
                    continue;
                }
                Choice::Constant | Choice::Memory | Choice::Address | Choice::X87(_) | Choice::Label(_) => continue,
            };
            let is_ready = !request.is_indirect && representation(ty).class == class && ty != Type::I1;
            let vreg = if is_ready { self.s.def(request.value) } else { self.s.temp(carrier(class, ty)) };
            if !is_ready {
                deliveries.push((operand, OutputHome::Register(vreg)));
            }
            arguments[number] = Some(AsmArgument::Register(operands.len(), ty));
            operands.push(match choice {
                Choice::Fixed(reg) => MachineOperand::def(vreg).fixed(reg),
                _ => MachineOperand::def(vreg),
            });
        }

        let mut homes: Vec<Option<Rm>> = vec![None; placed.len()];
        for (number, operand) in placed.iter().enumerate() {
            let &PlacedOperand { ref request, choice } = operand;
            let ty = request.ty;
            let value = request.value;
            let output = request.tied_output();
            let mut input = match choice {
                Choice::Constant => {
                    let symbol = request.symbol(self.f).map(|(symbol, offset)| AsmArgument::Symbol(symbol, offset));
                    let bits = if ty == Type::I1 {
                        self.f.const_bits(value).map(|bit| bit as i64)
                    } else {
                        self.f.const_signed(value)
                    };
                    arguments[number] = symbol.or(bits.map(AsmArgument::Number));
                    continue;
                }
                Choice::Memory => {
                    let home = match output.and_then(|output| homes[output]) {
                        Some(shared) => shared,
                        None => self.memory_of(operand),
                    };
                    if request.is_indirect {
                        if output.is_some_and(|output| placed[output].request.value != value) {
                            return Err("that ties two places in memory".into());
                        }
                    } else if request.is_output {
                        deliveries.push((operand, OutputHome::Memory(home)));
                    } else {
                        self.store_value(home, value);
                    }
                    let start = operands.len();
                    let mem = home.mem.expect("an address");
                    // The address of an output must outlast the other outputs.
                    operands.extend(if writes_early || request.is_output { home.late() } else { home }.operands());
                    uses_frame |= matches!(mem.base, MemBase::Slot(_));
                    homes[number] = Some(home);
                    arguments[number] = Some(AsmArgument::Memory(mem, start..operands.len()));
                    continue;
                }
                Choice::Address => {
                    let home = self.address(value);
                    let start = operands.len();
                    let mem = home.mem.expect("an address");
                    operands.extend(if writes_early { home.late() } else { home }.operands());
                    uses_frame |= matches!(mem.base, MemBase::Slot(_));
                    arguments[number] = Some(AsmArgument::Memory(mem, start..operands.len()));
                    continue;
                }
                Choice::X87(depth) => {
                    let pushed = stack.iter().position(|&input| input == number).map(|depth| depth as u8);
                    arguments[number] = pushed.or(depth).map(AsmArgument::X87);
                    continue;
                }
                Choice::Label(label) => {
                    arguments[number] = Some(AsmArgument::Label(label));
                    continue;
                }
                _ if request.is_output => continue,
                Choice::Discarded(_) => unreachable!("no input is tied to it"),
                Choice::Flag(_) => return Err("with an input that is tied to a condition".into()),
                Choice::Fixed(reg) => MachineOperand::reg(self.input_in(class_of(reg), operand, true)).fixed(reg),
                Choice::Any(class) => MachineOperand::reg(self.input_in(class, operand, false)),
            };
            let shared = output.and_then(|output| arguments[output].clone());
            match (choice, &shared) {
                (Choice::Any(_), &Some(AsmArgument::Register(to, _))) => {
                    statement.ties.push((to, operands.len()));
                    input = input.or_memory().tied(if to == 0 { Tie::Strong } else { Tie::None });
                }
                (Choice::Fixed(reg), _) if (fixed_outputs | clobbers.registers).contains(reg) => {}
                _ if writes_early => input = input.late(),
                _ => {}
            }
            let index = if let Some(AsmArgument::Register(to, _)) = shared { to } else { operands.len() };
            arguments[number] = Some(AsmArgument::Register(index, ty));
            operands.push(input);
        }

        statement.arguments =
            arguments.into_iter().collect::<Option<_>>().ok_or("with an output in any x87 register")?;
        print::check(&statement, template, &operands, self.s.body)?;
        for &input in stack.iter().rev() {
            self.push_x87_operand(&placed[input]);
        }
        self.backend.frame.has_hidden_calls |= statement.asm.aligns_stack || clobbers.stack;
        let mut traits = InstTraits::empty();
        traits.set(InstTraits::USES_FRAME, uses_frame);
        traits.set(InstTraits::ASM_GOTO, statement.asm.label_count() > 0);
        let inst = Inst::Asm(self.backend.statements.len() as u32);
        let discarded: RegSet = placed
            .iter()
            .filter_map(|operand| if let Choice::Discarded(reg) = operand.choice { Some(reg) } else { None })
            .collect();
        self.push(inst, traits, (clobbers.registers | discarded) - fixed_outputs, &operands);
        self.backend.statements.push(statement);
        self.read_conditions(placed, &mut deliveries);
        self.empty_x87(placed, &stack, clobbers.x87)?;
        for (operand, home) in deliveries {
            self.deliver(operand, home);
        }
        Ok(())
    }

    /// Gives the outputs such as `@ccz` their values, before anything changes the flags.
    fn read_conditions<'p, 'r>(
        &mut self,
        placed: &'p [PlacedOperand<'r>],
        deliveries: &mut Vec<(&'p PlacedOperand<'r>, OutputHome)>,
    ) {
        let mut bits = Vec::new();
        for operand in placed {
            if let Choice::Flag(condition) = operand.choice {
                let bit = self.s.temp(Type::I1);
                self.set(bit, Condition::Is(condition));
                bits.push((operand, bit));
            }
        }
        for (operand, bit) in bits {
            let extended = self.compute(MOVZX_BYTE, Type::I64, bit.into());
            if operand.request.is_indirect {
                deliveries.push((operand, OutputHome::Register(extended)));
            } else {
                self.s.rename(operand.request.value, extended);
            }
        }
    }

    /// Takes an output to where the rest of the function expects it.
    fn deliver(&mut self, operand: &PlacedOperand, place: OutputHome) {
        let value = operand.request.value;
        let ty = operand.request.ty;
        let home = match place {
            OutputHome::Memory(home) => home,
            OutputHome::Register(mut vreg) => {
                if self.s.body.vregs[vreg].class == Class::Mask {
                    vreg = self.move_mask(vreg, ty.bits());
                }
                let home = self.memory_of(operand);
                let class = self.s.body.vregs[vreg].class;
                self.store_operand(home, MachineOperand::reg(vreg), carrier(class, ty));
                home
            }
        };
        if !operand.request.is_indirect {
            let own = self.s.def(value);
            let loaded = if ty == Type::I1 { self.s.temp(ty) } else { own };
            self.load_into(loaded, ty, home);
            if loaded != own {
                self.clean(own, loaded);
            }
        }
    }

    fn push_x87_operand(&mut self, operand: &PlacedOperand) {
        let home = self.memory_of(operand);
        if !operand.request.is_indirect {
            self.store_value(home, operand.request.value);
        }
        let [push, _] = x87_moves(operand.request.ty);
        self.emit(OperandForm::Rm, push, &[], home);
    }

    /// The statement has popped the inputs that it overwrites, and pushed its outputs.
    fn empty_x87(&mut self, placed: &[PlacedOperand], inputs: &[usize], clobbered: u8) -> Result<(), String> {
        let outputs =
            || placed.iter().filter(|operand| operand.request.is_output && matches!(operand.choice, Choice::X87(_)));
        for depth in 0..outputs().count() as u8 {
            let output = outputs().find(|output| output.choice == Choice::X87(Some(depth)));
            let output = output.ok_or("whose x87 outputs are not at the top of that stack")?;
            let home = self.memory_of(output);
            let [_, pop] = x87_moves(output.request.ty);
            self.emit(OperandForm::Rm, pop, &[], home);
            self.deliver(output, OutputHome::Memory(home));
        }
        for &input in inputs {
            let is_popped = |depth: u8| {
                clobbered >> depth & 1 != 0 || outputs().any(|output| output.choice == placed[input].choice)
            };
            if !matches!(placed[input].choice, Choice::X87(Some(depth)) if is_popped(depth)) {
                self.plain(Inst::Bytes(DROP_X87), &[]);
            }
        }
        Ok(())
    }
}

/// The type as which a register of this class holds the bits of a `ty`.
fn carrier(class: Class, ty: Type) -> Type {
    match (class, ty.store_size()) {
        _ if representation(ty).class == class => ty,
        (Class::General, bytes) => Type::int(8 * bytes),
        (Class::Mask, _) => Type::I1.vector(64),
        (_, bytes) => Type::I8.vector(bytes.max(2)),
    }
}

/// The push and the pop.
fn x87_moves(ty: Type) -> [Opcode; 2] {
    match ty {
        Type::F32 => [FLD_SINGLE, FSTP_SINGLE],
        Type::F64 => [FLD_DOUBLE, FSTP_DOUBLE],
        _ => [FLD_EXTENDED, FSTP_EXTENDED],
    }
}

/// The registers that outputs name. No two outputs, and no two inputs, may need the same one.
fn fixed_outputs(placed: &[PlacedOperand]) -> Result<RegSet, String> {
    let mut inputs = RegSet::EMPTY;
    let mut outputs = RegSet::EMPTY;
    for operand in placed {
        if let Choice::Fixed(reg) = operand.choice {
            let set = if operand.request.is_output { &mut outputs } else { &mut inputs };
            if set.contains(reg) {
                return Err(format!("with two values in `{}`", names::name(reg, 8)));
            }
            *set |= reg;
        }
    }
    Ok(outputs)
}

/// The inputs on the x87 stack, from its top.
fn x87_inputs(placed: &[PlacedOperand]) -> Result<Vec<usize>, String> {
    let mut inputs = Vec::new();
    for (number, operand) in placed.iter().enumerate() {
        if let Choice::X87(depth) = operand.choice
            && !operand.request.is_output
        {
            inputs.push((number, depth));
        }
    }
    // Those that may be at any depth go below the others.
    inputs.sort_by_key(|&(_, depth)| depth.unwrap_or(u8::MAX));
    let is_in_place = (0..).zip(&inputs).all(|(at, &(_, depth))| depth.is_none_or(|depth| usize::from(depth) == at));
    if !is_in_place || inputs.len() > X87_DEPTH {
        return Err("whose x87 inputs are not at the top of that stack".into());
    }
    Ok(inputs.into_iter().map(|(number, _)| number).collect())
}
