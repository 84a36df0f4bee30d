//! Replaces a loop that computes a linear map over GF(2), such as a bitwise CRC or a shift register, by table look-ups.
//!
//! [`trace`] runs the loop on symbolic bits, which gives each result as a matrix. The input bits that the matrix only
//! moves become a shift, and each byte of the others indexes a table.
//!
//! It runs over the whole module, since a table is a new symbol.

mod trace;

use graver_ir::analysis::{Analyses, LoopShape};
use graver_ir::{Bodies, Builder, Edge, FnAttrs, Function, Module, Op, Type, Value, defined_mut, low_mask};

use self::trace::{Bits, Trace};
use crate::Rewrites;
use crate::constant_tables::{ConstantTables, functions_without_tables};
use crate::edit::redirect_like;

const INDEX_BITS: usize = 8;
const MAX_TABLES: usize = 4;
/// A look-up takes about as long as this many of the loop's iterations.
const TRIPS_PER_TABLE: usize = 4;

pub(super) fn run(module: &mut Module, bodies: &mut Bodies, rewrites: &mut Rewrites) {
    let tableless = functions_without_tables(bodies);
    let mut tables = ConstantTables::new(module, "linear.table.");
    let mut analyses = Analyses::default();
    for (symbol, f) in defined_mut(bodies) {
        let may_grow = !f.attrs.contains(FnAttrs::OPT_NONE) && !f.optimizes_for_size();
        let has_feedback = f.may_have(Op::Xor) && f.values().any(|node| is_feedback(f, node));
        if !may_grow || tableless.contains(symbol) || !has_feedback {
            continue;
        }
        analyses.forget();
        analyses.need_loops(f);
        let loops = analyses.loops(f);
        for id in loops.iter() {
            if loops.is_innermost(id)
                && let Some(shape) = LoopShape::of(f, loops, id)
                && let Some(trace) = Trace::of(f, &shape)
                && let Some(results) = plan_results(f, &shape, &trace)
                && rewrites.allow_in(symbol)
            {
                replace_loop(&mut tables, f, &shape, trace.exit, &results);
            }
        }
        analyses.remove_unreachable_blocks(f);
    }
}

/// Whether a node is the exclusive or of a value that was shifted by one. Few functions have one.
#[inline]
fn is_feedback(f: &Function, node: Value) -> bool {
    let is_shifted = |&operand: &Value| {
        let shift = if matches!(f.op(operand), Op::ZExt | Op::Trunc) { f.operand(operand, 0) } else { operand };
        matches!(f.op(shift), Op::Shl | Op::LShr) && f.const_bits(f.operand(shift, 1)) == Some(1)
    };
    f.op(node) == Op::Xor && f.operands(node).iter().any(is_shifted)
}

/// The bits of `input` under `mask`, shifted left by `distance`, or right if that is negative.
struct Shift {
    input: Value,
    mask: u64,
    distance: i32,
}

/// A table, and the bits whose exclusive or is its index: for each input, those from this one on.
struct Lookup {
    /// What each bit of the index adds to the entry.
    columns: Vec<u64>,
    indices: Vec<(Value, u32)>,
}

/// A value that is used after the loop, as the exclusive or of its parts.
struct Recipe {
    value: Value,
    constant: u64,
    shifts: Vec<Shift>,
    lookups: Vec<Lookup>,
}

fn plan_results(f: &Function, shape: &LoopShape, trace: &Trace) -> Option<Vec<Recipe>> {
    let escaping = shape.own_nodes(f).filter(|&node| shape.is_used_outside(f, node));
    let recipes: Vec<Recipe> =
        escaping.map(|value| Some(Recipe::of(f, trace, value, trace.bits_of(value)?))).collect::<Option<_>>()?;
    let tables: usize = recipes.iter().map(|recipe| recipe.lookups.len()).sum();
    let has_usual_types = recipes.iter().all(|recipe| matches!(f.ty(recipe.value).bits(), 8 | 16 | 32 | 64));
    (has_usual_types && (1..=MAX_TABLES).contains(&tables) && tables * TRIPS_PER_TABLE <= trace.trips)
        .then_some(recipes)
}

impl Recipe {
    fn of(f: &Function, trace: &Trace, value: Value, bits: &Bits) -> Recipe {
        let mut recipe = Recipe { value, constant: bits.constant_part(), shifts: Vec::new(), lookups: Vec::new() };
        for &(input, first_variable) in &trace.inputs {
            let width = f.ty(input).bits();
            let columns: Vec<u64> = (0..width).map(|bit| bits.column(first_variable + bit)).collect();
            for (first, byte) in (0..).step_by(INDEX_BITS).zip(columns.chunks(INDEX_BITS)) {
                recipe.add_byte(input, first, byte);
            }
        }
        recipe
    }

    /// Adds the share of the byte of `input` that starts at bit `first`.
    fn add_byte(&mut self, input: Value, first: u32, columns: &[u64]) {
        let used = || (first..).zip(columns.iter().copied()).filter(|&(_, column)| column != 0);
        let distance_of =
            |(bit, column): (u32, u64)| column.is_power_of_two().then(|| column.ilog2() as i32 - bit as i32);
        let Some(lowest) = used().next() else { return };
        if let Some(distance) = distance_of(lowest)
            && used().all(|entry| distance_of(entry) == Some(distance))
        {
            let mask = used().fold(0, |mask, (bit, _)| mask | 1 << bit);
            match self.shifts.iter_mut().find(|shift| shift.input == input && shift.distance == distance) {
                Some(shift) => shift.mask |= mask,
                None => self.shifts.push(Shift { input, mask, distance }),
            }
            return;
        }
        match self.lookups.iter_mut().find(|lookup| lookup.columns == columns) {
            Some(lookup) => lookup.indices.push((input, first)),
            None => self.lookups.push(Lookup { columns: columns.to_vec(), indices: vec![(input, first)] }),
        }
    }

    fn emit(&self, tables: &mut ConstantTables, b: &mut Builder) -> Value {
        let ty = b.f.ty(self.value);
        let mut result = b.f.constant(ty, self.constant);
        for &Shift { input, mask, distance } in &self.shifts {
            let kept = b.binary_imm(Op::And, input, mask as i64);
            let lowered = b.binary_imm(Op::LShr, kept, (-distance).max(0).into());
            let resized = b.resize(Op::ZExt, lowered, ty);
            let raised = b.binary_imm(Op::Shl, resized, distance.max(0).into());
            result = b.binary(Op::Xor, raised, result);
        }
        for lookup in &self.lookups {
            let entry = lookup.emit(tables, b, ty);
            result = b.binary(Op::Xor, entry, result);
        }
        result
    }
}

impl Lookup {
    fn emit(&self, tables: &mut ConstantTables, b: &mut Builder, ty: Type) -> Value {
        let mut index = b.f.constant(Type::I64, 0);
        for &(input, first) in &self.indices {
            // Poison made the loop's result poison, but would make a load undefined.
            let frozen = b.op(Op::Freeze, &[input]);
            let lowered = b.binary_imm(Op::LShr, frozen, first.into());
            let wide = b.resize(Op::ZExt, lowered, Type::I64);
            index = b.binary(Op::Xor, wide, index);
        }
        let index = b.binary_imm(Op::And, index, low_mask(self.columns.len() as u32) as i64);
        let entry = |index: usize| {
            let chosen = self.columns.iter().enumerate().filter(|(bit, _)| index >> bit & 1 == 1);
            chosen.fold(0, |entry, (_, column)| entry ^ column)
        };
        let column: Vec<_> = (0..1 << self.columns.len()).map(|index| Some(b.f.constant(ty, entry(index)))).collect();
        tables.load(b, ty, &column, index)
    }
}

fn replace_loop(tables: &mut ConstantTables, f: &mut Function, shape: &LoopShape, exit: Edge, results: &[Recipe]) {
    for recipe in results {
        let result = recipe.emit(tables, &mut shape.in_preheader(f));
        f.replace_uses(recipe.value, result);
    }
    redirect_like(f, Edge::new(shape.preheader, 0), exit, |_, value| value);
    for &block in shape.own_blocks() {
        f.remove_block(block);
    }
}
