//! Nests of loops over matrices, and runs of neighbouring loops. Subscripts are indices plus small constants, so
//! dependences point every way: some allow interchange, jamming or fusion, and some forbid it.

use graver_ir::Type;

use super::access::{Array, Indexing};
use super::counting::Counting;
use super::{ARENA_SIZE, ARENAS, Kernel};
use crate::body::{Body, Val};

/// A subscript is an index plus at most this.
const MAX_SHIFT: u32 = 2;
/// Of a loop that is in no other and holds none.
const LONE_TRIPS: u32 = 63;

/// The elements of an array, as rows that follow each other.
#[derive(Clone)]
pub(super) struct Matrix {
    /// In elements. Rows may be shorter than the indices reach, and then overlap.
    row_length: Val,
    /// The depths of the loops whose indices usually choose the row and the column. A loop that is not open gives zero.
    depths: [usize; 2],
    /// How seldom an access has other subscripts than those.
    regularity: u32,
}

/// The loops at each depth.
struct NestShape {
    countings: Vec<Counting>,
    has_bounds_checks: bool,
}

impl Body<'_> {
    pub fn loop_nest(&mut self) {
        // The product of these stays small, for the interpreter's sake.
        let most_trips: &[u32] =
            self.pick(&[&[LONE_TRIPS][..], &[14, 14], &[14, 14], &[21, 21], &[21, 10], &[3, 14, 10]]);
        let depth = most_trips.len();
        // A lone loop runs on through several rows.
        let side = if depth == 1 { 16 } else { most_trips.iter().max().expect("a nest has a loop") + MAX_SHIFT };
        let row_length = self.row_length(side);
        let mut number = 0;
        let mut kernel = self.kernel(|body, ty| {
            number += 1;
            body.matrix(ty, number, side, &row_length, depth)
        });
        let ty = self.pick(&[Type::I32, Type::I64]);
        let countings = most_trips.iter().map(|&most| self.counting_in_nest(ty, most)).collect();
        let shape = NestShape { countings, has_bounds_checks: self.can_fail() && self.one_in(3) };
        let neighbours = if depth == 1 { 2 + self.below(2) } else { self.pick(&[1, 1, 1, 2]) };
        for _ in 0..neighbours {
            self.loop_of_nest(&mut kernel, &shape);
        }
        self.observe_kernel(&mut kernel);
        let arena = Val::new(Type::PTR, ARENAS[0]);
        self.observe_words(&arena, side * side * kernel.arrays[0].ty.store_size().min(4) / 8);
    }

    fn row_length(&mut self, side: u32) -> Val {
        let length = Val::splat(Type::I64, self.pick(&[side, side, side, side, side - MAX_SHIFT, side - 5, 1]));
        if self.one_in(2) { self.hidden(&length) } else { length }
    }

    /// The first of a kernel's matrices lies in the first arena, and the others mostly in the second.
    fn matrix(&mut self, ty: Type, number: u32, side: u32, row_length: &Val, depth: usize) -> Array {
        let extent = side * side * ty.store_size();
        if extent > ARENA_SIZE {
            return self.array(ty, 63);
        }
        let mut start = Val::new(Type::PTR, ARENAS[usize::from(number > 1 && !self.one_in(5))]);
        if self.one_in(4) {
            let spare = (ARENA_SIZE - extent) / ty.store_size();
            let lead = self.pick(&[1, 2, side, spare]).min(spare);
            start = self.offset_by(&start, lead * ty.store_size());
        }
        if self.one_in(3) {
            start = self.hidden(&start);
        }
        let [outer, inner, none] = [depth.saturating_sub(2), depth - 1, depth];
        let depths = match self.below(10) {
            _ if depth == 1 => [none, inner],
            0..=3 => [inner, outer],
            4 | 5 => [outer, inner],
            6 => [none, outer],
            7 => [none, inner],
            _ => [0, self.pick(&[outer, inner])],
        };
        let matrix = Matrix { row_length: row_length.clone(), depths, regularity: self.pick(&[2, 4, 100]) };
        let extension = self.pick(&["sext", "zext"]);
        Array { start, ty, indexing: Indexing::Matrix(matrix), extension, notes: String::new() }
    }

    fn counting_in_nest(&mut self, ty: Type, most_trips: u32) -> Counting {
        let end = Val::splat(ty, most_trips - self.pick(&[0, 0, 0, 1, 2, most_trips - 1]));
        let end = if self.one_in(4) { end } else { self.hidden(&end) };
        let first = Val::splat(ty, self.pick(&[0, 0, 0, 1]));
        let counts_down = self.one_in(10);
        let step = if !counts_down && self.one_in(12) { 2 } else { 1 };
        Counting { first, end, counts_down, step, is_observed: false, hints: Vec::new() }
    }

    fn loop_of_nest(&mut self, kernel: &mut Kernel, shape: &NestShape) {
        let depth = kernel.indices.len();
        let mut counting = shape.countings[depth].clone();
        counting.is_observed = depth == 0 && self.one_in(6);
        if depth > 0 && self.one_in(10) {
            // A triangle.
            let outer = self.converted(&kernel.index(), counting.end.leaf());
            let outer = self.intrinsic(outer.leaf(), "smax", &[outer, counting.first.clone()]);
            counting.end = self.intrinsic(outer.leaf(), "smin", &[outer, counting.end]);
        }
        self.for_each_index(kernel, &counting, |body, kernel, exit| {
            if depth + 1 < shape.countings.len() {
                return body.around_inner_loops(kernel, shape);
            }
            if shape.has_bounds_checks {
                let index = body.pick(&kernel.indices);
                body.check_bounds(&index, LONE_TRIPS);
            }
            for _ in 0..body.pick(&[1, 1, 1, 2]) {
                body.innermost_statement(kernel, exit);
            }
        });
    }

    /// Often with a variable that starts anew for each inner loop, and is stored after it.
    fn around_inner_loops(&mut self, kernel: &mut Kernel, shape: &NestShape) {
        if self.one_in(8) {
            self.assignment(kernel);
        }
        let has_accumulator = self.one_in(2);
        if has_accumulator {
            let first = self.kernel_operand(kernel, 0);
            kernel.carried.push(self.variable(&first));
        }
        for _ in 0..self.pick(&[1, 1, 1, 1, 2]) {
            self.loop_of_nest(kernel, shape);
        }
        if has_accumulator && let Some(variable) = kernel.carried.pop() {
            let result = self.get(&variable, kernel.ty);
            let target = kernel.target(self);
            self.set_element(kernel, &target, &result);
        }
    }

    fn innermost_statement(&mut self, kernel: &Kernel, exit: &str) {
        match kernel.carried.last() {
            _ if self.one_in(8) => self.kernel_statement(kernel, exit),
            Some(variable) if !self.one_in(4) => {
                let term = self.kernel_value(kernel, 1);
                let old = self.get(variable, kernel.ty);
                // Some of these depend on the order of the terms.
                let ops: &[&str] = if kernel.ty.is_float() { &["fadd"] } else { &["add", "add", "xor", "sub"] };
                let op = self.pick(ops);
                let new = if self.one_in(4) { self.binary(op, &term, &old) } else { self.binary(op, &old, &term) };
                self.set(variable, &new);
            }
            _ => self.assignment(kernel),
        }
    }

    pub(super) fn matrix_address(&mut self, kernel: &Kernel, array: &Array, matrix: &Matrix) -> Val {
        let mut depths = matrix.depths;
        if kernel.indices.len() > 1 && self.one_in(6 * matrix.regularity) {
            depths.reverse();
        }
        let [row, column] = depths.map(|depth| {
            let index = kernel.indices.get(depth).cloned().unwrap_or_else(|| Val::splat(Type::I64, 0));
            let shift = if self.one_in(matrix.regularity) { self.below(MAX_SHIFT + 1) } else { 1 };
            self.binary("add nsw", &index, &Val::splat(Type::I64, shift))
        });
        let Array { start, ty, .. } = array;
        if let Ok(length) = matrix.row_length.name.parse::<u32>() {
            return emit!(self, Type::PTR, "getelementptr inbounds [{length} x {ty}], {start}, {row}, {column}");
        }
        let index_type = if matrix.regularity == 4 { Type::I32 } else { Type::I64 };
        let [row, length, column] = [&row, &matrix.row_length, &column].map(|it| self.cast("trunc", it, index_type));
        let row_start = self.binary("mul nsw", &row, &length);
        let index = self.binary("add nsw", &row_start, &column);
        let index = self.cast("sext", &index, Type::I64);
        emit!(self, Type::PTR, "getelementptr inbounds {ty}, {start}, {index}")
    }
}
