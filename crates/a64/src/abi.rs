//! Arm's procedure call standard (AAPCS64), Apple's variant of it, and LLVM's conventions that are built on them.

use graver_codegen::{
    Abi, Adjustment, ArgumentLocation, AssignedArguments, Class, Convention, Conventions, Extension, Reg, RegSet,
    VariadicStyle, representation, slot_bytes, take_block,
};
use graver_ir::{Align, Param, ParamFlags, Type};
use graver_platform::AbiName;

use crate::registers::{FP, HALF_SAVED, VECTOR, v, x};

/// A shorter vector takes this many bytes on the stack.
const SHORTEST_VECTOR_BYTES: u32 = 8;

/// `None` for another architecture's ABI.
pub fn conventions(abi: AbiName) -> Option<&'static Conventions> {
    match abi {
        AbiName::Aapcs64 => Some(&AAPCS64),
        AbiName::AppleArm64 => Some(&APPLE),
        AbiName::SystemV | AbiName::Win64 => None,
    }
}

const FIRST_GENERAL: &[Reg] = &[x(0), x(1), x(2), x(3), x(4), x(5), x(6), x(7)];
const FIRST_VECTOR: &[Reg] = &[v(0), v(1), v(2), v(3), v(4), v(5), v(6), v(7)];

const C: Convention = Convention {
    abi: &Aapcs64,
    general_args: FIRST_GENERAL,
    vector_args: FIRST_VECTOR,
    general_results: FIRST_GENERAL,
    vector_results: FIRST_VECTOR,
    special_results: 0,
    static_chain: x(15),
    context: x(20),
    result_address: Some(x(8)),
    returns_address: false,
    narrow_args: None,
    pushed_by_call: 0,
    callee_saved: RegSet(RegSet::span(x(19), FP).0 | HALF_SAVED.0),
    saves_whole_vectors: false,
    has_red_zone: false,
    variadic: VariadicStyle::SaveArea,
    kept_by_copies: RegSet::EMPTY,
    callee_pops: false,
    shadow_bytes: 0,
    is_refused: false,
};

#[rustfmt::skip]
const PRESERVE_NONE_ARGS: &[Reg] = &[
    x(20), x(21), x(22), x(23), x(24), x(25), x(26), x(27), x(28), x(0), x(1), x(2), x(3), x(4), x(5), x(6), x(7),
    x(10), x(11), x(12), x(13), x(14), x(9), x(15),
];

const SAVED_IF_MOST: RegSet = RegSet(C.callee_saved.0 | RegSet::span(x(9), x(15)).0);

static AAPCS64: Conventions = Conventions {
    c: C,
    cold: C,
    tail: Convention { callee_pops: true, ..C },
    preserve_most: Convention { callee_saved: SAVED_IF_MOST, ..C },
    preserve_none: Convention {
        general_args: PRESERVE_NONE_ARGS,
        narrow_args: Some(FIRST_GENERAL),
        callee_saved: RegSet::of(&[FP]),
        variadic: VariadicStyle::Refused,
        ..C
    },
    preserve_all: Convention {
        callee_saved: RegSet(SAVED_IF_MOST.0 | RegSet::span(v(8), v(31)).0),
        saves_whole_vectors: true,
        ..C
    },
    // Windows keeps its thread in `x18`. The legalizer has made integers of a variadic function's floats.
    win64: Convention {
        callee_saved: RegSet(C.callee_saved.0 | RegSet::of(&[x(18)]).0),
        variadic: VariadicStyle::Contiguous,
        ..C
    },
    ghc: Convention {
        abi: &Ghc,
        general_args: &[x(19), x(20), x(21), x(22), x(23), x(24), x(25), x(26), x(27), x(28)],
        vector_args: &[v(4), v(5), v(8), v(9), v(10), v(11), v(12), v(13), v(14), v(15)],
        callee_saved: RegSet::EMPTY,
        variadic: VariadicStyle::Refused,
        ..C
    },
    swift: Convention { variadic: VariadicStyle::Refused, ..C },
    system_v: Convention { is_refused: true, ..C },
    fast_tls: C,
};

const APPLE_C: Convention = Convention { abi: &Apple, variadic: VariadicStyle::OnStack, ..C };
const NOT_ON_APPLE: Convention = Convention { is_refused: true, ..APPLE_C };

static APPLE: Conventions = Conventions {
    c: APPLE_C,
    cold: APPLE_C,
    tail: Convention { callee_pops: true, ..APPLE_C },
    preserve_most: Convention { callee_saved: SAVED_IF_MOST, ..APPLE_C },
    preserve_none: NOT_ON_APPLE,
    preserve_all: Convention { abi: &Apple, variadic: VariadicStyle::OnStack, ..AAPCS64.preserve_all },
    win64: NOT_ON_APPLE,
    ghc: AAPCS64.ghc,
    swift: Convention { variadic: VariadicStyle::Refused, ..APPLE_C },
    system_v: NOT_ON_APPLE,
    fast_tls: Convention { kept_by_copies: RegSet(RegSet::span(x(1), x(14)).0 | VECTOR.0 & !HALF_SAVED.0), ..APPLE_C },
};

/// The registers of GHC's abstract machine. Each size of floating-point value has its own.
struct Ghc;

impl Abi for Ghc {
    fn assign(&self, convention: &Convention, params: &[Param], _named: Option<usize>) -> AssignedArguments {
        let mut out = AssignedArguments::default();
        let mut free = convention.argument_registers();
        for param in params {
            let held = representation(param.ty);
            let choices = match (held.class, held.width) {
                (Class::General, _) => RegSet::span(x(19), x(28)),
                (_, 16) => RegSet::span(v(4), v(5)),
                _ if param.ty.is_vector() || held.width == 8 => RegSet::span(v(12), v(15)),
                _ => RegSet::span(v(8), v(11)),
            };
            match (choices & free).first() {
                Some(reg) => {
                    free = free - reg;
                    out.places.push(ArgumentLocation::Reg(reg));
                }
                // LLVM has no place for it.
                None => out.push_on_stack(16, 16),
            }
        }
        out.finish()
    }
}

struct Aapcs64;

impl Abi for Aapcs64 {
    fn assign(&self, convention: &Convention, mut params: &[Param], _named: Option<usize>) -> AssignedArguments {
        let mut out = AssignedArguments::default();
        while let Some(&first) = params.first() {
            // LLVM has widened the members of an aggregate by then.
            let is_narrow = first.ty.bits() < 32 && !first.attrs.flags.contains(ParamFlags::MEMBER);
            if out.try_any_register(convention, first.ty, is_narrow) {
                params = &params[1..];
                continue;
            }
            let block = take_block(&mut params, block_flags(first.ty));
            if out.try_by_attribute(convention, first) {
                continue;
            }
            for block in uniform_blocks(block) {
                assign_block(convention, block, &mut out);
            }
        }
        out.finish()
    }

    /// A boolean is always extended.
    fn extension(&self, param: Param) -> Option<Extension> {
        Extension::declared(param).or((param.ty == Type::I1).then_some(Extension::Zero))
    }
}

/// Apple packs named arguments on the stack, starts a wide integer at any register, and puts all unnamed arguments on
/// the stack.
struct Apple;

impl Abi for Apple {
    fn assign(&self, convention: &Convention, mut params: &[Param], named: Option<usize>) -> AssignedArguments {
        let mut out = AssignedArguments::default();
        while let Some(&first) = params.first() {
            let is_named = named.is_none_or(|named| out.places.len() < named);
            let block = take_block(&mut params, block_flags(first.ty));
            if out.try_by_attribute(convention, first) {
                continue;
            }
            for block in uniform_blocks(block) {
                if is_named { assign_packed(convention, block, &mut out) } else { assign_unnamed(block, &mut out) }
            }
        }
        out.finish()
    }

    fn extension(&self, param: Param) -> Option<Extension> {
        Aapcs64.extension(param)
    }
}

fn assign_packed(convention: &Convention, block: &[Param], out: &mut AssignedArguments) {
    let Param { ty, attrs } = block[0];
    let class = representation(ty).class;
    let is_wide_integer = attrs.flags.contains(ParamFlags::INT_PIECE);
    // Even the first word of a longer integer doesn't take the last register.
    let has_room = !is_wide_integer || out.general_count as usize + 1 < convention.general_args.len();
    if has_room && out.try_registers(convention, class, block.len()) {
        return;
    }
    give_up_registers(convention, class, out);
    let is_widened = ty.is_scalar_int() && attrs.flags.contains(ParamFlags::MEMBER);
    let bytes = slot_bytes(ty, SHORTEST_VECTOR_BYTES).max(if is_widened { 4 } else { 1 });
    if ty.is_scalar_int() && bytes < 4 {
        out.adjustments.push((out.places.len(), Adjustment::Packed));
    }
    out.push_on_stack(bytes, stack_align(block[0], bytes));
    for param in &block[1..] {
        out.push_on_stack(slot_bytes(param.ty, SHORTEST_VECTOR_BYTES), 1);
    }
}

fn assign_unnamed(block: &[Param], out: &mut AssignedArguments) {
    let Param { ty, attrs } = block[0];
    let is_wide_integer = attrs.flags.contains(ParamFlags::INT_PIECE);
    let is_element = block.len() > 1 && !is_wide_integer || attrs.flags.contains(ParamFlags::MEMBER);
    if ty.is_float() && !ty.is_vector() && ty.bits() < 64 && !is_element {
        out.adjustments.push((out.places.len(), Adjustment::Promoted));
    }
    // An array starts at the next word, whatever its elements are.
    let align = if is_element { 8 } else { stack_align(block[0], slot_bytes(ty, SHORTEST_VECTOR_BYTES)).max(8) };
    out.push_block_on_stack(block, align, SHORTEST_VECTOR_BYTES);
}

/// Of a block on the stack, whose first member takes so many bytes.
fn stack_align(Param { ty, attrs }: Param, bytes: u32) -> u32 {
    // A stated alignment may also be lower, as for a packed struct. A pointer's is that of what it points to, and
    // narrow integers form no blocks.
    let is_narrow_integer = ty.is_scalar_int() && ty.bits() < 64;
    if !ty.is_ptr() && !is_narrow_integer && attrs.align != Align::BYTE {
        attrs.align.bytes().min(16) as u32
    } else if attrs.flags.contains(ParamFlags::INT_PIECE) {
        16
    } else {
        bytes.next_power_of_two()
    }
}

/// A block itself if its members are of one class, and otherwise each of them.
#[inline]
fn uniform_blocks(block: &[Param]) -> impl Iterator<Item = &[Param]> {
    let class = representation(block[0].ty).class;
    let is_uniform = block.iter().all(|param| representation(param.ty).class == class);
    block.chunks(if is_uniform { block.len() } else { 1 })
}

/// The flags that join a parameter to the next. Like the pieces of a wide integer, the elements of a homogeneous
/// aggregate travel together.
fn block_flags(first: Type) -> ParamFlags {
    let is_element = first.is_float() || first.total_bits() >= 64;
    if is_element { ParamFlags::CONTINUES } else { ParamFlags::CONTINUES | ParamFlags::INT_PIECE }
}

/// Places values of one class: all in registers, or all on the stack. No later argument takes a register that they
/// have passed over.
#[inline]
fn assign_block(convention: &Convention, block: &[Param], out: &mut AssignedArguments) {
    let Param { ty, attrs } = block[0];
    let class = representation(ty).class;
    let is_wide_integer = attrs.flags.contains(ParamFlags::INT_PIECE);
    if is_wide_integer {
        out.general_count = out.general_count.next_multiple_of(2);
    }
    if out.try_registers(convention, class, block.len()) {
        return;
    }
    give_up_registers(convention, class, out);
    let align = stack_align(block[0], slot_bytes(ty, SHORTEST_VECTOR_BYTES)).max(8);
    out.push_block_on_stack(block, align, SHORTEST_VECTOR_BYTES);
}

fn give_up_registers(convention: &Convention, class: Class, out: &mut AssignedArguments) {
    match class {
        Class::General => out.general_count = convention.general_args.len() as u32,
        Class::Vector => out.vector_count = convention.vector_args.len() as u32,
        Class::Mask | Class::Memory => {}
    }
}

/// The cases are those of Apple's manual, "Writing ARM64 code for Apple platforms".
#[cfg(test)]
mod tests {
    use graver_ir::ParamAttrs;

    use super::*;

    fn with(ty: Type, flags: ParamFlags) -> Param {
        Param { ty, attrs: ParamAttrs { flags, ..ParamAttrs::default() } }
    }

    fn plain(ty: Type) -> Param {
        with(ty, ParamFlags::empty())
    }

    #[test]
    fn apple_packs_arguments_on_the_stack() {
        let params = [with(Type::I8, ParamFlags::SIGN_EXT); 10];
        let apple = APPLE_C.assign_arguments(&params, None);
        assert_eq!(
            apple.places[7..],
            [ArgumentLocation::Reg(x(7)), ArgumentLocation::Stack(0), ArgumentLocation::Stack(1)]
        );
        assert_eq!(apple.adjustments, [(8, Adjustment::Packed), (9, Adjustment::Packed)]);
        assert_eq!(apple.stack_bytes, 8);
        assert_eq!(
            C.assign_arguments(&params, None).places[8..],
            [ArgumentLocation::Stack(0), ArgumentLocation::Stack(8)]
        );
    }

    #[test]
    fn apple_packs_the_narrow_lanes_of_an_array_of_vectors() {
        let mut lane = with(Type::I32, ParamFlags::CONTINUES);
        lane.attrs.align = Align::new(16);
        assert_eq!(APPLE_C.assign_arguments(&[lane; 10], None).places[8..], [0, 4].map(ArgumentLocation::Stack));
    }

    #[test]
    fn apple_starts_a_wide_integer_at_any_register() {
        let low = with(Type::I64, ParamFlags::INT_PIECE | ParamFlags::CONTINUES);
        let params = [plain(Type::I32), low, with(Type::I64, ParamFlags::INT_PIECE)];
        assert_eq!(APPLE_C.assign_arguments(&params, None).places[..], [0, 1, 2].map(x).map(ArgumentLocation::Reg));
        assert_eq!(C.assign_arguments(&params, None).places[..], [0, 2, 3].map(x).map(ArgumentLocation::Reg));
    }

    #[test]
    fn apple_puts_variadic_arguments_on_the_stack() {
        let params = [Type::PTR, Type::I32, Type::F64].map(plain);
        let apple = APPLE_C.assign_arguments(&params, Some(1));
        assert_eq!(
            apple.places[..],
            [ArgumentLocation::Reg(x(0)), ArgumentLocation::Stack(0), ArgumentLocation::Stack(8)]
        );
        assert_eq!(C.assign_arguments(&params, Some(1)).places[..], [x(0), x(1), v(0)].map(ArgumentLocation::Reg));
    }

    #[test]
    fn apple_has_the_caller_extend_narrow_integers() {
        assert_eq!(APPLE_C.extension(with(Type::I8, ParamFlags::SIGN_EXT)), Some(Extension::Sign));
        assert_eq!(APPLE_C.extension(with(Type::I16, ParamFlags::ZERO_EXT)), Some(Extension::Zero));
        assert_eq!(APPLE_C.extension(plain(Type::I32)), None);
        assert_eq!(C.extension(plain(Type::I16)), None);
    }
}
