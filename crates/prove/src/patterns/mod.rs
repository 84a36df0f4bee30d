//! The patterns: for each rule of the combiner, expressions that it must be able to rewrite.

mod choosers;
mod instance;
mod syntax;
mod template;

use graver_ir::{Flags, Type};

pub use choosers::{Chooser, EveryWay, RandomWay};
pub use syntax::Pattern;
pub use template::Template;

pub const FOUR_BITS: PatternTypes = PatternTypes { widths: [2, 4, 6], ..PatternTypes::around(4) };

/// One line of `patterns.txt`.
pub struct Line {
    pub rule: &'static str,
    /// The only types at which the rule applies to it.
    pub only: Option<PatternTypes>,
    pub text: &'static str,
}

impl Line {
    /// Whether it has only scalar integers of the widths that it is tried at, and of one bit.
    pub fn is_narrow(&self) -> bool {
        if self.only.is_some() {
            return false;
        }
        let template = Template::new(&Pattern::parse(self.text), FOUR_BITS);
        let f = template.instantiate(&mut EveryWay::default(), Flags::NONE);
        let is_narrow = |ty: Type| ty == Type::VOID || ty.is_scalar_int() && ty.bits() <= FOUR_BITS.widths[2];
        f.values().all(|value| is_narrow(f.ty(value)))
    }
}

pub fn lines() -> impl Iterator<Item = Line> {
    include_str!("patterns.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let (head, text) = line.split_once(' ').expect("a line has a rule and a pattern");
        let (rule, only) = head.split_once('@').map_or((head, None), |(rule, only)| (rule, Some(only)));
        let only = only.map(|only| match only {
            "vector" => PatternTypes { lanes: 4, ..PatternTypes::around(16) },
            bits => PatternTypes::around(bits.parse().expect("a width follows `@`")),
        });
        Line { rule, only, text }
    })
}

/// The types that a pattern is tried at.
#[derive(Clone, Copy)]
pub struct PatternTypes {
    /// Of `N`, `T` and `W`.
    pub widths: [u32; 3],
    pub float: Type,
    /// 0 for a scalar.
    pub lanes: u32,
}

impl PatternTypes {
    /// Scalars, with `T` of this width.
    pub const fn around(bits: u32) -> PatternTypes {
        PatternTypes { widths: [bits / 2, bits, 2 * bits], float: Type::F32, lanes: 0 }
    }

    fn named(self, name: &str) -> Type {
        let element = match name {
            "N" => Type::int(self.widths[0]),
            "T" => Type::int(self.widths[1]),
            "W" => Type::int(self.widths[2]),
            "F" => self.float,
            "D" if self.float == Type::F16 => Type::F32,
            "D" if self.float == Type::F32 => Type::F64,
            "D" => Type::F128,
            "ptr" => Type::PTR,
            "float" => Type::F32,
            _ => Type::int(name[1..].parse().expect("any other type is an integer")),
        };
        if self.lanes == 0 { element } else { element.vector(self.lanes) }
    }
}
