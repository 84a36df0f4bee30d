//! Chooses among each operand's constraints, and tells the allocator.

use graver_codegen::inline_asm::{Constraints, OperandRequest, TemplatePiece, pieces, symbol_name};
use graver_codegen::{Class, InstTraits, MachineOperand, Reg, RegSet, Tie, VReg, representation};
use graver_ir::{Diagnostic, Type, Value};

use super::{AsmArgument, Statement, names};
use crate::inst::Inst;
use crate::opcodes::{CSINC, Cond, LoadStore, from_vector, to_vector};
use crate::registers::{ALL, LR, SCRATCH, SPARE, VECTOR, v};
use crate::select::{Lowering, ZERO};

#[derive(Clone, Copy)]
enum Choice {
    Constant(AsmArgument),
    Memory,
    Register(Class, Option<Reg>),
    Flag(Cond),
    /// An output that nobody reads, in a register that is never allocated.
    Discarded(Reg),
}

fn clobbered(names: &[&str]) -> Result<RegSet, String> {
    let mut set = RegSet::EMPTY;
    for name in names {
        let name = name.to_ascii_lowercase();
        match names::register(&name) {
            Some(reg) => set |= reg,
            None if names::is_never_live(&name) => {}
            None => return Err(format!("that overwrites `{name}`")),
        }
    }
    Ok(set)
}

fn named_register(code: &str) -> Option<Reg> {
    names::register(&code.strip_prefix('{')?.strip_suffix('}')?.to_ascii_lowercase())
}

/// An indirect output that is tied to an input is in a register, and is stored afterwards.
fn is_in_memory(request: &OperandRequest) -> bool {
    request.is_indirect && !(request.is_output && request.tied.is_some())
}

fn is_register_output(request: &OperandRequest) -> bool {
    request.is_output && !is_in_memory(request)
}

/// A type that the other file of registers holds.
fn counterpart(ty: Type) -> Type {
    if representation(ty).class == Class::General { Type::F64 } else { Type::I64 }
}

impl Lowering<'_, '_> {
    pub fn inline_asm(&mut self, node: Value) -> Result<(), Diagnostic> {
        let f = self.f;
        let refusal = |why| Diagnostic::unsupported(f.loc(node), format_args!("inline assembly {why}"));
        let asm = f.call_site(node).asm.clone().expect("assembly has a template");
        let template = pieces(&asm.template, 0)
            .ok_or_else(|| Diagnostic::new(f.loc(node), "this assembly has a malformed `$`"))?;
        // Going backwards leaves the first alternative that works or, if none does, the first one's refusal.
        let mut outcome = Err(String::new());
        for alternative in (0..Constraints::alternatives(f, node)).rev() {
            let Constraints { operands, clobbers } = Constraints::of(f, node, alternative)?;
            let clobbers = clobbered(&clobbers).map_err(refusal)?;
            outcome = match self.choose_places(&operands, clobbers) {
                Ok(choices) => Ok((operands, choices, clobbers)),
                Err(why) => outcome.map_err(|_| why),
            };
        }
        let (requests, choices, clobbers) = outcome.map_err(refusal)?;
        let mut statement = Statement {
            asm: asm.clone(),
            arguments: Vec::new(),
            ties: Vec::new(),
            unallocated_inputs: Vec::new(),
            unallocated_outputs: Vec::new(),
            symbol_names: Vec::new(),
        };
        self.statement(&mut statement, &requests, &choices, clobbers);
        statement.check(&template).map_err(refusal)?;
        for argument in &statement.arguments {
            statement.symbol_names.push(match *argument {
                AsmArgument::Symbol(symbol, _) => symbol_name(self.s.module, symbol, names::is_keyword),
                _ => String::new(),
            });
        }
        self.own.statements.push(statement);
        Ok(())
    }

    fn choose_places(&self, requests: &[OperandRequest], clobbers: RegSet) -> Result<Vec<Choice>, String> {
        let named = requests.iter().flat_map(|request| &request.codes).filter_map(|code| named_register(code));
        let mut taken = named.fold(clobbers, |set, reg| set | reg);
        let mut choices = Vec::new();
        let has_labels = requests.iter().any(|request| request.label.is_some());
        let mut fixed_inputs = RegSet::EMPTY;
        let mut fixed_outputs = RegSet::EMPTY;
        for request in requests {
            let ty = request.ty;
            if request.is_indirect && self.f.ty(request.value) != Type::PTR {
                return Err(request.refusal(self.f));
            }
            let rank = |choice: &Choice| match choice {
                Choice::Constant(_) => 0,
                Choice::Register(class, _) if *class == representation(ty).class => 1,
                Choice::Memory => 3,
                _ => 2,
            };
            let choice = match request.tied_output() {
                _ if request.label.is_some() => request.label.map(|label| Choice::Constant(AsmArgument::Label(label))),
                Some(output) => Some(choices[output]).filter(|choice| matches!(choice, Choice::Register(..))),
                None => request.codes.iter().filter_map(|code| self.choice(code, request, taken)).min_by_key(rank),
            };
            let holds = |choice: &Choice| match choice {
                Choice::Memory => true,
                _ if is_in_memory(request) || ty == Type::VOID => false,
                // A jump to a label would skip the copy that follows the text.
                Choice::Register(_, Some(SCRATCH | SPARE | LR)) if request.is_output && has_labels => false,
                Choice::Register(Class::General, _) => ty.store_size() <= 8,
                _ => ty.store_size() <= 16,
            };
            let choice = choice.filter(holds).ok_or_else(|| request.refusal(self.f))?;
            if let Choice::Register(_, Some(reg)) = choice {
                let own = if request.is_output { &mut fixed_outputs } else { &mut fixed_inputs };
                if own.contains(reg) {
                    return Err("with two values in one register".into());
                }
                *own |= reg;
                taken |= reg;
            }
            choices.push(choice);
        }
        Ok(choices)
    }

    /// How one code would hold an operand.
    fn choice(&self, code: &str, request: &OperandRequest, taken: RegSet) -> Option<Choice> {
        let f = self.f;
        let value = request.value;
        let ty = request.ty;
        let is_memory_code = matches!(code, "m" | "o" | "Q" | "Ump");
        if is_in_memory(request) {
            return (is_memory_code || matches!(code, "X" | "g")).then_some(Choice::Memory);
        }
        let is_integer_input = representation(ty).class == Class::General && !request.is_output;
        let bits = if is_integer_input { f.const_bits(value) } else { None };
        let symbol = if request.is_output { None } else { request.symbol(f) };
        let lowest_free =
            |last: u8| Some(Choice::Register(Class::Vector, Some((RegSet::span(v(0), v(last)) - taken).first()?)));
        Some(match (code, bits, symbol) {
            ("z" | "Z", Some(0), _) => Choice::Constant(AsmArgument::Zero),
            (_, Some(bits), _) if let Some(number) = names::number(code, bits, ty.bits()) => {
                Choice::Constant(AsmArgument::Number(number))
            }
            ("i" | "s" | "S" | "X", _, Some((symbol, offset))) => Choice::Constant(AsmArgument::Symbol(symbol, offset)),
            ("r" | "p" | "g", ..) => Choice::Register(Class::General, None),
            _ if is_memory_code && !request.is_output => Choice::Memory,
            ("w", ..) => Choice::Register(Class::Vector, None),
            ("X", ..) => Choice::Register(representation(ty).class, None),
            ("x", ..) => lowest_free(15)?,
            ("y", ..) => lowest_free(7)?,
            _ if let Some(name) = code.strip_prefix("{@cc").and_then(|rest| rest.strip_suffix('}')) => {
                if !request.is_output || !ty.is_scalar_int() {
                    return None;
                }
                Choice::Flag(names::condition(name)?)
            }
            _ if let Some(reg @ (SCRATCH | SPARE | LR)) = named_register(code) => {
                if request.is_discarded(f) {
                    Choice::Discarded(reg)
                } else {
                    Choice::Register(Class::General, Some(reg))
                }
            }
            _ => {
                let reg = named_register(code).filter(|&reg| (ALL - crate::registers::FP).contains(reg))?;
                Choice::Register(if VECTOR.contains(reg) { Class::Vector } else { Class::General }, Some(reg))
            }
        })
    }

    fn input_in(&mut self, class: Class, value: Value) -> VReg {
        let ty = self.f.ty(value);
        let source = if ty == Type::I1 { self.widen(value, 32, false) } else { self.s.reg(value) };
        match class {
            _ if representation(ty).class == class => source,
            Class::General => self.compute(from_vector(ty.total_bits()), counterpart(ty), &[Some(source)]),
            _ => self.compute(to_vector(ty.total_bits()), counterpart(ty), &[Some(source)]),
        }
    }

    fn statement(
        &mut self,
        statement: &mut Statement,
        requests: &[OperandRequest],
        choices: &[Choice],
        mut clobbers: RegSet,
    ) {
        let register = |class, index| {
            if class == Class::General { AsmArgument::General(index) } else { AsmArgument::Vector(index) }
        };
        let mut operands = Vec::new();
        let mut crossings = Vec::new();
        let mut fixed_outputs = RegSet::EMPTY;
        let mut stores = Vec::new();
        let mut conditions = Vec::new();
        statement.arguments.resize(requests.len(), AsmArgument::Unnamed);
        for (number, (request, &choice)) in requests.iter().zip(choices).enumerate() {
            if !is_register_output(request) {
                continue;
            }
            if let Choice::Discarded(reg) = choice {
                clobbers |= reg;
                continue;
            }
            let (class, reg) =
                if let Choice::Register(class, reg) = choice { (class, reg) } else { (Class::General, None) };
            let ty = request.ty;
            let result = if request.is_indirect { self.s.temp(ty) } else { self.s.def(request.value) };
            let mut vreg = result;
            if request.is_indirect {
                stores.push((request.value, ty, result));
            }
            if let Choice::Flag(cond) = choice {
                conditions.push((result, cond));
                continue;
            }
            if representation(ty).class != class {
                vreg = self.s.temp(counterpart(ty));
                let bits = ty.total_bits();
                let word = if class == Class::General { to_vector(bits) } else { from_vector(bits) };
                crossings.push((result, word, vreg));
            }
            statement.arguments[number] = register(class, operands.len());
            let mut output = MachineOperand::def(vreg);
            if let Some(reg @ (SCRATCH | SPARE | LR)) = reg {
                statement.arguments[number] = AsmArgument::Unallocated(reg);
                statement.unallocated_outputs.push((operands.len(), reg));
                clobbers |= reg;
            } else if let Some(reg) = reg {
                output = output.fixed(reg);
                fixed_outputs |= reg;
            }
            operands.push(output);
        }

        let writes_early =
            !clobbers.is_empty() || requests.iter().any(|request| request.is_early || request.tied.is_some());
        for (number, (request, &choice)) in requests.iter().zip(choices).enumerate() {
            if is_register_output(request) {
                continue;
            }
            let index = operands.len();
            let shared = request.tied.map(|output| statement.arguments[output]);
            let (input, is_late) = match (choice, shared) {
                (Choice::Constant(argument), _) => {
                    statement.arguments[number] = argument;
                    continue;
                }
                (
                    Choice::Register(class, None),
                    Some(shared @ (AsmArgument::General(to) | AsmArgument::Vector(to))),
                ) => {
                    statement.arguments[number] = shared;
                    statement.ties.push((to, index));
                    let tie = if to == 0 { Tie::Strong } else { Tie::None };
                    let input = MachineOperand::reg(self.input_in(class, request.value)).tied(tie);
                    (input, statement.ties.len() > 1)
                }
                (Choice::Register(class, Some(reg @ (SCRATCH | SPARE | LR))), _) => {
                    statement.arguments[number] = AsmArgument::Unallocated(reg);
                    statement.unallocated_inputs.push((index, reg));
                    clobbers |= reg;
                    (MachineOperand::reg(self.input_in(class, request.value)), false)
                }
                (Choice::Register(class, reg), _) => {
                    statement.arguments[number] = register(class, index);
                    let input = MachineOperand::reg(self.input_in(class, request.value));
                    let is_overwritten = reg.is_some_and(|reg| (fixed_outputs | clobbers).contains(reg));
                    (reg.map_or(input, |reg| input.fixed(reg)), writes_early && !is_overwritten)
                }
                _ => {
                    statement.arguments[number] = AsmArgument::Memory(index);
                    let address = if request.is_indirect {
                        self.s.reg(request.value)
                    } else {
                        self.store_in_new_slot(request.value)
                    };
                    // The address of an output must outlast the other outputs.
                    (MachineOperand::reg(address), writes_early || request.is_output)
                }
            };
            operands.push(if is_late { input.late() } else { input });
        }

        let may_call = clobbers.contains(LR) || statement.asm.aligns_stack;
        self.own.frame.has_hidden_calls |= may_call;
        let mut traits = InstTraits::empty();
        traits.set(InstTraits::USES_FRAME, may_call);
        traits.set(InstTraits::ASM_GOTO, statement.asm.label_count() > 0);
        self.push(Inst::Asm(self.own.statements.len() as u32), traits, (clobbers & ALL) - fixed_outputs, &operands);
        for (result, cond) in conditions {
            self.emit(CSINC | cond.inverse().field(), result, &[ZERO, ZERO]);
        }
        for (result, word, vreg) in crossings {
            self.emit(word, result, &[Some(vreg)]);
        }
        for (address, ty, result) in stores {
            let place = self.place(address, None);
            self.store_at(LoadStore::store(ty), Some(result), place);
        }
    }
}

impl Statement {
    /// Makes sure that every operand of the template can be printed.
    fn check(&self, template: &[TemplatePiece]) -> Result<(), String> {
        for piece in template {
            let &TemplatePiece::Operand { number, modifier } = piece else { continue };
            let allowed = match self.arguments.get(number).ok_or(format!("without its operand {number}"))? {
                AsmArgument::Unnamed => return Err(format!("that names its operand {number}, which has no register")),
                argument => argument.modifiers(),
            };
            if let Some(modifier) = modifier.filter(|modifier| !allowed.contains(modifier)) {
                return Err(format!("with the modifier `{}` on its operand {number}", modifier.escape_ascii()));
            }
        }
        Ok(())
    }
}
