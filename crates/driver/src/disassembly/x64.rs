//! Spells x86-64 code for the GNU assembler.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use graver_object::{Disassembler, Instruction, Names, Reloc};
use graver_platform::{RelocKind, TlsPart};
use iced_x86::{
    Code, ConstantOffsets, CpuidFeature, Decoder, DecoderOptions, EncodingKind, Formatter, GasFormatter, Mnemonic,
    OpKind, Register, RoundingControl,
};

pub(crate) struct X64Disassembler(GasFormatter);

/// Stands for a relocated displacement until the instruction has been formatted.
const PLACEHOLDER: u64 = 0x7654_3210;

impl X64Disassembler {
    pub fn new() -> X64Disassembler {
        let mut formatter = GasFormatter::new();
        let options = formatter.options_mut();
        options.set_rip_relative_addresses(true);
        options.set_space_after_operand_separator(true);
        options.set_uppercase_hex(false);
        options.set_signed_immediate_operands(true);
        options.set_first_operand_char_index(8);
        X64Disassembler(formatter)
    }

    fn format(&mut self, instruction: &iced_x86::Instruction) -> String {
        let mut text = String::from(encoding_prefix(instruction));
        // `vpcmpeq` has an opcode of its own.
        let is_equality =
            matches!(instruction.mnemonic(), Mnemonic::Vpcmpb | Mnemonic::Vpcmpw | Mnemonic::Vpcmpd | Mnemonic::Vpcmpq)
                && instruction.immediate8() == 0;
        self.0.options_mut().set_use_pseudo_ops(!is_equality);
        self.0.format(instruction, &mut text);
        text
    }

    fn branch(&mut self, instruction: &iced_x86::Instruction, prefix: &str, target: &str) -> String {
        let mut mnemonic = String::from(prefix);
        self.0.format_mnemonic(instruction, &mut mnemonic);
        format!("{mnemonic:7} {target}")
    }
}

impl Disassembler for X64Disassembler {
    fn decode(&mut self, code: &[u8], offset: usize, relocs: &[Reloc], names: &dyn Names) -> Instruction {
        let mut decoder = Decoder::with_ip(64, &code[offset..], offset as u64, DecoderOptions::NONE);
        let mut decoded = decoder.decode();
        let fields = decoder.get_constant_offsets(&decoded);
        let length = decoded.len().max(1);
        let relocs = &relocs[..relocs.iter().take_while(|reloc| (reloc.offset as usize) < offset + length).count()];
        // A relocation counts from its field, and the assembler from the end of the instruction.
        let operand = |reloc: &Reloc, suffix| {
            names.symbol_as(reloc.symbol, suffix, reloc.addend + (offset + length) as i64 - i64::from(reloc.offset))
        };
        let mut is_exact = is_shortest(&decoded, &code[offset..offset + length], &fields, !relocs.is_empty());
        let mut target = None;
        let text = match (relocs, decoded.op0_kind() == OpKind::NearBranch64) {
            ([], true) => {
                let is_long_jump = decoded.is_jmp_near() || decoded.is_jcc_near();
                let label = names.label(*target.insert(decoded.near_branch_target() as usize));
                self.branch(&decoded, if is_long_jump { "{disp32} " } else { "" }, &label)
            }
            ([reloc], true) if matches!(reloc.kind, RelocKind::Callee32 | RelocKind::RELATIVE_32) => {
                self.branch(&decoded, if decoded.is_call_near() { "" } else { "{disp32} " }, &operand(reloc, ""))
            }
            ([reloc], false) if decoded.is_ip_rel_memory_operand() => {
                let suffix = match reloc.kind {
                    RelocKind::RELATIVE_32 => Some(""),
                    RelocKind::Got(_) => Some("@GOTPCREL"),
                    RelocKind::Tls(TlsPart::OffsetSlot) => Some("@gottpoff"),
                    _ => None,
                };
                is_exact &= suffix.is_some();
                decoded.set_memory_displacement64(decoded.next_ip() + PLACEHOLDER);
                self.format(&decoded).replacen(&format!("{PLACEHOLDER:#x}"), &operand(reloc, suffix.unwrap_or("")), 1)
            }
            _ => {
                is_exact &= relocs.is_empty();
                self.format(&decoded)
            }
        };
        Instruction { length, text, is_exact, target }
    }
}

/// What makes the assembler pick the instruction's encoding, where its mnemonic has both VEX and EVEX.
fn encoding_prefix(instruction: &iced_x86::Instruction) -> &'static str {
    use CpuidFeature::{AVX_IFMA, AVX_NE_CONVERT, AVX_VNNI};
    static WITH_VEX: LazyLock<BTreeSet<Mnemonic>> = LazyLock::new(|| {
        Code::values().filter(|code| code.encoding() == EncodingKind::VEX).map(Code::mnemonic).collect()
    });
    let is_new_register = |register: Register| register.is_zmm() || register.is_k() || register.number() >= 16;
    let needs_evex = || {
        (0..instruction.op_count()).map(|operand| instruction.op_register(operand)).any(is_new_register)
            || instruction.has_op_mask()
            || instruction.is_broadcast()
            || instruction.suppress_all_exceptions()
            || instruction.rounding_control() != RoundingControl::None
    };
    match instruction.encoding() {
        EncodingKind::VEX if matches!(instruction.cpuid_features(), [AVX_IFMA | AVX_NE_CONVERT | AVX_VNNI]) => "{vex} ",
        EncodingKind::EVEX if !needs_evex() && WITH_VEX.contains(&instruction.mnemonic()) => "{evex} ",
        _ => "",
    }
}

/// With EVEX, a displacement of one byte counts operands or, in a compression or an expansion, lanes.
fn fits_byte(instruction: &iced_x86::Instruction, displacement: i64) -> bool {
    let memory = instruction.memory_size();
    let fits = |scale: usize| displacement % scale as i64 == 0 && i8::try_from(displacement / scale as i64).is_ok();
    let is_packing =
        || ["compress", "expand"].iter().any(|part| format!("{:?}", instruction.mnemonic()).contains(part));
    match instruction.encoding() {
        EncodingKind::EVEX if is_packing() => fits(memory.element_size().max(1)),
        EncodingKind::EVEX => fits(memory.size().max(1)),
        _ => fits(1),
    }
}

/// Whether no shorter encoding exists, which the assembler would choose. When in doubt, no.
fn is_shortest(
    instruction: &iced_x86::Instruction,
    bytes: &[u8],
    fields: &ConstantOffsets,
    is_relocated: bool,
) -> bool {
    let prefixes = bytes.iter().take_while(|byte| matches!(byte, 0x66 | 0xf0 | 0xf2 | 0xf3 | 0x64 | 0x65)).count();
    let has_idle_prefix = bytes[..prefixes].windows(2).any(|pair| pair[0] == pair[1])
        || prefixes > 0 && instruction.mnemonic() == Mnemonic::Call
        || matches!(bytes.get(prefixes), Some(0x26 | 0x2e | 0x36 | 0x3e));
    let registers = || (0..instruction.op_count()).map(|operand| instruction.op_register(operand));
    let has_long_header = match (instruction.encoding(), &bytes[prefixes..]) {
        (EncodingKind::Legacy, [0x40, ..]) => !registers().any(|r| (Register::SPL..=Register::DIL).contains(&r)),
        // Three bytes of VEX that two could say: no X, B or W, and the first opcode map.
        (EncodingKind::VEX, [0xc4, first, second, ..]) if first & 0x7f == 0x61 => second & 0x80 == 0,
        // A move between registers has a second opcode, which trades B for R.
        (
            EncodingKind::VEX,
            [0xc4, 0xc1, _, 0x10 | 0x11 | 0x28 | 0x29 | 0x6f | 0x7e | 0x7f | 0xd6, 0xc0..=0xff, ..],
        ) => true,
        _ => false,
    };
    let base = instruction.memory_base();
    let displacement = instruction.memory_displacement64() as i64;
    let has_long_displacement = match fields.displacement_size() {
        1 => displacement == 0 && !matches!(base, Register::RBP | Register::R13),
        4 => !is_relocated && !matches!(base, Register::None | Register::RIP) && fits_byte(instruction, displacement),
        _ => false,
    };
    let is_odd = instruction.code() == Code::INVALID
        || matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Reservednop) && bytes.len() > 1;
    let has_shorter_twin = instruction.memory_base() != Register::None
        && matches!(
            instruction.code(),
            Code::Movq_xmm_rm64 | Code::Movq_rm64_xmm | Code::VEX_Vmovq_xmm_rm64 | Code::VEX_Vmovq_rm64_xmm
        );
    // Version 2.40 of the assembler lacks these.
    let is_new = |feature: &CpuidFeature| {
        matches!(feature, CpuidFeature::SHA512 | CpuidFeature::SM3 | CpuidFeature::SM4 | CpuidFeature::AVX_VNNI_INT16)
    };
    !(is_odd
        || instruction.cpuid_features().iter().any(is_new)
        || has_shorter_twin
        || has_idle_prefix
        || has_long_header
        || has_long_displacement
        || has_long_immediate(instruction, bytes, fields))
}

fn has_long_immediate(instruction: &iced_x86::Instruction, bytes: &[u8], fields: &ConstantOffsets) -> bool {
    use Mnemonic::*;
    let last = instruction.op_count().saturating_sub(1);
    if !fields.has_immediate() {
        return false;
    }
    let Ok(value) = instruction.try_immediate(last) else { return false };
    let size = fields.immediate_size();
    let could_be_byte = size > 1 && i8::try_from(graver_ir::sign_extend(value, 8 * size as u32)).is_ok();
    // The accumulator's own forms have no ModRM byte, whose top bits are set when it names a register.
    let has_modrm_for_register =
        instruction.op0_kind() == OpKind::Register && bytes[fields.immediate_offset() - 1] >= 0xc0;
    let is_accumulator =
        instruction.op0_register().full_register() == Register::RAX && instruction.op0_register() != Register::AH;
    let misses_own_form =
        has_modrm_for_register && is_accumulator && size.min(4) == instruction.op0_register().size().min(4);
    match instruction.mnemonic() {
        Add | Or | Adc | Sbb | And | Sub | Xor | Cmp => could_be_byte || misses_own_form,
        Test => misses_own_form,
        Imul | Push => could_be_byte,
        Rol | Ror | Rcl | Rcr | Shl | Shr | Sar => value == 1,
        Mov => has_modrm_for_register && !instruction.op0_register().is_gpr64(),
        _ => false,
    }
}
