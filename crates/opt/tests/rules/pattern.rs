//! Makes functions from the patterns of `patterns.txt`, whose head describes the notation.

use std::collections::HashMap;

use graver_ir::{
    Flags, FloatPred, FnAttrs, Function, IntPred, Loc, NodeData, Op, Param, Props, Signature, Type, TypeClass,
    TypeRule, Value,
};
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

/// An operation and its operands, or a leaf.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Pattern {
    head: String,
    operands: Vec<Pattern>,
}

const VARIABLES: [&str; 7] = ["xyz", "nm", "wv", "bcd", "pq", "ij", "fgh"];
const LOOKALIKES: [&[&str]; 7] = [
    &["add", "sub", "mul", "and", "or", "xor"],
    &["shl", "lshr", "ashr"],
    &["udiv", "sdiv", "urem", "srem"],
    &["smin", "smax", "umin", "umax"],
    &["zext", "sext"],
    &["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"],
    &["fadd", "fsub", "fmul", "fdiv"],
];

impl Pattern {
    pub fn parse(text: &str) -> Pattern {
        let mut open = vec![Vec::<Pattern>::new()];
        for token in text.replace('(', "( ").replace(')', " )").split_whitespace() {
            let done = match token {
                "(" => {
                    open.push(Vec::new());
                    continue;
                }
                ")" => {
                    let mut operands = open.pop().unwrap();
                    Pattern { head: operands.remove(0).head, operands }
                }
                leaf => Pattern { head: leaf.into(), operands: Vec::new() },
            };
            open.last_mut().unwrap().push(done);
        }
        assert!(open.len() == 1 && open[0].len() == 1, "unbalanced: {text}");
        open.remove(0).remove(0)
    }

    /// Changes one place to something of the same type, so that the pattern only nearly matches.
    pub fn mutate(&mut self, random: &mut SmallRng) {
        let size = self.size();
        let mut chosen = random.random_range(0..size);
        let mut place = self;
        while chosen > 0 {
            chosen -= 1;
            let mut index = 0;
            while chosen >= place.operands[index].size() {
                chosen -= place.operands[index].size();
                index += 1;
            }
            place = &mut place.operands[index];
        }
        let (name, suffix) = place.head.split_at(place.head.find(':').unwrap_or(place.head.len()));
        let name = name.split('|').next().unwrap();
        place.head = match variable_class(name) {
            Some(class) => char::from(*VARIABLES[class].as_bytes().choose(random).unwrap()).into(),
            None if place.operands.is_empty() && !name.starts_with('[') => "Z".into(),
            None => match LOOKALIKES.iter().find(|group| group.contains(&name)) {
                Some(group) => format!("{}{suffix}", group.choose(random).unwrap()),
                None => return,
            },
        };
    }

    fn size(&self) -> usize {
        1 + self.operands.iter().map(Pattern::size).sum::<usize>()
    }

    fn variables(&self, found: &mut Vec<String>) {
        if self.operands.is_empty() && variable_class(&self.head).is_some() && !found.contains(&self.head) {
            found.push(self.head.clone());
        }
        self.operands.iter().for_each(|operand| operand.variables(found));
    }
}

fn variable_class(name: &str) -> Option<usize> {
    VARIABLES.iter().position(|class| name.len() == 1 && class.contains(name))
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
    fn named(self, name: &str) -> Type {
        let element = match name {
            "N" => Type::int(self.widths[0]),
            "T" => Type::int(self.widths[1]),
            "W" => Type::int(self.widths[2]),
            "F" => self.float,
            "ptr" => Type::PTR,
            "float" => Type::F32,
            "double" => Type::F64,
            _ => Type::int(name[1..].parse().unwrap()),
        };
        if self.lanes == 0 { element } else { element.vector(self.lanes) }
    }

    fn of_variable(self, name: &str) -> Option<Type> {
        Some(self.named(["T", "N", "W", "i1", "ptr", "i64", "F"][variable_class(name)?]))
    }
}

struct Instance<'a> {
    f: Function,
    shape: PatternTypes,
    random: &'a mut SmallRng,
    /// Equal parts of a pattern are one value.
    values: HashMap<(Pattern, Option<Type>), Value>,
    /// Equal lists of alternatives make the same choice.
    choices: HashMap<String, String>,
    instructions: Vec<Value>,
    flag_chance: f64,
}

/// A function of the pattern's variables that returns its value and, now and then, one of its parts too.
pub fn instantiate(pattern: &Pattern, shape: PatternTypes, random: &mut SmallRng) -> Function {
    let mut names = Vec::new();
    pattern.variables(&mut names);
    let params = names.iter().map(|name| Param::from(shape.of_variable(name).unwrap())).collect();
    let f = Function::new(&Signature { params, ..Signature::default() }, FnAttrs::empty());
    let leaves = names.into_iter().map(|head| (Pattern { head, operands: Vec::new() }, None));
    let values = leaves.zip(f.params().iter().copied()).collect();
    let flag_chance = *[0.0, 0.3, 0.6, 1.0].choose(random).unwrap();
    let mut instance =
        Instance { f, shape, random, values, choices: HashMap::new(), instructions: Vec::new(), flag_chance };
    let mut results = vec![instance.build(pattern, shape.named("T"))];
    let Instance { mut f, instructions, .. } = instance;
    if let Some(&part) = instructions.choose(random)
        && random.random_ratio(1, 5)
    {
        results.push(part);
    }
    f.signature.results = results.iter().map(|&result| f.ty(result)).collect();
    f.at_end(Function::ENTRY, Loc::UNKNOWN).terminate(Op::Return, &results, &[]);
    f
}

fn is_constant(pattern: &Pattern) -> bool {
    pattern.operands.is_empty() && variable_class(&pattern.head).is_none()
}

impl Instance<'_> {
    /// `hint` is the type that a constant takes.
    fn build(&mut self, pattern: &Pattern, hint: Type) -> Value {
        let key = (pattern.clone(), is_constant(pattern).then_some(hint));
        if let Some(&value) = self.values.get(&key) {
            return value;
        }
        let (names, target) = pattern.head.split_once(':').map_or((&*pattern.head, None), |(a, b)| (a, Some(b)));
        let alternatives: Vec<&str> = names.trim_end_matches('\'').split('|').collect();
        let choice =
            self.choices.entry(names.into()).or_insert_with(|| alternatives.choose(self.random).unwrap().to_string());
        let name = choice.clone();
        let target = target.map(|target| self.shape.named(target));
        let value = if pattern.operands.is_empty() {
            self.constant(&name, target.unwrap_or(hint))
        } else {
            self.instruction(&name, target, &pattern.operands)
        };
        self.values.insert(key, value);
        value
    }

    fn constant(&mut self, name: &str, ty: Type) -> Value {
        let bits = ty.bits();
        if let Some(list) = name.strip_prefix('[').and_then(|list| list.strip_suffix(']')) {
            let lanes: Vec<Value> = list.split(',').map(|lane| self.constant(lane, ty.element())).collect();
            return self.f.vector_constant(&lanes);
        }
        if ty.is_float() && !matches!(name, "undef" | "poison") {
            let edges = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 3.0, 0.1, 1e30, 1e-40, f64::INFINITY, f64::NAN];
            let number = name.parse().unwrap_or_else(|_| *edges.choose(self.random).unwrap());
            return self.f.constant(ty, if bits == 32 { (number as f32).to_bits().into() } else { number.to_bits() });
        }
        let power = |exponent: u32| if exponent < 128 { 1i128 << exponent } else { 0 };
        let exponent = self.random.random_range(0..bits);
        let number = match name {
            "undef" => return self.f.undef(ty),
            "poison" => return self.f.poison(ty),
            "bits" => bits.into(),
            "top" => (bits - 1).into(),
            "sign" => power(bits - 1),
            "K" | "L" => exponent.into(),
            "P" | "Q" => power(exponent),
            "M" => power(exponent).wrapping_sub(1),
            _ => name.parse().unwrap_or_else(|_| match self.random.random_range(0..4) {
                0 => self.random.random_range(-8..16),
                1 => power(exponent)
                    .wrapping_add(self.random.random_range(-1..2))
                    .wrapping_mul([1, -1][exponent as usize & 1]),
                2 => power(bits - 1).wrapping_add(self.random.random_range(-2..2)),
                _ => self.random.random::<i128>() >> self.random.random_range(0..128),
            }),
        };
        self.f.wide_constant(ty, &[number as u64, (number >> 64) as u64])
    }

    fn instruction(&mut self, name: &str, target: Option<Type>, patterns: &[Pattern]) -> Value {
        if name == "flag" {
            let node = self.build(&patterns[0], Type::VOID);
            return self.f.result(node, 1);
        }
        let mut data = self.data_of(name);
        let shape = data.op.info().shape;
        let slot = |index: usize| {
            shape.map_or([TypeRule::T, TypeRule::T, TypeRule::I32][index], |shape| shape.operands[index])
        };
        // The operands that are not constants say what `T` is.
        let typed = (0..patterns.len()).find(|&index| slot(index) == TypeRule::T && !is_constant(&patterns[index]));
        let is_float = shape.is_some_and(|shape| shape.class == TypeClass::Float);
        let usual = self.shape.named(if is_float {
            "F"
        } else if matches!(data.op, Op::PtrAdd | Op::IntToPtr) {
            "ptr"
        } else {
            "T"
        });
        let ty = typed.map(|index| self.build(&patterns[index], usual)).map_or(usual, |value| self.f.ty(value));
        let ty = if typed.is_none() && data.op == Op::Select { target.unwrap_or(ty) } else { ty };
        let type_of = |slot: TypeRule| match slot {
            TypeRule::T => ty,
            TypeRule::Element => ty.element(),
            TypeRule::Mask | TypeRule::Condition => ty.with_element(Type::I1),
            TypeRule::I64Lanes => ty.with_element(Type::I64),
            TypeRule::PtrLanes => ty.with_element(Type::PTR),
            TypeRule::I1 => Type::I1,
            TypeRule::I32 | TypeRule::AnyInt => Type::I32,
            _ => target.unwrap_or(usual),
        };
        let operands = patterns.iter().enumerate().map(|(index, pattern)| self.build(pattern, type_of(slot(index))));
        let operands: Vec<Value> = operands.collect();
        let results: Vec<Type> = match shape {
            Some(shape) => shape.results.iter().map(|&slot| type_of(slot)).collect(),
            None => vec![ty.vector(self.f.ty(operands[2]).lanes())],
        };
        let allowed = if data.op == Op::Select && !ty.is_float() { Flags::NONE } else { data.op.info().flags };
        // The interpreter can't tell what the licences to compute something else allow.
        let checkable = allowed - (Flags::ARCP | Flags::CONTRACT | Flags::AFN | Flags::REASSOC | Flags::INBOUNDS);
        data.flags = checkable.iter().filter(|_| self.random.random_bool(self.flag_chance)).collect();
        let node = self.f.at_end(Function::ENTRY, Loc::UNKNOWN).node_with_results(data, &operands, &results);
        self.instructions.extend(self.f.results(node));
        node
    }

    fn data_of(&mut self, name: &str) -> NodeData {
        let int_pred = IntPred::ALL.into_iter().find(|pred| pred.name() == name);
        let float_pred = FloatPred::ALL.into_iter().find(|pred| name.strip_prefix("f.") == Some(pred.name()));
        match (name, int_pred, float_pred) {
            (_, Some(pred), _) => NodeData::icmp(pred, Type::I1),
            (_, _, Some(pred)) => NodeData::fcmp(pred, Type::I1),
            ("icmp", ..) => NodeData::icmp(*IntPred::ALL.choose(self.random).unwrap(), Type::I1),
            ("fcmp", ..) => NodeData::fcmp(*FloatPred::ALL.choose(self.random).unwrap(), Type::I1),
            ("gep", ..) => NodeData::ptr_add(Type::PTR, *[0, 1, 1, 2, 4, 4, 12].choose(self.random).unwrap()),
            ("gep1", ..) => NodeData::ptr_add(Type::PTR, 1),
            ("gep4", ..) => NodeData::ptr_add(Type::PTR, 4),
            _ => {
                let named = Op::ALL.iter().filter(|op| op.name() == name);
                let op = named.max_by_key(|op| op.has(Props::CAST)).unwrap_or_else(|| panic!("no operation `{name}`"));
                NodeData::new(*op, Type::VOID)
            }
        }
    }
}
