//! The interface behind which a target decides where arguments go, and the steps that such rules are made of.
//!
//! An [`Abi`] sees parameters of legal types: the legalizer has taken aggregates and wide integers apart, and has
//! marked the pieces that belong together with [`ParamFlags::CONTINUES`]. Such a run is a *block*.

use graver_ir::{Align, Param, ParamFlags, Type};
use smallvec::SmallVec;

use crate::{Class, Convention, Reg, RegSet, representation};

pub trait Abi: Sync {
    /// Gives each parameter a place. In a variadic call, `named` counts those that come before the ellipsis.
    fn assign(&self, convention: &Convention, params: &[Param], named: Option<usize>) -> AssignedArguments;

    /// How whoever passes or returns this integer of fewer than 32 bits must extend it to that width.
    fn extension(&self, param: Param) -> Option<Extension> {
        Extension::declared(param)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Extension {
    Zero,
    Sign,
}

impl Extension {
    /// What the attributes `zeroext` and `signext` ask for.
    #[inline]
    pub fn declared(param: Param) -> Option<Extension> {
        if param.attrs.flags.contains(ParamFlags::SIGN_EXT) {
            Some(Extension::Sign)
        } else if param.attrs.flags.contains(ParamFlags::ZERO_EXT) {
            Some(Extension::Zero)
        } else {
            None
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ArgumentLocation {
    Reg(Reg),
    /// At this offset among the arguments on the stack.
    Stack(u32),
    /// The nth result of [`Class::Memory`].
    Special(u8),
}

impl ArgumentLocation {
    #[inline]
    pub fn as_reg(self) -> Option<Reg> {
        if let ArgumentLocation::Reg(reg) = self { Some(reg) } else { None }
    }
}

/// A departure from putting an argument's value in its place.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Adjustment {
    /// This general register holds its bits too.
    AlsoIn(Reg),
    /// It has only its own bytes on the stack, so it must not be extended.
    Packed,
    /// It would have to become a `double`. Selection refuses that.
    Promoted,
}

/// Where the arguments of one call go.
#[derive(Default, Debug)]
pub struct AssignedArguments {
    pub places: SmallVec<[ArgumentLocation; 16]>,
    /// Each with its argument's index.
    pub adjustments: Vec<(usize, Adjustment)>,
    /// How many of the convention's registers have been taken or passed over.
    pub general_count: u32,
    pub vector_count: u32,
    /// With any shadow space.
    pub stack_bytes: u32,
    pub stack_align: Align,
    /// The registers that were taken out of order.
    taken: RegSet,
}

/// Each of these places the next parameters. One that returns `false` has placed none.
impl AssignedArguments {
    /// Follows the rule of [`Convention::narrow_args`], if the convention has it.
    #[inline]
    pub fn try_any_register(&mut self, convention: &Convention, ty: Type, is_narrow: bool) -> bool {
        let Some(narrow_args) = convention.narrow_args else { return false };
        if representation(ty).class != Class::General {
            return false;
        }
        let choices = if is_narrow { narrow_args } else { convention.general_args };
        let Some(&reg) = choices.iter().find(|&&reg| !self.taken.contains(reg)) else {
            // The usual rules must find none left either.
            self.general_count = convention.general_args.len() as u32;
            return false;
        };
        self.taken |= reg;
        self.places.push(ArgumentLocation::Reg(reg));
        true
    }

    /// Places a `byval` copy, a static chain, a context, or the address of a result if that has a register of its own.
    #[inline]
    pub fn try_by_attribute(&mut self, convention: &Convention, Param { attrs, .. }: Param) -> bool {
        if attrs.flags.contains(ParamFlags::BY_VALUE) {
            self.push_on_stack(attrs.bytes, attrs.align.bytes().max(8) as u32);
        } else if attrs.flags.contains(ParamFlags::NEST) {
            self.places.push(ArgumentLocation::Reg(convention.static_chain));
        } else if attrs.flags.contains(ParamFlags::CONTEXT) {
            self.places.push(ArgumentLocation::Reg(convention.context));
        } else if attrs.flags.contains(ParamFlags::STRUCT_RETURN)
            && let Some(reg) = convention.result_address
        {
            self.places.push(ArgumentLocation::Reg(reg));
        } else {
            return false;
        }
        true
    }

    /// Takes the next `count` registers of a class, if that many are left.
    #[inline]
    pub fn try_registers(&mut self, convention: &Convention, class: Class, count: usize) -> bool {
        let (registers, used) = match class {
            Class::General => (convention.general_args, &mut self.general_count),
            Class::Vector => (convention.vector_args, &mut self.vector_count),
            Class::Mask | Class::Memory => return false,
        };
        let first = *used as usize;
        let Some(chosen) = registers.get(first..first + count) else { return false };
        *used += count as u32;
        for &reg in chosen {
            self.places.push(ArgumentLocation::Reg(reg));
        }
        true
    }

    pub fn push_on_stack(&mut self, bytes: u32, align: u32) {
        let offset = self.stack_bytes.saturating_add(align - 1) & !(align - 1);
        self.stack_bytes = offset.saturating_add(bytes);
        self.stack_align = self.stack_align.max(Align::new(align.into()));
        self.places.push(ArgumentLocation::Stack(offset));
    }

    /// The members of a block lie side by side. A value that is alone has room for its whole register.
    pub fn push_block_on_stack(&mut self, block: &[Param], align: u32, shortest_vector: u32) {
        if let [Param { ty, .. }] = *block {
            let width = representation(ty).width;
            return self.push_on_stack(slot_bytes(ty, shortest_vector).max(width.into()), align);
        }
        for (index, param) in block.iter().enumerate() {
            self.push_on_stack(slot_bytes(param.ty, shortest_vector), if index == 0 { align } else { 1 });
        }
    }

    /// Rounds the stack up to whole words.
    #[inline]
    pub fn finish(mut self) -> AssignedArguments {
        self.stack_bytes = self.stack_bytes.saturating_add(7) & !7;
        self
    }
}

/// The bytes that a value takes among the arguments on the stack, without padding.
pub fn slot_bytes(ty: Type, shortest_vector: u32) -> u32 {
    if ty.is_vector() { ty.store_size().max(shortest_vector) } else { ty.store_size() }
}

/// Takes the first block off `params`, which must not be empty. A parameter with all of `joining` is joined to the
/// next.
#[inline]
pub fn take_block<'p>(params: &mut &'p [Param], joining: ParamFlags) -> &'p [Param] {
    let all_but_last = &params[..params.len() - 1];
    let joined = all_but_last.iter().take_while(|param| param.attrs.flags.contains(joining)).count();
    let (block, rest) = params.split_at(joined + 1);
    *params = rest;
    block
}
