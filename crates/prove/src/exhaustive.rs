//! Refinement by trying every input, for functions of a few bits. Each operation is a table that the evaluator has filled.

use graver_eval::{Choices, Datum};
use graver_ir::analysis::refill;
use graver_ir::{EntityRef, Function, NodeData, Op, Props, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const MAX_BITS: u32 = 6;
const MAX_INPUTS: usize = 1 << 13;

/// A number or, one above the greatest, poison.
type Code = u8;
const UNDEFINED: Code = Code::MAX;

fn poison(ty: Type) -> Code {
    1 << ty.bits()
}

fn code_count(ty: Type) -> usize {
    usize::from(poison(ty)) + 1
}

fn is_small(ty: Type) -> bool {
    ty.is_scalar_int() && ty.bits() <= MAX_BITS
}

/// An operation, which of its results is meant, and its operands' types.
type TableKey = (NodeData, usize, SmallVec<[Type; 3]>);

#[derive(Default)]
pub struct Tables {
    /// The first operand's code changes most slowly.
    tables: FxHashMap<TableKey, Vec<Code>>,
    /// For each value of the function in hand, its code on each input.
    columns: Vec<Vec<Code>>,
    indices: Vec<u32>,
}

/// What a function of one block and one result gives for each input.
#[derive(Default, PartialEq, Eq)]
pub struct Behaviour {
    codes: Vec<Code>,
    poison: Code,
}

impl Behaviour {
    pub fn is_refined_by(&self, new: &Behaviour) -> bool {
        let is_allowed =
            |(&old, &new): (&Code, &Code)| old == new || old == UNDEFINED || old == self.poison && new != UNDEFINED;
        self.codes.iter().zip(&new.codes).all(is_allowed)
    }
}

impl Tables {
    /// `None` if the function has a wide type or too many inputs, or leaves a choice open.
    pub fn behaviour(&mut self, f: &Function) -> Option<Behaviour> {
        let inputs = self.fill_params(f)?;
        let mut undefined = vec![false; inputs];
        let ret = f.terminator(Function::ENTRY);
        for node in f.nodes(Function::ENTRY) {
            for &operand in f.operands(node).iter().filter(|&&operand| f.is_constant(operand)) {
                let code = code_of_constant(f, operand)?;
                refill(&mut self.columns[operand.index()], inputs, code);
            }
            for (number, result) in f.results(node).enumerate() {
                self.fill_result(f, node, number, inputs)?;
                if f.op(node).has(Props::TRAPS) {
                    let column = &mut self.columns[result.index()];
                    for (code, is_undefined) in
                        column.iter_mut().zip(&mut undefined).filter(|(code, _)| **code == UNDEFINED)
                    {
                        *is_undefined = true;
                        *code = 0;
                    }
                }
            }
        }
        let result = f.operand(ret, 0);
        let outcome = |(&code, is_undefined): (&Code, bool)| if is_undefined { UNDEFINED } else { code };
        let codes = self.columns[result.index()].iter().zip(undefined).map(outcome).collect();
        Some(Behaviour { codes, poison: poison(f.ty(result)) })
    }

    /// Returns the number of inputs.
    fn fill_params(&mut self, f: &Function) -> Option<usize> {
        if self.columns.len() < f.value_count() {
            self.columns.resize(f.value_count(), Vec::new());
        }
        let types = || f.params().iter().map(|&param| f.ty(param));
        let inputs: usize = types().all(is_small).then(|| types().map(code_count).product())?;
        if inputs > MAX_INPUTS {
            return None;
        }
        let mut run = 1;
        for &param in f.params() {
            let column = &mut self.columns[param.index()];
            column.clear();
            for code in 0..=poison(f.ty(param)) {
                column.extend(std::iter::repeat_n(code, run));
            }
            run = column.len();
            while column.len() < inputs {
                column.extend_from_within(..run);
            }
        }
        Some(inputs)
    }

    fn fill_result(&mut self, f: &Function, node: Value, number: usize, inputs: usize) -> Option<()> {
        let result = f.result(node, number);
        if f.op(node) == Op::Freeze || !is_small(f.ty(result)) {
            return None;
        }
        let types = f.operands(node).iter().map(|&operand| f.ty(operand)).collect();
        let table = self.tables.entry((f.data(node), number, types)).or_insert_with_key(tabulate);
        refill(&mut self.indices, inputs, 0);
        for &operand in f.operands(node) {
            let count = code_count(f.ty(operand)) as u32;
            for (index, &code) in self.indices.iter_mut().zip(&self.columns[operand.index()]) {
                *index = *index * count + u32::from(code);
            }
        }
        let column = &mut self.columns[result.index()];
        column.clear();
        column.extend(self.indices.iter().map(|&index| table[index as usize]));
        Some(())
    }
}

fn code_of_constant(f: &Function, constant: Value) -> Option<Code> {
    match f.op(constant) {
        _ if !is_small(f.ty(constant)) => None,
        Op::Poison => Some(poison(f.ty(constant))),
        _ => f.const_bits(constant).map(|bits| bits as Code),
    }
}

fn tabulate((data, number, types): &TableKey) -> Vec<Code> {
    let second = if data.op.has(Props::OVERFLOWS) { Type::I1 } else { Type::VOID };
    let entry = |mut index: usize| {
        let mut operands = Vec::new();
        for &ty in types.iter().rev() {
            let code = (index % code_count(ty)) as Code;
            operands.push(if code == poison(ty) { Datum::poison(ty) } else { Datum::new(ty, code) });
            index /= code_count(ty);
        }
        let operands: Vec<&Datum> = operands.iter().rev().collect();
        match graver_eval::evaluate(*data, second, &operands, &mut Choices::default()) {
            Ok(results) => results[*number].to_u64().map_or(poison(results[*number].ty), |bits| bits as Code),
            Err(graver_eval::Failure::Undefined(_)) => UNDEFINED,
            Err(graver_eval::Failure::NotDetermined) => panic!("`{}` has no table", data.op.name()),
        }
    };
    (0..types.iter().map(|&ty| code_count(ty)).product()).map(entry).collect()
}
