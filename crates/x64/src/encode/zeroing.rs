//! `-fzero-call-used-regs`: zeroes registers before a return.

use graver_codegen::{Emission, RegSet};
use graver_ir::FnAttrs;

use super::bytes::{RegField, ResolvedRm};
use crate::Features;
use crate::backend::X64Backend;
use crate::opcodes::{Alu, DROP_X87, Immediate, XORPS};
use crate::registers::{X87_DEPTH, mask, number, xmm};

const FLDZ: [u8; 2] = [0xd9, 0xee];

impl X64Backend<'_> {
    pub(super) fn zero_registers(&self, e: &mut Emission, results: RegSet) {
        for reg in (self.frame.zeroed - results).iter() {
            let itself = ResolvedRm::Reg(reg);
            let low = number(reg) & 7;
            let modrm = 0xc0 | low << 3 | low;
            let second_source = (!number(reg) & 15) << 3;
            if reg < xmm(0) {
                self.put(e, Alu::Xor.to_reg(), reg, itself);
            } else if reg < xmm(16) {
                self.put_all(e, XORPS, RegField::Reg(reg), Some(reg), itself, Immediate::None);
            } else if reg < mask(0) {
                // `vpxord` of the whole register, which needs no more than AVX-512F.
                let high_bits = if reg < xmm(24) { 0xa1 } else { 0x01 };
                e.asm.bytes.extend_from_slice(&[0x62, high_bits, second_source | 0x05, 0x40, 0xef, modrm]);
            } else {
                // `kxorw`
                e.asm.bytes.extend_from_slice(&[0xc5, second_source | 0x84, 0x47, modrm]);
            }
        }
        // The x87 stack is empty but for the results, and popping leaves a register's bits.
        let is_limited = self.attrs.intersects(FnAttrs::ZERO_ONLY_GENERAL | FnAttrs::ZERO_ONLY_ARGUMENTS);
        let is_wanted = self.attrs.contains(FnAttrs::ZERO_UNUSED) || self.frame.uses_x87;
        if is_wanted && !is_limited && self.allows_x87 && self.features.contains(Features::X87) {
            let free = X87_DEPTH - self.x87_results;
            e.asm.bytes.extend(FLDZ.repeat(free));
            e.asm.bytes.extend(DROP_X87.repeat(free));
        }
    }
}
