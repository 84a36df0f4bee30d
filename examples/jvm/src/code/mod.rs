//! The form in which methods run: instructions on registers, each with its profile. The interpreter and the compiler
//! share it, so a frame state is just a position and the registers that are live there.

mod decode;
mod liveness;

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use cafebabe::bytecode::Opcode;

pub use self::decode::{decode, number};
use crate::class::{Class, Field, Method};
use crate::kind::Kind;

/// Bytecode, from a class file or made for an `invokedynamic`.
#[derive(Clone, Copy)]
pub struct Bytecode {
    pub opcodes: &'static [(usize, Opcode<'static>)],
    pub handlers: &'static [cafebabe::attributes::ExceptionTableEntry<'static>],
    pub locals: u16,
}

/// The parameters are the first registers.
pub struct MethodBody {
    pub instructions: Vec<Instruction>,
    pub handlers: Vec<ExceptionHandler>,
    pub registers: usize,
    /// Where a handler finds its exception.
    pub exception_register: usize,
}

pub struct ExceptionHandler {
    pub covers: Range<usize>,
    pub start: usize,
    /// `None` catches everything.
    pub class: Option<ClassLink>,
}

pub struct Instruction {
    pub op: Op,
    pub inputs: Vec<(usize, Kind)>,
    pub output: Option<(usize, Kind)>,
    /// The kind of each register before the instruction: `Void` if it is dead.
    pub live: Box<[Kind]>,
    /// If a loop starts here, the positions that it spans.
    pub loop_span: Option<Range<usize>>,
    pub profile: Profile,
}

pub enum Op {
    Constant(u64),
    /// A string or a class, and the address of the root that holds it.
    Literal(LazyLink<Literal, u64>),
    Move,
    Negate,
    /// To this kind, which may be narrower than a register.
    Convert(Kind),
    Binary(Binary),
    /// Gives -1, 0 or 1, and this if either is NaN.
    Compare(i32),
    /// Jumps if the comparison of its inputs, where a NaN gives `unordered`, has this relation to zero.
    Branch {
        relation: BranchRelation,
        unordered: i32,
        target: usize,
    },
    Jump(usize),
    /// The cases are sorted.
    Switch {
        cases: Vec<(i32, usize)>,
        default: usize,
    },
    Return,
    Throw,
    CheckNull,
    GetField(FieldLink),
    PutField(FieldLink),
    GetStatic(FieldLink),
    PutStatic(FieldLink),
    GetElement(Kind),
    PutElement(Kind),
    Length,
    New(ClassLink),
    NewArray(ClassLink),
    /// Gives its input.
    Cast(ClassLink),
    InstanceOf(ClassLink),
    Call(LazyLink<NamedCallee, ResolvedCallee>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Ushr,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BranchRelation {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// A name, and what the interpreter found it to mean. The compiler resolves nothing: what has never run deoptimizes.
pub struct LazyLink<Name, Meaning> {
    pub name: Name,
    pub meaning: OnceCell<Meaning>,
}

pub type ClassLink = LazyLink<String, &'static Class>;
pub type FieldLink = LazyLink<MemberName, &'static Field>;
pub type MemberName = &'static cafebabe::constant_pool::MemberRef<'static>;

pub enum Literal {
    String(Vec<u16>),
    Class(&'static str),
}

pub enum NamedCallee {
    Static(MemberName),
    Special(MemberName),
    Virtual(MemberName),
    Dynamic(&'static cafebabe::constant_pool::InvokeDynamic<'static>),
    /// Makes an array of arrays of this class, with a length for each input.
    MultiArray(String),
}

#[derive(Clone, Copy)]
pub enum ResolvedCallee {
    Direct(&'static Method),
    /// The receiver is a subtype of `declared`.
    Virtual {
        declared: &'static Class,
        selector: usize,
    },
}

/// What the interpreter has seen an instruction do.
#[derive(Default)]
pub struct Profile {
    pub runs: Cell<u64>,
    /// How often a branch jumped.
    pub jumps: Cell<u64>,
    pub has_seen_null: Cell<bool>,
    /// The first classes that a call, a type test or a store to an array has met, each with its count.
    classes: [Cell<Option<(&'static Class, u64)>>; 4],
    /// A check has failed here, so the next failure should throw without deoptimizing.
    pub has_failed: Cell<bool>,
    /// A guard for the whole loop that starts here has failed.
    pub has_failed_early: Cell<bool>,
}

impl<Name, Meaning: Copy> LazyLink<Name, Meaning> {
    pub fn new(name: Name) -> Self {
        LazyLink { name, meaning: OnceCell::new() }
    }

    pub fn get(&self) -> Option<Meaning> {
        self.meaning.get().copied()
    }

    pub fn resolve(&self, find: impl FnOnce(&Name) -> Meaning) -> Meaning {
        *self.meaning.get_or_init(|| find(&self.name))
    }
}

impl BranchRelation {
    pub fn holds(self, order: i32) -> bool {
        match self {
            BranchRelation::Eq => order == 0,
            BranchRelation::Ne => order != 0,
            BranchRelation::Lt => order < 0,
            BranchRelation::Le => order <= 0,
            BranchRelation::Gt => order > 0,
            BranchRelation::Ge => order >= 0,
        }
    }
}

impl Op {
    fn targets_mut(&mut self) -> Vec<&mut usize> {
        match self {
            Op::Branch { target, .. } | Op::Jump(target) => vec![target],
            Op::Switch { cases, default } => cases.iter_mut().map(|(_, target)| target).chain([default]).collect(),
            _ => Vec::new(),
        }
    }

    fn falls_through(&self) -> bool {
        !matches!(self, Op::Jump(_) | Op::Switch { .. } | Op::Return | Op::Throw)
    }

    /// It costs next to nothing once compiled.
    pub fn is_trivial(&self) -> bool {
        matches!(self, Op::Constant(_) | Op::Move | Op::Jump(_) | Op::Return)
    }
}

impl MethodBody {
    /// In the order in which they are tried.
    pub fn handlers_at(&self, position: usize) -> impl Iterator<Item = &ExceptionHandler> {
        self.handlers.iter().filter(move |handler| handler.covers.contains(&position))
    }

    /// Whether the frame needs a register once the instruction at `position` has made its call, or has thrown.
    pub fn outlives(&self, position: usize, register: usize) -> bool {
        let is_live_at = |at: usize| self.instructions[at].live[register] != Kind::Void;
        let Instruction { op, output, .. } = &self.instructions[position];
        let is_overwritten = output.is_some_and(|(written, _)| written == register);
        if matches!(op, Op::Call(_)) && !is_overwritten && is_live_at(position + 1) {
            return true;
        }
        register != self.exception_register && self.handlers_at(position).any(|handler| is_live_at(handler.start))
    }
}

impl Profile {
    pub fn note_object(&self, object: u64) {
        if object == 0 {
            self.has_seen_null.set(true);
            return;
        }
        let class = crate::object::class_of(object);
        if let Some(entry) = self.classes.iter().find(|entry| entry.get().is_none_or(|(seen, _)| seen == class)) {
            let count = entry.get().map_or(0, |(_, count)| count);
            entry.set(Some((class, count + 1)));
        }
    }

    /// All the classes that it has met, commonest first; or none, if they may have been too many to note.
    pub fn classes(&self) -> Vec<(&'static Class, u64)> {
        let mut seen: Vec<_> = self.classes.iter().filter_map(Cell::get).collect();
        seen.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        if seen.len() < self.classes.len() { seen } else { Vec::new() }
    }
}
