//! Calling conventions as data, and the one procedure that reads them.

use graver_ir::{Align, Param, ParamFlags, Signature, Type};
use smallvec::SmallVec;

use crate::{Class, Reg, RegSet, representation};

#[derive(Clone, Copy, Debug)]
pub struct Convention {
    pub general_args: &'static [Reg],
    pub vector_args: &'static [Reg],
    pub general_results: &'static [Reg],
    pub vector_results: &'static [Reg],
    /// How many results of [`Class::Memory`] the target returns in a way of its own.
    pub special_results: usize,
    pub static_chain: Reg,
    /// For the address of results in memory, if that is no ordinary argument.
    pub result_address: Option<Reg>,
    /// That address comes back as the first result, unless the callee must keep that register.
    pub returns_address: bool,
    /// AAPCS64's rules: the elements of an array travel together like the pieces of a wide integer, which start at an
    /// even register, and no argument takes a register that an earlier one has passed over.
    pub has_register_blocks: bool,
    /// `preserve_none`'s rule: a word takes the first free register whatever its attributes, so that a `BY_VALUE`
    /// argument is its address, and the callee makes the copy. A narrower integer takes the first free one of these.
    pub narrow_args: Option<&'static [Reg]>,
    /// A shorter vector takes this many bytes among the arguments on the stack.
    pub shortest_vector_slot: u32,
    /// A variadic function has no place to save a longer vector, so it gets any such on the stack.
    pub longest_variadic_vector: u32,
    /// The bytes of return address that a call puts below the arguments.
    pub pushed_by_call: u32,
    pub callee_saved: RegSet,
    /// A callee also keeps these, of a vector register the low 16 bytes, unless they hold its results. It does so with
    /// ordinary copies, which the unwinder knows nothing of, so graver's callers don't count on it.
    pub kept_by_copies: RegSet,
    /// The callee removes its arguments from the stack, so that a tail call can pass any number.
    pub callee_pops: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Passing {
    Reg(Reg),
    /// At this offset among the arguments on the stack.
    Stack(u32),
    /// The nth result of [`Class::Memory`].
    Special(u8),
}

impl Passing {
    #[inline]
    pub fn as_reg(self) -> Option<Reg> {
        if let Passing::Reg(reg) = self { Some(reg) } else { None }
    }
}

/// Where the arguments of one call go.
#[derive(Default, Debug)]
pub struct Arguments {
    pub places: SmallVec<[Passing; 16]>,
    pub general_count: u32,
    pub vector_count: u32,
    pub stack_bytes: u32,
    pub stack_align: Align,
}

impl Arguments {
    fn on_stack(&mut self, size: u32, align: u32) -> Passing {
        let offset = self.stack_bytes.saturating_add(align - 1) & !(align - 1);
        self.stack_bytes = offset.saturating_add(size);
        self.stack_align = self.stack_align.max(Align::new(align.into()));
        Passing::Stack(offset)
    }
}

pub(crate) fn struct_return(params: &[Param]) -> Option<usize> {
    params.iter().position(|param| param.attrs.flags.contains(ParamFlags::STRUCT_RETURN))
}

impl Convention {
    pub fn assign_arguments(&self, mut params: &[Param], is_variadic: bool) -> Arguments {
        let mut out = Arguments::default();
        let mut taken = RegSet::EMPTY;
        while let Some(&Param { ty, attrs }) = params.first() {
            if let Some(narrow_args) = self.narrow_args
                && representation(ty).0 == Class::General
            {
                // AArch64 has widened the members of an aggregate by then.
                let is_widened = self.has_register_blocks && attrs.flags.contains(ParamFlags::MEMBER);
                let choices = if ty.bits() < 32 && !is_widened { narrow_args } else { self.general_args };
                if let Some(&reg) = choices.iter().find(|&&reg| !taken.contains(reg)) {
                    taken |= reg;
                    out.places.push(Passing::Reg(reg));
                    params = &params[1..];
                    continue;
                }
                // The usual rules must find none left either.
                out.general_count = self.general_args.len() as u32;
            }
            let is_element = self.has_register_blocks && (ty.is_float() || ty.total_bits() >= 64);
            let continues = |param: &&Param| {
                param.attrs.flags.contains(ParamFlags::CONTINUES)
                    && (is_element || param.attrs.flags.contains(ParamFlags::INT_PIECE))
            };
            let block;
            (block, params) = params.split_at(1 + params[..params.len() - 1].iter().take_while(continues).count());
            if attrs.flags.contains(ParamFlags::BY_VALUE) {
                let place = out.on_stack(attrs.bytes, attrs.align.bytes().max(8) as u32);
                out.places.push(place);
            } else if attrs.flags.contains(ParamFlags::NEST) {
                out.places.push(Passing::Reg(self.static_chain));
            } else if let Some(reg) = self.result_address.filter(|_| attrs.flags.contains(ParamFlags::STRUCT_RETURN)) {
                out.places.push(Passing::Reg(reg));
            } else if is_variadic && ty.store_size() > self.longest_variadic_vector {
                let place = out.on_stack(ty.store_size(), ty.store_size());
                out.places.push(place);
            } else if block.iter().all(|param| representation(param.ty).0 == representation(ty).0) {
                self.assign_block(block, &mut out);
            } else {
                block.chunks(1).for_each(|single| self.assign_block(single, &mut out));
            }
        }
        out.stack_bytes = out.stack_bytes.saturating_add(7) & !7;
        out
    }

    /// Places values of one class: all in registers, or all on the stack.
    #[inline]
    fn assign_block(&self, block: &[Param], out: &mut Arguments) {
        let Param { ty, attrs } = block[0];
        let mut none = 0;
        let (class, width) = representation(ty);
        let is_wide = attrs.flags.contains(ParamFlags::INT_PIECE);
        let (registers, used) = match class {
            Class::General => (self.general_args, &mut out.general_count),
            Class::Vector => (self.vector_args, &mut out.vector_count),
            _ => (&[][..], &mut none),
        };
        let first = used.next_multiple_of(if is_wide && self.has_register_blocks { 2 } else { 1 }) as usize;
        if let Some(taken) = registers.get(first..first + block.len()) {
            *used = (first + block.len()) as u32;
            return out.places.extend(taken.iter().map(|&reg| Passing::Reg(reg)));
        }
        let slot_size = |ty: Type| ty.store_size().max(if ty.is_vector() { self.shortest_vector_slot } else { 0 });
        let is_pair = is_wide && (block.len() > 1 || self.has_register_blocks);
        let mut align = if is_pair { 16 } else { slot_size(ty).next_power_of_two().max(8) };
        if self.has_register_blocks {
            *used = registers.len() as u32;
            align = if ty.is_ptr() { align } else { align.max(attrs.align.bytes().min(16) as u32) };
        }
        for param in block {
            let size = if block.len() > 1 { slot_size(param.ty) } else { slot_size(ty).max(width.into()) };
            let place = out.on_stack(size, std::mem::replace(&mut align, 1));
            out.places.push(place);
        }
    }

    /// Where a function's parameters arrive.
    pub fn incoming(&self, signature: &Signature) -> Arguments {
        self.assign_arguments(&signature.params, signature.is_variadic)
    }

    /// How many bytes the callee removes: with the return address, a multiple of 16.
    pub fn popped_bytes(&self, arguments: &Arguments) -> u32 {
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

    pub(crate) fn result_registers(&self, results: impl Iterator<Item = Type>) -> RegSet {
        self.returned(results).iter().filter_map(|place| place.as_reg()).fold(RegSet::EMPTY, |set, reg| set | reg)
    }

    /// Where the results of legal code come back.
    #[inline]
    pub(crate) fn returned(&self, results: impl Iterator<Item = Type>) -> SmallVec<[Passing; 4]> {
        self.assign_results(results).expect("the legalizer returns in memory what doesn't fit")
    }

    /// `None` if they don't all fit.
    pub fn assign_results(&self, results: impl Iterator<Item = Type>) -> Option<SmallVec<[Passing; 4]>> {
        let mut general = self.general_results.iter();
        let mut vector = self.vector_results.iter();
        let mut special = 0..self.special_results as u8;
        let place = |ty| match representation(ty).0 {
            Class::General => general.next().copied().map(Passing::Reg),
            Class::Vector => vector.next().copied().map(Passing::Reg),
            Class::Memory => special.next().map(Passing::Special),
            Class::Mask => None,
        };
        results.map(place).collect()
    }
}
