//! Replaces a switch that only chooses among constants by arithmetic, by bits of one word, or by a load from a table.
//!
//! It runs over the whole module, since a table is a new symbol.

use graver_ir::{
    Block, Bodies, Builder, DllStorage, Edge, FnAttrs, Function, IntPred, Module, NodeData, Op, Type, Value,
    defined_mut, low_mask,
};

use crate::Rewrites;
use crate::constant_tables::{ConstantTables, functions_without_tables};

const MIN_CASES: usize = 3;
/// A table may have this many entries for each case, and this many more.
const ENTRIES_PER_CASE: u64 = 3;
const SPARE_ENTRIES: u64 = 16;
const MAX_PHIS: usize = 4;

/// A switch all of whose cases give constants to the phis of one block.
struct Lookup {
    join: Block,
    least: i64,
    /// For each value from `least` on, the predecessor of `join` that it comes from; `None` if it can't occur.
    entries: Vec<Option<usize>>,
    has_default: bool,
}

pub(super) fn run(module: &mut Module, bodies: &mut Bodies, rewrites: &mut Rewrites) {
    let tableless = functions_without_tables(bodies);
    let mut tables = ConstantTables::new(module, "switch.table.");
    for (symbol, f) in defined_mut(bodies).filter(|(_, f)| f.may_have(Op::Switch)) {
        for block in f.all_blocks() {
            if f.succs(block).len() > MIN_CASES
                && f.op(f.terminator(block)) == Op::Switch
                && !f.attrs.contains(FnAttrs::OPT_NONE)
                && !tableless.contains(symbol)
                && let Some(lookup) = Lookup::of(tables.module, f, block)
                && rewrites.allow_in(symbol)
            {
                lookup.replace_switch(&mut tables, f, block);
            }
        }
    }
}

/// Where an edge leads, past a block that only jumps, and which predecessor of that block it then is.
fn destination(f: &Function, edge: Edge) -> (Block, usize) {
    let mut succ = f.succ(edge);
    if f.first_node(succ.block).is_some_and(|node| f.op(node) == Op::Jump) {
        succ = f.succs(succ.block)[0];
    }
    (succ.block, succ.pred_index as usize)
}

fn fits_a_table(module: &Module, f: &Function, value: Value) -> bool {
    match f.as_symbol(value) {
        Some((id, _)) if module.is_thread_local(id) => false,
        // Only code can get an import's address. In data, a function's name stands for a thunk.
        Some((id, _)) if module.symbols[id].dll_storage == DllStorage::Import => false,
        // The table would outlive a group that the linker drops.
        Some((id, _)) => module.symbols[id].comdat.is_none() || !module.symbols[id].linkage.is_local(),
        None => !f.ty(value).is_vector() && f.ty(value).address_space() == 0 && f.const_bits(value).is_some(),
    }
}

impl Lookup {
    fn of(module: &Module, f: &Function, block: Block) -> Option<Lookup> {
        let cases = &f.operands(f.terminator(block))[1..];
        let (join, _) = destination(f, Edge::new(block, 1));
        let entry_of = |exit: usize| {
            let (target, pred) = destination(f, Edge::new(block, exit));
            (target == join && f.phis(join).all(|phi| fits_a_table(module, f, f.operand(phi, pred)))).then_some(pred)
        };
        let numbers = || cases.iter().filter_map(|&case| f.const_signed(case));
        let least = numbers().min()?;
        let greatest = numbers().max()?;
        let span = greatest.abs_diff(least);
        let is_sparse = span >= SPARE_ENTRIES + ENTRIES_PER_CASE * cases.len() as u64;
        if is_sparse || !f.has_phis(join) || f.phis(join).nth(MAX_PHIS).is_some() {
            return None;
        }
        let mut entries = vec![entry_of(0); span as usize + 1];
        for (index, number) in numbers().enumerate() {
            entries[number.abs_diff(least) as usize] = Some(entry_of(index + 1)?);
        }
        let has_default = f.first_node(f.succs(block)[0].block).is_some_and(|node| f.op(node) != Op::Unreachable);
        if has_default && entries.contains(&None) {
            return None;
        }
        Some(Lookup { join, least, entries, has_default: has_default && span < low_mask(f.ty(cases[0]).bits()) })
    }

    fn replace_switch(&self, tables: &mut ConstantTables, f: &mut Function, block: Block) {
        let switch = f.terminator(block);
        let found = f.add_block();
        let tested = f.operand(switch, 0);
        let loc = f.loc(switch);
        let index = f.before(switch).binary_imm(Op::Add, tested, self.least.wrapping_neg());
        let wide_index = f.at_end(found, loc).resize(Op::ZExt, index, Type::I64);
        for phi in f.phis(self.join).collect::<Vec<_>>() {
            let column: Vec<_> = self.entries.iter().map(|entry| entry.map(|pred| f.operand(phi, pred))).collect();
            let ty = f.ty(phi);
            let value = look_up(tables, &mut f.at_end(found, loc), ty, &column, wide_index);
            f.push_operand(phi, value);
        }
        f.at_end(found, loc).jump(self.join);

        let arms: Vec<Block> = f.succs(block).iter().map(|succ| succ.block).collect();
        let weight = f.succs(block)[1..].iter().fold(0, |sum: u32, succ| sum.saturating_add(succ.weight));
        (1..arms.len()).rev().for_each(|exit| f.remove_edge(Edge::new(block, exit)));
        let edge = f.add_edge(block, found);
        f.set_weight(edge, weight);
        if self.has_default {
            let is_outside = f.before(switch).icmp_imm(IntPred::Ugt, index, self.entries.len() as i64 - 1);
            f.set_operands(switch, &[is_outside]);
            f.set_data(switch, NodeData::new(Op::Branch, Type::VOID));
        } else {
            f.keep_only_edge(edge);
        }
        for arm in arms {
            if f.preds(arm).is_empty() && !f.is_block_removed(arm) {
                f.remove_block(arm);
            }
        }
    }
}

/// Builds `column[index]`.
fn look_up(tables: &mut ConstantTables, b: &mut Builder, ty: Type, column: &[Option<Value>], index: Value) -> Value {
    let first = column[0].expect("the least value is a case");
    if column.iter().flatten().all(|&entry| entry == first) {
        return first;
    }
    if !ty.is_int() {
        return tables.load(b, ty, column, index);
    }
    let numbers: Vec<Option<u64>> = column.iter().map(|entry| b.f.const_bits((*entry)?)).collect();
    let known = || (0..).zip(&numbers).filter_map(|(place, number): (u64, _)| Some((place, (*number)?)));
    let start = numbers[0].unwrap_or(0);
    let step = numbers[1].unwrap_or(start).wrapping_sub(start);
    if known().all(|(place, number)| start.wrapping_add(step.wrapping_mul(place)) & low_mask(ty.bits()) == number) {
        let index = b.resize(Op::ZExt, index, ty);
        let scaled = b.binary_imm(Op::Mul, index, step as i64);
        return b.binary_imm(Op::Add, scaled, start as i64);
    }
    let bits = known().map(|(_, number)| 64 - number.leading_zeros()).max().unwrap_or(1).next_power_of_two();
    if bits as usize * column.len() <= 64 {
        let word = known().fold(0, |word, (place, number)| word | number << (place * u64::from(bits)));
        let word = b.f.constant(Type::I64, word);
        let shift = b.binary_imm(Op::Shl, index, bits.ilog2().into());
        let shifted = b.binary(Op::LShr, word, shift);
        let field = b.binary_imm(Op::And, shifted, low_mask(bits) as i64);
        return b.resize(Op::ZExt, field, ty);
    }
    let loaded = tables.load(b, Type::int(bits.max(8)), column, index);
    b.resize(Op::ZExt, loaded, ty)
}
