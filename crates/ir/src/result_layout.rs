//! Where a function's results lie if the target returns them in memory.
//!
//! A struct is only its leaves here, and by default they lie as the members of one plain struct would. A nested or a
//! packed struct can differ from that, and then its signature and its calls state a layout.

use crate::{Align, Type};

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct ResultLayout {
    /// Of each result, in rising order.
    pub offsets: Vec<u64>,
    /// Of the whole.
    pub align: Align,
}

impl Type {
    /// The alignment of a member of a struct.
    pub fn natural_align(self) -> Align {
        let bytes = u64::from(self.store_size()).next_power_of_two();
        Align::new(if self.is_vector() { bytes } else { bytes.min(16) })
    }
}

impl ResultLayout {
    /// That of a plain struct of the results.
    pub fn natural(results: &[Type]) -> ResultLayout {
        let mut layout = ResultLayout { offsets: Vec::with_capacity(results.len()), align: Align::BYTE };
        let mut end = 0u64;
        for &ty in results {
            let align = ty.natural_align();
            let offset = end.next_multiple_of(align.bytes());
            end = offset + u64::from(ty.store_size()).next_multiple_of(align.bytes());
            layout.offsets.push(offset);
            layout.align = layout.align.max(align);
        }
        layout
    }

    /// The bytes that the results take, with padding up to the alignment.
    pub fn size(&self, results: &[Type]) -> u64 {
        let last = self.offsets.last().zip(results.last());
        let end = last.map_or(0, |(offset, ty)| offset + u64::from(ty.store_size()));
        end.next_multiple_of(self.align.bytes())
    }

    /// Whether it has a place for each result, none overlaps the next, and all lie in the first 2 GiB.
    pub fn suits(&self, results: &[Type]) -> bool {
        let mut end = 0;
        for (&offset, ty) in self.offsets.iter().zip(results) {
            if !(end..1 << 31).contains(&offset) {
                return false;
            }
            end = offset + u64::from(ty.store_size());
        }
        self.offsets.len() == results.len()
    }
}
