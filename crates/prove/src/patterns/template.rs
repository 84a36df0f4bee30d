//! A pattern with its names looked up and its equal parts shared, from which instances are quickly made.

use graver_ir::{FloatPred, IntPred, NodeData, Op, Props, Type};

use super::syntax::variable_class;
use super::{Pattern, PatternTypes};

const SCALES: &[u64] = &[0, 1, 2, 4, 12];

pub struct Template {
    pub(super) types: PatternTypes,
    /// Operands come before their users, so the last is the whole.
    pub(super) parts: Vec<Part>,
    /// Parts that are written with the same list of alternatives make the same choice.
    pub(super) alternatives: Vec<Vec<Head>>,
    pub(super) params: Vec<Type>,
}

pub(super) struct Part {
    /// An index into [`Template::alternatives`].
    pub head: usize,
    pub ty: Option<Type>,
    pub operands: Vec<usize>,
}

pub(super) enum Head {
    Param(usize),
    Constant(Constant),
    SecondResult,
    /// Any of these.
    Operation(Vec<NodeData>),
}

pub(super) enum Constant {
    Undef,
    Poison,
    Lanes(Vec<Constant>),
    Integer(i128),
    Float(f64),
    Width,
    LastBit,
    SignBit,
    Exponent,
    PowerOfTwo,
    LowMask,
    Any,
}

/// What is known of the text that a template has been made of so far.
#[derive(Default)]
struct Interned<'a> {
    parts: Vec<&'a Pattern>,
    heads: Vec<&'a str>,
}

impl Template {
    pub fn new(pattern: &Pattern, types: PatternTypes) -> Template {
        let mut template = Template { types, parts: Vec::new(), alternatives: Vec::new(), params: Vec::new() };
        template.add(pattern, &mut Interned::default());
        template
    }

    fn add<'a>(&mut self, pattern: &'a Pattern, interned: &mut Interned<'a>) -> usize {
        if let Some(known) = interned.parts.iter().position(|&part| part == pattern) {
            return known;
        }
        let operands: Vec<usize> = pattern.operands.iter().map(|operand| self.add(operand, interned)).collect();
        let (names, ty) = pattern.head.split_once(':').map_or((&*pattern.head, None), |(names, ty)| (names, Some(ty)));
        let head = interned.heads.iter().position(|&head| head == names).unwrap_or(interned.heads.len());
        if head == interned.heads.len() {
            let heads =
                names.trim_end_matches('\'').split('|').map(|name| self.head(name, operands.is_empty())).collect();
            self.alternatives.push(heads);
            interned.heads.push(names);
        }
        self.parts.push(Part { head, ty: ty.map(|name| self.types.named(name)), operands });
        interned.parts.push(pattern);
        self.parts.len() - 1
    }

    fn head(&mut self, name: &str, is_leaf: bool) -> Head {
        match variable_class(name) {
            Some(class) => {
                self.params.push(self.types.named(["T", "N", "W", "i1", "ptr", "i64", "F"][class]));
                Head::Param(self.params.len() - 1)
            }
            None if is_leaf => Head::Constant(constant(name)),
            None if name == "flag" => Head::SecondResult,
            None => Head::Operation(operations(name)),
        }
    }

    pub(super) fn is_constant(&self, part: usize) -> bool {
        matches!(self.alternatives[self.parts[part].head][0], Head::Constant(_))
    }
}

fn constant(name: &str) -> Constant {
    match name {
        "undef" => Constant::Undef,
        "poison" => Constant::Poison,
        "bits" => Constant::Width,
        "top" => Constant::LastBit,
        "sign" => Constant::SignBit,
        "K" | "L" => Constant::Exponent,
        "P" | "Q" => Constant::PowerOfTwo,
        "M" => Constant::LowMask,
        _ if name.starts_with('[') => Constant::Lanes(name.trim_matches(['[', ']']).split(',').map(constant).collect()),
        _ if name.starts_with(char::is_uppercase) => Constant::Any,
        _ if name.contains('.') => Constant::Float(name.parse().expect("a float")),
        _ => Constant::Integer(name.parse().expect("an integer")),
    }
}

/// Their types are yet to be filled in.
fn operations(name: &str) -> Vec<NodeData> {
    let int_preds = IntPred::ALL.into_iter().filter(|pred| name == "icmp" || name == pred.name());
    let float_preds =
        FloatPred::ALL.into_iter().filter(|pred| name == "fcmp" || name.strip_prefix("f.") == Some(pred.name()));
    let scales = SCALES.iter().filter(|scale| name == "gep" || name == format!("gep{scale}"));
    let mut operations: Vec<NodeData> = int_preds.map(|pred| NodeData::icmp(pred, Type::I1)).collect();
    operations.extend(float_preds.map(|pred| NodeData::fcmp(pred, Type::I1)));
    operations.extend(scales.map(|&scale| NodeData::ptr_add(Type::PTR, scale)));
    if operations.is_empty() {
        let named = Op::ALL.iter().filter(|op| op.name() == name);
        let op = named.max_by_key(|op| op.has(Props::CAST)).unwrap_or_else(|| panic!("there is no operation `{name}`"));
        operations.push(NodeData::new(*op, Type::VOID));
    }
    operations
}
