//! Calling conventions: the roles of the registers, and the [`Abi`] whose rules place arguments in them.

use graver_ir::{CallConv, Param, ParamFlags, Signature, Type};
use smallvec::SmallVec;

use crate::{Abi, ArgumentLocation, AssignedArguments, Class, Extension, Reg, RegSet, representation};

/// A platform's form of each convention that the IR can name.
pub struct Conventions {
    pub c: Convention,
    pub cold: Convention,
    pub tail: Convention,
    pub preserve_most: Convention,
    pub preserve_none: Convention,
    pub preserve_all: Convention,
    pub win64: Convention,
    pub ghc: Convention,
    pub swift: Convention,
    pub system_v: Convention,
    pub fast_tls: Convention,
}

impl Conventions {
    #[inline]
    pub fn get(&self, conv: CallConv) -> &Convention {
        match conv {
            CallConv::C | CallConv::Fast => &self.c,
            CallConv::Cold => &self.cold,
            CallConv::Tail => &self.tail,
            CallConv::PreserveMost => &self.preserve_most,
            CallConv::PreserveNone => &self.preserve_none,
            CallConv::PreserveAll => &self.preserve_all,
            CallConv::Win64 => &self.win64,
            CallConv::Ghc => &self.ghc,
            CallConv::Swift => &self.swift,
            CallConv::SysV64 => &self.system_v,
            CallConv::FastTls => &self.fast_tls,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Convention {
    pub abi: &'static dyn Abi,
    pub general_args: &'static [Reg],
    pub vector_args: &'static [Reg],
    pub general_results: &'static [Reg],
    pub vector_results: &'static [Reg],
    /// How many results of [`Class::Memory`] the target returns in a way of its own.
    pub special_results: usize,
    pub static_chain: Reg,
    /// For Swift's `self`.
    pub context: Reg,
    /// For the address of results in memory, if that is no ordinary argument.
    pub result_address: Option<Reg>,
    /// That address comes back as the first result, unless the callee must keep that register.
    pub returns_address: bool,
    /// `preserve_none`'s rule: a word takes the first free register whatever its attributes, so that a `BY_VALUE`
    /// argument is its address, and the callee makes the copy. A narrower integer takes the first free one of these.
    pub narrow_args: Option<&'static [Reg]>,
    /// The bytes of return address that a call puts below the arguments.
    pub pushed_by_call: u32,
    pub callee_saved: RegSet,
    /// Of a callee-saved vector register, all is kept that the function's features give it, not just the usual low part.
    pub saves_whole_vectors: bool,
    /// A function that calls nothing may use the platform's red zone.
    pub has_red_zone: bool,
    pub variadic: VariadicStyle,
    /// A callee also keeps these, of a vector register the low 16 bytes, unless they hold its results. It does so with
    /// ordinary copies, which the unwinder knows nothing of, so graver's callers don't count on it.
    pub kept_by_copies: RegSet,
    /// The callee removes its arguments from the stack, so that a tail call can pass any number.
    pub callee_pops: bool,
    /// The bytes at the start of the arguments on the stack that hold none, and that the callee may use.
    pub shadow_bytes: u32,
    /// The platform has no such convention, or graver doesn't know its rules there.
    pub is_refused: bool,
}

/// How a function finds its unnamed arguments.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum VariadicStyle {
    /// It stores the argument registers in its frame, and a `va_list` walks those and the stack.
    SaveArea,
    /// It stores the general ones just below the arguments on the stack, and a `va_list` is a pointer.
    Contiguous,
    /// They are all on the stack, and a `va_list` is a pointer.
    OnStack,
    Refused,
}

pub(crate) fn struct_return(params: &[Param]) -> Option<usize> {
    params.iter().position(|param| param.attrs.flags.contains(ParamFlags::STRUCT_RETURN))
}

impl Convention {
    /// In a variadic call, `named` counts the parameters that come before the ellipsis.
    #[inline]
    pub fn assign_arguments(&self, params: &[Param], named: Option<usize>) -> AssignedArguments {
        self.abi.assign(self, params, named)
    }

    /// How an argument or a result must be extended to 32 bits by whoever passes it.
    #[inline]
    pub fn extension(&self, param: Param) -> Option<Extension> {
        if param.ty.is_scalar_int() && param.ty.bits() < 32 { self.abi.extension(param) } else { None }
    }

    /// Where a function's parameters arrive.
    pub fn incoming(&self, signature: &Signature) -> AssignedArguments {
        self.assign_arguments(&signature.params, signature.is_variadic.then_some(signature.params.len()))
    }

    /// The registers that a function may be given its arguments in.
    pub fn argument_registers(&self) -> RegSet {
        self.general_args.iter().chain(self.vector_args).copied().collect()
    }

    /// How many bytes the callee removes: with the return address, a multiple of 16.
    pub fn popped_bytes(&self, arguments: &AssignedArguments) -> u32 {
        let pushed = self.pushed_by_call;
        if self.callee_pops { (arguments.stack_bytes + pushed).next_multiple_of(16) - pushed } else { 0 }
    }

    /// The registers that a function with these results leaves as they were.
    pub fn preserved(&self, results: impl Iterator<Item = Type>) -> RegSet {
        if self.callee_saved.contains(self.general_results[0]) {
            self.callee_saved - self.result_registers(results)
        } else {
            self.callee_saved
        }
    }

    /// Whether a function whose results are in memory returns their address.
    pub(crate) fn returns_result_address(&self) -> bool {
        self.returns_address && !self.callee_saved.contains(self.general_results[0])
    }

    pub(crate) fn result_registers(&self, results: impl Iterator<Item = Type>) -> RegSet {
        self.returned(results).iter().filter_map(|place| place.as_reg()).collect()
    }

    /// Where the results of legal code come back.
    #[inline]
    pub(crate) fn returned(&self, results: impl Iterator<Item = Type>) -> SmallVec<[ArgumentLocation; 4]> {
        self.assign_results(results).expect("the legalizer returns in memory what doesn't fit")
    }

    /// `None` if they don't all fit.
    pub fn assign_results(&self, results: impl Iterator<Item = Type>) -> Option<SmallVec<[ArgumentLocation; 4]>> {
        let mut general = self.general_results.iter();
        let mut vector = self.vector_results.iter();
        let mut special = 0..self.special_results as u8;
        let mut places = SmallVec::new();
        for ty in results {
            places.push(match representation(ty).class {
                Class::General => ArgumentLocation::Reg(*general.next()?),
                Class::Vector => ArgumentLocation::Reg(*vector.next()?),
                Class::Memory => ArgumentLocation::Special(special.next()?),
                Class::Mask => return None,
            });
        }
        Some(places)
    }
}
