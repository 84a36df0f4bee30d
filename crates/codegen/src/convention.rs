//! Calling conventions as data, and the one procedure that reads them.

use graver_ir::{Align, Param, ParamAttrs, ParamFlags, Signature, Type};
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
    /// That address comes back as the first result.
    pub returns_address: bool,
    /// AAPCS64's rules: the elements of an array travel together like the pieces of a wide integer, which start at an
    /// even register, and no argument takes a register that an earlier one has passed over.
    pub has_register_blocks: bool,
    /// The bytes of return address that a call puts below the arguments.
    pub pushed_by_call: u32,
    pub callee_saved: RegSet,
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
    /// The address of results that don't fit in registers.
    pub(crate) fn hidden_param() -> Param {
        Param { ty: Type::PTR, attrs: ParamAttrs { flags: ParamFlags::STRUCT_RETURN, ..ParamAttrs::default() } }
    }

    pub fn assign_arguments(&self, mut params: &[Param]) -> Arguments {
        let mut out = Arguments::default();
        while let Some(&Param { ty, attrs }) = params.first() {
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
        let (Param { ty, attrs }, mut none) = (block[0], 0);
        let ((class, width), is_wide) = (representation(ty), attrs.flags.contains(ParamFlags::INT_PIECE));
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
        let mut align = if is_wide { 16 } else { u32::from(width).max(8) };
        if self.has_register_blocks {
            *used = registers.len() as u32;
            align = if ty.is_ptr() { align } else { align.max(attrs.align.bytes().min(16) as u32) };
        }
        for param in block {
            let size = if block.len() > 1 { param.ty.store_size() } else { width.into() };
            let place = out.on_stack(size, std::mem::replace(&mut align, 1));
            out.places.push(place);
        }
    }

    /// Where a function's parameters arrive, after the hidden one if its results go to memory.
    pub fn incoming(&self, signature: &Signature) -> Arguments {
        match self.assign_results(signature.results.iter().copied()) {
            Some(_) => self.assign_arguments(&signature.params),
            None => self.assign_arguments(&[&[Convention::hidden_param()], &signature.params[..]].concat()),
        }
    }

    /// How many bytes the callee removes: with the return address, a multiple of 16.
    pub fn popped_bytes(&self, arguments: &Arguments) -> u32 {
        let pushed = self.pushed_by_call;
        if self.callee_pops { (arguments.stack_bytes + pushed).next_multiple_of(16) - pushed } else { 0 }
    }

    /// The registers that a function of this signature leaves as they were.
    pub fn preserved(&self, params: &[Param], results: impl Iterator<Item = Type>) -> RegSet {
        let first = self.general_results[0];
        if !self.callee_saved.contains(first) {
            return self.callee_saved;
        }
        let places = self.assign_results(results).filter(|_| struct_return(params).is_none());
        let places = places.unwrap_or(smallvec::smallvec![Passing::Reg(first)]);
        places.iter().filter_map(|place| place.as_reg()).fold(self.callee_saved, |set, reg| set - reg)
    }

    /// `None` if they don't all fit: they are then returned in memory, whose address is a hidden first argument.
    pub fn assign_results(&self, results: impl Iterator<Item = Type>) -> Option<SmallVec<[Passing; 4]>> {
        let (mut general, mut vector) = (self.general_results.iter(), self.vector_results.iter());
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

/// The offset of each result that is returned in memory, laid out like a C struct; then its size and alignment.
pub(crate) fn result_offsets(results: impl Iterator<Item = Type>) -> (Vec<u32>, u32, Align) {
    let (mut end, mut align) = (0u32, 1);
    let place = |ty: Type| {
        let size = ty.store_size().next_power_of_two();
        (end, align) = (end.next_multiple_of(size) + size, align.max(size));
        end - size
    };
    let offsets = results.map(place).collect();
    (offsets, end, Align::new(align.into()))
}
