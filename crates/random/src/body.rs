//! The text of one function, and the values that are at hand where it ends.

use std::fmt::{self, Display, Write};

use graver_ir::Type;
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use crate::calls::Callee;
use crate::failures::Handler;
use crate::module::Shared;
use crate::palette::{Palette, Ty};
use crate::scope::Scope;

/// Prints as an operand with its type, or with `{:#}` without.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Val {
    pub ty: Ty,
    pub name: String,
}

impl Val {
    pub fn new(ty: impl Into<Ty>, name: impl Into<String>) -> Val {
        Val { ty: ty.into(), name: name.into() }
    }

    /// The constant with `number` in every lane.
    pub fn splat(ty: Type, number: impl Display) -> Val {
        Val::new(ty, if ty.is_vector() { format!("splat ({} {number})", ty.element()) } else { number.to_string() })
    }

    pub fn leaf(&self) -> Type {
        match self.ty {
            Ty::Leaf(ty) => ty,
            Ty::Record(_) => unreachable!("{self} is a struct"),
        }
    }
}

impl Display for Val {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if out.alternate() { out.write_str(&self.name) } else { write!(out, "{} {}", self.ty, self.name) }
    }
}

pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// How a type is spelled in an intrinsic's name.
pub(crate) fn mangled(ty: Type) -> String {
    let lanes = if ty.is_vector() { format!("v{}", ty.lanes()) } else { String::new() };
    format!("{lanes}{}{}", if ty.is_float() { 'f' } else { 'i' }, ty.bits())
}

pub(crate) struct Body<'a> {
    pub palette: &'a Palette,
    pub callees: &'a [Callee],
    pub random: &'a mut SmallRng,
    pub shared: &'a mut Shared,
    pub scope: Scope,
    /// What this call has observed so far.
    pub checksum: Val,
    /// The block being written.
    pub label: String,
    pub calls_left: u32,
    /// How many more statements may show off one of the palette's features.
    pub features_left: usize,
    /// A failure may leave the function.
    pub may_fail: bool,
    /// Of the attempts that are open, innermost last.
    pub handlers: Vec<Handler>,
    /// The `sret` parameter.
    pub result_buffer: Option<Val>,
    /// The buffers to free before returning.
    pub allocations: Vec<Val>,
    /// Pieces of text, so that phis can be completed later.
    pub lines: Vec<String>,
    names: u32,
}

impl<'a> Body<'a> {
    pub fn new(
        palette: &'a Palette,
        callees: &'a [Callee],
        shared: &'a mut Shared,
        random: &'a mut SmallRng,
    ) -> Body<'a> {
        Body {
            palette,
            callees,
            random,
            shared,
            scope: Scope::default(),
            checksum: Val::new(Type::I64, "1"),
            label: "entry".into(),
            calls_left: 2,
            features_left: 3 + palette.size / 8,
            may_fail: false,
            handlers: Vec::new(),
            result_buffer: None,
            allocations: Vec::new(),
            lines: vec!["entry:".into()],
            names: 0,
        }
    }

    pub fn finish(self) -> String {
        self.lines.join("\n") + "\n"
    }

    pub fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// Adds an instruction, and gives the name of its result.
    pub fn named(&mut self, text: &str) -> String {
        let name = self.fresh("%v");
        self.lines.push(format!("  {name} = {text}"));
        name
    }

    pub fn instruction(&mut self, ty: impl Into<Ty>, text: &str) -> Val {
        Val::new(ty, self.named(text))
    }

    /// Adds an `alloca` to the entry block.
    pub fn alloca(&mut self, what: impl Display) -> Val {
        let name = self.fresh("%v");
        _ = write!(self.lines[0], "\n  {name} = alloca {what}");
        Val::new(Type::PTR, name)
    }

    pub fn effect(&mut self, text: impl Display) {
        self.lines.push(format!("  {text}"));
    }

    pub fn start_block(&mut self, label: &str) {
        self.lines.push(format!("{label}:"));
        self.label = label.into();
    }

    /// Calls an intrinsic that is overloaded on its first argument.
    pub fn intrinsic(&mut self, ty: Type, name: &str, args: &[Val]) -> Val {
        emit!(self, ty, "call {ty} @llvm.{name}.{}({})", mangled(args[0].leaf()), list(args))
    }

    pub fn binary(&mut self, op: &str, a: &Val, b: &Val) -> Val {
        emit!(self, a.ty, "{op} {a}, {b:#}")
    }

    /// An `icmp` or an `fcmp`, with its predicate.
    pub fn compare(&mut self, op: &str, a: &Val, b: &Val) -> Val {
        emit!(self, a.leaf().with_element(Type::I1), "{op} {a}, {b:#}")
    }

    pub fn select(&mut self, condition: &Val, a: &Val, b: &Val) -> Val {
        emit!(self, a.ty, "select {condition}, {a}, {b}")
    }

    pub fn cast(&mut self, op: &str, x: &Val, to: Type) -> Val {
        if x.leaf() == to { x.clone() } else { emit!(self, to, "{op} {x} to {to}") }
    }

    pub fn keep(&mut self, value: Val) -> Val {
        self.scope.pool.push(value.clone());
        value
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.random.random_ratio(1, times)
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        self.random.random_range(0..limit)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(self.random).expect("there is a choice").clone()
    }

    /// A value that is at hand, most often a recent one.
    pub fn pooled(&mut self, ty: Ty) -> Option<Val> {
        let reach = if self.one_in(2) { 3 } else { usize::MAX };
        let found: Vec<&Val> = self.scope.pool.iter().rev().filter(|value| value.ty == ty).take(reach).collect();
        found.choose(self.random).map(|&value| value.clone())
    }

    /// Any value of the type, from a tree of new instructions at most `depth` deep.
    pub fn value(&mut self, ty: impl Into<Ty>, depth: u32) -> Val {
        let ty = ty.into();
        if depth > 0 && !self.one_in(4) {
            let value = self.expression(ty, depth - 1);
            return if self.one_in(4) { self.keep(value) } else { value };
        }
        match (self.pooled(ty), ty) {
            (_, Ty::Leaf(Type::PTR)) => self.buffer(),
            (Some(value), _) if !self.one_in(12) => value,
            (_, Ty::Leaf(ty)) if self.one_in(4) => self.constant(ty),
            (_, Ty::Leaf(ty)) => {
                let loaded = self.load(ty, 0);
                self.keep(loaded)
            }
            (_, Ty::Record(index)) => self.record(index, 0),
        }
    }

    /// Any value that has no bits but those of `mask`.
    pub fn masked(&mut self, ty: Type, mask: u32, depth: u32) -> Val {
        let any = self.value(ty, depth);
        self.binary("and", &any, &Val::splat(ty, mask))
    }

    /// A second operand, which is often a constant.
    pub fn operand(&mut self, ty: Type, depth: u32) -> Val {
        if self.random.random_ratio(2, 5) { self.constant(ty) } else { self.value(ty, depth) }
    }

    pub fn constant(&mut self, ty: Type) -> Val {
        let lane = |body: &mut Self| if ty.is_float() { body.float_literal(ty) } else { body.int_literal(ty.bits()) };
        if ty.is_vector() && self.one_in(2) {
            return Val::new(ty, format!("<{}>", list((0..ty.lanes()).map(|_| Val::new(ty.element(), lane(self))))));
        }
        Val::splat(ty, lane(self))
    }

    fn expression(&mut self, ty: Ty, depth: u32) -> Val {
        let special = match (self.below(14), ty) {
            (0, _) | (_, Ty::Leaf(Type::PTR)) => Some(self.choice(ty, depth)),
            (1, _) => self.load_variable(ty).or_else(|| self.field(ty, depth)),
            (2, Ty::Leaf(ty)) => Some(self.load(ty, depth)),
            (3, Ty::Leaf(ty)) => self.reinterpretation(ty, depth),
            (4 | 5, Ty::Leaf(ty)) => self.across_lanes(ty, depth),
            _ => None,
        };
        special.unwrap_or_else(|| match ty {
            Ty::Record(index) => self.record(index, depth),
            Ty::Leaf(ty) if ty.is_float() => self.float_expression(ty, depth),
            Ty::Leaf(ty) if ty.bits() == 1 && !self.one_in(6) => self.condition(ty, depth),
            Ty::Leaf(ty) => self.int_expression(ty, depth),
        })
    }

    fn choice(&mut self, ty: Ty, depth: u32) -> Val {
        let (a, b) = match ty {
            Ty::Leaf(ty) if !ty.is_ptr() => (self.operand(ty, depth), self.operand(ty, depth)),
            _ => (self.value(ty, depth), self.value(ty, depth)),
        };
        let condition = match ty {
            Ty::Leaf(ty) if !ty.is_ptr() && self.one_in(3) => self.any_comparison(&a, &b),
            Ty::Leaf(ty) if !self.one_in(4) => self.value(ty.with_element(Type::I1), depth + 1),
            _ => self.value(Type::I1, depth + 1),
        };
        self.select(&condition, &a, &b)
    }

    fn record(&mut self, index: usize, depth: u32) -> Val {
        let ty = Ty::Record(index);
        let start = match self.pooled(ty) {
            Some(start) if self.one_in(2) => Some(start),
            _ => None,
        };
        let is_complete = start.is_some() || self.one_in(3);
        let mut whole = start.unwrap_or(Val::new(ty, if is_complete { "zeroinitializer" } else { "poison" }));
        for (position, &field) in self.palette.records[index].iter().enumerate() {
            if !is_complete || self.one_in(2) {
                let field = self.value(field, depth.min(1));
                whole = emit!(self, ty, "insertvalue {whole}, {field}, {position}");
            }
        }
        whole
    }

    fn field(&mut self, ty: Ty, depth: u32) -> Option<Val> {
        let place = |(index, fields): (usize, &Vec<Ty>)| Some((index, fields.iter().position(|&field| field == ty)?));
        let (index, position) = self.palette.records.iter().enumerate().find_map(place)?;
        let whole = self.value(Ty::Record(index), depth);
        Some(emit!(self, ty, "extractvalue {whole}, {position}"))
    }

    fn reinterpretation(&mut self, to: Type, depth: u32) -> Option<Val> {
        let element = self.palette.scalar(self.random);
        let lanes = to.total_bits() / element.bits();
        let from = if lanes == 1 { element } else { element.vector(lanes.clamp(1, 64)) };
        if from.total_bits() != to.total_bits() || [from, to].iter().any(|ty| ty.element() == Type::F80) {
            return None;
        }
        let x = self.value(from, depth);
        let x = self.without_nan(x);
        let cast = self.cast("bitcast", &x, to);
        Some(self.without_nan(cast))
    }
}
