//! Calling conventions as data, and the one procedure that reads them.

use graver_ir::{Align, Param, ParamFlags, Type};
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
        let offset = self.stack_bytes.saturating_add(align.max(8) - 1) & !(align.max(8) - 1);
        self.stack_bytes = offset.saturating_add(size.saturating_add(7) & !7);
        self.stack_align = self.stack_align.max(Align::new(align.into()));
        Passing::Stack(offset)
    }
}

impl Convention {
    pub fn assign_arguments(&self, params: &[Param]) -> Arguments {
        let mut out = Arguments::default();
        // The pieces of a wide integer travel together: all in registers, or all on the stack.
        let (mut pieces_left, mut are_pieces_on_stack) = (0, false);
        let continues = |param: &&Param| param.attrs.flags.contains(ParamFlags::INT_PIECE | ParamFlags::CONTINUES);
        for (index, &Param { ty, attrs }) in params.iter().enumerate() {
            let (class, width) = representation(ty);
            let mut align = width.into();
            if pieces_left == 0 {
                pieces_left = 1 + params[index..].iter().take_while(continues).count();
                are_pieces_on_stack = out.general_count as usize + pieces_left > self.general_args.len();
                align = if pieces_left > 1 { 16 } else { align };
            }
            pieces_left -= 1;
            let place = match class {
                _ if attrs.flags.contains(ParamFlags::BY_VALUE) => {
                    out.on_stack(attrs.bytes, attrs.align.bytes() as u32)
                }
                _ if attrs.flags.contains(ParamFlags::NEST) => Passing::Reg(self.static_chain),
                Class::General if !are_pieces_on_stack => {
                    out.general_count += 1;
                    Passing::Reg(self.general_args[out.general_count as usize - 1])
                }
                Class::Vector if (out.vector_count as usize) < self.vector_args.len() => {
                    out.vector_count += 1;
                    Passing::Reg(self.vector_args[out.vector_count as usize - 1])
                }
                _ => out.on_stack(width.into(), align),
            };
            out.places.push(place);
        }
        out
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
pub fn result_offsets(results: impl Iterator<Item = Type>) -> (Vec<u32>, u32, Align) {
    let (mut end, mut align) = (0u32, 1);
    let place = |ty: Type| {
        let size = ty.store_size().next_power_of_two();
        (end, align) = (end.next_multiple_of(size) + size, align.max(size));
        end - size
    };
    let offsets = results.map(place).collect();
    (offsets, end, Align::new(align.into()))
}
