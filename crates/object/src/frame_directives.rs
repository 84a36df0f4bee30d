//! Carries the `.cfi` directives of inline assembly over into its function's unwind table.
//!
//! The assembler has made a table of them, for a frame whose offset it didn't know. What counts from that offset, such
//! as `.cfi_adjust_cfa_offset` and `.cfi_rel_offset`, is rebased here.

use gimli::write::{CallFrameInstruction as Row, Expression};
use gimli::{BaseAddresses, CallFrameInstruction as Read, CieOrFde, EhFrame, LittleEndian, UnwindSection, Vendor};
use graver_codegen::inline_asm::UNKNOWN_FRAME_OFFSET;
use graver_platform::Arch;

use crate::unwind::DATA_ALIGN;

/// The offset of the frame's address from its register, at one point of a function's table.
pub(crate) struct FrameOffset {
    pub current: i32,
    pub remembered: Vec<i32>,
}

/// The rows of a statement's table, each with its offset in the statement. `None` if one can't be expressed.
pub(crate) fn rows(table: &[u8], arch: Arch, frame: &mut FrameOffset) -> Option<Vec<(u32, Row)>> {
    let mut section = EhFrame::new(table, LittleEndian);
    section.set_address_size(8);
    section.set_vendor(if arch == Arch::Aarch64 { Vendor::AArch64 } else { Vendor::Default });
    let bases = BaseAddresses::default().set_eh_frame(0);
    // The statement's entry follows those of the module's assembly.
    let mut last = None;
    let mut entries = section.entries(&bases);
    while let Some(entry) = entries.next().ok()? {
        if let CieOrFde::Fde(partial) = entry {
            last = Some(partial);
        }
    }
    let entry = last?.parse(EhFrame::cie_from_offset).ok()?;
    let common = entry.cie();

    let unknown = i64::from(UNKNOWN_FRAME_OFFSET);
    let correction = i64::from(frame.current) - unknown;
    let rebased = |offset: i64| {
        let is_derived = offset.unsigned_abs() > unknown.unsigned_abs() / 2;
        i32::try_from(if is_derived { offset.checked_add(offset.signum() * correction)? } else { offset }).ok()
    };
    let scaled = |factored: i64| rebased(factored.checked_mul(common.data_alignment_factor())?);
    let slot = |factored: i64| scaled(factored).filter(|offset| offset % i32::from(DATA_ALIGN) == 0);
    let signed = |offset: u64| i64::try_from(offset).ok();
    let raw = |expression: gimli::UnwindExpression<usize>| {
        Some(Expression::raw(table.get(expression.offset..)?.get(..expression.length)?.to_vec()))
    };

    let mut rows = Vec::new();
    let mut at = 0u32;
    for mut instructions in [common.instructions(&section, &bases), entry.instructions(&section, &bases)] {
        while let Some(instruction) = instructions.next().ok()? {
            let row = match instruction {
                Read::Nop => continue,
                Read::SetLoc { .. } => return None,
                Read::AdvanceLoc { delta } => {
                    at = at.checked_add(delta.checked_mul(common.code_alignment_factor().try_into().ok()?)?)?;
                    continue;
                }
                Read::DefCfa { register, offset } => Row::Cfa(register, rebased(signed(offset)?)?),
                Read::DefCfaSf { register, factored_offset } => Row::Cfa(register, slot(factored_offset)?),
                Read::DefCfaRegister { register } => Row::CfaRegister(register),
                Read::DefCfaOffset { offset } => Row::CfaOffset(rebased(signed(offset)?)?),
                Read::DefCfaOffsetSf { factored_offset } => Row::CfaOffset(slot(factored_offset)?),
                Read::DefCfaExpression { expression } => Row::CfaExpression(raw(expression)?),
                Read::Undefined { register } => Row::Undefined(register),
                Read::SameValue { register } => Row::SameValue(register),
                Read::Offset { register, factored_offset } => Row::Offset(register, slot(signed(factored_offset)?)?),
                Read::OffsetExtendedSf { register, factored_offset } => Row::Offset(register, slot(factored_offset)?),
                Read::ValOffset { register, factored_offset } => {
                    Row::ValOffset(register, slot(signed(factored_offset)?)?)
                }
                Read::ValOffsetSf { register, factored_offset } => Row::ValOffset(register, slot(factored_offset)?),
                Read::Register { dest_register, src_register } => Row::Register(dest_register, src_register),
                Read::Expression { register, expression } => Row::Expression(register, raw(expression)?),
                Read::ValExpression { register, expression } => Row::ValExpression(register, raw(expression)?),
                Read::Restore { register } => Row::Restore(register),
                Read::RememberState => Row::RememberState,
                Read::RestoreState => Row::RestoreState,
                Read::ArgsSize { size } => Row::ArgsSize(size.try_into().ok()?),
                Read::NegateRaState => Row::NegateRaState,
            };
            match row {
                Row::CfaOffset(offset) if offset == frame.current => continue,
                Row::Cfa(_, offset) | Row::CfaOffset(offset) if offset < 0 && offset % i32::from(DATA_ALIGN) != 0 => {
                    return None;
                }
                Row::Cfa(_, offset) | Row::CfaOffset(offset) => frame.current = offset,
                Row::RememberState => frame.remembered.push(frame.current),
                Row::RestoreState => frame.current = frame.remembered.pop()?,
                _ => {}
            }
            rows.push((at, row));
        }
    }
    Some(rows)
}
