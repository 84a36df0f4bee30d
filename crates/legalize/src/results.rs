//! How results come back: in pieces if the target has registers for them all, else in the caller's memory.

use graver_ir::{
    CallConv, Function, MemOperand, Param, ParamAttrs, ParamFlags, ResultLayout, StackContents, StackShape, Type, Value,
};

use crate::rewriter::{Rewriter, Values};

/// Every target returns this many pieces of any types but `x86_fp80` as they are.
const ALWAYS_IN_REGISTERS: usize = 2;

pub(crate) struct Returning {
    /// The types of the pieces in their registers. None if the results are in memory.
    pub registers: Vec<Type>,
    /// The caller passes the address of a struct of the results, as a hidden first argument.
    pub is_in_memory: bool,
    /// The types of the pieces as their values give them.
    pieces: Vec<Type>,
}

impl Returning {
    /// What is left of the attributes of a single result.
    pub fn attrs(&self, attrs: ParamAttrs) -> ParamAttrs {
        if self.registers.len() == 1 { attrs } else { ParamAttrs::default() }
    }
}

/// The offset of each result in memory, and the shape of that memory. `stated` is the signature's or the call's.
fn struct_layout(results: &[Type], stated: Option<&ResultLayout>) -> (Vec<u64>, StackShape) {
    let layout = stated.cloned().unwrap_or_else(|| ResultLayout::natural(results));
    let shape = StackShape { size: layout.size(results), align: layout.align, contents: StackContents::NoArray };
    (layout.offsets, shape)
}

/// The hidden parameter for results in memory.
pub(crate) fn address_param(results: &[Type], layout: Option<&ResultLayout>) -> Param {
    let (_, shape) = struct_layout(results, layout);
    let bytes = shape.size.min(u32::MAX.into()) as u32;
    Param { ty: Type::PTR, attrs: ParamAttrs { flags: ParamFlags::STRUCT_RETURN, align: shape.align, bytes } }
}

impl Rewriter<'_> {
    /// Whether results of these types need no rewriting.
    #[inline]
    pub fn are_returned_whole(&self, conv: CallConv, results: impl Iterator<Item = Type> + Clone) -> bool {
        if !results.clone().all(|ty| self.is_passed_whole(ty)) {
            return false;
        }
        if results.clone().count() <= ALWAYS_IN_REGISTERS && !results.clone().any(|ty| ty == Type::F80) {
            return true;
        }
        let results: Vec<Type> = results.collect();
        self.returning(conv, &results).registers == results
    }

    pub fn returning(&self, conv: CallConv, results: &[Type]) -> Returning {
        let mut pieces = Vec::new();
        for &ty in results {
            self.piece_types(ty, &mut pieces);
        }
        let mut registers = pieces.clone();
        let is_in_memory = pieces.len() > Function::MAX_RESULTS || !self.legality.place_results(conv, &mut registers);
        if is_in_memory {
            registers.clear();
        }
        Returning { registers, is_in_memory, pieces }
    }

    /// Gives a function's results to its caller, and returns the operands of the `Return`.
    pub fn send_results(&mut self, values: &[Value]) -> Values {
        let types: Vec<Type> = values.iter().map(|&value| self.ty(value)).collect();
        let mut pieces = Values::new();
        if let Some(address) = self.state.result_address {
            let (offsets, shape) = struct_layout(&types, self.state.result_layout.as_deref());
            for (&value, offset) in values.iter().zip(offsets) {
                self.store(address, offset, value, MemOperand::aligned(shape.align));
            }
            return pieces;
        }
        for &value in values {
            self.send(value, self.state.result_attrs, &mut pieces);
        }
        for (piece, register) in pieces.iter_mut().zip(self.returning(self.f.signature.conv, &types).registers) {
            if self.ty(*piece) != register {
                *piece = self.carry_in_x87(*piece);
            }
        }
        pieces
    }

    /// New memory for the results of a call.
    pub fn result_memory(&mut self, results: &[Type], layout: Option<&ResultLayout>) -> Value {
        let (_, shape) = struct_layout(results, layout);
        self.f.add_alloca(shape, self.loc)
    }

    pub fn load_results(&mut self, results: &[Type], layout: Option<&ResultLayout>, address: Value) -> Values {
        let (offsets, shape) = struct_layout(results, layout);
        let operand = MemOperand::aligned(shape.align);
        results.iter().zip(offsets).map(|(&ty, offset)| self.load(ty, address, offset, operand)).collect()
    }

    /// Joins the pieces that a new call gives.
    pub fn receive_results(&mut self, results: &[Type], returning: &Returning, call: Value) -> Values {
        let mut pieces = Values::new();
        for (arrived, &ty) in self.f.results(call).zip(&returning.pieces) {
            pieces.push(if self.ty(arrived) == ty { arrived } else { self.take_from_x87(arrived, ty) });
        }
        let mut pieces = pieces.into_iter();
        results.iter().map(|&ty| self.receive(ty, &mut pieces)).collect()
    }
}
