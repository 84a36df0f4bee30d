//! Chooses among each operand's constraints, and tells the allocator.

use graver_codegen::inline_asm::{Constraints, OperandRequest, TemplatePiece, pieces, symbol_name};
use graver_codegen::{Class, Operand, Reg, RegSet, Tie, Traits, VReg, representation};
use graver_ir::{Diagnostic, Type, Value};

use super::{Argument, Statement, names};
use crate::inst::Inst;
use crate::opcodes::{Access, Cond, from_vector, to_vector};
use crate::registers::{ALL, LR, VECTOR, v};
use crate::select::Lowering;

#[derive(Clone, Copy)]
enum Choice {
    Constant(Argument),
    Memory,
    Register(Class, Option<Reg>),
    Flag(Cond),
}

fn clobbered(names: &[&str]) -> Result<RegSet, String> {
    names.iter().map(|name| name.to_ascii_lowercase()).try_fold(RegSet::EMPTY, |set, name| {
        match names::register(&name) {
            Some(reg) => Ok(set | reg),
            None if names::is_never_live(&name) => Ok(set),
            None => Err(format!("that overwrites `{name}`")),
        }
    })
}

fn named_register(code: &str) -> Option<Reg> {
    names::register(&code.strip_prefix('{')?.strip_suffix('}')?.to_ascii_lowercase())
}

/// An indirect output that is tied to an input is in a register, and is stored afterwards.
fn is_in_memory(request: &OperandRequest) -> bool {
    request.is_indirect && !(request.is_output && request.tied.is_some())
}

/// A type that the other file of registers holds.
fn counterpart(ty: Type) -> Type {
    if representation(ty).0 == Class::General { Type::F64 } else { Type::I64 }
}

impl Lowering<'_, '_> {
    pub fn inline_asm(&mut self, node: Value) -> Result<(), Diagnostic> {
        let f = self.f;
        let refusal = |why| Diagnostic::unsupported(f.loc(node), format_args!("inline assembly {why}"));
        let asm = f.call_site(node).asm.clone().expect("assembly has a template");
        let template = pieces(&asm.template, 0)
            .ok_or_else(|| Diagnostic::new(f.loc(node), "this assembly has a malformed `$`"))?;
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
            flags: Vec::new(),
            symbol_names: Vec::new(),
        };
        self.statement(&mut statement, &requests, &choices, clobbers);
        statement.check(&template).map_err(refusal)?;
        for argument in &statement.arguments {
            statement.symbol_names.push(match *argument {
                Argument::Symbol(symbol, _) => symbol_name(self.s.module, symbol, names::is_keyword),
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
        let mut fixed = [RegSet::EMPTY; 2];
        for request in requests {
            let ty = request.ty;
            if request.is_indirect && self.f.ty(request.value) != Type::PTR {
                return Err(request.refusal(self.f));
            }
            let choice = match request.tied_output() {
                Some(output) => Some(choices[output]).filter(|choice| matches!(choice, Choice::Register(..))),
                None => {
                    request.codes.iter().filter_map(|code| self.choice(code, request, taken)).min_by_key(|choice| {
                        match choice {
                            Choice::Constant(_) => 0,
                            Choice::Register(class, _) if *class == representation(ty).0 => 1,
                            _ => 2,
                        }
                    })
                }
            };
            let holds = |choice: &Choice| match choice {
                Choice::Memory => is_in_memory(request),
                _ if is_in_memory(request) || ty == Type::VOID => false,
                Choice::Register(Class::General, _) => ty.store_size() <= 8,
                _ => ty.store_size() <= 16,
            };
            let choice = choice.filter(holds).ok_or_else(|| request.refusal(self.f))?;
            if let Choice::Register(_, Some(reg)) = choice {
                let own = &mut fixed[usize::from(request.is_output)];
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
        if is_in_memory(request) {
            return matches!(code, "m" | "o" | "Q" | "Ump" | "X" | "g").then_some(Choice::Memory);
        }
        let number = if ty == Type::I1 { f.const_bits(value).map(|bit| bit as i64) } else { f.const_signed(value) };
        let is_integer_input = representation(ty).0 == Class::General && !request.is_output;
        let number = if is_integer_input { number } else { None };
        let symbol = if request.is_output { None } else { f.as_symbol(value) };
        let lowest_free =
            |last: u8| Some(Choice::Register(Class::Vector, Some((RegSet::span(v(0), v(last)) - taken).first()?)));
        Some(match (code, number, symbol) {
            ("z", Some(0), _) => Choice::Constant(Argument::Zero),
            (_, Some(number), _) if names::takes_number(code, number) => Choice::Constant(Argument::Number(number)),
            ("i" | "s" | "S" | "X", _, Some((symbol, offset))) => Choice::Constant(Argument::Symbol(symbol, offset)),
            ("r" | "p" | "g", ..) => Choice::Register(Class::General, None),
            ("w", ..) => Choice::Register(Class::Vector, None),
            ("X", ..) => Choice::Register(representation(ty).0, None),
            ("x", ..) => lowest_free(15)?,
            ("y", ..) => lowest_free(7)?,
            _ if let Some(name) = code.strip_prefix("{@cc").and_then(|rest| rest.strip_suffix('}')) => {
                if !request.is_output || !ty.is_scalar_int() {
                    return None;
                }
                Choice::Flag(names::condition(name)?)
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
            _ if representation(ty).0 == class => source,
            Class::General => self.compute(from_vector(ty.total_bits()), counterpart(ty), &[Some(source)]),
            _ => self.compute(to_vector(ty.total_bits()), counterpart(ty), &[Some(source)]),
        }
    }

    fn statement(
        &mut self,
        statement: &mut Statement,
        requests: &[OperandRequest],
        choices: &[Choice],
        clobbers: RegSet,
    ) {
        let register =
            |class, index| if class == Class::General { Argument::General(index) } else { Argument::Vector(index) };
        let all = || requests.iter().zip(choices.iter().copied()).enumerate();
        let mut operands = Vec::new();
        let mut crossings = Vec::new();
        let mut fixed_outputs = RegSet::EMPTY;
        let mut stores = Vec::new();
        statement.arguments.resize(requests.len(), Argument::Zero);
        for (number, (request, choice)) in all().filter(|(_, (request, _))| request.is_output && !is_in_memory(request))
        {
            let (class, reg) =
                if let Choice::Register(class, reg) = choice { (class, reg) } else { (Class::General, None) };
            let ty = request.ty;
            let result = if request.is_indirect { self.s.temp(ty) } else { self.s.def(request.value) };
            let mut vreg = result;
            stores.extend(request.is_indirect.then_some((request.value, ty, result)));
            if let Choice::Flag(cond) = choice {
                statement.flags.push((operands.len(), cond));
            } else if representation(ty).0 != class {
                vreg = self.s.temp(counterpart(ty));
                crossings.push((
                    result,
                    if class == Class::General { to_vector } else { from_vector }(ty.total_bits()),
                    vreg,
                ));
            }
            statement.arguments[number] = register(class, operands.len());
            operands.push(reg.map_or(Operand::def(vreg), |reg| Operand::def(vreg).fixed(reg)));
            fixed_outputs |= reg.map_or(RegSet::EMPTY, RegSet::from);
        }

        let writes_early =
            !clobbers.is_empty() || requests.iter().any(|request| request.is_early || request.tied.is_some());
        for (number, (request, choice)) in all().filter(|(_, (request, _))| !request.is_output || is_in_memory(request))
        {
            let index = operands.len();
            let (argument, input, is_late) = match (choice, request.tied.map(|output| statement.arguments[output])) {
                (Choice::Constant(argument), _) => (argument, None, false),
                (Choice::Register(class, None), Some(shared @ (Argument::General(to) | Argument::Vector(to)))) => {
                    let input = Operand::reg(self.input_in(class, request.value));
                    statement.ties.push((to, index));
                    (shared, Some(input.tied(if to == 0 { Tie::Strong } else { Tie::None })), statement.ties.len() > 1)
                }
                (Choice::Register(class, reg), _) => {
                    let input = Operand::reg(self.input_in(class, request.value));
                    let is_overwritten = reg.is_some_and(|reg| (fixed_outputs | clobbers).contains(reg));
                    (
                        register(class, index),
                        Some(reg.map_or(input, |reg| input.fixed(reg))),
                        writes_early && !is_overwritten,
                    )
                }
                // The address of an output must outlast the other outputs.
                _ => (
                    Argument::Memory(index),
                    Some(Operand::reg(self.s.reg(request.value))),
                    writes_early || request.is_output,
                ),
            };
            statement.arguments[number] = argument;
            operands.extend(input.map(|input| if is_late { input.late() } else { input }));
        }

        let may_call = clobbers.contains(LR) || statement.asm.aligns_stack;
        self.own.frame.has_hidden_calls |= may_call;
        let traits = if may_call { Traits::USES_FRAME } else { Traits::empty() };
        self.push(Inst::Asm(self.own.statements.len() as u32), traits, (clobbers & ALL) - fixed_outputs, &operands);
        crossings.into_iter().for_each(|(result, word, vreg)| self.emit(word, result, &[Some(vreg)]));
        for (address, ty, result) in stores {
            let place = self.place(address, None);
            self.store_at(Access::store(ty), Some(result), place);
        }
    }
}

impl Statement {
    /// Makes sure that every operand of the template can be printed.
    fn check(&self, template: &[TemplatePiece]) -> Result<(), String> {
        for piece in template {
            let &TemplatePiece::Operand { number, modifier } = piece else { continue };
            let allowed = self.arguments.get(number).ok_or(format!("without its operand {number}"))?.modifiers();
            if let Some(modifier) = modifier.filter(|modifier| !allowed.contains(modifier)) {
                return Err(format!("with the modifier `{}` on its operand {number}", modifier.escape_ascii()));
            }
        }
        Ok(())
    }
}
