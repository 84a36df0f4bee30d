//! Where an array lies, and which of its elements an iteration accesses.

use graver_ir::Type;

use super::nests::Matrix;
use super::{ARENA_SIZE, ARENAS, Kernel};
use crate::body::{Body, Val};
use crate::memory::OBJECT_SIZE;

/// An array starts up to this many elements into its object.
const MAX_LEAD: u32 = 7;
/// An access may reach this many elements past the one that the index names.
pub(super) const MAX_DISTANCE: u32 = 16;
/// The greatest value of a stride that is not known at compile time.
const MAX_UNKNOWN_STRIDE: u32 = 3;

#[derive(Clone)]
pub(super) struct Array {
    /// The element that the loop's index counts from.
    pub start: Val,
    pub ty: Type,
    pub indexing: Indexing,
    pub extension: &'static str,
    pub notes: String,
}

/// How the index of the loop becomes that of an element.
#[derive(Clone)]
pub(super) enum Indexing {
    Stride(i32),
    UnknownStride(Val),
    /// `extension(trunc(index) + addend)`, in the addend's type, where it may wrap.
    Narrow {
        addend: Val,
        extension: &'static str,
    },
    /// `index - shift`, plus `length` if that is negative, as array languages have it.
    FromEnd {
        shift: Val,
        length: u32,
    },
    /// Zero if the condition holds, as for an operand that is broadcast.
    ZeroIf(Val),
    /// Scrambled, for a gather or a scatter, within a mask.
    Scattered(u32),
    Matrix(Matrix),
    /// By a variable that points to the element.
    Pointer(Val),
}

impl Indexing {
    /// The least and the greatest element that an index up to `most_trips` can name.
    fn bounds(&self, most_trips: u32) -> (i32, i32) {
        let last = most_trips as i32;
        match self {
            Indexing::Stride(stride) => ((last * stride).min(0), (last * stride).max(0)),
            Indexing::UnknownStride(_) => (-last, last * MAX_UNKNOWN_STRIDE as i32),
            Indexing::Narrow { addend, extension: "sext" } if addend.leaf() == Type::I8 => (-128, 127),
            Indexing::Narrow { addend, .. } if addend.leaf() == Type::I8 => (0, 255),
            Indexing::Narrow { .. } => (0, last + MAX_LEAD as i32),
            Indexing::FromEnd { .. } | Indexing::ZeroIf(_) | Indexing::Scattered(_) | Indexing::Pointer(_) => (0, last),
            Indexing::Matrix(_) => unreachable!("a nest places its own arrays"),
        }
    }
}

impl Array {
    pub fn plain(start: Val, ty: Type, stride: i32) -> Array {
        Array { start, ty, indexing: Indexing::Stride(stride), extension: "sext", notes: String::new() }
    }
}

impl Body<'_> {
    pub(super) fn array(&mut self, ty: Type, most_trips: u32) -> Array {
        let indexing = self.indexing(most_trips);
        self.array_with(ty, most_trips, indexing)
    }

    /// It has an element for each index up to `most_trips`, and [`MAX_DISTANCE`] more.
    pub(super) fn array_with(&mut self, ty: Type, most_trips: u32, mut indexing: Indexing) -> Array {
        let size = ty.store_size();
        let extent = |indexing: &Indexing| {
            let (least, greatest) = indexing.bounds(most_trips);
            (least.abs_diff(greatest) + 1 + MAX_LEAD + MAX_DISTANCE) * size
        };
        if extent(&indexing) > ARENA_SIZE {
            indexing = Indexing::Stride(1);
        }
        let in_buffer = extent(&indexing) <= OBJECT_SIZE && self.one_in(2);
        let mut object = if in_buffer { self.buffer() } else { Val::new(Type::PTR, self.pick(&ARENAS)) };
        let notes = self.notes_on(&object);
        if !in_buffer && self.one_in(3) {
            object = self.hidden(&object);
        }
        let room = if in_buffer { OBJECT_SIZE } else { ARENA_SIZE } - extent(&indexing);
        // Arrays that start close together depend on each other at short distances.
        let gap = if self.one_in(2) { 0 } else { self.below(room / OBJECT_SIZE + 1) * OBJECT_SIZE };
        let base = self.offset_by(&object, gap + indexing.bounds(most_trips).0.unsigned_abs() * size);
        let lead = match self.below(3) {
            0 => self.masked(Type::I64, MAX_LEAD, 0),
            _ => Val::splat(Type::I64, self.pick(&[0, 0, 0, 1, 2, MAX_LEAD])),
        };
        let start = emit!(self, Type::PTR, "getelementptr inbounds {ty}, {base}, {lead}");
        Array { start, ty, indexing, extension: self.pick(&["sext", "zext"]), notes }
    }

    fn indexing(&mut self, most_trips: u32) -> Indexing {
        match self.below(32) {
            0..=5 => Indexing::Stride(self.pick(&[2, 2, 3, 3, 4, 5, 8, 7, 17, -2, -3, -4])),
            6 | 7 => Indexing::Stride(-1),
            8 => Indexing::Stride(0),
            9 | 10 => {
                let stride = Val::splat(Type::I64, self.pick(&[1, 1, 1, 0, 2, MAX_UNKNOWN_STRIDE as i32, -1]));
                Indexing::UnknownStride(self.hidden(&stride))
            }
            11 | 12 => {
                let ty = self.pick(&[Type::I8, Type::I16, Type::I32]);
                let addend = if ty == Type::I8 { self.operand(ty, 0) } else { self.masked(ty, MAX_LEAD, 0) };
                Indexing::Narrow { addend, extension: self.pick(&["sext", "zext"]) }
            }
            13 => {
                let shift = Val::splat(Type::I64, self.pick(&[0, 0, 1, 5]));
                let shift = if self.one_in(2) { self.hidden(&shift) } else { shift };
                Indexing::FromEnd { shift, length: most_trips + 1 }
            }
            14 => Indexing::ZeroIf(self.condition(Type::I1, 1)),
            15 if self.one_in(2) => Indexing::Scattered(self.pick(&[3, most_trips])),
            _ => Indexing::Stride(1),
        }
    }

    /// Of the element that lies `distance` past the one that the kernel's index names.
    pub(super) fn element_address(&mut self, kernel: &Kernel, array: &Array, distance: u32) -> Val {
        let number = |number: i64| Val::splat(Type::I64, number);
        let index = kernel.index();
        let mut index = match &array.indexing {
            Indexing::Matrix(matrix) => return self.matrix_address(kernel, array, matrix),
            Indexing::Pointer(variable) => {
                let pointer = self.get(variable, Type::PTR);
                return self.offset_by(&pointer, distance * array.ty.store_size());
            }
            Indexing::Stride(0) => number(0),
            Indexing::Stride(1) => index,
            &Indexing::Stride(stride) => self.binary("mul nsw", &index, &number(stride.into())),
            Indexing::UnknownStride(stride) => self.binary("mul nsw", &index, stride),
            Indexing::Narrow { addend, extension } => {
                let narrow = self.cast("trunc", &index, addend.leaf());
                let sum = self.binary("add", &narrow, addend);
                self.cast(extension, &sum, Type::I64)
            }
            &Indexing::FromEnd { ref shift, length } => {
                let shifted = self.binary("sub nsw", &index, shift);
                let is_negative = self.compare("icmp slt", &shifted, &number(0));
                let wrapped = self.binary("add", &shifted, &number(length.into()));
                self.select(&is_negative, &wrapped, &shifted)
            }
            Indexing::ZeroIf(condition) => self.select(condition, &number(0), &index),
            &Indexing::Scattered(mask) => {
                let square = self.binary("mul", &index, &index);
                self.binary("and", &square, &number(mask.into()))
            }
        };
        if distance > 0 {
            index = self.binary("add nsw", &index, &number(distance.into()));
        }
        emit!(self, Type::PTR, "getelementptr inbounds {}, {}, {index}", array.ty, array.start)
    }

    pub(super) fn element(&mut self, kernel: &Kernel, array: &Array) -> Val {
        self.element_past(kernel, array, 0)
    }

    pub(super) fn element_past(&mut self, kernel: &Kernel, array: &Array, distance: u32) -> Val {
        let address = self.element_address(kernel, array, distance);
        emit!(self, array.ty, "load {}, {address}{}", array.ty, array.notes)
    }

    pub(super) fn set_element(&mut self, kernel: &Kernel, array: &Array, value: &Val) {
        self.set_element_past(kernel, array, 0, value);
    }

    pub(super) fn set_element_past(&mut self, kernel: &Kernel, array: &Array, distance: u32, value: &Val) {
        let value = self.converted(value, array.ty);
        let value = self.without_nan(value);
        let address = self.element_address(kernel, array, distance);
        self.effect(format_args!("store {value}, {address}{}", array.notes));
    }
}
