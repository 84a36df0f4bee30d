//! Replaces an alloca by one for each piece, and each access by whole loads and stores of the pieces that it covers.

use std::ops::Range;

use graver_ir::analysis::refill;
use graver_ir::{Align, Builder, Flags, Function, MemOperand, NodeData, Op, StackShape, Type, Value};

use super::pieces::{Partitioning, Piece};
use super::slices::{Slice, Slices};
use crate::Context;
use crate::bits::{self, extract, extract_bytewise, freeze, has_bytes, insert, integer, repeat_byte};

/// Splitting may turn one instruction into this many on average, after a first `FREE_GROWTH`.
const MAX_GROWTH: usize = 8;
const FREE_GROWTH: usize = 128;

#[derive(Default)]
pub(super) struct Splitter {
    partitioning: Partitioning,
    /// The new alloca of each piece.
    piece_allocas: Vec<Value>,
    /// For each piece, whether some write changes only a part of one of its lanes. All that is written to such a piece
    /// is frozen, so that neither the old bytes nor the new can poison the others.
    is_patched: Vec<bool>,
}

/// The bytes that an access and a piece have in common.
#[derive(Clone, Copy)]
struct Overlap {
    alloca: Value,
    piece: Piece,
    is_patched: bool,
    in_piece: u64,
    in_access: u64,
    bytes: u64,
}

impl Splitter {
    /// Adds the new allocas to `allocas`.
    pub fn split(&mut self, f: &mut Function, cx: &mut Context, old: Value, slices: &Slices, allocas: &mut Vec<Value>) {
        let shape = f.stack_shape(old);
        if !self.partitioning.compute(slices) || !self.is_worthwhile(slices, shape) || !cx.rewrites.allow() {
            return;
        }
        self.piece_allocas.clear();
        for piece in &self.partitioning.pieces {
            let shape =
                StackShape { size: piece.end - piece.start, align: shape.align.at_offset(piece.start), ..shape };
            self.piece_allocas.push(f.before(old).node(NodeData::stack(Op::Alloca, shape), &[]));
        }
        allocas.extend_from_slice(&self.piece_allocas);
        self.find_patched_pieces(slices);
        for access in &slices.accesses {
            self.rewrite(f, access);
        }
        for &marker in &slices.markers {
            for (piece, &alloca) in self.partitioning.pieces.iter().zip(&self.piece_allocas) {
                if piece.ty.is_none() || f.op(marker) == Op::LifetimeStart {
                    let data = f.data(marker);
                    f.before(marker).node(data, &[alloca]);
                }
            }
            f.remove(marker);
        }
        if f.bindings().is_some() {
            for &(address, _) in slices.addresses.iter().rev().filter(|&&(address, _)| address != old) {
                f.salvage(address);
            }
            let bytes = self.partitioning.pieces.iter().map(|piece| piece.start..piece.end);
            f.split_variables(old, self.piece_allocas.iter().copied().zip(bytes));
        }
        slices.addresses.iter().rev().for_each(|&(address, _)| f.remove(address));
    }

    fn covered(&self, access: &Slice) -> Range<usize> {
        let first = self.partitioning.pieces.partition_point(|piece| piece.end <= access.start);
        let end = self.partitioning.pieces.partition_point(|piece| piece.start < access.end);
        first..if access.start == access.end { first } else { end }
    }

    fn is_worthwhile(&self, slices: &Slices, shape: StackShape) -> bool {
        let pieces = &self.partitioning.pieces;
        if matches!(pieces[..], [Piece { start: 0, end, ty: None }] if end == shape.size) {
            return false;
        }
        let mut growth = slices.markers.len() * pieces.len() / 4;
        for access in &slices.accesses {
            growth += self.covered(access).len();
            if growth > FREE_GROWTH + MAX_GROWTH * slices.accesses.len() {
                return false;
            }
            let is_possible = |piece: &Piece| {
                let is_whole = access.start <= piece.start && piece.end <= access.end;
                let is_plain = is_whole && (access.ty == piece.ty || access.ty.is_none());
                let has_padding = piece.ty.is_some_and(|ty| ty.total_bits() % 8 != 0 || ty.bits() % 8 != 0);
                if access.ty.is_none() && has_padding {
                    return false;
                }
                is_plain || access.ty.is_none_or(has_bytes) && piece.ty.is_none_or(has_bytes)
            };
            if !pieces[self.covered(access)].iter().all(is_possible) {
                return false;
            }
        }
        true
    }

    fn find_patched_pieces(&mut self, slices: &Slices) {
        refill(&mut self.is_patched, self.piece_allocas.len(), false);
        for access in slices.accesses.iter().filter(|access| access.is_write) {
            for index in self.covered(access) {
                let overlap = self.overlap(access, index);
                let is_lane = |ty| bits::is_lane(ty, overlap.in_piece, overlap.part_type(access));
                self.is_patched[index] |= !overlap.is_whole_piece() && overlap.piece.ty.is_some_and(|ty| !is_lane(ty));
            }
        }
    }

    fn overlaps(&self, access: &Slice) -> impl Iterator<Item = Overlap> {
        self.covered(access).map(|index| self.overlap(access, index))
    }

    fn overlap(&self, access: &Slice, index: usize) -> Overlap {
        let piece = self.partitioning.pieces[index];
        let start = piece.start.max(access.start);
        Overlap {
            alloca: self.piece_allocas[index],
            piece,
            is_patched: self.is_patched[index],
            in_piece: start - piece.start,
            in_access: start - access.start,
            bytes: piece.end.min(access.end) - start,
        }
    }

    fn rewrite(&self, f: &mut Function, access: &Slice) {
        let node = access.node;
        let bytes = access.end - access.start;
        let Some(ty) = access.ty else {
            self.overlaps(access).for_each(|overlap| overlap.copy_or_fill(&mut f.before(node), access));
            return f.remove(node);
        };
        let first = self.overlaps(access).next().expect("every load and store has a piece");
        if first.piece.ty == Some(ty) && first.bytes == bytes && !(access.is_write && first.is_patched) {
            f.set_mem(node, MemOperand::default());
            return f.set_operand(node, 0, first.alloca);
        }
        let is_bytewise = f.mem(node).is_bytewise();
        let is_lane = |overlap: Overlap| bits::is_lane(ty, overlap.in_access, overlap.natural_type());
        let must_freeze_parts = (is_bytewise || ty.is_vector()) && !self.overlaps(access).all(is_lane);
        let b = &mut f.before(node);
        let mut loaded = None;
        for overlap in self.overlaps(access) {
            let part_ty = overlap.part_type(access);
            if access.is_write {
                let part = extract_bytewise(b, b.f.operand(node, 1), overlap.in_access, part_ty);
                overlap.write(b, part);
            } else if part_ty == ty {
                loaded = Some(overlap.read(b, ty, is_bytewise));
            } else {
                let part = overlap.read(b, part_ty, must_freeze_parts);
                let part = if must_freeze_parts { freeze(b, part) } else { part };
                loaded = Some(insert(b, ty, loaded, overlap.in_access, part));
            }
        }
        match loaded {
            Some(value) => f.replace(node, value),
            None => f.remove(node),
        }
    }
}

impl Overlap {
    fn is_whole_piece(self) -> bool {
        self.bytes == self.piece.end - self.piece.start
    }

    fn natural_type(self) -> Type {
        match self.piece.ty {
            Some(ty) if self.is_whole_piece() => ty,
            _ => integer(self.bytes),
        }
    }

    /// The type in which an access gives or takes these bytes.
    fn part_type(self, access: &Slice) -> Type {
        match access.ty {
            Some(ty) if self.bytes == access.end - access.start => ty,
            _ => self.natural_type(),
        }
    }

    fn piece_type(self) -> Type {
        self.piece.ty.expect("only copies and fills touch a piece that stays in memory")
    }

    fn read(self, b: &mut Builder, ty: Type, is_bytewise: bool) -> Value {
        let whole = b.load(self.piece_type(), self.alloca, MemOperand::default());
        if is_bytewise { extract_bytewise(b, whole, self.in_piece, ty) } else { extract(b, whole, self.in_piece, ty) }
    }

    fn write(self, b: &mut Builder, part: Value) {
        let ty = self.piece_type();
        let part = if self.is_patched { freeze(b, part) } else { part };
        let whole = if self.is_whole_piece() {
            extract_bytewise(b, part, 0, ty)
        } else {
            let old = b.load(ty, self.alloca, MemOperand::default());
            insert(b, ty, Some(old), self.in_piece, part)
        };
        b.store(self.alloca, whole, MemOperand::default());
    }

    fn copy_or_fill(self, b: &mut Builder, access: &Slice) {
        let op = b.f.op(access.node);
        let operand = b.f.mem(access.node);
        let mut other = b.f.operand(access.node, usize::from(access.is_write));
        let other_align = if access.is_write { operand.source_align() } else { operand.align() };
        let other_align = other_align.at_offset(self.in_access);
        if op != Op::MemSet {
            other = b.offset(other, self.in_access as i64, Flags::ADDRESS);
        }
        let other_operand = MemOperand::aligned(other_align);
        if self.piece.ty.is_none() {
            self.keep_in_memory(b, access, other, other_align);
        } else if op == Op::MemSet {
            let byte = b.f.const_bits(other).expect("only fills with a constant are listed");
            let part = repeat_byte(b.f, byte, self.natural_type());
            self.write(b, part);
        } else if access.is_write {
            let part = b.load(self.natural_type(), other, other_operand.with_bytewise(true));
            self.write(b, part);
        } else {
            let part = self.read(b, self.natural_type(), true);
            b.store(other, part, other_operand);
        }
    }

    fn keep_in_memory(self, b: &mut Builder, access: &Slice, other: Value, other_align: Align) {
        let own = b.offset(self.alloca, self.in_piece as i64, Flags::ADDRESS);
        let own_align = b.f.stack_shape(self.alloca).align.at_offset(self.in_piece);
        let mut sides = [(own, own_align), (other, other_align)];
        if !access.is_write {
            sides.reverse();
        }
        let [(destination, align), (source, source_align)] = sides;
        let operand = b.f.mem(access.node).with_align(align).with_source_align(source_align);
        let bytes = b.f.constant(Type::I64, self.bytes);
        b.node(NodeData::memory(b.f.op(access.node), Type::VOID, operand), &[destination, source, bytes]);
    }
}
