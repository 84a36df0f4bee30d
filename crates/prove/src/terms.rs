//! Terms of SMT-LIB, each named once and shared. The same steps give the same text, so equal queries can be recognized.

use std::fmt::{self, Write};

use graver_eval::BigUint;
use rustc_hash::FxHashMap;

/// Up to this many open choices between two ways are spelled out, which solvers prefer to a quantifier.
const MAX_EXPANDED_CHOICES: usize = 4;
/// Multiplication and division from this width on are hard to decide bit by bit.
const HARD_BITS: u32 = 24;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Term {
    number: u32,
    /// Zero unless it is a bit vector.
    pub bits: u32,
}

impl Term {
    pub const FALSE: Term = Term { number: 0, bits: 0 };
    pub const TRUE: Term = Term { number: 1, bits: 0 };
}

impl fmt::Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Term::FALSE => out.write_str("false"),
            Term::TRUE => out.write_str("true"),
            Term { number, .. } => write!(out, "t{number}"),
        }
    }
}

/// A formula in SMT-LIB that is satisfiable exactly if there is a counterexample.
pub struct Query {
    pub text: String,
    /// It has wide products or quotients and only plain bit vectors, so it is easier as a problem on integers.
    pub is_arithmetic: bool,
}

#[derive(Default)]
pub struct Terms {
    /// While this is set, it is the prover that makes each choice. Otherwise the proof must hold for any.
    pub may_choose: bool,
    pub uses_floats: bool,
    pub uses_memory: bool,
    has_wide_products: bool,
    count: u32,
    variables: Vec<Term>,
    choices: Vec<Term>,
    bindings: Vec<(Term, String)>,
    known: FxHashMap<String, Term>,
}

impl Terms {
    fn fresh(&mut self, bits: u32) -> Term {
        self.count += 1;
        Term { number: Term::TRUE.number + self.count, bits }
    }

    /// Any bit vector or, with no bits, any truth value.
    pub fn variable(&mut self, bits: u32) -> Term {
        let variable = self.fresh(bits);
        self.variables.push(variable);
        variable
    }

    /// What the IR leaves open, such as the value of `undef`.
    pub fn choice(&mut self, bits: u32) -> Term {
        if !self.may_choose {
            return self.variable(bits);
        }
        let choice = self.fresh(bits);
        self.choices.push(choice);
        choice
    }

    pub fn define(&mut self, bits: u32, text: String) -> Term {
        if let Some(&known) = self.known.get(&text) {
            return known;
        }
        let term = self.fresh(bits);
        self.known.insert(text.clone(), term);
        self.bindings.push((term, text));
        term
    }

    pub fn big_number(&mut self, bits: u32, number: &BigUint) -> Term {
        self.define(bits, format!("(_ bv{number} {bits})"))
    }

    /// The low bits of `number`.
    pub fn number(&mut self, bits: u32, number: impl Into<i128>) -> Term {
        self.big_number(bits, &graver_eval::wrap(&number.into().into(), bits))
    }

    pub fn sign_bit(&mut self, bits: u32) -> Term {
        self.big_number(bits, &(BigUint::from(1u8) << (bits - 1)))
    }

    /// An operation whose result is as wide as its operands.
    pub fn binary(&mut self, name: &str, a: Term, b: Term) -> Term {
        self.has_wide_products |=
            a.bits >= HARD_BITS && ["bvmul", "bvudiv", "bvsdiv", "bvurem", "bvsrem"].contains(&name);
        self.define(a.bits, format!("({name} {a} {b})"))
    }

    pub fn unary(&mut self, name: &str, a: Term) -> Term {
        self.define(a.bits, format!("({name} {a})"))
    }

    pub fn test(&mut self, name: &str, a: Term, b: Term) -> Term {
        self.define(0, format!("({name} {a} {b})"))
    }

    pub fn equal(&mut self, a: Term, b: Term) -> Term {
        if a == b { Term::TRUE } else { self.test("=", a, b) }
    }

    pub fn differ(&mut self, a: Term, b: Term) -> Term {
        let equal = self.equal(a, b);
        self.not(equal)
    }

    pub fn equal_to(&mut self, a: Term, number: impl Into<i128>) -> Term {
        let number = self.number(a.bits, number);
        self.equal(a, number)
    }

    pub fn is_negative(&mut self, a: Term) -> Term {
        self.is_set(a, a.bits - 1)
    }

    pub fn is_set(&mut self, a: Term, bit: u32) -> Term {
        let bit = self.extract(a, bit, 1);
        self.equal_to(bit, 1)
    }

    pub fn not(&mut self, a: Term) -> Term {
        match a {
            Term::FALSE => Term::TRUE,
            Term::TRUE => Term::FALSE,
            _ => self.unary("not", a),
        }
    }

    pub fn or(&mut self, a: Term, b: Term) -> Term {
        match (a, b) {
            (Term::TRUE, _) | (_, Term::TRUE) => Term::TRUE,
            (Term::FALSE, other) | (other, Term::FALSE) => other,
            _ => self.test("or", a, b),
        }
    }

    pub fn and(&mut self, a: Term, b: Term) -> Term {
        match (a, b) {
            (Term::FALSE, _) | (_, Term::FALSE) => Term::FALSE,
            (Term::TRUE, other) | (other, Term::TRUE) => other,
            _ => self.test("and", a, b),
        }
    }

    pub fn any(&mut self, terms: impl IntoIterator<Item = Term>) -> Term {
        terms.into_iter().fold(Term::FALSE, |so_far, term| self.or(so_far, term))
    }

    pub fn all(&mut self, terms: impl IntoIterator<Item = Term>) -> Term {
        terms.into_iter().fold(Term::TRUE, |so_far, term| self.and(so_far, term))
    }

    pub fn implies(&mut self, premise: Term, conclusion: Term) -> Term {
        let denied = self.not(premise);
        self.or(denied, conclusion)
    }

    pub fn ite(&mut self, condition: Term, a: Term, b: Term) -> Term {
        match condition {
            Term::FALSE => b,
            _ if condition == Term::TRUE || a == b => a,
            _ => self.define(a.bits, format!("(ite {condition} {a} {b})")),
        }
    }

    /// A truth value as one bit.
    pub fn to_bit(&mut self, condition: Term) -> Term {
        let [one, zero] = [1, 0].map(|bit| self.number(1, bit));
        self.ite(condition, one, zero)
    }

    pub fn extract(&mut self, a: Term, low: u32, bits: u32) -> Term {
        if bits == a.bits { a } else { self.define(bits, format!("((_ extract {} {low}) {a})", low + bits - 1)) }
    }

    /// The first part is the lowest.
    pub fn concat(&mut self, parts: &[Term]) -> Term {
        let join = |low: Term, &high: &Term| self.define(low.bits + high.bits, format!("(concat {high} {low})"));
        parts[1..].iter().fold(parts[0], join)
    }

    /// Truncates or extends.
    pub fn resize(&mut self, a: Term, bits: u32, is_signed: bool) -> Term {
        if bits <= a.bits {
            return self.extract(a, 0, bits);
        }
        let name = if is_signed { "sign_extend" } else { "zero_extend" };
        self.define(bits, format!("((_ {name} {}) {a})", bits - a.bits))
    }

    /// Asks for variables with which `claim` is false, whatever is chosen.
    pub fn refutation_of(&self, claim: Term) -> Query {
        let is_expanded = self.choices.len() <= MAX_EXPANDED_CHOICES && self.choices.iter().all(|it| it.bits == 0);
        let is_plain = is_expanded && !self.uses_floats && !self.uses_memory;
        let mut text = String::from(if is_plain { "(set-logic QF_BV)\n" } else { "" });
        if self.uses_memory {
            text += "(declare-fun memory ((_ BitVec 64)) (_ BitVec 8))\n(declare-fun is_poison ((_ BitVec 64)) Bool)\n";
        }
        for &variable in &self.variables {
            _ = writeln!(text, "(declare-const {variable} {})", sort(variable));
        }
        let mut body: String = self.bindings.iter().map(|(term, text)| format!("(let (({term} {text}))\n")).collect();
        _ = write!(body, "(not {claim}){}", ")".repeat(self.bindings.len()));
        if is_expanded {
            for ways in 0..1u32 << self.choices.len() {
                let chosen = |(index, choice)| format!("(let (({choice} {})) ", ways >> index & 1 != 0);
                let opening: String = self.choices.iter().enumerate().map(chosen).collect();
                _ = writeln!(text, "(assert {opening}{body}{})", ")".repeat(self.choices.len()));
            }
        } else {
            let bound: String = self.choices.iter().map(|&choice| format!("({choice} {})", sort(choice))).collect();
            _ = writeln!(text, "(assert (forall ({bound}) {body}))");
        }
        Query { text, is_arithmetic: is_plain && self.has_wide_products }
    }
}

fn sort(variable: Term) -> String {
    if variable.bits == 0 { "Bool".into() } else { format!("(_ BitVec {})", variable.bits) }
}
