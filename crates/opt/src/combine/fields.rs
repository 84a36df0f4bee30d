//! Fields of packed integers. A small struct or enum travels as one integer, put together by shifts and ors and taken
//! apart again by its user. Tracing a field to the value that it came from lets both halves go.
//!
//! The trace is structural, so it serves integers of any width, and passes through values that have other users.

use graver_ir::{Edge, Op, Type, Value, low_mask};
use smallvec::SmallVec;

use super::engine::{Combiner, Node};
use super::patterns::{is_low_mask, require};

/// How many nodes a trace may enter.
const MAX_NODES: u32 = 32;
const MAX_PHI_OPERANDS: usize = 8;
const MAX_USERS: usize = 8;

/// The `width` bits of `source` from `offset` on, with zeros above them. At most 64, and all inside the source.
#[derive(Clone, Copy)]
struct Field {
    source: Value,
    offset: u32,
    width: u32,
}

#[derive(Clone, Copy)]
enum Origin {
    Number(u64),
    /// The same bits, as they were before they were packed with others.
    Unpacked(Field),
    /// The same bits, behind nothing but shifts, masks and casts.
    Moved(Field),
}

impl Field {
    /// The field that a truncation, a low mask or a right shift takes of its operand.
    #[inline]
    fn taken_by(c: &Combiner, node: Value) -> Option<Field> {
        let bits = c.bits(node);
        require(c.ty(node).is_scalar_int() && bits <= 64)?;
        let (source, offset, width) = match c.op(node) {
            Op::Trunc => (c.f.operand(node, 0), 0, bits),
            Op::LShr => c.shift(Op::LShr, node).map(|(x, by)| (x, by, bits - by))?,
            _ => {
                let (x, mask) = c.with_imm(Op::And, node).filter(|&(_, mask)| mask != 0 && is_low_mask(mask))?;
                (x, 0, mask.count_ones())
            }
        };
        Some(Field { source, offset, width })
    }

    /// Those of its bits that `source` has, if the field starts at `offset` there. The rest must be zeros.
    fn trace_in(self, c: &Combiner, source: Value, offset: u32, budget: &mut u32) -> Origin {
        match c.bits(source).saturating_sub(offset).min(self.width) {
            0 => Origin::Number(0),
            width => Field { source, offset, width }.trace(c, budget),
        }
    }

    fn trace(self, c: &Combiner, budget: &mut u32) -> Origin {
        let Field { source, offset, width } = self;
        if let Some(words) = c.f.const_words(source) {
            let word = |index: u32| u128::from(words.get(index as usize).copied().unwrap_or(0));
            let window = word(offset / 64) | word(offset / 64 + 1) << 64;
            return Origin::Number((window >> (offset % 64)) as u64 & low_mask(width));
        }
        if *budget == 0 {
            return Origin::Moved(self);
        }
        *budget -= 1;
        let op = c.op(source);
        match (op, c.f.operands(source)) {
            (Op::Undef | Op::Poison, _) => Origin::Number(0),
            (Op::Trunc | Op::ZExt, &[x]) => self.trace_in(c, x, offset, budget),
            (Op::LShr, &[x, by]) if let Some(by) = c.amount(by) => self.trace_in(c, x, offset + by, budget),
            (Op::Shl, &[x, by]) => match c.amount(by) {
                Some(by) if by <= offset => self.trace_in(c, x, offset - by, budget),
                Some(by) if by >= offset + width => Origin::Number(0),
                _ => Origin::Moved(self),
            },
            (Op::And, &[x, mask]) if c.op(mask) == Op::Const => match self.trace_in(c, mask, offset, budget) {
                Origin::Number(0) => Origin::Number(0),
                Origin::Number(kept) if is_low_mask(kept) => {
                    Field { source: x, offset, width: kept.count_ones() }.trace(c, budget)
                }
                _ => Origin::Moved(self),
            },
            (Op::Or, &[a, b]) => match (self.trace_in(c, a, offset, budget), self.trace_in(c, b, offset, budget)) {
                (Origin::Number(first), Origin::Number(second)) => Origin::Number(first | second),
                (Origin::Number(0), Origin::Unpacked(field) | Origin::Moved(field))
                | (Origin::Unpacked(field) | Origin::Moved(field), Origin::Number(0)) => Origin::Unpacked(field),
                _ => Origin::Moved(self),
            },
            _ => Origin::Moved(self),
        }
    }

    fn origin_in(self, c: &Combiner, source: Value) -> Origin {
        self.trace_in(c, source, self.offset, &mut { MAX_NODES })
    }

    fn is_whole(self, c: &Combiner) -> bool {
        self.offset == 0 && self.width == c.bits(self.source)
    }
}

impl Origin {
    /// Whether taking the bits from here saves work.
    fn is_gain(self, c: &Combiner) -> bool {
        match self {
            Origin::Number(_) | Origin::Unpacked(_) => true,
            Origin::Moved(field) => field.is_whole(c) && c.bits(field.source) <= 32,
        }
    }

    fn build(self, c: &mut Combiner, ty: Type) -> Value {
        let field = match self {
            Origin::Number(number) => return c.constant(ty, number),
            Origin::Unpacked(field) | Origin::Moved(field) => field,
        };
        let Field { source, offset, width } = field;
        let shifted = if offset == 0 { source } else { c.make(Op::LShr, source, offset) };
        let resized = c.resize(Op::ZExt, shifted, ty);
        let has_bits_above = width < ty.bits() && offset + width < c.bits(source);
        if has_bits_above { c.make(Op::And, resized, low_mask(width)) } else { resized }
    }
}

/// `trunc ((x << 32 | y) >> 32)` => `x`, and any other field of a packed value => what was put there.
pub(super) fn unpack_field(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(matches!(c.op(n.a), Op::Or | Op::LShr | Op::Trunc | Op::ZExt | Op::Phi | Op::Select))?;
    let field = Field::taken_by(c, n.value)?;
    match field.origin_in(c, field.source) {
        Origin::Moved(field) if field.is_whole(c) => None,
        Origin::Moved(field) if c.op(field.source) == Op::Phi => split_phi(c, field, n.ty),
        Origin::Moved(field) if c.op(field.source) == Op::Select => split_select(c, field, n.ty),
        Origin::Moved(_) => None,
        origin => Some(origin.build(c, n.ty)),
    }
}

/// Whether a choice among `alternatives` should be made among their fields instead.
fn pays_to_split(c: &Combiner, choice: Value, alternatives: &[Value], origins: &[Origin]) -> bool {
    let is_packed = |&value: &Value| matches!(c.op(value), Op::Or | Op::Shl);
    if !alternatives.iter().any(is_packed) {
        return false;
    }
    let is_extraction =
        |user: Value| Field::taken_by(c, user).is_some() || c.shift(Op::LShr, user).is_some_and(|(x, _)| x == choice);
    let goes_with_its_fields = || c.f.users(choice).take(MAX_USERS).all(is_extraction);
    // A tag that is known on each path lets jumps be threaded, whether or not the packed value stays.
    let numbers = origins.iter().filter(|origin| matches!(origin, Origin::Number(_))).count();
    let gains = origins.iter().filter(|origin| origin.is_gain(c)).count();
    numbers == origins.len() || gains > 0 && gains + 1 >= origins.len() && goes_with_its_fields()
}

fn split_select(c: &mut Combiner, field: Field, ty: Type) -> Option<Value> {
    let [condition, if_true, if_false] = c.f.args(field.source);
    let origins = [if_true, if_false].map(|arm| field.origin_in(c, arm));
    require(pays_to_split(c, field.source, &[if_true, if_false], &origins))?;
    let [if_true, if_false] = origins.map(|origin| origin.build(c, ty));
    Some(c.select(condition, if_true, if_false))
}

fn split_phi(c: &mut Combiner, field: Field, ty: Type) -> Option<Value> {
    let phi = field.source;
    let block = c.f.block(phi);
    let operands = c.f.operands(phi);
    require(operands.len() <= MAX_PHI_OPERANDS && operands.iter().any(|&x| matches!(c.op(x), Op::Or | Op::Shl)))?;
    let origins: SmallVec<[Origin; MAX_PHI_OPERANDS]> = operands.iter().map(|&x| field.origin_in(c, x)).collect();
    require(pays_to_split(c, phi, operands, &origins))?;
    let edges: SmallVec<[Edge; MAX_PHI_OPERANDS]> = c.f.preds(block).into();
    for (&origin, edge) in origins.iter().zip(&edges) {
        let (Origin::Unpacked(part) | Origin::Moved(part)) = origin else { continue };
        let is_only_edge = edges.iter().filter(|other| other.block == edge.block).count() == 1;
        require(is_only_edge && matches!(c.op(c.f.terminator(edge.block)), Op::Jump | Op::Branch))?;
        // The field of another phi may be split in turn, which must not go round a loop.
        if matches!(c.op(part.source), Op::Phi | Op::Select) && !part.is_whole(c) {
            let home = c.f.block(part.source);
            require(home != block && c.dominates(home, block))?;
        }
    }
    let mut parts = SmallVec::<[Value; MAX_PHI_OPERANDS]>::new();
    for (origin, edge) in origins.into_iter().zip(edges) {
        parts.push(c.in_front_of(c.f.terminator(edge.block), |c| origin.build(c, ty)));
    }
    Some(c.f.add_phi(block, ty, &parts))
}
