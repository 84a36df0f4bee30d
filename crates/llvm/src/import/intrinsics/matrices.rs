//! clang's matrix types. A matrix is a vector that holds one column after another.

use graver_ir::{Builder, Flags, MemOperand, NodeData, Op, Type, Value};

use super::lanes::shuffle;
use crate::import::{BodyImporter, KnownIntrinsic, Result};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum MatrixIntrinsic {
    Transpose,
    Multiply,
    Load,
    Store,
}

pub const NAMES: &[(&str, KnownIntrinsic)] = &[
    ("matrix.column.major.load", KnownIntrinsic::Matrix(MatrixIntrinsic::Load)),
    ("matrix.column.major.store", KnownIntrinsic::Matrix(MatrixIntrinsic::Store)),
    ("matrix.multiply", KnownIntrinsic::Matrix(MatrixIntrinsic::Multiply)),
    ("matrix.transpose", KnownIntrinsic::Matrix(MatrixIntrinsic::Transpose)),
];

/// A matrix in memory.
struct Columns {
    base: Value,
    /// In elements, as an `i64`.
    stride: Value,
    element_bytes: u64,
    access: MemOperand,
}

impl Columns {
    fn address(&self, b: &mut Builder, column: u32) -> Value {
        let index = b.binary_imm(Op::Mul, self.stride, column.into());
        b.ptr_add(self.base, index, self.element_bytes, Flags::NONE)
    }
}

impl BodyImporter<'_> {
    pub(super) fn matrix(
        &mut self,
        kind: MatrixIntrinsic,
        flags: Flags,
        args: &[Value],
        results: &[Type],
    ) -> Result<Option<Value>> {
        Ok(Some(match (kind, args, results) {
            (MatrixIntrinsic::Transpose, &[matrix, rows, columns], _) => {
                let [rows, columns] = self.dimensions(self.f.ty(matrix), [rows, columns])?;
                shuffle(&mut self.build(), [matrix; 2], rows * columns, |lane| lane % columns * rows + lane / columns)
            }
            (MatrixIntrinsic::Multiply, &[left, right, rows, inner, columns], &[ty]) => {
                let [_, count] = self.dimensions(self.f.ty(left), [rows, inner])?;
                self.dimensions(self.f.ty(right), [inner, columns])?;
                let [rows, _] = self.dimensions(ty, [rows, columns])?;
                let (multiply, add) = if ty.is_float() { (Op::FMul, Op::FAdd) } else { (Op::Mul, Op::Add) };
                let operation = |op: Op| NodeData::new(op, ty).with_flags(flags & op.info().flags & Flags::FAST);
                let b = &mut self.build();
                let mut sum = None;
                for step in 0..count {
                    let from_left = shuffle(b, [left; 2], ty.lanes(), |lane| step * rows + lane % rows);
                    let from_right = shuffle(b, [right; 2], ty.lanes(), |lane| lane / rows * count + step);
                    let product = b.node(operation(multiply), &[from_left, from_right]);
                    sum = Some(match sum {
                        Some(sum) => b.node(operation(add), &[sum, product]),
                        None => product,
                    });
                }
                sum.expect("a matrix has a column")
            }
            (MatrixIntrinsic::Load, &[base, stride, is_volatile, rows, columns], &[ty]) => {
                let [rows, columns] = self.dimensions(ty, [rows, columns])?;
                let memory = self.columns(0, base, stride, is_volatile, ty)?;
                let b = &mut self.build();
                let mut matrix = b.f.poison(ty);
                for column in 0..columns {
                    let address = memory.address(b, column);
                    let loaded = b.load(ty.element().vector(rows), address, memory.access);
                    let repeated = shuffle(b, [loaded; 2], ty.lanes(), |lane| lane % rows);
                    let source = |lane| if lane / rows == column { ty.lanes() + lane } else { lane };
                    matrix = shuffle(b, [matrix, repeated], ty.lanes(), source);
                }
                matrix
            }
            (MatrixIntrinsic::Store, &[matrix, base, stride, is_volatile, rows, columns], []) => {
                let ty = self.f.ty(matrix);
                let [rows, columns] = self.dimensions(ty, [rows, columns])?;
                let memory = self.columns(1, base, stride, is_volatile, ty)?;
                let b = &mut self.build();
                for column in 0..columns {
                    let stored = shuffle(b, [matrix; 2], rows, |lane| column * rows + lane);
                    let address = memory.address(b, column);
                    b.store(address, stored, memory.access);
                }
                return Ok(None);
            }
            _ => return Err(self.wrong_signature()),
        }))
    }

    fn dimensions(&self, ty: Type, [rows, columns]: [Value; 2]) -> Result<[u32; 2]> {
        let rows = self.immediate(rows)?;
        let columns = self.immediate(columns)?;
        if !ty.is_vector() || rows.checked_mul(columns) != Some(ty.lanes().into()) {
            return Err(self.error(format!("`{ty}` is not a matrix of {rows} rows and {columns} columns")));
        }
        Ok([rows as u32, columns as u32])
    }

    /// `base` is argument `index`.
    fn columns(&mut self, index: usize, base: Value, stride: Value, is_volatile: Value, ty: Type) -> Result<Columns> {
        if ty.bits() < 8 || !ty.bits().is_power_of_two() {
            return Err(self.unsupported(format!("a matrix of `{}` in memory", ty.element())));
        }
        let element_bytes = ty.element().store_size().into();
        let align = self.stated_alignment(index).at_offset(element_bytes);
        let access = MemOperand::aligned(align).with_volatile(self.immediate(is_volatile)? != 0);
        Ok(Columns { base, stride: self.length(stride), element_bytes, access })
    }
}
