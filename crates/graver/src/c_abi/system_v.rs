//! The System V ABI for x86-64, "Parameter Passing": each eightbyte of a small aggregate gets a class.

use graver_ir::Param;

use super::{CType, Pieces, Transfer, is_vector_class};
use crate::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Padding,
    Integer,
    Sse,
    /// The upper half of the same register.
    SseUp,
    X87,
    X87Up,
    Memory,
}

impl Class {
    fn merge(self, other: Class) -> Class {
        use Class::*;
        match (self, other) {
            _ if self == other => self,
            (Padding, class) | (class, Padding) => class,
            (Memory, _) | (_, Memory) => Memory,
            (Integer, _) | (_, Integer) => Integer,
            (X87 | X87Up, _) | (_, X87 | X87Up) => Memory,
            _ => Sse,
        }
    }
}

const IN_MEMORY: [Class; 2] = [Class::Memory; 2];

/// The classes that a part of an aggregate, at `offset` in it, gives the whole's two eightbytes.
fn classify(ty: &CType, offset: u64) -> [Class; 2] {
    use Class::*;
    if ty.size() > 16 || !offset.is_multiple_of(ty.align()) {
        return IN_MEMORY;
    }
    if let Some(scalar) = ty.scalar() {
        let class = if is_vector_class(scalar) { Sse } else { Integer };
        return match (ty.size(), class) {
            _ if scalar == Type::F80 => [X87, X87Up],
            (16, Sse) => [Sse, SseUp],
            (16, _) => [Integer, Integer],
            _ if offset < 8 => [class, Padding],
            _ => [Padding, class],
        };
    }
    let mut classes = [Padding; 2];
    for (place, member) in ty.members() {
        let [low, high] = classify(member, offset + place);
        classes = [classes[0].merge(low), classes[1].merge(high)];
    }
    match classes {
        [Memory, _] | [_, Memory] => IN_MEMORY,
        [low, X87Up] if low != X87 => IN_MEMORY,
        [low, SseUp] if low != Sse => [low, Sse],
        classes => classes,
    }
}

pub(super) fn argument(ty: &CType) -> Transfer {
    let mut pieces = Pieces::new();
    for (offset, class) in [0, 8].into_iter().zip(classify(ty, 0)) {
        match class {
            Class::Padding => {}
            Class::Integer => pieces.push((offset, Type::I64)),
            Class::Sse => pieces.push((offset, Type::F64)),
            Class::SseUp => pieces[0].1 = Type::I64.vector(2).expect("it is a scalar"),
            Class::X87 | Class::X87Up | Class::Memory => return Transfer::InMemory,
        }
    }
    Transfer::Pieces(pieces)
}

/// For an aggregate that is passed in memory.
pub(super) fn result(ty: &CType) -> Transfer {
    if classify(ty, 0) == [Class::X87, Class::X87Up] {
        Transfer::Pieces([(0, Type::F80)].into_iter().collect())
    } else {
        Transfer::InMemory
    }
}

pub(super) fn overlaps_x87_float(ty: &CType) -> bool {
    ty.has_x87_float() && ty.size() == 16 && ty.align() == 16 && classify(ty, 0) == IN_MEMORY
}

pub(super) struct FreeRegisters {
    general: usize,
    vector: usize,
}

impl FreeRegisters {
    /// `hidden` is the address of the result, if there is one.
    pub(super) fn after(hidden: &[Param]) -> FreeRegisters {
        FreeRegisters { general: 6 - hidden.len(), vector: 8 }
    }

    /// Takes all the registers that a value needs, or none.
    pub(super) fn take(&mut self, transfer: &Transfer) -> bool {
        let (general, vector) = match transfer {
            Transfer::Scalar(Type::F80) | Transfer::InMemory => (0, 0),
            Transfer::Scalar(Type::I128) => (2, 0),
            Transfer::Scalar(scalar) if is_vector_class(*scalar) => (0, 1),
            Transfer::Scalar(_) | Transfer::ByAddress => (1, 0),
            Transfer::Pieces(pieces) => {
                let vector = pieces.iter().filter(|&&(_, piece)| is_vector_class(piece)).count();
                (pieces.len() - vector, vector)
            }
        };
        let fits = general <= self.general && vector <= self.vector;
        if fits {
            self.general -= general;
            self.vector -= vector;
        }
        fits
    }
}
