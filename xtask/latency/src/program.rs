//! Random functions of the kind that a query engine or a baseline tier makes, in a form that both builders can take.
//!
//! A function gets the address of [`WORDS`] words, starts each variable from one of them, and returns their sum.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

pub const WORDS: usize = 64;

pub struct Program {
    pub variables: usize,
    pub body: Vec<Statement>,
}

/// A `usize` is the number of a variable.
pub enum Statement {
    /// `to = to operator operand`
    Update {
        to: usize,
        operator: Operator,
        operand: Operand,
    },
    Load {
        to: usize,
        offset: i32,
    },
    Store {
        from: usize,
        offset: i32,
    },
    IfLess {
        left: usize,
        right: Operand,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// Runs one time more than the low three bits of `count` say.
    Repeat {
        count: usize,
        body: Vec<Statement>,
    },
}

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Xor,
}

#[derive(Clone, Copy)]
pub enum Operand {
    Variable(usize),
    Constant(i64),
}

struct Generator {
    random: SmallRng,
    variables: usize,
}

impl Program {
    pub fn new(instructions: usize, seed: u64) -> Program {
        let variables = (instructions / 5).clamp(1, 10);
        let mut generator = Generator { random: SmallRng::seed_from_u64(seed), variables };
        Program { variables, body: generator.statements(instructions - 2 * variables, 0) }
    }
}

impl Generator {
    fn statements(&mut self, mut budget: usize, depth: u32) -> Vec<Statement> {
        let mut statements = Vec::new();
        while budget > 0 {
            let (statement, size) = self.statement(budget, depth);
            statements.push(statement);
            budget -= size;
        }
        statements
    }

    /// Also returns its number of instructions, which is within the budget.
    fn statement(&mut self, budget: usize, depth: u32) -> (Statement, usize) {
        let variable = self.variable();
        let offset = 8 * self.random.random_range(0..WORDS as i32);
        let inner = self.random.random_range(2..30 >> depth);
        let may_nest = depth < 3 && inner + 6 <= budget;
        match self.random.random_range(0..20) {
            0 | 1 if may_nest => {
                let then = self.statements(inner / 2, depth + 1);
                let otherwise = self.statements(inner - inner / 2, depth + 1);
                (Statement::IfLess { left: variable, right: self.operand(), then, otherwise }, inner + 4)
            }
            2 if may_nest => {
                (Statement::Repeat { count: variable, body: self.statements(inner, depth + 1) }, inner + 6)
            }
            3 | 4 => (Statement::Load { to: variable, offset }, 1),
            5..=7 => (Statement::Store { from: variable, offset }, 1),
            choice => {
                let operator = [Operator::Add, Operator::Sub, Operator::Mul, Operator::Xor][choice % 4];
                (Statement::Update { to: variable, operator, operand: self.operand() }, 1)
            }
        }
    }

    fn variable(&mut self) -> usize {
        self.random.random_range(0..self.variables)
    }

    fn operand(&mut self) -> Operand {
        match self.random.random_bool(0.7) {
            true => Operand::Variable(self.variable()),
            false => Operand::Constant(self.random.random_range(2..1000)),
        }
    }
}
