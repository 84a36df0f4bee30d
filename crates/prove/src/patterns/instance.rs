//! Makes a function of a template.

use graver_eval::{Choices, Datum, evaluate_one};
use graver_ir::{Flags, FnAttrs, Function, Loc, NodeData, Op, Param, Signature, Type, TypeClass, TypeRule, Value};
use smallvec::{SmallVec, smallvec};

use super::choosers::power_of_two;
use super::template::{Constant, Head};
use super::{Chooser, Template};
use crate::semantics::LICENCES;

const FLOAT_EDGES: [f64; 12] = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 3.0, 0.1, 1e30, 1e-40, f64::INFINITY, f64::NAN];

struct Instance<'a, C> {
    template: &'a Template,
    chooser: &'a mut C,
    /// The flags that no node gets.
    excluded: Flags,
    f: Function,
    /// Each part that has been made. A constant is made once for each type.
    values: SmallVec<[(usize, Value); 24]>,
    /// Which of each list of alternatives has been chosen.
    choices: SmallVec<[Option<usize>; 24]>,
}

impl Template {
    /// A function of the pattern's variables that returns its value and, if the chooser wants, one of its parts too.
    pub fn instantiate(&self, chooser: &mut impl Chooser, excluded: Flags) -> Function {
        let params = self.params.iter().map(|&ty| Param::from(ty)).collect();
        let mut instance = Instance {
            template: self,
            chooser,
            excluded: excluded | LICENCES,
            f: Function::new(&Signature { params, ..Signature::default() }, FnAttrs::empty()),
            values: SmallVec::new(),
            choices: smallvec![None; self.alternatives.len()],
        };
        let mut results: SmallVec<[Value; 2]> = smallvec![instance.build(self.parts.len() - 1, self.types.named("T"))];
        let mut f = instance.f;
        if chooser.wants_extra_use() {
            let computed: Vec<Value> = f.nodes(Function::ENTRY).flat_map(|node| f.results(node)).collect();
            results.push(computed[chooser.pick(computed.len())]);
        }
        f.signature.results = results.iter().map(|&result| f.ty(result)).collect();
        f.at_end(Function::ENTRY, Loc::UNKNOWN).terminate(Op::Return, &results, &[]);
        f
    }
}

impl<C: Chooser> Instance<'_, C> {
    /// `hint` is the type that a constant takes.
    fn build(&mut self, index: usize, hint: Type) -> Value {
        let template = self.template;
        let part = &template.parts[index];
        let ty = part.ty.unwrap_or(hint);
        let is_same = |&&(made, value): &&(usize, Value)| {
            made == index && (!template.is_constant(index) || self.f.ty(value) == ty)
        };
        if let Some(&(_, value)) = self.values.iter().find(is_same) {
            return value;
        }
        let heads = &template.alternatives[part.head];
        let choice = *self.choices[part.head].get_or_insert_with(|| self.chooser.pick(heads.len()));
        let value = match &heads[choice] {
            Head::Param(number) => self.f.params()[*number],
            Head::Constant(constant) => self.constant(constant, ty),
            Head::SecondResult => {
                let node = self.build(part.operands[0], Type::VOID);
                self.f.result(node, 1)
            }
            Head::Operation(operations) => {
                let data = operations[self.chooser.pick(operations.len())];
                self.instruction(data, part.ty, &part.operands)
            }
        };
        self.values.push((index, value));
        value
    }

    fn constant(&mut self, constant: &Constant, ty: Type) -> Value {
        let bits = ty.bits();
        let number = match *constant {
            Constant::Undef => return self.f.undef(ty),
            Constant::Poison => return self.f.poison(ty),
            Constant::Lanes(ref lanes) => {
                let lanes: Vec<Value> = lanes.iter().map(|lane| self.constant(lane, ty.element())).collect();
                return self.f.vector_constant(&lanes);
            }
            Constant::Float(number) => return self.float(number, ty),
            Constant::Integer(number) if ty.is_float() => return self.float(number as f64, ty),
            _ if ty.is_float() => {
                let edge = FLOAT_EDGES[self.chooser.pick(FLOAT_EDGES.len())];
                return self.float(edge, ty);
            }
            Constant::Integer(number) => number,
            Constant::Width => bits.into(),
            Constant::LastBit => (bits - 1).into(),
            Constant::SignBit => power_of_two(bits - 1),
            Constant::Exponent => self.exponent(bits).into(),
            Constant::PowerOfTwo => power_of_two(self.exponent(bits)),
            Constant::LowMask => power_of_two(self.exponent(bits)).wrapping_sub(1),
            Constant::Any => self.chooser.number(bits),
        };
        if bits <= 64 {
            return self.f.constant(ty, number as u64);
        }
        self.f.wide_constant(ty, &[number as u64, (number >> 64) as u64])
    }

    fn exponent(&mut self, bits: u32) -> u32 {
        self.chooser.pick(bits as usize) as u32
    }

    fn float(&mut self, number: f64, ty: Type) -> Value {
        let double = Datum::new(ty.with_element(Type::F64), number.to_bits());
        let conversion = NodeData::new(if ty.bits() < 64 { Op::FpTrunc } else { Op::FpExt }, ty);
        let converted = evaluate_one(conversion, &[&double], &mut Choices::default());
        converted.expect("a conversion has a result").to_constant(&mut self.f)
    }

    fn instruction(&mut self, mut data: NodeData, target: Option<Type>, parts: &[usize]) -> Value {
        let shape = data.op.info().shape;
        // Only a shuffle has no shape.
        let rule = |index: usize| match shape {
            Some(shape) => shape.operands[index],
            None => [TypeRule::T, TypeRule::T, TypeRule::I32][index],
        };
        let usual = self.template.types.named(match data.op {
            Op::PtrAdd | Op::IntToPtr => "ptr",
            _ if shape.is_some_and(|shape| shape.class == TypeClass::Float) => "F",
            _ => "T",
        });
        // The operands that are not constants say what `T` is.
        let typed =
            (0..parts.len()).find(|&index| rule(index) == TypeRule::T && !self.template.is_constant(parts[index]));
        let ty = match typed {
            Some(index) => {
                let operand = self.build(parts[index], usual);
                self.f.ty(operand)
            }
            None if data.op == Op::Select => target.unwrap_or(usual),
            None => usual,
        };
        let type_of = |rule: TypeRule| match rule {
            TypeRule::T => ty,
            TypeRule::Element => ty.element(),
            TypeRule::Mask | TypeRule::Condition => ty.with_element(Type::I1),
            TypeRule::I64Lanes => ty.with_element(Type::I64),
            TypeRule::PtrLanes => ty.with_element(Type::PTR),
            TypeRule::I1 => Type::I1,
            TypeRule::I32 | TypeRule::AnyInt => Type::I32,
            _ => target.unwrap_or(usual),
        };
        let mut operands: SmallVec<[Value; 3]> = SmallVec::new();
        for (index, &part) in parts.iter().enumerate() {
            operands.push(self.build(part, type_of(rule(index))));
        }
        let results: SmallVec<[Type; 2]> = match shape {
            Some(shape) => shape.results.iter().map(|&rule| type_of(rule)).collect(),
            None => smallvec![ty.vector(self.f.ty(operands[2]).lanes())],
        };
        let allowed = if data.op == Op::Select && !ty.is_float() { Flags::NONE } else { data.op.info().flags };
        data.flags = self.chooser.flags(allowed - self.excluded);
        if data.flags.contains(Flags::INBOUNDS) {
            data.flags |= Flags::NSW;
        }
        self.f.at_end(Function::ENTRY, Loc::UNKNOWN).node_with_results(data, &operands, &results)
    }
}
