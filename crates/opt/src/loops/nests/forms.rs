//! The integers and pointers of a trace as polynomials in its iteration numbers and invariants.
//!
//! A value of `n` bits equals its polynomial modulo `2^n`. An extension is looked through on the condition that the
//! narrow polynomial stays in range, which is checked only if the result matters.

use graver_ir::{Flags, Function, Op, SymbolId, Type, Value, sign_extend};
use rustc_hash::{FxHashMap, FxHashSet};

use super::obstacle::Obstacle;
use super::trace::{Step, Trace};
use crate::analysis::dependence::{HUGE, Polynomial, Requirements, Side, Variable};
use crate::analysis::scalar_evolution::{LinearTerm, ScalarEvolution};

/// How far the computation of a value from before the trace is followed.
const MAX_DEPTH: u32 = 6;
const MAX_TERMS: usize = 12;

/// An invariant that is not taken apart. It counts as extended with its sign.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parameter {
    Value(Value),
    Symbol(SymbolId),
}

#[derive(Clone)]
pub(super) struct Form {
    pub polynomial: Polynomial,
    /// A bit for each of [`Forms::extensions`] that it relies on.
    extensions: u64,
    /// The polynomial is the value extended with its sign, unless that is poison.
    is_exact: bool,
}

impl Form {
    fn exact(polynomial: Polynomial) -> Form {
        Form { polynomial, extensions: 0, is_exact: true }
    }

    fn joined(&self, other: &Form, polynomial: Polynomial) -> Form {
        Form { polynomial, extensions: self.extensions | other.extensions, is_exact: self.is_exact && other.is_exact }
    }

    fn plus(&self, other: &Form, by: i64) -> Form {
        self.joined(other, self.polynomial.clone().plus(&other.polynomial, by))
    }
}

/// A phi of a loop's header.
#[derive(Clone)]
pub(super) struct Carried {
    pub phi: Value,
    pub start: Value,
    pub next: Value,
    /// The invariant that it grows by, if it is an induction variable.
    pub step: Option<Form>,
}

#[derive(Default)]
pub(super) struct Forms {
    pub parameters: Vec<Parameter>,
    /// The phis of each level.
    pub carried: Vec<Vec<Carried>>,
    /// The values of the trace that can't be computed before it.
    changing: FxHashSet<Value>,
    forms: FxHashMap<Value, Option<Form>>,
    /// Narrow polynomials, each with the least and the greatest value that it may have.
    extensions: Vec<(Polynomial, [i64; 2])>,
}

/// The values that a type can hold, as far as a requirement can say.
pub(super) fn range_of(ty: Type, is_signed: bool) -> [i64; 2] {
    match (ty.bits() > HUGE.ilog2(), is_signed) {
        (true, true) => [-HUGE, HUGE],
        (true, false) => [0, HUGE],
        (false, true) => [-(1 << (ty.bits() - 1)), (1 << (ty.bits() - 1)) - 1],
        (false, false) => [0, (1 << ty.bits()) - 1],
    }
}

fn has_form(ty: Type) -> bool {
    [Type::I8, Type::I16, Type::I32, Type::I64, Type::PTR].contains(&ty)
}

impl Forms {
    pub fn of(f: &Function, trace: &Trace) -> Forms {
        let mut forms = Forms::default();
        forms.find_changing(f, trace);
        for &step in &trace.steps {
            match step {
                Step::Node(node) if forms.changing.contains(&node) => {
                    let form = forms.derive(f, node, MAX_DEPTH);
                    forms.forms.insert(node, form);
                }
                Step::Copy { phi, source } => {
                    let form = forms.form(f, source);
                    forms.forms.insert(phi, form);
                }
                Step::Enter(level) => forms.add_carried(f, trace, level),
                _ => {}
            }
        }
        forms
    }

    fn find_changing(&mut self, f: &Function, trace: &Trace) {
        let mut is_conditional = false;
        for &step in &trace.steps {
            match step {
                Step::Fork(_) => is_conditional = true,
                Step::Join(..) => is_conditional = false,
                _ => {}
            }
            let can_move = matches!(step, Step::Copy { .. }) || matches!(step, Step::Node(it) if f.is_speculatable(it));
            if is_conditional || !can_move || trace.operands(f, step).iter().any(|it| self.changing.contains(it)) {
                self.changing.extend(trace.results(f, step));
                // A store has no result.
                self.changing.extend(if let Step::Node(node) = step { Some(node) } else { None });
            }
        }
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        !self.changing.contains(&value)
    }

    /// Whether a value that changes is affine, and so probably part of an address or of a loop's test.
    pub fn is_affine(&self, value: Value) -> bool {
        matches!(self.forms.get(&value), Some(Some(_)))
    }

    pub fn has_pointer(&self, f: &Function, polynomial: &Polynomial) -> bool {
        polynomial.parameters().any(|number| match self.parameters[number] {
            Parameter::Value(value) => f.ty(value).is_ptr(),
            Parameter::Symbol(_) => true,
        })
    }

    /// Adds what makes a form right.
    pub fn rely_on(&self, form: &Form, requirements: &mut Requirements) -> Result<(), Obstacle> {
        for (index, (narrow, [least, greatest])) in self.extensions.iter().enumerate() {
            if form.extensions >> index & 1 != 0 {
                requirements.require(narrow, Side::Within, *least, *greatest)?;
            }
        }
        Ok(())
    }

    /// Adds what makes a form the very number that a comparison of values of type `ty` sees.
    pub fn rely_on_number(
        &self,
        form: &Form,
        ty: Type,
        is_signed: bool,
        requirements: &mut Requirements,
    ) -> Result<(), Obstacle> {
        let [least, greatest] = range_of(ty, is_signed);
        if !(is_signed && form.is_exact && ty.bits() < 64) {
            requirements.require(&form.polynomial, Side::Within, least, greatest)?;
        }
        self.rely_on(form, requirements)
    }

    pub fn form(&mut self, f: &Function, value: Value) -> Option<Form> {
        self.form_within(f, value, MAX_DEPTH)
    }

    fn form_within(&mut self, f: &Function, value: Value, depth: u32) -> Option<Form> {
        if let Some(known) = self.forms.get(&value) {
            return known.clone();
        }
        if !self.is_invariant(value) || !has_form(f.ty(value)) || f.is_undef_or_poison(value) {
            return None;
        }
        let form = if let Some(constant) = f.const_signed(value) {
            Some(Form::exact(constant.into()))
        } else if let Some((symbol, offset)) = f.as_symbol(value) {
            self.parameter(Parameter::Symbol(symbol)).map(|base| Form::exact(base.offset(offset.into())))
        } else {
            let derived = depth.checked_sub(1).and_then(|depth| self.derive(f, value, depth));
            derived.or_else(|| self.parameter(Parameter::Value(value)).map(Form::exact))
        };
        self.forms.insert(value, form.clone());
        form
    }

    fn parameter(&mut self, parameter: Parameter) -> Option<Polynomial> {
        let number = self.parameters.iter().position(|&known| known == parameter).unwrap_or(self.parameters.len());
        let variable = Variable::parameter(number)?;
        if number == self.parameters.len() {
            self.parameters.push(parameter);
        }
        Some(variable.into())
    }

    /// From the forms of the node's operands.
    fn derive(&mut self, f: &Function, node: Value, depth: u32) -> Option<Form> {
        let ty = f.ty(node);
        if !has_form(ty) {
            return None;
        }
        let is_disjoint = f.op(node) == Op::Or && f.flags(node).contains(Flags::DISJOINT);
        let mut operand = |index| self.form_within(f, f.operand(node, index), depth);
        let mut form = match f.op(node) {
            Op::Add => operand(0)?.plus(&operand(1)?, 1),
            Op::Or if is_disjoint => operand(0)?.plus(&operand(1)?, 1),
            Op::Sub => operand(0)?.plus(&operand(1)?, -1),
            Op::PtrAdd => operand(0)?.plus(&operand(1)?, f.scale(node) as i64),
            Op::Mul => {
                let left = operand(0)?;
                let right = operand(1)?;
                left.joined(&right, left.polynomial.times(&right.polynomial)?)
            }
            Op::Shl => {
                let count = f.const_bits(f.operand(node, 1)).filter(|&count| count < u64::from(ty.bits()) - 1)?;
                Form::exact(0.into()).plus(&operand(0)?, 1 << count)
            }
            Op::Trunc | Op::PtrToInt => operand(0)?,
            Op::SExt | Op::ZExt => {
                let narrow = operand(0)?;
                return self.extended(f, node, narrow);
            }
            _ => return None,
        };
        form.is_exact = ty.bits() == 64 || form.is_exact && (is_disjoint || f.flags(node).contains(Flags::NSW));
        (form.polynomial.terms().count() <= MAX_TERMS).then_some(form)
    }

    fn extended(&mut self, f: &Function, extension: Value, mut form: Form) -> Option<Form> {
        let narrow = f.ty(f.operand(extension, 0));
        let is_signed = f.op(extension) == Op::SExt;
        if form.is_exact && (is_signed || f.flags(extension).contains(Flags::NNEG)) {
            return Some(form);
        }
        // A narrow invariant may well wrap, or have its top bit set.
        if self.is_invariant(extension) && narrow.bits() < 32 {
            return None;
        }
        form.extensions |= 1u64.checked_shl(self.extensions.len() as u32)?;
        self.extensions.push((form.polynomial.clone(), range_of(narrow, is_signed)));
        Some(Form { is_exact: true, ..form })
    }

    fn add_carried(&mut self, f: &Function, trace: &Trace, level: usize) {
        let shape = trace.loops[level].shape;
        let evolution = ScalarEvolution::of(f, shape);
        let iteration = Polynomial::from(Variable::iteration(trace.iteration_level(level)));
        let mut carried = Vec::new();
        for phi in f.phis(shape.header) {
            let start = shape.start_of(f, phi);
            let step = self.step_of(f, &evolution, phi);
            let form = step.as_ref().and_then(|step| {
                let start = self.form(f, start)?;
                let polynomial = step.polynomial.times(&iteration)?.plus(&start.polynomial, 1);
                Some(Form { is_exact: f.ty(phi).bits() == 64, ..start.joined(step, polynomial) })
            });
            self.forms.insert(phi, form);
            carried.push(Carried { phi, start, next: shape.next_of(f, phi), step });
        }
        self.carried.push(carried);
    }

    fn step_of(&mut self, f: &Function, evolution: &ScalarEvolution, phi: Value) -> Option<Form> {
        if !has_form(f.ty(phi)) {
            return None;
        }
        let mut growth = evolution.linear(f, evolution.shape.next_of(f, phi));
        growth.add_term(phi, -1);
        let mut step = Form::exact(sign_extend(growth.constant as u64, f.ty(phi).bits()).into());
        for &LinearTerm { value, factor } in &growth.terms {
            if !self.is_invariant(value) || !f.ty(value).is_int() {
                return None;
            }
            step = step.plus(&self.form(f, value)?, factor);
        }
        Some(step)
    }
}
