//! The System V ABI for x86-64, LLVM's conventions that are built on it, and Microsoft's convention.

use graver_codegen::{
    Abi, Adjustment, ArgumentLocation, AssignedArguments, Convention, Conventions, RegSet, VariadicStyle,
    representation, slot_bytes, take_block,
};
use graver_ir::{Param, ParamFlags};
use graver_platform::AbiName;

use crate::registers::{GENERAL, R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RSI, xmm};

/// A shorter vector takes this many bytes on the stack. It is also the most that a variadic function saves of a
/// register.
const VECTOR_BYTES: u32 = 16;

/// `None` for another architecture's ABI.
pub fn conventions(abi: AbiName) -> Option<&'static Conventions> {
    match abi {
        AbiName::SystemV => Some(&SYSTEM_V),
        AbiName::Win64 => Some(&WINDOWS),
        AbiName::Aapcs64 | AbiName::AppleArm64 => None,
    }
}

const C: Convention = Convention {
    abi: &SystemV,
    general_args: &[RDI, RSI, RDX, RCX, R8, R9],
    vector_args: &[xmm(0), xmm(1), xmm(2), xmm(3), xmm(4), xmm(5), xmm(6), xmm(7)],
    // C uses two of each. LLVM's own aggregates take the others, and Rust's objects rely on that.
    general_results: &[RAX, RDX, RCX],
    vector_results: &[xmm(0), xmm(1), xmm(2), xmm(3)],
    special_results: 2,
    static_chain: R10,
    context: R13,
    result_address: None,
    returns_address: true,
    narrow_args: None,
    pushed_by_call: 8,
    callee_saved: RegSet::of(&[RBX, RBP, R12, R13, R14, R15]),
    saves_whole_vectors: false,
    has_red_zone: true,
    variadic: VariadicStyle::SaveArea,
    kept_by_copies: RegSet::EMPTY,
    callee_pops: false,
    shadow_bytes: 0,
    is_refused: false,
};

/// With the callee-saved registers, that is all but `rax`.
const KEPT_IF_COLD: RegSet =
    RegSet(RegSet::of(&[RCX, RDX, RSI, RDI, R8, R9, R10, R11]).0 | RegSet::span(xmm(0), xmm(15)).0);

const ALL_BUT_R11: RegSet = RegSet(GENERAL.0 & !RegSet::of(&[R11]).0);

/// The legalizer has replaced what doesn't fit in a word by its address.
const WIN64: Convention = Convention {
    abi: &Win64,
    general_args: &[RCX, RDX, R8, R9],
    vector_args: &[xmm(0), xmm(1), xmm(2), xmm(3)],
    callee_saved: RegSet(C.callee_saved.0 | RegSet::of(&[RSI, RDI]).0 | RegSet::span(xmm(6), xmm(15)).0),
    has_red_zone: false,
    variadic: VariadicStyle::Contiguous,
    shadow_bytes: 32,
    ..C
};

static SYSTEM_V: Conventions = Conventions {
    c: C,
    cold: Convention { kept_by_copies: KEPT_IF_COLD, ..C },
    tail: Convention { callee_pops: true, ..C },
    preserve_most: Convention { callee_saved: ALL_BUT_R11, ..C },
    preserve_none: Convention {
        general_args: &[R12, R13, R14, R15, RDI, RSI, RDX, RCX, R8, R9, R11, RAX],
        narrow_args: Some(C.general_args),
        callee_saved: RegSet::of(&[RBP]),
        variadic: VariadicStyle::Refused,
        ..C
    },
    preserve_all: Convention {
        callee_saved: RegSet(ALL_BUT_R11.0 | RegSet::span(xmm(0), xmm(15)).0),
        saves_whole_vectors: true,
        ..C
    },
    win64: WIN64,
    ghc: Convention {
        general_args: &[R13, RBP, R12, RBX, R14, RSI, RDI, R8, R9, R15],
        vector_args: &[xmm(1), xmm(2), xmm(3), xmm(4), xmm(5), xmm(6)],
        callee_saved: RegSet::EMPTY,
        variadic: VariadicStyle::Refused,
        ..C
    },
    swift: Convention {
        general_results: &[RAX, RDX, RCX, R8],
        result_address: Some(RAX),
        returns_address: false,
        variadic: VariadicStyle::Refused,
        ..C
    },
    system_v: C,
    fast_tls: Convention { kept_by_copies: RegSet::of(&[RCX, RDX, RSI, R8, R9, R10, R11]), ..C },
};

/// LLVM gives its own conventions no shadow space.
const WIN64_REGISTERS: Convention = Convention { shadow_bytes: 0, variadic: VariadicStyle::Refused, ..WIN64 };
const NOT_ON_WINDOWS: Convention = Convention { is_refused: true, ..WIN64 };

static WINDOWS: Conventions = Conventions {
    c: WIN64,
    cold: Convention { kept_by_copies: RegSet(KEPT_IF_COLD.0 & !WIN64.callee_saved.0), ..WIN64_REGISTERS },
    // The unwinder doesn't know an epilogue that pops arguments.
    tail: NOT_ON_WINDOWS,
    preserve_most: Convention { callee_saved: RegSet(ALL_BUT_R11.0 | WIN64.callee_saved.0), ..WIN64_REGISTERS },
    preserve_none: NOT_ON_WINDOWS,
    preserve_all: NOT_ON_WINDOWS,
    win64: WIN64,
    ghc: NOT_ON_WINDOWS,
    swift: NOT_ON_WINDOWS,
    system_v: C,
    fast_tls: NOT_ON_WINDOWS,
};

struct SystemV;

impl Abi for SystemV {
    fn assign(&self, convention: &Convention, mut params: &[Param], named: Option<usize>) -> AssignedArguments {
        let mut out = AssignedArguments::default();
        while let Some(&first) = params.first() {
            if out.try_any_register(convention, first.ty, first.ty.bits() < 32) {
                params = &params[1..];
                continue;
            }
            let block = take_block(&mut params, ParamFlags::CONTINUES | ParamFlags::INT_PIECE);
            if out.try_by_attribute(convention, first) {
                continue;
            }
            let class = representation(first.ty).class;
            let bytes = first.ty.store_size();
            if named.is_some() && bytes > VECTOR_BYTES {
                out.push_on_stack(bytes, bytes);
            } else if block.iter().all(|param| representation(param.ty).class == class) {
                assign_block(convention, block, &mut out);
            } else {
                for single in block.chunks(1) {
                    assign_block(convention, single, &mut out);
                }
            }
        }
        out.finish()
    }
}

/// Places values of one class: all in registers, or all on the stack. A later argument may take a register that they
/// have left.
#[inline]
fn assign_block(convention: &Convention, block: &[Param], out: &mut AssignedArguments) {
    let Param { ty, attrs } = block[0];
    if !out.try_registers(convention, representation(ty).class, block.len()) {
        let is_wide_integer = attrs.flags.contains(ParamFlags::INT_PIECE) && block.len() > 1;
        let align = if is_wide_integer { 16 } else { slot_bytes(ty, VECTOR_BYTES).next_power_of_two().max(8) };
        out.push_block_on_stack(block, align, VECTOR_BYTES);
    }
}

/// Each argument has a position: one register of either class or, from the fifth on, a word on the stack. The first
/// four have their words too, for the callee to use.
struct Win64;

impl Abi for Win64 {
    fn assign(&self, convention: &Convention, params: &[Param], named: Option<usize>) -> AssignedArguments {
        let mut out = AssignedArguments::default();
        out.stack_bytes = convention.shadow_bytes;
        for (index, &param) in params.iter().enumerate() {
            if out.try_by_attribute(convention, param) {
                continue;
            }
            let position = out.general_count as usize;
            let Some(&general) = convention.general_args.get(position) else {
                out.push_on_stack(8, 8);
                continue;
            };
            let is_float = param.ty.is_float();
            out.places.push(ArgumentLocation::Reg(if is_float { convention.vector_args[position] } else { general }));
            if is_float && named.is_some() {
                out.adjustments.push((index, Adjustment::AlsoIn(general)));
            }
            out.general_count += 1;
            out.vector_count += 1;
        }
        out.finish()
    }
}

/// The cases are those of Microsoft's manual, "x64 calling convention".
#[cfg(test)]
mod tests {
    use graver_codegen::Reg;
    use graver_ir::{ParamAttrs, Type};

    use super::*;

    fn plain(ty: Type) -> Param {
        Param { ty, attrs: ParamAttrs::default() }
    }

    fn places(regs: &[Reg], offsets: &[u32]) -> Vec<ArgumentLocation> {
        regs.iter()
            .copied()
            .map(ArgumentLocation::Reg)
            .chain(offsets.iter().copied().map(ArgumentLocation::Stack))
            .collect()
    }

    #[test]
    fn win64_gives_each_position_one_register_and_leaves_shadow_space() {
        let params = [Type::I32, Type::F64, Type::I32, Type::F32, Type::I32, Type::F32].map(plain);
        let arguments = WIN64.assign_arguments(&params, None);
        assert_eq!(arguments.places[..], places(&[RCX, xmm(1), R8, xmm(3)], &[32, 40]));
        assert_eq!(arguments.stack_bytes, 48);
        assert_eq!(WIN64.assign_arguments(&[], None).stack_bytes, 32);

        let arguments = C.assign_arguments(&params, None);
        assert_eq!(arguments.places[..], places(&[RDI, xmm(0), RSI, xmm(1), RDX, xmm(2)], &[]));
        assert_eq!(arguments.stack_bytes, 0);
    }

    #[test]
    fn win64_passes_a_variadic_float_twice() {
        let arguments = WIN64.assign_arguments(&[Type::I32, Type::F64, Type::I32].map(plain), Some(1));
        assert_eq!(arguments.places[..], places(&[RCX, xmm(1), R8], &[]));
        assert_eq!(arguments.adjustments, [(1, Adjustment::AlsoIn(RDX))]);
    }

    #[test]
    fn win64_saves_vector_registers() {
        let preserved = WIN64.preserved([Type::F64].into_iter());
        assert!(preserved.contains(xmm(6)) && preserved.contains(xmm(15)) && preserved.contains(RSI));
        assert!(!preserved.contains(xmm(5)));
    }
}
