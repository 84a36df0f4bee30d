//! Programs that make objects and share them, and their LLVM IR.

use std::fmt::Write;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// Each starts as one of the function's two old objects, which may be the same.
pub type Variable = usize;
pub const VARIABLES: usize = 5;
const REF: &str = "ptr addrspace(1)";

/// A statement's result comes first.
#[derive(Clone, Debug)]
pub enum Statement {
    New(Variable),
    /// An allocation that may leave the frame, with this in its state.
    NewWithState(Variable, Variable),
    /// An allocation that first hands its argument to another thread.
    Launch(Variable, Variable),
    /// Sets the final field, and publishes.
    Construct(Variable),
    /// Holder, and what it is to hold.
    Link(Variable, Variable),
    /// Gives what the object holds, or else the object.
    Follow(Variable, Variable),
    Select(Variable, Variable, Variable),
    /// Through a dynamic value and back.
    Cast(Variable, Variable),
    CheckNull(Variable),
    Share(Variable),
    /// One store of two references, to shared memory or to an object.
    StorePair(Option<Variable>, Variable, Variable),
    /// Shares it by an operation that the pass has no rule for.
    Exchange(Variable),
    Call(Variable, Variable),
    CallWithNothing,
    Guard(Variable),
    Fence(&'static str),
    If(Vec<Statement>, Vec<Statement>),
    /// Runs one to four times.
    Loop(Vec<Statement>),
    Return(Variable),
}

pub fn generate(seed: u64) -> Vec<Statement> {
    statements(&mut SmallRng::seed_from_u64(seed), 0)
}

fn statements(random: &mut SmallRng, depth: u32) -> Vec<Statement> {
    use Statement::*;
    let count = random.random_range(1..16 >> depth);
    let statement = |_| {
        let [a, b, c] = [(); 3].map(|()| random.random_range(0..VARIABLES));
        match random.random_range(0..36) {
            0..4 => Construct(a),
            4..8 => Link(a, b),
            8..10 => Follow(a, b),
            10 => Select(a, b, c),
            11 => Cast(a, b),
            12 => CheckNull(a),
            13..15 => Share(a),
            15 => StorePair(random.random_bool(0.5).then_some(a), b, c),
            16 => [Exchange(a), NewWithState(a, b), Launch(a, b)][c % 3].clone(),
            17 => Call(a, b),
            18 => CallWithNothing,
            19 => Guard(a),
            20 => Fence(["acquire", "release", "seq_cst", "syncscope(\"singlethread\") release"][a % 4]),
            21..24 if depth < 2 => If(statements(random, depth + 1), statements(random, depth + 1)),
            24..26 if depth < 2 => Loop(statements(random, depth + 1)),
            26 if depth > 0 => Return(a),
            _ => New(a),
        }
    };
    (0..count).map(statement).collect()
}

/// The module's function `f` takes two old objects, and the bits that decide its choices.
pub fn module(program: &[Statement]) -> String {
    let mut writer = Writer { text: include_str!("prelude.ll").into(), names: 0 };
    writer.line(format!("define {REF} @f({REF} %old0, {REF} %old1, i64 %choices) gc \"graver\" {{"));
    for variable in 0..VARIABLES {
        writer.line(format!("%v{variable} = alloca {REF}"));
        writer.set(variable, &format!("%old{}", variable % 2));
    }
    program.iter().for_each(|statement| writer.statement(statement));
    writer.text + &format!("ret {REF} null\n}}\n")
}

struct Writer {
    text: String,
    names: u32,
}

impl Writer {
    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn value(&mut self, instruction: String) -> String {
        let name = format!("%{}", self.name());
        self.line(format!("{name} = {instruction}"));
        name
    }

    /// With its type.
    fn get(&mut self, variable: Variable) -> String {
        format!("{REF} {}", self.value(format!("load {REF}, ptr %v{variable}")))
    }

    fn set(&mut self, variable: Variable, value: &str) {
        self.line(format!("store {REF} {value}, ptr %v{variable}"));
    }

    fn field(&mut self, variable: Variable, offset: u32) -> String {
        let object = self.get(variable);
        format!("{REF} {}", self.value(format!("getelementptr i8, {object}, i64 {offset}")))
    }

    fn choice(&mut self, ty: &str) -> String {
        let shifted = self.value(format!("lshr i64 %choices, {}", self.names * 7 % 61));
        format!("{ty} {}", self.value(format!("trunc i64 {shifted} to {ty}")))
    }

    fn guard(&mut self, condition: &str, state: &str) {
        self.line(format!("call void (i1, ...) @llvm.experimental.guard({condition}) [ \"deopt\"({state}) ]"));
    }

    /// An instruction that gives a reference, and where that goes.
    fn assignment(&mut self, statement: &Statement) -> Option<(Variable, String)> {
        Some(match *statement {
            Statement::New(to) => (to, format!("call {REF} @new()")),
            Statement::NewWithState(to, a) => {
                (to, format!("call {REF} @new_or_leave() [ \"deopt\"({}) ]", self.get(a)))
            }
            Statement::Launch(to, task) => (to, format!("call {REF} @launch({})", self.get(task))),
            Statement::Follow(to, holder) => {
                let link = self.field(holder, 16);
                let held = self.value(format!("load {REF}, {link}"));
                let is_null = self.value(format!("icmp eq {REF} {held}, null"));
                (to, format!("select i1 {is_null}, {}, {REF} {held}", self.get(holder)))
            }
            Statement::Select(to, a, b) => {
                (to, format!("select {}, {}, {}", self.choice("i1"), self.get(a), self.get(b)))
            }
            Statement::Cast(to, from) => {
                let object = self.get(from);
                let boxed = self.value(format!("call ptr addrspace(2) @box({object})"));
                (to, format!("call {REF} @unbox(ptr addrspace(2) {boxed})"))
            }
            _ => return None,
        })
    }

    fn statement(&mut self, statement: &Statement) {
        if let Some((to, instruction)) = self.assignment(statement) {
            let value = self.value(instruction);
            return self.set(to, &value);
        }
        let last_line = match *statement {
            Statement::Construct(object) => {
                let field = self.field(object, 8);
                self.line(format!("store i64 {}, {field}", self.names));
                format!("call void @graver.publish({})", self.get(object))
            }
            Statement::Link(holder, held) => format!("store {}, {}", self.get(held), self.field(holder, 16)),
            Statement::CheckNull(object) => {
                let object = self.get(object);
                let is_object = self.value(format!("icmp ne {object}, null"));
                return self.guard(&format!("i1 {is_object}"), "");
            }
            Statement::Share(object) => format!("store volatile {}, ptr @shared", self.get(object)),
            Statement::StorePair(holder, first, second) => {
                let [first, second] = [first, second].map(|variable| self.get(variable));
                let half = self.value(format!("insertelement <2 x {REF}> poison, {first}, i32 0"));
                let pair = self.value(format!("insertelement <2 x {REF}> {half}, {second}, i32 1"));
                let address = holder.map_or("ptr @shared".into(), |holder| self.field(holder, 16));
                format!("store <2 x {REF}> {pair}, {address}, align 8")
            }
            Statement::Exchange(object) => format!("atomicrmw xchg ptr @shared, {} monotonic", self.get(object)),
            Statement::Call(first, second) => format!("call void @use({}, {})", self.get(first), self.get(second)),
            Statement::CallWithNothing => "call void @opaque()".into(),
            Statement::Guard(object) => {
                let [choice, object] = [self.choice("i2"), self.get(object)];
                let passes = self.value(format!("icmp ne {choice}, 0"));
                return self.guard(&format!("i1 {passes}"), &object);
            }
            Statement::Fence(ordering) => format!("fence {ordering}"),
            Statement::If(ref first, ref second) => {
                let choice = self.choice("i1");
                let name = self.name();
                self.line(format!("br {choice}, label %{name}.0, label %{name}.1"));
                for (side, body) in [first, second].into_iter().enumerate() {
                    self.line(format!("{name}.{side}:"));
                    body.iter().for_each(|statement| self.statement(statement));
                    self.line(format!("br label %{name}.end"));
                }
                format!("{name}.end:")
            }
            Statement::Loop(ref body) => {
                let last = self.choice("i2");
                let name = self.name();
                self.line(format!("br label %{name}.entry\n{name}.entry:\nbr label %{name}\n{name}:"));
                let count = self.value(format!("phi i2 [ 0, %{name}.entry ], [ %{name}.next, %{name}.latch ]"));
                body.iter().for_each(|statement| self.statement(statement));
                self.line(format!("br label %{name}.latch\n{name}.latch:\n%{name}.next = add i2 {count}, 1"));
                let is_last = self.value(format!("icmp eq {last}, {count}"));
                format!("br i1 {is_last}, label %{name}.end, label %{name}\n{name}.end:")
            }
            Statement::Return(object) => format!("ret {}\n{}:", self.get(object), self.name()),
            _ => unreachable!("an assignment"),
        };
        self.line(last_line);
    }
}
