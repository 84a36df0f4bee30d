//! Holds the table to an independent disassembler.

use graver_codegen::{Assembler, Class, Reg};
use iced_x86::{Decoder, DecoderOptions, EncodingKind, OpKind};

use super::encode::{OperandFields, VectorInst};
use super::opcode::{OpcodeDetails, OperandShape, VectorEncoding};
use super::table::{ALL, VectorOpcode};
use crate::Features;
use crate::encode::bytes::ResolvedRm;
use crate::registers::{R9, R13, RSI, mask, xmm};

fn register(class: Class, second: bool) -> Reg {
    match class {
        Class::General => [RSI, R9][usize::from(second)],
        Class::Mask => mask(2 + u8::from(second)),
        _ => xmm(if second { 11 } else { 3 }),
    }
}

/// The row's name as the manual has it, without a leading `v`.
fn mnemonic(opcode: VectorOpcode) -> String {
    let name = format!("{opcode:?}");
    let end = name.char_indices().skip(1).find(|(_, letter)| letter.is_uppercase()).map_or(name.len(), |found| found.0);
    name[..end].to_lowercase().trim_start_matches('v').to_owned()
}

fn check(opcode: VectorOpcode, size: usize, features: Features, encoding: VectorEncoding, is_memory: bool) {
    let shape = opcode.shape();
    let offset = 64;
    let result = register(opcode.result_class(), false);
    let input = register(opcode.input_class(), true);
    let (reg, rm) = match shape {
        OperandShape::Extract => (input, result),
        OperandShape::Shift(digit) => (Reg(digit), input),
        _ => (result, input),
    };
    let has_second = !matches!(
        shape,
        OperandShape::Unary
            | OperandShape::Updating
            | OperandShape::Extract
            | OperandShape::Test
            | OperandShape::Strings
            | OperandShape::Store
    );
    let has_second = (has_second || opcode.has(OpcodeDetails::SELECTOR))
        && !(opcode.is_indexed() && encoding == VectorEncoding::Evex);
    let index = opcode.is_indexed().then_some((xmm(12), 2));
    let rm = if is_memory {
        ResolvedRm::Memory { base: Some(R13), index, offset, segment: None }
    } else {
        ResolvedRm::Reg(rm)
    };
    let fields = OperandFields { reg, second: has_second.then_some(xmm(5)), rm, mask: index.map(|_| mask(1)) };
    let mut asm = Assembler::default();
    VectorInst::plain(opcode, encoding, size).write(&mut asm, fields);

    let found = Decoder::new(64, &asm.bytes, DecoderOptions::NONE).decode();
    // Between registers, it goes by another name.
    if opcode == VectorOpcode::Movhps && !is_memory {
        return assert!(format!("{:?}", found.mnemonic()).to_lowercase().ends_with("movlhps"));
    }
    let about = format!("{opcode:?} of {size} with {encoding:?} is {:?}", found.code());
    let name = format!("{:?}", found.mnemonic()).to_lowercase();
    let rest = name.trim_start_matches('v').strip_prefix(&mnemonic(opcode));
    assert!(matches!(rest, Some("" | "d")) && found.len() == asm.bytes.len(), "{about}");
    assert_eq!(
        found.encoding(),
        [EncodingKind::Legacy, EncodingKind::VEX, EncodingKind::EVEX][encoding as usize],
        "{about}"
    );
    if is_memory {
        assert!(found.op_kinds().any(|kind| kind == OpKind::Memory), "{about}");
        assert_eq!(
            (found.memory_size().size(), found.memory_displacement32()),
            (opcode.memory_size(size), offset as u32),
            "{about}"
        );
    }
    for needed in found.cpuid_features() {
        let name = format!("{needed:?}").to_lowercase().replace("sse4_", "sse4.").replace('_', "");
        let name =
            [("bmi1", "bmi"), ("pclmulqdq", "pclmul")].iter().find(|row| row.0 == name).map_or(&*name, |row| row.1);
        let needed = if opcode.info().needs[0] == Some(Features::CRC32) { None } else { Features::named(name) };
        assert!(needed.is_none_or(|needed| features.contains(needed)), "{about}, which needs {name}");
    }
}

/// Each form is tried with no more features than the table asks for.
#[test]
fn every_form_decodes_to_its_name_its_size_and_its_features() {
    for &opcode in ALL {
        let mut forms = 0;
        for (own, common) in opcode
            .info()
            .needs
            .iter()
            .flatten()
            .flat_map(|own| ["", "+avx", "+avx512f", "+avx512vl"].map(|common| (own, common)))
        {
            let list = own.names().map(|name| format!("+{name},")).collect::<String>() + common;
            let features = Features::BASELINE.with_list(&list).unwrap();
            for (size, encoding) in
                [16, 32, 64].into_iter().filter_map(|size| Some((size, opcode.encoding(size, features)?)))
            {
                let needs_memory = opcode.has(OpcodeDetails::MEMORY_ONLY)
                    || opcode.is_indexed()
                    || opcode.shape() == OperandShape::Store;
                for (is_memory, exists) in [(false, !needs_memory), (true, !opcode.has(OpcodeDetails::NO_MEMORY))] {
                    if exists {
                        check(opcode, size, features, encoding, is_memory);
                        forms += 1;
                    }
                }
            }
        }
        assert!(forms > 0, "{opcode:?}");
    }
}

/// Whatever says that it has an EVEX form may be given an upper register in any of its fields.
#[test]
fn upper_registers_decode_in_every_field() {
    for (&opcode, size) in ALL.iter().flat_map(|opcode| [16, 32, 64].map(|size| (opcode, size))) {
        let Some(encoding) = opcode.encoding(size, Features::all()) else { continue };
        let inst = VectorInst::plain(opcode, encoding, size);
        if !inst.has_evex(Features::all()) {
            continue;
        }
        let needs_memory =
            opcode.has(OpcodeDetails::MEMORY_ONLY) || opcode.is_indexed() || opcode.shape() == OperandShape::Store;
        check(opcode, size, Features::all(), VectorEncoding::Evex, needs_memory);
        if opcode.shape() == OperandShape::Binary
            && !needs_memory
            && [opcode.result_class(), opcode.input_class()] == [Class::Vector; 2]
        {
            let mut asm = Assembler::default();
            let fields =
                OperandFields { reg: xmm(17), second: Some(xmm(26)), rm: ResolvedRm::Reg(xmm(31)), mask: None };
            inst.write(&mut asm, fields);
            let found = Decoder::new(64, &asm.bytes, DecoderOptions::NONE).decode();
            assert_eq!([0, 1, 2].map(|operand| found.op_register(operand).number()), [17, 26, 31], "{opcode:?}");
        }
    }
}
