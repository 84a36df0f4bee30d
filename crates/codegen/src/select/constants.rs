//! Rematerialization: the values that can be made from nothing, and where they are made.

use std::collections::hash_map::Entry;

use graver_ir::{EntityRef, Function, Op, Type, Value};
use smallvec::SmallVec;

use super::{Representation, Selection, SelectionBuffers, representation};
use crate::{Class, InstTraits, MachineInst, MachineOperand, RegSet, Remat, Span, VReg, VRegData};

/// In a larger loop, constants would be live in too many blocks that never use them.
const MAX_HOISTING_BLOCKS: usize = 48;
/// A shorter vector is kept whole, so that an instruction can read it from memory.
const MIN_REPEATED_BYTES: usize = 32;
/// A vector register that has held a constant is used again within so many instructions.
const MAX_SHARING_DISTANCE: usize = 32;

/// A constant that is made once, at the end of a block before a loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct HoistedConstant {
    block: u32,
    remat: Remat,
    class: Class,
    width: u8,
}

/// A vector constant that a later user in its block may share.
struct RecentConstant {
    vreg: VReg,
    /// The position in the block at which it was last wanted.
    last_use: usize,
}

impl Selection<'_> {
    /// How to make a constant or the address of a variable.
    #[inline]
    pub fn remat(&mut self, value: Value) -> Option<Remat> {
        match self.f.op(value) {
            op if op.is_constant() => Some(self.constant_remat(value)),
            Op::Alloca => Some(Remat::SlotAddress(self.buffers.variables.slot(value), 0)),
            Op::PtrAdd if self.f.op(self.f.operand(value, 0)) == Op::Alloca => {
                let [base, offset] = self.f.args(value);
                let offset = super::address::small_offset(self.f.const_signed(offset)?)?;
                (self.f.scale(value) == 1).then_some(Remat::SlotAddress(self.buffers.variables.slot(base), offset))
            }
            _ => None,
        }
    }

    fn constant_remat(&mut self, value: Value) -> Remat {
        let f = self.f;
        let ty = self.f.ty(value);
        let class = representation(ty).class;
        if let Some((symbol, offset)) = f.as_symbol(value) {
            return Remat::Symbol(symbol, offset);
        }
        match f.op(value) {
            Op::Runtime => Remat::Runtime(f.as_runtime(value).expect("a runtime function")),
            // A boolean must be 0 or 1.
            Op::Undef | Op::Poison if ty == Type::I1 => Remat::Bits(0),
            Op::Undef | Op::Poison if class != Class::Memory => Remat::Undefined,
            Op::Const if class == Class::General => Remat::Bits(f.const_bits(value).expect("a legal constant")),
            _ => {
                let bytes = self.constant_bytes(value);
                self.bytes_remat(class, &bytes)
            }
        }
    }

    /// How to make a register of this class that holds these bytes.
    pub fn bytes_remat(&mut self, class: Class, bytes: &[u8]) -> Remat {
        let pattern: [u8; 8] = std::array::from_fn(|index| bytes[index % bytes.len()]);
        let repeats = bytes.chunks(8).all(|chunk| pattern.starts_with(chunk));
        let bits = u64::from_le_bytes(pattern);
        if repeats && class != Class::Memory && (self.can_make_vector)(bits) {
            Remat::Bits(bits)
        } else if repeats && bytes.len() >= MIN_REPEATED_BYTES {
            let length = if pattern[..4] == pattern[4..] { 4 } else { 8 };
            Remat::Repeated(self.body.literals.add(&pattern[..length]), length as u8)
        } else {
            Remat::Literal(self.body.literals.add(bytes))
        }
    }

    /// Whether the constants of the block in hand are made before a loop around it.
    #[inline]
    pub fn hoists_constants(&self) -> bool {
        self.constants_block.is_some()
    }

    /// A constant as it lies in memory, padded to the width of its register. Undefined lanes continue any pattern.
    pub fn constant_bytes(&mut self, value: Value) -> SmallVec<[u8; 64]> {
        let f = self.f;
        let ty = self.f.ty(value);
        let mut bytes = SmallVec::from_elem(0, representation(ty).width.into());
        if f.op(value) == Op::ConstVector
            && let Some(repetition) = f.repetition(value, 8)
        {
            return repetition.word().to_le_bytes().into_iter().cycle().take(bytes.len()).collect();
        }
        let size = ty.element().store_size() as usize;
        for lane in 0..ty.lanes() as usize {
            let scalar = if f.op(value) == Op::ConstVector { f.operand(value, lane) } else { value };
            let Some(words) = f.const_words(scalar) else {
                if !f.is_undef_or_poison(scalar) {
                    self.refuse(format_args!("a constant of {ty} that holds an address"));
                }
                continue;
            };
            let own = words.iter().flat_map(|word| word.to_le_bytes());
            for (index, byte) in own.take(size).enumerate() {
                if ty.bits() == 1 {
                    bytes[lane / 8] |= byte << (lane % 8);
                } else {
                    bytes[lane * size + index] = byte;
                }
            }
        }
        bytes
    }

    /// A register that floats: see [`VRegData::remat`].
    #[inline]
    pub fn with_remat(&mut self, remat: Remat, ty: Type) -> VReg {
        let Representation { class, width } = representation(ty);
        self.body.vregs.push(VRegData { class, width, remat: Some(remat) })
    }

    /// A register that holds what `remat` makes.
    pub fn make(&mut self, remat: Remat, ty: Type) -> VReg {
        let Representation { class, width } = representation(ty);
        let is_worth_sharing = remat != Remat::Undefined && class != Class::Memory;
        let shared_in = if is_worth_sharing { self.constants_block } else { None };
        let Some(block) = shared_in else {
            let vreg = self.with_remat(remat, ty);
            self.materialize(vreg);
            if class == Class::Vector && self.optimize && remat != Remat::Undefined {
                self.buffers.shareable.push(vreg);
            }
            return vreg;
        };
        match self.buffers.hoisted.entry(HoistedConstant { block, remat, class, width }) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let vreg = self.body.vregs.push(VRegData { class, width, remat: Some(remat) });
                let lists = &mut self.buffers.hoisted_by_block;
                lists.resize_with(lists.len().max(block as usize + 1), Vec::new);
                lists[block as usize].push(vreg);
                *new.insert(vreg)
            }
        }
    }

    /// What `remat` makes, for an operand that may be a register or memory.
    pub fn any_made(&mut self, remat: Remat, ty: Type) -> MachineOperand {
        let floats = remat.is_memory() && self.constants_block.is_none();
        MachineOperand::any(if floats { self.with_remat(remat, ty) } else { self.make(remat, ty) })
    }

    /// Defines a register by its rematerialization.
    #[inline]
    pub fn materialize(&mut self, vreg: VReg) {
        self.push(0, InstTraits::MATERIALIZE, RegSet::EMPTY, &[MachineOperand::def(vreg).or_memory()]);
    }

    /// Lets users that stand close together in a block, whose instructions begin at `start`, share their vector
    /// constants.
    pub(super) fn share_constants(&mut self, start: usize) {
        let body = &mut *self.body;
        let SelectionBuffers { shareable, renames, bindings, .. } = &mut *self.buffers;
        // The tables of managed code have counted the instructions already.
        if shareable.len() > 1 && !self.f.is_managed() {
            let mut recent = SmallVec::<[RecentConstant; 8]>::new();
            for (position, inst) in body.insts[start..].iter_mut().rev().enumerate() {
                if inst.traits.contains(InstTraits::CALL) {
                    recent.clear();
                }
                if !inst.traits.contains(InstTraits::MATERIALIZE) {
                    continue;
                }
                let made = body.operands[inst.operands.start as usize].vreg;
                if shareable.binary_search(&made).is_err() {
                    continue;
                }
                recent.retain(|constant| position - constant.last_use <= MAX_SHARING_DISTANCE);
                let key = |vreg: VReg| (body.vregs[vreg].remat, body.vregs[vreg].width);
                match recent.iter_mut().find(|constant| key(constant.vreg) == key(made)) {
                    Some(same) => {
                        renames.push((made, same.vreg));
                        same.last_use = position;
                        inst.operands = Span::default();
                    }
                    None => recent.push(RecentConstant { vreg: made, last_use: position }),
                }
            }
            let is_dropped =
                |inst: &MachineInst| inst.traits.contains(InstTraits::MATERIALIZE) && inst.operands.is_empty();
            bindings.close_gaps(&body.insts, start, is_dropped);
            body.insts.extract_if(start.., |inst| is_dropped(inst)).for_each(drop);
            self.group_start = body.insts.len();
        }
        shareable.clear();
    }

    pub(super) fn make_hoisted_constants(&mut self, number: usize) {
        for index in 0..self.buffers.hoisted_by_block[number].len() {
            self.materialize(self.buffers.hoisted_by_block[number][index]);
        }
        self.close_group();
    }

    /// The block before the outermost small loop around the block in hand, if that runs less often.
    pub(super) fn block_for_constants(&self) -> Option<u32> {
        if !self.optimize {
            return None;
        }
        let loops = self.analyses.loops(self.f);
        let frequencies = self.analyses.frequencies(self.f);
        let around = std::iter::successors(loops.innermost(self.block), |&id| loops.parent(id));
        let outermost = around.take_while(|&id| loops.blocks(id).len() <= MAX_HOISTING_BLOCKS).last()?;
        let before = self.analyses.dominators(self.f).idom(loops.header(outermost)).unwrap_or(Function::ENTRY);
        let number = self.buffers.plan.numbers[before.index()];
        (frequencies.of(before) < frequencies.of(self.block) && number >= self.body.frameless_blocks).then_some(number)
    }
}
