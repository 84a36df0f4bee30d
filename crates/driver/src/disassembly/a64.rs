//! Spells AArch64 code for the GNU assembler.

use graver_object::{Disassembler, Instruction, Names, Reloc};
use graver_platform::{GotUse, RelocKind};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Operand};

/// For a word that has no spelling.
const UNKNOWN: &str = "(unknown)";

/// Exact only for the instructions that graver itself picks: the decoder misspells some others.
pub(crate) struct A64Disassembler;

/// How an operand asks for a relocation.
fn operator(kind: RelocKind) -> Option<&'static str> {
    Some(match kind {
        RelocKind::Call26 | RelocKind::Jump26 | RelocKind::Page => "",
        RelocKind::PageOffset | RelocKind::AccessOffset { .. } => ":lo12:",
        RelocKind::Got(GotUse::Page) => ":got:",
        RelocKind::Got(GotUse::PageOffset) => ":got_lo12:",
        _ => return None,
    })
}

/// Puts `operand` in the place of an instruction's offset or last operand.
fn with_operand(text: &str, operand: &str) -> String {
    match (text.strip_suffix(']'), text.rsplit_once(' ')) {
        (Some(access), _) => format!("{access}, {operand}]"),
        (None, Some((start, _))) => format!("{start} {operand}"),
        (None, None) => text.into(),
    }
}

impl Disassembler for A64Disassembler {
    fn decode(&mut self, code: &[u8], offset: usize, relocs: &[Reloc], names: &dyn Names) -> Instruction {
        let bytes = &code[offset..code.len().min(offset + 4)];
        let unknown = || Instruction { length: bytes.len(), text: UNKNOWN.into(), is_exact: false, target: None };
        let Ok(word) = bytes.try_into().map(u32::from_le_bytes) else { return unknown() };
        if let Some(name) = hint(word) {
            return Instruction { length: 4, text: name.into(), is_exact: true, target: None };
        }
        let Ok(decoded) = InstDecoder::default().decode(&mut U8Reader::new(bytes)) else { return unknown() };
        let mut text = mended(decoded.to_string(), word);
        let mut is_exact = is_basic(word);
        let mut target = None;
        let distance = decoded.operands.iter().find_map(|operand| match operand {
            Operand::PCOffset(distance) => Some(*distance),
            _ => None,
        });
        match (&relocs[..relocs.iter().take_while(|reloc| (reloc.offset as usize) < offset + 4).count()], distance) {
            ([], None) => {}
            ([], Some(distance)) if word >> 26 & 7 == 5 => {
                text = with_operand(&text, &names.label(*target.insert(offset.wrapping_add_signed(distance as isize))));
            }
            ([reloc], _) if let Some(operator) = operator(reloc.kind) => {
                let symbol = if operator.starts_with(":got") {
                    names.table_entry(reloc.symbol, reloc.addend)
                } else {
                    names.symbol_as(reloc.symbol, "", reloc.addend)
                };
                is_exact &= !could_be_register(&symbol);
                text = with_operand(&text, &format!("{operator}{symbol}"));
            }
            _ => is_exact = false,
        }
        let text = text.split_once(' ').map_or(text.clone(), |(mnemonic, operands)| format!("{mnemonic:7} {operands}"));
        Instruction { length: 4, text, is_exact, target }
    }
}

/// The instructions that protect control flow. Older processors ignore them, so assemblers take them unasked.
fn hint(word: u32) -> Option<&'static str> {
    if word & 0xffff_f01f != 0xd503_201f {
        return None;
    }
    Some(match word >> 5 & 0x7f {
        12 => "autia1716",
        14 => "autib1716",
        25 => "paciasp",
        27 => "pacibsp",
        29 => "autiasp",
        31 => "autibsp",
        34 => "bti     c",
        36 => "bti     j",
        38 => "bti     jc",
        _ => return None,
    })
}

/// Corrects the decoder's spelling.
fn mended(text: String, word: u32) -> String {
    match word {
        _ if word & 0xbf80_fc00 == 0x2f00_a400 => text.replacen("sshll", "ushll", 1),
        _ if word & 0x9fe0_e000 == 0x8b20_4000 && text.contains("lsl") => text.replace("lsl", "uxtw"),
        _ if word & 0x9fe0_e000 == 0x8b20_4000 && !text.contains("uxtw") => text + ", uxtw",
        _ if word & 0xbfe0_fc00 == 0x0e00_0400 => text.replacen("mov", "dup", 1),
        _ if word & 0xfb20_1c00 == 0x3820_0800 => text.replace(" #0]", "]"),
        _ => text,
    }
}

fn could_be_register(symbol: &str) -> bool {
    let name = symbol.split(['+', '-']).next().unwrap_or(symbol).to_ascii_lowercase();
    name.strip_prefix(['x', 'w', 'v', 'q', 'd', 's', 'h', 'b', 'z', 'p'])
        .is_some_and(|number| number.parse::<u8>().is_ok())
        || ["sp", "wsp", "xzr", "wzr", "lr", "fp", "ip0", "ip1"].contains(&&*name)
}

/// Whether an instruction is in one of the classes that an assembler knows without being told of an extension.
fn is_basic(word: u32) -> bool {
    const CLASSES: &[(u32, u32)] = &[
        (0x1c00_0000, 0x1000_0000), // data processing with an immediate
        (0x7c00_0000, 0x1400_0000), // b, bl
        (0x7c00_0000, 0x3400_0000), // cbz, tbz
        (0xff00_0010, 0x5400_0000), // b.cond
        (0xff9f_fc1f, 0xd61f_0000), // br, blr, ret
        (0xffff_ffff, 0xd503_201f), // nop
        (0xffff_feff, 0xd503_3abf), // dmb ish, dmb ishst
        (0xffff_ffff, 0xd503_39bf), // dmb ishld
        (0x1e00_0000, 0x0a00_0000), // sums and logic
        (0x1fe0_0000, 0x1a40_0000), // ccmp
        (0x1fe0_0000, 0x1a80_0000), // csel
        (0x7fe0_c000, 0x1ac0_0000), // divisions and shifts
        (0x7fff_e000, 0x5ac0_0000), // rev, clz
        (0x1f00_0000, 0x1b00_0000), // products
        (0x3fa0_7c00, 0x0800_7c00), // exclusive accesses
        (0x3fbf_fc00, 0x089f_fc00), // ldar, stlr
        (0x3a00_0000, 0x2800_0000), // pairs
        (0x3b00_0000, 0x3900_0000), // accesses with an unsigned offset
        (0x3b20_0000, 0x3800_0000), // with a signed one
        (0x3b20_0c00, 0x3820_0800), // with an index
        (0x7e80_0000, 0x1e00_0000), // `float` and `double`
        (0x9e00_0000, 0x0e00_0000), // vectors
        (0xffe0_fc00, 0x5e00_0400), // a lane as a scalar
    ];
    // The extensions that lie within those.
    const EXTENSIONS: &[(u32, u32)] = &[
        (0xffff_cc00, 0x4e28_4800), // AES
        (0xbfe0_fc00, 0x0ee0_e000), // pmull of 64 bits
        (0x9f20_8400, 0x0e00_8400), // dot products, complex numbers, sqrdmlah
        (0x9f60_c400, 0x0e40_0400), // three vectors of halves
        (0x9f7e_0c00, 0x0e78_0800), // two
        (0xbf3e_cc00, 0x0e30_c800), // across halves
        (0x9ff0_e400, 0x0f10_e400), // halves and fixed point
        (0xbf20_fc00, 0x0e20_ec00), // fmlal
        (0xbf20_fc00, 0x2e20_cc00), // fmlal2
        (0x9fa0_fc00, 0x0ea0_dc00), // famax
        (0x9fbf_ec00, 0x0e21_e800), // frint32, frint64
        (0xffbe_7c00, 0x1e28_4000), // on scalars
        (0xffff_fc00, 0x1e7e_0000), // fjcvtzs
        (0xbfa0_8c00, 0x0e80_0000), // luti2
        (0xbfe0_8c00, 0x0e40_0000), // luti4
        (0xbfc0_c000, 0x9180_0000), // addg
        (0xffe0_e800, 0x9ac0_0000), // irg, gmi, subp
        (0xffe0_4c18, 0xf8a0_4818), // rprfm
    ];
    let is_in = |classes: &[(u32, u32)]| classes.iter().any(|&(mask, value)| word & mask == value);
    is_in(CLASSES) && !is_in(EXTENSIONS)
}
