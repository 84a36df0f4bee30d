//! How C passes its values. This is the work that clang does before LLVM sees a call.
//!
//! A [`CFunction`] is lowered, for one ABI, to a signature of scalars and a [`Transfer`] for each value. The
//! builder follows those.

mod aapcs64;
mod system_v;
mod types;
mod win64;

use graver_ir::{self as ir, Align, Param, ParamAttrs, ParamFlags};
use graver_platform::{AbiName, Platform, RuntimeLibrary};
use smallvec::SmallVec;

pub use self::types::CType;
use crate::Type;

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) struct CFunction {
    pub params: Vec<CType>,
    pub result: Option<CType>,
    pub is_variadic: bool,
}

/// How one value travels.
#[derive(Clone)]
pub(crate) enum Transfer {
    /// As a scalar of this type, which has the bits of its own.
    Scalar(Type),
    /// In registers, each of which holds the bytes at an offset.
    Pieces(Pieces),
    /// As a copy on the stack; a result goes where the caller says.
    InMemory,
    /// As the address of a copy that the caller has made.
    ByAddress,
}

pub(crate) type Pieces = SmallVec<[(u64, Type); 4]>;

#[derive(Clone)]
pub(crate) struct Lowered {
    /// With the unnamed arguments of a call among its parameters.
    pub signature: ir::Signature,
    /// How many of those are named.
    pub named: usize,
    pub params: Vec<(CType, Transfer)>,
    pub result: Option<(CType, Transfer)>,
}

/// How a value travels while registers are left.
pub(crate) fn argument_transfer(ty: &CType, abi: AbiName) -> Transfer {
    match (ty.scalar(), abi) {
        (_, AbiName::Win64) => win64::argument(ty),
        // LLVM's conventions give a short vector a longer place on the stack than C does.
        (Some(scalar), _) if scalar.lanes().is_some() && ty.size() == 8 => Transfer::Scalar(Type::F64),
        (Some(scalar), _) => Transfer::Scalar(scalar),
        (None, AbiName::SystemV) => system_v::argument(ty),
        (None, AbiName::Aapcs64 | AbiName::AppleArm64) => aapcs64::argument(ty, own_align(ty, abi)),
    }
}

fn result_transfer(ty: &CType, abi: AbiName) -> Transfer {
    match (argument_transfer(ty, abi), abi) {
        (Transfer::InMemory, AbiName::SystemV) => system_v::result(ty),
        (Transfer::ByAddress, AbiName::Win64) => win64::result(ty),
        (Transfer::ByAddress, _) => Transfer::InMemory,
        (transfer, _) => transfer,
    }
}

/// Whether a value takes a floating-point or vector register.
pub(crate) fn is_vector_class(ty: Type) -> bool {
    ty.0.is_float() || ty.0.is_vector()
}

/// Where the stack has an argument that no register has taken.
pub(crate) fn stack_align(ty: &CType, abi: AbiName) -> u64 {
    match abi {
        AbiName::SystemV => ty.align().max(8),
        AbiName::Win64 => 8,
        AbiName::Aapcs64 | AbiName::AppleArm64 => own_align(ty, abi).clamp(8, 16),
    }
}

/// The alignment that counts on AArch64. Only Apple heeds an attribute on the type itself.
fn own_align(ty: &CType, abi: AbiName) -> u64 {
    if abi == AbiName::AppleArm64 { ty.align() } else { ty.natural_align() }
}

fn check(ty: &CType, platform: &Platform) -> Result<(), String> {
    ty.check(platform.abi)?;
    // macOS follows a draft of the ABI, which splits such a union between two classes of registers.
    if platform.library == RuntimeLibrary::Apple && system_v::overlaps_x87_float(ty) {
        return Err("on macOS, a union of an `x86_fp80` and other members can't be passed as C does".into());
    }
    Ok(())
}

/// Refuses a type that C's default promotions leave no unnamed argument with.
pub(crate) fn check_unnamed(ty: &CType, platform: &Platform) -> Result<(), String> {
    let abi = platform.abi;
    check(ty, platform)?;
    match ty.scalar() {
        Some(Type::F32) => Err("C passes an unnamed `float` as a `double`".into()),
        Some(half) if abi == AbiName::AppleArm64 && half.0.is_float() && half.bits() == 16 => {
            Err(format!("on macOS, C passes an unnamed `{half}` as a `double`"))
        }
        // clang's callers put it at the next word, and its `va_arg` looks at the next aligned one.
        None if abi == AbiName::AppleArm64 && ty.align() > 8 && aapcs64::homogeneous_member(ty).is_some() => {
            Err("on macOS, an unnamed struct of floats or vectors can't be aligned to more than 8 bytes".into())
        }
        Some(narrow) if narrow.0.is_scalar_int() && narrow.bits() < 32 => {
            Err(format!("C passes an unnamed `{narrow}` as an `i32`"))
        }
        _ => Ok(()),
    }
}

impl CFunction {
    pub(crate) fn lower(&self, platform: &Platform, unnamed: &[CType]) -> Result<Lowered, String> {
        let abi = platform.abi;
        self.params.iter().chain(&self.result).try_for_each(|ty| check(ty, platform))?;
        unnamed.iter().try_for_each(|ty| check_unnamed(ty, platform))?;
        if self.params.iter().chain(&self.result).chain(unnamed).any(CType::is_array) {
            return Err("C passes an array only as a member of a struct".into());
        }
        let signature = ir::Signature { is_variadic: self.is_variadic, ..ir::Signature::default() };
        let mut lowered = Lowered { signature, named: 0, params: Vec::new(), result: None };
        if let Some(ty) = &self.result {
            lowered.set_result(ty, abi);
        }
        let mut free = system_v::FreeRegisters::after(&lowered.signature.params);
        for ty in &self.params {
            lowered.add_param(ty, abi, &mut free);
        }
        lowered.named = lowered.signature.params.len();
        for ty in unnamed {
            lowered.add_param(ty, abi, &mut free);
        }
        Ok(lowered)
    }
}

fn in_memory(flags: ParamFlags, ty: &CType, align: u64) -> Param {
    Param { ty: ir::Type::PTR, attrs: ParamAttrs { flags, align: Align::new(align), bytes: ty.size() as u32 } }
}

impl Lowered {
    /// Whether a call may pass or return a value through a copy in the caller's memory.
    pub(crate) fn has_copies(&self) -> bool {
        let mut values = self.params.iter().chain(&self.result);
        self.signature.is_variadic
            || values.any(|(_, transfer)| matches!(transfer, Transfer::InMemory | Transfer::ByAddress))
    }

    fn set_result(&mut self, ty: &CType, abi: AbiName) {
        let transfer = result_transfer(ty, abi);
        let signature = &mut self.signature;
        match &transfer {
            Transfer::Scalar(scalar) => {
                signature.results.push(scalar.0);
                // Elsewhere no other result is extended.
                if *scalar == Type::BOOL && abi != AbiName::Aapcs64 || abi == AbiName::AppleArm64 {
                    signature.result_attrs.flags = ty.extension();
                }
            }
            Transfer::Pieces(pieces) => signature.results.extend(pieces.iter().map(|(_, piece)| piece.0)),
            Transfer::InMemory | Transfer::ByAddress => {
                signature.params.push(in_memory(ParamFlags::STRUCT_RETURN, ty, ty.align()));
            }
        }
        self.result = Some((ty.clone(), transfer));
    }

    fn add_param(&mut self, ty: &CType, abi: AbiName, free: &mut system_v::FreeRegisters) {
        let mut transfer = argument_transfer(ty, abi);
        if abi == AbiName::SystemV && !free.take(&transfer) && ty.scalar().is_none() {
            transfer = Transfer::InMemory;
        }
        let params = &mut self.signature.params;
        match &transfer {
            Transfer::Scalar(scalar) => {
                let flags = if abi == AbiName::Aapcs64 { ParamFlags::empty() } else { ty.extension() };
                params.push(Param { ty: scalar.0, attrs: ParamAttrs { flags, ..ParamAttrs::default() } });
            }
            Transfer::Pieces(pieces) => {
                let first = params.len();
                params.extend(pieces.iter().map(|(_, piece)| Param::from(piece.0)));
                match abi {
                    AbiName::Aapcs64 => aapcs64::keep_together(&mut params[first..], Some(stack_align(ty, abi))),
                    AbiName::AppleArm64 => aapcs64::keep_together(&mut params[first..], None),
                    AbiName::SystemV | AbiName::Win64 => {}
                }
            }
            Transfer::InMemory => params.push(in_memory(ParamFlags::BY_VALUE, ty, stack_align(ty, abi))),
            Transfer::ByAddress => params.push(ir::Type::PTR.into()),
        }
        self.params.push((ty.clone(), transfer));
    }
}
