//! Intrinsics that rearrange or count lanes, as shuffles, gathers and reductions.

use graver_ir::{Builder, IntPred, MemOperand, NodeData, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use crate::import::BodyImporter;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum LaneIntrinsic {
    Reverse,
    Extract,
    Insert,
    /// Takes a negative position to count from the end of the first vector.
    Splice,
    SpliceRight,
    Interleave,
    Deinterleave,
    Step,
    ActiveMask,
    FirstActive,
    LastActive,
    ExpandLoad,
    CompressStore,
    /// Adds the lanes of a long vector to those of a short one, in any grouping.
    PartialSum,
}

fn numbers(b: &mut Builder, element: Type, count: u32, number: impl Fn(u32) -> u32) -> Value {
    let lanes: SmallVec<[Value; 16]> = (0..count).map(|lane| b.f.constant(element, number(lane).into())).collect();
    b.f.vector_constant(&lanes)
}

pub(super) fn shuffle(b: &mut Builder, [first, second]: [Value; 2], count: u32, source: impl Fn(u32) -> u32) -> Value {
    b.shuffle([first, second], (0..count).map(source))
}

/// For each lane, the address of its element if those of the lanes that are on lie side by side.
fn packed_addresses(b: &mut Builder, base: Value, mask: Value, element: Type) -> Value {
    let ty = b.f.ty(mask);
    let lanes = b.f.ty(mask).lanes();
    let ones = b.cast(Op::ZExt, mask, ty.with_element(Type::I16));
    let zeros = b.f.constant(ty.with_element(Type::I16), 0);
    // A prefix sum, in a logarithmic number of steps.
    let mut sums = ones;
    for distance in (0..lanes.next_power_of_two().ilog2()).map(|step| 1 << step) {
        let earlier = shuffle(b, [sums, zeros], lanes, |lane| lane.checked_sub(distance).unwrap_or(lanes));
        sums = b.binary(Op::Add, sums, earlier);
    }
    let before = b.binary(Op::Sub, sums, ones);
    let before = b.cast(Op::ZExt, before, ty.with_element(Type::I64));
    let bases = b.splat(base, ty.lanes());
    b.node(NodeData::ptr_add(b.f.ty(bases), element.store_size().into()), &[bases, before])
}

/// The lowest or the highest number of a lane that isn't zero. If there is none, the number of lanes or zero.
fn find_lane(b: &mut Builder, vector: Value, reduction: Op) -> Value {
    let ty = b.f.ty(vector);
    let none =
        b.f.constant(ty.with_element(Type::I16), if reduction == Op::ReduceUMin { ty.lanes().into() } else { 0 });
    let is_on = b.icmp_imm(IntPred::Ne, vector, 0);
    let steps = numbers(b, Type::I16, ty.lanes(), |lane| lane);
    let candidates = b.select(is_on, steps, none);
    b.node(NodeData::new(reduction, Type::I16), &[candidates])
}

impl BodyImporter<'_> {
    /// `None` for a wrong signature. The verifier finds the faults that this passes on.
    pub(super) fn lanes(
        &mut self,
        kind: LaneIntrinsic,
        args: &[Value],
        results: &[Type],
    ) -> Option<SmallVec<[Value; 2]>> {
        let types: SmallVec<[Type; 3]> = args.iter().map(|&arg| self.f.ty(arg)).collect();
        let stated = self.buffers.arg_attrs.iter().map(|attrs| attrs.align).max().unwrap_or_default();
        let access = |element: Type| MemOperand::aligned(stated.at_offset(element.store_size().into()));
        let index = args.last().and_then(|&last| self.f.const_signed(last)).and_then(|index| i16::try_from(index).ok());
        let is_mask = |ty: Type| ty.is_vector() && ty.element() == Type::I1;
        let is_packable = |ty: Type| ty.is_vector() && ty.bits() >= 8 && ty.bits().is_power_of_two();
        let b = &mut self.build();
        let result = match (kind, args, &types[..], results) {
            (LaneIntrinsic::Reverse, &[vector], &[ty], _) if ty.is_vector() => {
                shuffle(b, [vector; 2], ty.lanes(), |lane| ty.lanes() - 1 - lane)
            }
            (LaneIntrinsic::Extract, &[vector, _], &[ty, _], &[part]) if ty.is_vector() && part.is_vector() => {
                let start = u32::try_from(index?).ok()?;
                shuffle(b, [vector; 2], part.lanes(), |lane| start + lane)
            }
            (LaneIntrinsic::Insert, &[vector, inserted, _], &[ty, part, _], _)
                if ty.is_vector() && part.is_vector() =>
            {
                let start = u32::try_from(index?).ok()?;
                let placed = shuffle(b, [inserted; 2], ty.lanes(), |lane| lane.saturating_sub(start) % part.lanes());
                let is_inserted = |lane| (start..start + part.lanes()).contains(&lane);
                shuffle(b, [vector, placed], ty.lanes(), |lane| lane + if is_inserted(lane) { ty.lanes() } else { 0 })
            }
            (LaneIntrinsic::Splice, &[first, second, _], &[ty, ..], _) if ty.is_vector() => {
                let start = u32::try_from(index?).ok().or(ty.lanes().checked_add_signed(index?.into()))?;
                shuffle(b, [first, second], ty.lanes(), |lane| start + lane)
            }
            (LaneIntrinsic::SpliceRight, &[first, second, _], &[ty, ..], _) if ty.is_vector() => {
                let start = ty.lanes().checked_sub(u32::try_from(index?).ok()?)?;
                shuffle(b, [first, second], ty.lanes(), |lane| start + lane)
            }
            (LaneIntrinsic::Interleave, &[first, second], &[ty, _], &[both]) if ty.is_vector() && both.is_vector() => {
                shuffle(b, [first, second], both.lanes(), |lane| lane / 2 + lane % 2 * ty.lanes())
            }
            (LaneIntrinsic::Deinterleave, &[vector], &[ty], &[half, _]) if ty.is_vector() && half.is_vector() => {
                return Some([0, 1].map(|odd| shuffle(b, [vector; 2], half.lanes(), |lane| 2 * lane + odd)).into());
            }
            (LaneIntrinsic::Step, [], _, &[ty]) if ty.is_vector() && ty.is_int() => {
                numbers(b, ty.element(), ty.lanes(), |lane| lane)
            }
            (LaneIntrinsic::ActiveMask, &[start, end], &[ty, other], &[mask])
                if ty.is_scalar_int() && ty == other && is_mask(mask) =>
            {
                let start = b.splat(start, mask.lanes());
                let end = b.splat(end, mask.lanes());
                let most = u32::try_from(graver_ir::low_mask(ty.bits().min(32))).ok()?;
                let steps = numbers(b, ty, mask.lanes(), |lane| lane.min(most));
                let counts = b.binary(Op::UAddSat, start, steps);
                b.icmp(IntPred::Ult, counts, end)
            }
            (LaneIntrinsic::FirstActive, &[vector, _], &[ty, _], &[count])
                if ty.is_vector() && ty.is_int() && count.is_scalar_int() =>
            {
                let lane = find_lane(b, vector, Op::ReduceUMin);
                b.resize(Op::ZExt, lane, count)
            }
            (LaneIntrinsic::LastActive, &[vector, mask, otherwise], &[ty, mask_ty, _], _) if is_mask(mask_ty) => {
                let lane = find_lane(b, mask, Op::ReduceUMax);
                let element = b.node(NodeData::new(Op::ExtractElement, ty.element()), &[vector, lane]);
                let is_any_on = b.node(NodeData::new(Op::ReduceOr, Type::I1), &[mask]);
                b.select(is_any_on, element, otherwise)
            }
            (LaneIntrinsic::PartialSum, &[start, vector], &[ty, long], _)
                if ty.is_vector() && long.is_vector() && long.lanes().is_multiple_of(ty.lanes()) =>
            {
                let mut sum = start;
                for index in 0..long.lanes() / ty.lanes() {
                    let part = shuffle(b, [vector; 2], ty.lanes(), |lane| index * ty.lanes() + lane);
                    sum = b.binary(Op::Add, sum, part);
                }
                sum
            }
            (LaneIntrinsic::ExpandLoad, &[base, mask, rest], &[Type::PTR, mask_ty, ty], _)
                if is_mask(mask_ty) && is_packable(ty) =>
            {
                let addresses = packed_addresses(b, base, mask, ty.element());
                b.node(NodeData::memory(Op::Gather, ty, access(ty.element())), &[addresses, mask, rest])
            }
            (LaneIntrinsic::CompressStore, &[vector, base, mask], &[ty, Type::PTR, mask_ty], [])
                if is_mask(mask_ty) && is_packable(ty) =>
            {
                let addresses = packed_addresses(b, base, mask, ty.element());
                b.node(NodeData::memory(Op::Scatter, Type::VOID, access(ty.element())), &[addresses, vector, mask]);
                return Some(SmallVec::new());
            }
            _ => return None,
        };
        Some(smallvec![result])
    }
}
